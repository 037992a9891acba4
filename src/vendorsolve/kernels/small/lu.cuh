// LU factorisation with partial pivoting, in registers (see registers.cuh).
//
// Rows never move. Each thread tracks where LAPACK's swaps would have put its rows, and stores them there at the
// end. At step k the holders of column k publish it and the pivot. After the team has synchronised, the holders of
// the pivot's row publish that, each for its own wavefront; after the wavefront has, all update what they hold.
#pragma once
#include "small/registers.cuh"

constexpr int RUN = 64 / sizeof(T);
// A tall matrix's code is mostly the search for the pivot, which about triples it.
constexpr int GROUP = group_for(ceil_div(K, TEAM_COLS) * (P > Q ? 3 : 1));

// One wavefront may publish the next column while another still reads this one, so steps take turns at two places.
constexpr bool SPANS_WAVES = TEAM > WAVE;
struct Notes {
    Column columns[1 + SPANS_WAVES];
    Row row;
};

struct Factoring {
    Stage stage;
    Tile<int, K> ipiv;
    PerTeam<Notes> notes;
    T pivots[2];
};

// The place of the largest element among the rows not yet used; of equals, the first.
INLINE int find_pivot(const T (&column)[P], const int (&places)[P], int k) {
    Bits sizes[P], largest = 0;
    EACH_P(p, 0) {
        sizes[p] = peak_bits(magnitude(column[p]));
        if (places[p] >= k) largest = larger(largest, sizes[p]);
    }
    largest = lanes_max<TEAM_ROWS>(largest);
    unsigned from_end = 0;
    EACH_P(p, 0) if (places[p] >= k && sizes[p] == largest) from_end = larger<unsigned>(from_end, M - places[p]);
    return M - lanes_max<TEAM_ROWS>(from_end);
}

// Updates COUNT of a thread's columns, from `first` on. One test for all of them keeps the code short.
template <int COUNT>
INLINE void eliminate(Registers &a, Row &row, const T (&multipliers)[P], const int (&places)[P], int k, int first) {
    T above[COUNT];
    UNROLL for (int q = 0; q < COUNT; q++) if (first + q < Q) above[q] = -row(team_col(), first + q);
    EACH_P(p, 0) if (places[p] > k)
        UNROLL for (int q = 0; q < COUNT; q++)
            if (first + q < Q) a[p][first + q] = plus_product(a[p][first + q], multipliers[p], above[q]);
}

// Leaves the factors in the stage, which may be `to`, and returns `info`.
INLINE int factor(Factoring &shared, Share share, const View<T> &source, const View<T> &to, int first_row, Length m, Length n, Length depth) {
    Notes own, &notes = shared.notes.pick(own);

    shared.stage.fetch(share, source, m, n);
    await_tiles();
    Registers a;
    int places[P];
    EACH_P(p, 0) places[p] = holds_row(m, p) ? row_of(p) : -1;
    shared.stage.load(a, share, source, m, n);

    int info = 0;
    EACH_STEP(k, base, K, depth, GROUP * TEAM_COLS) {
        const int q0 = base / TEAM_COLS, q1 = smaller(q0 + GROUP, Q), qk = GROUP == 1 ? q0 : k / TEAM_COLS;
        const bool holds_column = col_of(qk) == k;
        T multipliers[P];
        EACH_Q(q, q0) if (q == q0 || (q < q1 && q == qk)) EACH_P(p, 0) multipliers[p] = a[p][q];
        Column &column = notes.columns[SPANS_WAVES ? k % 2 : 0];
        int place = 0;
        if (wave_holds_col(k)) {
            place = find_pivot(multipliers, places, k);
            if (holds_column && team_row() == 0) shared.ipiv(k) = place + first_row;
            if (holds_column && TEAM_COLS > 1) EACH_P(p, 0) column(team_row(), p) = multipliers[p];
            if (holds_column && SPANS_WAVES) EACH_P(p, 0) if (places[p] == place) shared.pivots[k % 2] = multipliers[p];
        }
        team_sync();
        if (TEAM_COLS > 1) place = shared.ipiv(k) - first_row;
        EACH_P(p, 0) {
            if (TEAM_COLS > 1) multipliers[p] = column(team_row(), p);
            places[p] = places[p] == place ? k : places[p] == k ? place : places[p];
            if (places[p] == k) EACH_Q(q, q0) notes.row(team_col(), q) = a[p][q];
        }
        if (TEAM > 1) wave_sync();

        const T pivot = SPANS_WAVES ? shared.pivots[k % 2] : notes.row(k - qk * TEAM_COLS, qk);
        if (is_zero(pivot) && !info && (!IS_MIXED || depth.has(k))) info = k + 1;
        const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
        EACH_P(p, 0) multipliers[p] = divided(multipliers[p]);
        EACH_Q(q, q0) if (q < q1) {
            EACH_P(p, 0) if (col_of(q) == k && places[p] > k) a[p][q] = multipliers[p];
            if (col_of(q) > k) eliminate<1>(a, notes.row, multipliers, places, k, q);
        }
        UNROLL for (int q = 0; q < Q; q += RUN) if (q1 + q < Q) eliminate<RUN>(a, notes.row, multipliers, places, k, q1 + q);
    }

    EACH_P(p, 0) EACH_Q(q, 0) if (holds_row(m, p) && holds_col(n, q)) shared.stage.at(share, to, places[p], col_of(q)) = a[p][q];
    return info;
}

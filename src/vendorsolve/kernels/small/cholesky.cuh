// Cholesky factorisation of a lower triangle, in registers (see registers.cuh), with TEAM_ROWS >= TEAM_COLS.
//
// At step k the holders of column k publish it, the team synchronises once, and all update what they hold.
// Columns stay unscaled until the end, which takes the square roots out of the chain of steps.
#pragma once
#include "small/registers.cuh"

struct Notes {
    Column columns[2];  // in turn, so that the next can be written while this one is read
    R roots[N], inverse_roots[N];
};

struct Factoring {
    Stage stage;
    PerTeam<Notes> notes;
};

// Registers wholly above the diagonal are never used, and so take no room.
INLINE constexpr bool reaches_triangle(int p, int q) { return (p + 1) * TEAM_ROWS > q * TEAM_COLS; }
INLINE constexpr bool reaches_above(int p, int q) { return p * TEAM_ROWS < (q + 1) * TEAM_COLS - 1; }
INLINE bool is_above(int p, int q) { return !reaches_triangle(p, q) || (reaches_above(p, q) && row_of(p) < col_of(q)); }
INLINE bool in_triangle(Length n, int p, int q) { return !is_above(p, q) && holds_row(n, p); }

#define EACH_ABOVE(p, q) EACH_Q(q, 0) if (holds_col(n, q)) EACH_P(p, 0) if (is_above(p, q))

INLINE void write_upper_triangle(Stage &stage, Share share, const View<T> &source, const View<T> &to, bool clean, Length n) {
    Registers a;
    EACH_ABOVE(p, q) a[p][q] = STAGED || clean ? T(0) : source(share.first, row_of(p), col_of(q));
    EACH_ABOVE(p, q) stage.at(share, to, row_of(p), col_of(q)) = a[p][q];
}

INLINE auto up_to(int highest) { return [=](int i, int j) { return j - i <= highest; }; }

// Leaves the factor in the stage, which may be `to`, and returns `info`. With `writes_above`, the other triangle is
// there too: zeros if `clean`, and else as it is in `source`.
INLINE int factor(Factoring &shared, Share share, const View<T> &source, const View<T> &to, bool writes_above, bool clean, Length n) {
    Notes own, &notes = shared.notes.pick(own);
    shared.stage.fetch(share, source, n, n, up_to(writes_above && !clean ? N : 0));
    if (STAGED ? clean : writes_above) write_upper_triangle(shared.stage, share, source, to, clean, n);
    await_tiles();
    Registers a;
    EACH_Q(q, 0) EACH_P(p, 0) a[p][q] = in_triangle(n, p, q) ? shared.stage.at(share, source, row_of(p), col_of(q)) : T(0);

    int info = 0;
    EACH_STEP(k, base, N, n, TEAM_COLS) {
        const int p0 = base / TEAM_ROWS, q0 = base / TEAM_COLS;
        Column &column = notes.columns[k & 1];
        if (col_of(q0) == k) EACH_P(p, p0) column(team_row(), p) = a[p][q0];
        team_sync();
        const R pivot = real_part(column(k - p0 * TEAM_ROWS, p0));
        if (!(pivot > 0) && !info && (!IS_MIXED || n.has(k))) info = k + 1;
        if (member() == 0) notes.roots[k] = pivot;

        const auto divided = divide_by(-pivot);
        T multipliers[P];
        EACH_P(p, p0) multipliers[p] = divided(TEAM_COLS == 1 ? a[p][q0] : column(team_row(), p));
        EACH_Q(q, q0) if (q > q0 || col_of(q) > k) {
            const T mirrored = conjugate(column(q * TEAM_COLS % TEAM_ROWS + team_col(), q * TEAM_COLS / TEAM_ROWS));
            EACH_P(p, p0) if (reaches_triangle(p, q)) a[p][q] = plus_product(a[p][q], multipliers[p], mirrored);
        }
    }

    team_sync();
    UNROLL for (int first = 0; first < N; first += TEAM)
        if (const int j = first + member(); j < N && n.has(j)) {
            notes.roots[j] = sqrt(notes.roots[j]);
            notes.inverse_roots[j] = 1 / notes.roots[j];
        }
    team_sync();
    EACH_Q(q, 0) if (holds_col(n, q)) {
        const int j = col_of(q);
        const R root = notes.roots[j], inverse_root = notes.inverse_roots[j];
        EACH_P(p, 0) if (in_triangle(n, p, q))
            shared.stage.at(share, to, row_of(p), j) = p * TEAM_ROWS < (q + 1) * TEAM_COLS && row_of(p) == j ? T(root) : a[p][q] * inverse_root;
    }
    return info;
}

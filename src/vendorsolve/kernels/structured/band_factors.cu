// LU with partial pivoting, and Cholesky, of band matrices (see band.cuh). SHARERS threads of a team share a column. A
// NARROW band has exactly so many diagonals below the main one, and 0 stands for any number.
#include "structured/band.cuh"

struct Task { Band band; View<int> ipiv, info; };

// A thread has a column, and finds the pivot for itself, so the team meets once. Returns the pivot's row, and its value.
INLINE int eliminate_narrow(const Columns &columns, int reach, T &pivot) {
    T first[NARROW + 1];
    UNROLL for (int i = 0; i <= NARROW; i++) first[i] = columns[0][i];
    int row = 0;
    pivot = first[0];
    UNROLL for (int i = 1; i <= NARROW; i++) if (magnitude(first[i]) > magnitude(pivot)) {
        row = i;
        pivot = first[i];
    }
    const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
    UNROLL for (int i = 1; i <= NARROW; i++) first[i] = divided(i == row ? first[0] : first[i]);
    if (const int c = 1 + member(); c <= reach) {
        T *const column = columns[c] - c, x[NARROW + 1];
        UNROLL for (int i = 0; i <= NARROW; i++) x[i] = column[i];
        const T top = column[row];
        UNROLL for (int i = 1; i <= NARROW; i++) column[i] = plus_product(i == row ? x[0] : x[i], -first[i], top);
        column[0] = top;
    }
    block_sync();
    if (member() == 0) UNROLL for (int i = 0; i <= NARROW; i++) columns[0][i] = i ? first[i] : pivot;
    return row;
}

// The same, for any band. Only the `reach` columns that swaps have filled so far need work.
INLINE int eliminate_wide(const Columns &columns, int below, int given_above, int cols_left, int &reach, T &pivot) {
    constexpr int LANES = smaller(TEAM, WAVE);
    T *const first = columns[0];
    Bits largest = 0;
    unsigned from_end = below;
    UNROLL_BY(2) for (int i = threadIdx.x % LANES; i <= below; i += LANES) if (const Bits size = bits_of(magnitude(first[i])); size > largest) {
        largest = size;
        from_end = below - i;
    }
    const int row = below - lanes_max<LANES>(largest == lanes_max<LANES>(largest) ? from_end : 0u);
    const T head = first[0];
    pivot = first[row];
    reach = smaller(larger(reach - 1, given_above + row), cols_left);
    const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
    block_sync();
    EACH_OWN(i, 0, below + 1) first[i] = i ? divided(i == row ? head : first[i]) : pivot;
    EACH_OWN(c, 1, reach + 1) {
        T *const column = columns[c] - c;
        const T top = column[row];
        column[row] = column[0];
        column[0] = top;
    }
    block_sync();
    change_block<false>(columns, below, reach, [&](T x, int i, int c) { return plus_product(x, -first[i], columns[c][-c]); });
    block_sync();
    return row;
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_band_lu(const Task t) {
    const Own own(t.band.batch);
    const int n = t.band.n;
    const bool writes = member() == 0 && own.is_stored;
    int *const ipiv = &t.ipiv(own.number), info = 0, reach = NARROW ? t.band.reach : 0;
    along_band(t.band, own, [&](const Columns &columns, int j) {
        T pivot;
        const int row = NARROW ? eliminate_narrow(columns, reach, pivot)
                               : eliminate_wide(columns, smaller<int>(t.band.below, n - 1 - j), t.band.given_above, n - 1 - j, reach, pivot);
        if (!info && is_zero(pivot)) info = j + 1;
        if (writes) ipiv[j] = smaller(j + row + 1, n);
    });
    if (writes) t.info(own.number) = info;
}

// After a pivot that is not positive, the rest means nothing.
extern "C" __global__ void __launch_bounds__(THREADS) vs_band_cholesky(const Task t) {
    const Own own(t.band.batch);
    int info = 0;
    along_band(t.band, own, [&](const Columns &columns, int j) {
        T *const first = columns[0];
        const int below = smaller<int>(t.band.below, t.band.n - 1 - j);
        const R pivot = real_part(first[0]), inverse = rsqrt(pivot);
        if (!info && !(pivot > 0)) info = j + 1;
        change_block<true>(columns, below, below, [&](T x, int i, int c) { return plus_product(x, first[i] * -inverse, conjugate(first[c]) * inverse); });
        block_sync();
        EACH_OWN(i, 0, below + 1) first[i] = i ? first[i] * inverse : T(pivot * inverse);
    });
    if (member() == 0 && own.is_stored) t.info(own.number) = info;
}

// LU with partial pivoting, and Cholesky, of band matrices (see band.cuh). A team meets once for each column.
//
// A NARROW band has exactly so many diagonals below the main one, and a thread for each column that a step changes. For
// any other, NARROW is 0, and SHARERS threads share a column.
#include "structured/band.cuh"

// Element (i, j) of `a` and `source` is i rows below the diagonal in column j. The factors reach from `above` to
// `below`, and the matrix only from `given_above`. A step changes the `reach` columns after its own. Without IS_STAGED
// the columns stay in `a`, which is column-major, and has zeros in the fill.
struct Task { i64 batch, n, below, above, given_above, reach, chunk, pitch, bytes; View<T> a, source; View<int> ipiv, info; };

constexpr int ACROSS = TEAM / SHARERS, TOGETHER = TEAM > WAVE ? 8 : 4;  // columns for the team, and for each thread, at once

// Calls step(corner, ld, j) for each column in turn. From its diagonal element on, the band is a matrix with columns ld
// apart. A step may write its own column after its synchronisation.
template <class Step> INLINE void along_band(const Task &t, Own own, Step step) {
    const int n = t.n, chunk = IS_STAGED ? t.chunk : n, reach = t.reach, below = t.below, above = t.above;
    const int pitch = IS_STAGED ? t.pitch : t.a.col_step;
    T *const window = IS_STAGED ? own_memory(t.bytes) + above : &t.a(own.number);
    auto fetch = [&](int j, int slot, int count) {
        if (IS_STAGED) EACH_OWN(i, -above, below + 1) {
            const int most = i < -t.given_above ? 0 : n - j - larger(i, 0);
            fetch_line(window + slot * pitch + i, pitch, &t.source(own.number, i, j), t.source.col_step, count, -i - j, most);
        }
    };
    fetch(0, 0, chunk + reach);
    await_tiles();
    UNROLL_BY(1) for (int first = 0; first < n; first += chunk) {
        const int count = smaller(chunk, n - first);
        if (first + chunk < n) fetch(first + chunk + reach, chunk + reach, chunk);
        T *corner = window;
        UNROLL_BY(1) for (int j = first; j < first + count; j++, corner += pitch) step(corner, pitch - 1, j);
        await_tiles();
        if (IS_STAGED) EACH_OWN(i, -above, below + 1) {
            const int least = larger(-i - first, 0), most = smaller(count, n - first - i);
            if (own.is_stored) copy_line(&t.a(own.number, i, first + least), t.a.col_step, window + least * pitch + i, pitch, most - least);
            if (first + chunk < n) copy_line(window + i, pitch, window + chunk * pitch + i, pitch, chunk + reach);
        }
        block_sync();
    }
}

// Each thread finds the pivot for itself. Returns its row, and its value.
INLINE int eliminate_narrow(T *corner, int ld, int reach, T &pivot) {
    const bool has_column = member() < reach;
    T *const column = corner + (1 + member()) * ld, first[NARROW + 1], x[NARROW + 1];
    UNROLL for (int i = 0; i <= NARROW; i++) {
        first[i] = corner[i];
        if (has_column) x[i] = column[i];
    }
    int row = 0;
    T top = x[0];
    pivot = first[0];
    UNROLL for (int i = 1; i <= NARROW; i++) if (magnitude(first[i]) > magnitude(pivot)) {
        row = i;
        pivot = first[i];
        top = x[i];
    }
    const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
    UNROLL for (int i = 1; i <= NARROW; i++) {
        first[i] = divided(i == row ? first[0] : first[i]);
        if (has_column) column[i] = plus_product(i == row ? x[0] : x[i], -first[i], top);
    }
    if (has_column) column[0] = top;
    block_sync();
    if (member() == 0) UNROLL for (int i = 0; i <= NARROW; i++) corner[i] = i ? first[i] : pivot;
    return row;
}

// Subtracts factor(i) × top(c) from rows 1...rows of columns 1...cols. With IS_LU, row 0 is first swapped with `row`, and is
// top. Without, top is conj(factor(c)), and only the lower triangle changes. A wavefront has whole columns.
template <bool IS_LU, class Factor> INLINE void update(T *corner, int ld, int rows, int cols, int row, Factor factor) {
    const int lane = member() % SHARERS;
    UNROLL_BY(1) for (int start = 1; start <= cols; start += TOGETHER * ACROSS) {
        const int c = start + member() / SHARERS, step = ACROSS * ld;
        T *const column = corner + c * ld, tops[TOGETHER];
        UNROLL for (int q = 0; q < TOGETHER; q++) if (c + q * ACROSS <= cols) tops[q] = IS_LU ? column[q * step + row] : conjugate(factor(c + q * ACROSS));
        if (IS_LU) wave_sync();
        UNROLL_BY(1) for (int i = 1 + lane; i <= rows; i += SHARERS) {
            const int last = IS_LU ? cols : i;
            const T multiplier = -factor(i), *const from = column + (IS_LU && i == row ? 0 : i);
            T x[TOGETHER];
            UNROLL for (int q = 0; q < TOGETHER; q++) if (c + q * ACROSS <= last) x[q] = from[q * step];
            UNROLL for (int q = 0; q < TOGETHER; q++) if (c + q * ACROSS <= last) column[q * step + i] = plus_product(x[q], multiplier, tops[q]);
        }
        // The lane that has read row 0 writes it.
        if (IS_LU && row && lane == (row - 1) % SHARERS) UNROLL for (int q = 0; q < TOGETHER; q++) if (c + q * ACROSS <= cols) column[q * step] = tops[q];
    }
}

// Each wavefront finds the pivot for itself. Only the `reach` columns that swaps have filled so far need work.
INLINE int eliminate_wide(T *corner, int ld, int below, int given_above, int cols_left, int &reach, T &pivot) {
    constexpr int LANES = smaller(TEAM, WAVE);
    Bits largest = 0;
    unsigned from_end = 0;
    UNROLL_BY(1) for (int i = 1 + threadIdx.x % LANES; i <= below; i += LANES) if (const Bits size = bits_of(magnitude(corner[i])); size > largest) {
        largest = size;
        from_end = below - i;
    }
    const T head = corner[0];
    const Bits best = lanes_max<LANES>(largest);
    const int other = below - lanes_max<LANES>(largest == best ? from_end : 0u), row = best > bits_of(magnitude(head)) ? other : 0;
    pivot = corner[row];
    reach = smaller(larger(reach - 1, given_above + row), cols_left);
    const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
    auto multiplier = [&](int i) { return divided(i == row ? head : corner[i]); };
    update<true>(corner, ld, below, reach, row, multiplier);
    block_sync();
    EACH_OWN(i, 0, below + 1) corner[i] = i ? multiplier(i) : pivot;
    return row;
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_band_lu(const Task t) {
    const Own own(t.batch);
    const int n = t.n, below = t.below, given_above = t.given_above;
    const bool writes = member() == 0 && own.is_stored;
    int *const ipiv = &t.ipiv(own.number), info = 0, reach = NARROW ? t.reach : 0;
    along_band(t, own, [&](T *corner, int ld, int j) {
        T pivot;
        const int row = NARROW ? eliminate_narrow(corner, ld, reach, pivot)
                               : eliminate_wide(corner, ld, smaller(below, n - 1 - j), given_above, n - 1 - j, reach, pivot);
        if (!info && is_zero(pivot)) info = j + 1;
        if (writes) ipiv[j] = smaller(j + row + 1, n);
    });
    if (writes) t.info(own.number) = info;
}

INLINE void factor_narrow(T *corner, int ld, R pivot, R inverse) {
    const int c = 1 + member();
    T *const column = corner + c * ld, first[NARROW + 1], x[NARROW + 1];
    const T top = c <= NARROW ? conjugate(corner[c]) * inverse : T(0);
    UNROLL for (int i = 1; i <= NARROW; i++) {
        first[i] = corner[i] * inverse;
        if (i >= c) x[i] = column[i];
    }
    UNROLL for (int i = 1; i <= NARROW; i++) if (i >= c) column[i] = plus_product(x[i], -first[i], top);
    block_sync();
    if (member() == 0) UNROLL for (int i = 0; i <= NARROW; i++) corner[i] = i ? first[i] : T(pivot * inverse);
}

// After a pivot that is not positive, the rest means nothing.
extern "C" __global__ void __launch_bounds__(THREADS) vs_band_cholesky(const Task t) {
    const Own own(t.batch);
    const int n = t.n, widest = t.below;
    int info = 0;
    along_band(t, own, [&](T *corner, int ld, int j) {
        const R pivot = real_part(corner[0]), inverse = rsqrt(pivot);
        if (!info && !(pivot > 0)) info = j + 1;
        if (NARROW) return factor_narrow(corner, ld, pivot, inverse);
        const int below = smaller(widest, n - 1 - j);
        update<false>(corner, ld, below, below, 0, [&](int i) { return corner[i] * inverse; });
        block_sync();
        EACH_OWN(i, 0, below + 1) corner[i] = i ? corner[i] * inverse : T(pivot * inverse);
    });
    if (member() == 0 && own.is_stored) t.info(own.number) = info;
}

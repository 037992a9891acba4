// Applies LAPACK's row swaps. They must be made in order, so each thread instead follows one row back through them all.
#include "common/scalar.cuh"

constexpr int THREADS = 256, SWAPPED_COLUMNS = 16, PERMUTED_COLUMNS = 64;

// The row that `count` swaps bring to `row`. Rows count from `first` in `ipiv`. A pivot past `rows` is ignored.
INLINE int origin_of(int row, const int *ipiv, int count, int first, unsigned rows) {
    UNROLL_BY(8) for (int k = count - 1; k >= 0; k--) {
        const unsigned pivot = unsigned(ipiv[k]) - first;
        const int other = pivot < rows ? pivot : k;
        row = row == k ? other : row == other ? k : row;
    }
    return row;
}

// Makes the swaps of the `width` pivots from `start` on, in every column of `a` but theirs. A block has a few columns.
// Half of its threads each fetch what ends in one of the top rows, and the others what ends in a pivot's row.
struct Swap { i64 m, n, start, width; View<T> a; View<int> ipiv; };

extern "C" __global__ void __launch_bounds__(THREADS) vs_swap_rows(const Swap t) {
    const i64 b = blockIdx.y, left = i64(blockIdx.x) * SWAPPED_COLUMNS, outside = t.n - t.width;
    const int width = t.width, first = t.start + 1, own = threadIdx.x;
    const int *const ipiv = &t.ipiv(b, t.start);
    const int row = own < width ? own : own < 2 * width ? ipiv[own - width] - first : 0;
    const int origin = origin_of(row, ipiv, width, first, t.m - t.start);
    const bool moves = origin != row && (own < width || row >= width);
    auto element = [&](int i, i64 j) -> T & { return t.a(b, t.start + i, j < t.start ? j : j + width); };
    T values[SWAPPED_COLUMNS];
    UNROLL for (int q = 0; q < SWAPPED_COLUMNS; q++) if (moves && left + q < outside) values[q] = element(origin, left + q);
    __syncthreads();
    UNROLL for (int q = 0; q < SWAPPED_COLUMNS; q++) if (moves && left + q < outside) element(row, left + q) = values[q];
}

// Copies `source` with its rows swapped, or with the swaps undone. A thread has one row of a few columns.
struct Permute { i64 n, count, first_row, undoes; View<T> to, source; View<int> ipiv; };

extern "C" __global__ void __launch_bounds__(THREADS) vs_permute_rows(const Permute t) {
    const i64 b = blockIdx.z, row = i64(blockIdx.y) * THREADS + threadIdx.x, left = i64(blockIdx.x) * PERMUTED_COLUMNS;
    if (row >= t.n) return;
    const int origin = origin_of(row, &t.ipiv(b), t.n, t.first_row, t.n);
    UNROLL_BY(8) for (i64 j = left; j < smaller(t.count, left + PERMUTED_COLUMNS); j++)
        t.to(b, t.undoes ? origin : row, j) = t.source(b, t.undoes ? row : origin, j);
}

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

// Makes the swaps of the `width` pivots from `start` on, in every column of `a` but theirs, which are from `left` on.
struct Swap { i64 m, n, start, left, width; View<T> a; View<int> ipiv; };

// Half of a block's threads each find what ends in one of the top rows, and the others what ends in a pivot's row.
struct Move {
    int row, origin;  // from `start`; they are equal if the thread has nothing to move

    INLINE Move(const Swap &t, i64 b) {
        const int width = t.width, first = t.start + 1, own = threadIdx.x;
        const int *const ipiv = &t.ipiv(b, t.start);
        row = own < width ? own : own < 2 * width ? ipiv[own - width] - first : 0;
        origin = own < width || row >= width ? origin_of(row, ipiv, width, first, t.m - t.start) : row;
    }
};

INLINE T &outside_panel(const Swap &t, i64 b, int i, i64 j) { return t.a(b, t.start + i, j < t.left ? j : j + t.width); }

// For a column-major matrix. A block has a few columns.
extern "C" __global__ void __launch_bounds__(THREADS) vs_swap_rows(const Swap t) {
    const i64 b = blockIdx.y, left = i64(blockIdx.x) * SWAPPED_COLUMNS, outside = t.n - t.width;
    const Move move(t, b);
    const bool moves = move.origin != move.row;
    T values[SWAPPED_COLUMNS];
    UNROLL for (int q = 0; q < SWAPPED_COLUMNS; q++) if (moves && left + q < outside) values[q] = outside_panel(t, b, move.origin, left + q);
    __syncthreads();
    UNROLL for (int q = 0; q < SWAPPED_COLUMNS; q++) if (moves && left + q < outside) outside_panel(t, b, move.row, left + q) = values[q];
}

// For a row-major matrix. A wavefront makes its lanes' moves, a segment of the rows at a time.
constexpr int SEGMENT = 128 / sizeof(T), MOST_SWAPPING_THREADS = 1024;

extern "C" __global__ void __launch_bounds__(MOST_SWAPPING_THREADS) vs_swap_long_rows(const Swap t) {
    const i64 b = blockIdx.y, outside = t.n - t.width;
    const int lane = threadIdx.x % WAVE;
    const Move move(t, b);
    const int origin = move.origin != move.row ? move.origin : -1, row = move.origin != move.row ? move.row : -1;
    UNROLL_BY(1) for (i64 left = blockIdx.x * SEGMENT; left < outside; left += gridDim.x * SEGMENT) {
        const i64 j = left + lane % SEGMENT;
        T *const column = &outside_panel(t, b, 0, j);
        auto each_move = [&](int of_lane, auto visit) {
            UNROLL for (int q = 0; q < SEGMENT; q++) {
                const int i = shuffle(of_lane, q * (WAVE / SEGMENT) + lane / SEGMENT, WAVE);
                if (i >= 0 && j < outside) visit(q, column[i * t.a.row_step]);
            }
        };
        T values[SEGMENT];
        each_move(origin, [&](int q, T &element) { values[q] = element; });
        __syncthreads();
        each_move(row, [&](int q, T &element) { element = values[q]; });
    }
}

// Copies `source` with its rows swapped, or with the swaps undone. A thread has one row, and takes a few columns at a time.
struct Permute { i64 n, count, first_row, undoes; View<T> to, source; View<int> ipiv; };

extern "C" __global__ void __launch_bounds__(THREADS) vs_permute_rows(const Permute t) {
    const i64 b = blockIdx.z, row = i64(blockIdx.y) * THREADS + threadIdx.x;
    if (row >= t.n) return;
    const int origin = origin_of(row, &t.ipiv(b), t.n, t.first_row, t.n);
    UNROLL_BY(1) for (i64 left = i64(blockIdx.x) * PERMUTED_COLUMNS; left < t.count; left += gridDim.x * PERMUTED_COLUMNS)
        UNROLL_BY(8) for (i64 j = left; j < smaller(t.count, left + PERMUTED_COLUMNS); j++)
            t.to(b, t.undoes ? origin : row, j) = t.source(b, t.undoes ? row : origin, j);
}

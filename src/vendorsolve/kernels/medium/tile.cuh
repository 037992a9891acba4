// One tile of a matrix product, for matrices with any steps.
//
// A block has a SIDE × SIDE tile, and a thread EACH × EACH of its elements, dealt out cyclically. The block brings
// DEPTH columns of A and rows of B to shared memory at a time, and synchronises before and after using them.
#pragma once
#include "common/scalar.cuh"

constexpr int ALONG = 16, THREADS = ALONG * ALONG, EACH = 4, SIDE = ALONG * EACH, DEPTH = 16;

struct Operand { View<T> view; i64 conjugated; };

typedef T Strip[DEPTH][SIDE + 1];
extern __shared__ __align__(16) char shared_memory[];

// strip[k][i] = x(b, top + i, left + k), with zeros outside rows × cols. Neighbouring threads take neighbours in memory.
INLINE void fetch(Strip &strip, const Operand &x, i64 b, i64 rows, i64 cols, i64 top, i64 left) {
    const bool down = runs_down(x.view);
    UNROLL for (int e = threadIdx.x; e < SIDE * DEPTH; e += THREADS) {
        const int i = down ? e % SIDE : e / DEPTH, k = down ? e / SIDE : e % DEPTH;
        strip[k][i] = top + i < rows && left + k < cols ? conjugate_if(x.conjugated, x.view(b, top + i, left + k)) : T(0);
    }
}

#define EACH_OWN(p, q) UNROLL for (int q = 0; q < EACH; q++) UNROLL for (int p = 0; p < EACH; p++)

// Calls use(i, j, sum) for each element in a tile of the m × n product of matrices b. Tiles count down the columns.
template <class Use> INLINE void multiply_tile(const Operand &x, const Operand &y, i64 b, i64 tile, i64 m, i64 n, i64 depth, Use use) {
    Strip *const strips = reinterpret_cast<Strip *>(shared_memory);
    const i64 tiles_down = (m + SIDE - 1) / SIDE, top = tile % tiles_down * SIDE, left = tile / tiles_down * SIDE;
    const int row = threadIdx.x % ALONG, col = threadIdx.x / ALONG;
    const Operand y_transposed = {transposed(y.view), y.conjugated};

    T sums[EACH][EACH];
    EACH_OWN(p, q) sums[p][q] = 0;
    for (i64 first = 0; first < depth; first += DEPTH) {
        fetch(strips[0], x, b, m, depth, top, first);
        fetch(strips[1], y_transposed, b, n, depth, left, first);
        __syncthreads();
        UNROLL_BY(4) for (int k = 0; k < DEPTH; k++)
            EACH_OWN(p, q) sums[p][q] = plus_product(sums[p][q], strips[0][k][row + p * ALONG], strips[1][k][col + q * ALONG]);
        __syncthreads();
    }
    EACH_OWN(p, q) if (const i64 i = top + row + p * ALONG, j = left + col + q * ALONG; i < m && j < n) use(i, j, sums[p][q]);
}

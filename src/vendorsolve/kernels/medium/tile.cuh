// One tile of a matrix product, for matrices with any steps.
//
// A block has a SIDE × SIDE tile, and a thread EACH × EACH of its elements. The block brings DEPTH columns of A and rows
// of B to shared memory at a time, and synchronises before and after using them. Meanwhile the next ones are in flight.
#pragma once
#include "common/pack.cuh"
#include "common/shared.cuh"

constexpr int ALONG = 16, THREADS = ALONG * ALONG, EACH = 4, SIDE = ALONG * EACH, DEPTH = 16;

struct Operand { View<T> view; i64 conjugated; };

// A thread's rows, and its columns, are dealt out in packs.
constexpr int SHARE = SIDE * DEPTH / THREADS;
INLINE int own_line(int thread, int p) { return (p / PACK * ALONG + thread) * PACK + p % PACK; }

typedef Pack Strip[DEPTH][SIDE / PACK + 1];
typedef Strip ProductShared[2];

// A thread's share of strip[k][i] = x(b, top + i, first + k), with zeros outside the matrix, for one `first` after
// another. Neighbouring threads take neighbours in memory.
struct Feed {
    const T *at;
    i64 between, onward;  // the steps to the next element of the share, and to the next strip
    int i, k, more_i, more_k, rows;
    bool conjugated;
    T share[SHARE];

    INLINE Feed(const Operand &x, i64 b, i64 height, i64 top) : rows(smaller(height - top, i64(SIDE))), conjugated(x.conjugated) {
        const bool down = runs_down(x.view);
        i = down ? threadIdx.x % SIDE : threadIdx.x / DEPTH;
        more_i = down ? 0 : THREADS / DEPTH;
        k = down ? threadIdx.x / SIDE : threadIdx.x % DEPTH;
        more_k = down ? THREADS / SIDE : 0;
        at = &x.view(b, top + i, k);
        between = more_i * x.view.row_step + more_k * x.view.col_step;
        onward = DEPTH * x.view.col_step;
    }

    INLINE void fetch(i64 cols_left) {
        const int cols = smaller(cols_left, i64(DEPTH));
        UNROLL for (int e = 0; e < SHARE; e++) share[e] = i + e * more_i < rows && k + e * more_k < cols ? at[e * between] : T(0);
        at += onward;
    }

    INLINE void put(Strip &strip) const {
        UNROLL for (int e = 0; e < SHARE; e++) {
            const unsigned line = i + e * more_i;
            strip[k + e * more_k][line / PACK].at[line % PACK] = conjugate_if(conjugated, share[e]);
        }
    }
};

#define EACH_OWN(p, q) UNROLL for (int q = 0; q < EACH; q++) UNROLL for (int p = 0; p < EACH; p++)

// Adds column k of one strip times what `adjusted` makes of the other's.
template <class Adjusted> INLINE void add_outer_product(T (&sums)[EACH][EACH], const Strip &left, const Strip &right, int k, Adjusted adjusted) {
    Pack down[EACH / PACK], across[EACH / PACK];
    UNROLL for (int r = 0; r < EACH / PACK; r++) {
        down[r] = left[k][r * ALONG + threadIdx.x % ALONG];
        across[r] = right[k][r * ALONG + threadIdx.x / ALONG];
    }
    EACH_OWN(p, q) sums[p][q] = plus_product(sums[p][q], down[p / PACK].at[p % PACK], adjusted(across[q / PACK].at[q % PACK]));
}

INLINE void add_outer_product(T (&sums)[EACH][EACH], const Strip &left, const Strip &right, int k) {
    add_outer_product(sums, left, right, k, [](T x) { return x; });
}

// Calls use(i, j, sum) for each element in a tile of the m × n product of matrices b. Tiles count down the columns.
template <class Use> INLINE void multiply_tile(const Operand &x, const Operand &y, i64 b, i64 tile, i64 m, i64 n, i64 depth, Use use) {
    Strip *const strips = shared_as<ProductShared>();
    const i64 tiles_down = (m + SIDE - 1) / SIDE, top = tile % tiles_down * SIDE, left = tile / tiles_down * SIDE;
    const int row = threadIdx.x % ALONG, col = threadIdx.x / ALONG;
    Feed left_factor(x, b, m, top), right_factor({transposed(y.view), y.conjugated}, b, n, left);

    T sums[EACH][EACH];
    EACH_OWN(p, q) sums[p][q] = 0;
    left_factor.fetch(depth);
    right_factor.fetch(depth);
    for (i64 to_go = depth; to_go > 0; to_go -= DEPTH) {
        left_factor.put(strips[0]);
        right_factor.put(strips[1]);
        __syncthreads();
        left_factor.fetch(to_go - DEPTH);
        right_factor.fetch(to_go - DEPTH);
        UNROLL_BY(4 * PACK) for (int k = 0; k < DEPTH; k++) add_outer_product(sums, strips[0], strips[1], k);
        __syncthreads();
    }
    EACH_OWN(p, q) if (const i64 i = top + own_line(row, p), j = left + own_line(col, q); i < m && j < n) use(i, j, sums[p][q]);
}

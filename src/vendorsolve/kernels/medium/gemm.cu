// C = alpha A B + beta C, for matrices with any steps. It needs no library handle, so guards can use it anywhere.
//
// A block has a SIDE × SIDE tile of C, and a thread EACH × EACH of its elements, dealt out cyclically. The block brings
// DEPTH columns of A and rows of B to shared memory at a time, and synchronises before and after using them.
#include "common/factor.cuh"

constexpr int ALONG = 16, THREADS = ALONG * ALONG, EACH = 4, SIDE = ALONG * EACH, DEPTH = 16;

struct Operand { View<T> view; i64 conjugated; };
struct Task { i64 m, n, k; Operand a, b; View<T> c, source; Factor alpha, beta; };

typedef T Strip[DEPTH][SIDE + 1];
extern __shared__ __align__(16) char shared_memory[];

// strip[k][i] = x(top + i, left + k), with zeros outside rows × cols. Neighbouring threads take neighbours in memory.
INLINE void fetch(Strip &strip, const Operand &x, i64 rows, i64 cols, i64 top, i64 left) {
    const bool down = runs_down(x.view);
    UNROLL for (int e = threadIdx.x; e < SIDE * DEPTH; e += THREADS) {
        const int i = down ? e % SIDE : e / DEPTH, k = down ? e / SIDE : e % DEPTH;
        strip[k][i] = top + i < rows && left + k < cols ? conjugate_if(x.conjugated, x.view(blockIdx.z, top + i, left + k)) : T(0);
    }
}

#define EACH_OWN(p, q) UNROLL for (int q = 0; q < EACH; q++) UNROLL for (int p = 0; p < EACH; p++)

extern "C" __global__ void __launch_bounds__(THREADS) vs_gemm(const Task t) {
    Strip *const strips = reinterpret_cast<Strip *>(shared_memory);
    const i64 tiles_down = (t.m + SIDE - 1) / SIDE, top = blockIdx.x % tiles_down * SIDE, left = blockIdx.x / tiles_down * SIDE;
    const int row = threadIdx.x % ALONG, col = threadIdx.x / ALONG;
    const T alpha = value_of(t.alpha), beta = value_of(t.beta);
    const Operand b_transposed = {transposed(t.b.view), t.b.conjugated};

    T sums[EACH][EACH];
    EACH_OWN(p, q) sums[p][q] = 0;
    for (i64 first = 0; first < t.k && !is_zero(alpha); first += DEPTH) {
        fetch(strips[0], t.a, t.m, t.k, top, first);
        fetch(strips[1], b_transposed, t.n, t.k, left, first);
        __syncthreads();
        UNROLL_BY(4) for (int k = 0; k < DEPTH; k++)
            EACH_OWN(p, q) sums[p][q] = plus_product(sums[p][q], strips[0][k][row + p * ALONG], strips[1][k][col + q * ALONG]);
        __syncthreads();
    }
    EACH_OWN(p, q) if (const i64 i = top + row + p * ALONG, j = left + col + q * ALONG; i < t.m && j < t.n)
        t.c(blockIdx.z, i, j) = alpha * sums[p][q] + (is_zero(beta) ? T(0) : beta * t.source(blockIdx.z, i, j));
}

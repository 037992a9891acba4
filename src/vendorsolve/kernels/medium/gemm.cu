// C = alpha A B + beta C, with a block for each tile. It needs no library handle, so guards can use it anywhere.
#include "common/factor.cuh"
#include "medium/tile.cuh"

// A matrix whose `wanted` is 0 is left alone.
struct Task { i64 m, n, k; Operand a, b; View<T> c, source; Factor alpha, beta; View<int> wanted; };

extern "C" __global__ void __launch_bounds__(THREADS) vs_gemm(const Task t) {
    if (t.wanted.data && !t.wanted(blockIdx.z)) return;
    const T alpha = value_of(t.alpha), beta = value_of(t.beta);
    multiply_tile(t.a, t.b, blockIdx.z, blockIdx.x, t.m, t.n, is_zero(alpha) ? 0 : t.k, [&](i64 i, i64 j, T sum) {
        t.c(blockIdx.z, i, j) = alpha * sum + (is_zero(beta) ? T(0) : beta * t.source(blockIdx.z, i, j));
    });
}

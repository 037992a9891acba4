// Applies a few reflectors, one after another, to a few columns. A block has one column, in shared memory.
#include "common/scalar.cuh"
#include "common/shared.cuh"

// `v` is in full, and column-major. Without a `source`, the columns start as the identity's.
struct Task { i64 rows, count, adjoint, conjugated_tau; View<T> v, tau, c, source; };

constexpr int WAVES = THREADS / WAVE;
typedef T Shared[2 * WAVES];  // two sums for each wavefront. The column follows

extern "C" __global__ void __launch_bounds__(THREADS) vs_reflect(const Task t) {
    T *const sums = shared_as<Shared>(), *const x = shared_after<Shared, T>();
    const i64 b = blockIdx.y, column = blockIdx.x;
    const int rows = t.rows, count = t.source.data ? t.count : smaller(t.count, column + 1);  // later ones leave it alone
    auto each_own = [&](auto visit) { UNROLL_BY(8) for (int i = threadIdx.x; i < rows; i += THREADS) visit(i); };

    each_own([&](int i) { x[i] = t.source.data ? t.source(b, i, column) : T(i == column); });
    UNROLL_BY(1) for (int turn = 0; turn < count; turn++) {
        const int k = t.adjoint ? turn : count - 1 - turn;
        const T *__restrict__ const v = &t.v(b, 0, k);
        const T tau = conjugate_if(t.conjugated_tau, t.tau(b, k));
        T sum = 0, *const parts = sums + turn % 2 * WAVES;
        each_own([&](int i) { sum = plus_product(sum, conjugate(v[i]), x[i]); });
        sum = lanes_sum<WAVE>(sum);
        if (threadIdx.x % WAVE == 0) parts[threadIdx.x / WAVE] = sum;
        __syncthreads();
        const T weight = -tau * lanes_sum<WAVES>(parts[threadIdx.x % WAVES]);
        each_own([&](int i) { x[i] = plus_product(x[i], v[i], weight); });
    }
    each_own([&](int i) { t.c(b, i, column) = x[i]; });
}

// What keeps `lstsq` quick where the rank is full: a proof of that, and the end of an SVD that may be skipped.
#include "common/rank.cuh"

constexpr int THREADS = 256, LANES = 16;

// Solves with an upper triangle of order k <= LANES, and sets the doubt as `doubt_rank` in columns.cu does. LANES
// threads have a matrix, and each in turn a column of its inverse or of x.
struct SolveAndDoubt { i64 batch, k, sides; View<T> a, b, x; View<int> doubts; double rcond; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_solve_and_doubt(const SolveAndDoubt t) {
    const i64 b = blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES;
    const int lane = threadIdx.x % LANES, k = t.k;
    R own = 0, inverse = 0;
    UNROLL_BY(1) for (int column = lane; column < k + t.sides && b < t.batch; column += LANES) {
        T y[LANES];
        UNROLL for (int i = 0; i < LANES; i++) y[i] = column >= k && i < k ? t.b(b, i, column - k) : T(i == column);
        UNROLL for (int j = LANES - 1; j >= 0; j--) if (j < k) {
            y[j] = divide_by(t.a(b, j, j))(y[j]);
            UNROLL for (int i = 0; i < j; i++) y[i] = plus_product(y[i], -t.a(b, i, j), y[j]);
        }
        UNROLL for (int i = 0; i < LANES; i++) {
            if (column >= k && i < k) t.x(b, i, column - k) = y[i];
            if (column < k && i <= column) own += squared(t.a(b, i, column)), inverse += squared(y[i]);
        }
    }
    own = lanes_sum<LANES>(own), inverse = lanes_sum<LANES>(inverse);
    if (!lane && b < t.batch) t.doubts(b) = proves_full_rank(own, inverse, t.rcond) ? 0 : k;
}

extern __shared__ __align__(16) char shared_memory[];

// c becomes Q c, if its matrix is wanted. `v` has Q's reflectors in full. A block is one wavefront and has one column,
// and each lane keeps to its own rows.
struct Reflect { i64 rows, count; View<T> v, tau, c; View<int> wanted; };
extern "C" __global__ void __launch_bounds__(WAVE) vs_reflect_if_wanted(const Reflect t) {
    const i64 b = blockIdx.y;
    if (!t.wanted(b)) return;
    T *const column = reinterpret_cast<T *>(shared_memory);
    const int rows = t.rows;
    for (int i = threadIdx.x; i < rows; i += WAVE) column[i] = t.c(b, i, blockIdx.x);
    UNROLL_BY(1) for (int j = t.count - 1; j >= 0; j--) {
        const T *const v = &t.v(b, 0, j), tau = t.tau(b, j);
        const int first = j / WAVE * WAVE + threadIdx.x;
        T overlap = 0;
        UNROLL_BY(8) for (int i = first; i < rows; i += WAVE) overlap = plus_product(overlap, conjugate(v[i]), column[i]);
        overlap = -tau * lanes_sum<WAVE>(overlap);
        UNROLL_BY(8) for (int i = first; i < rows; i += WAVE) column[i] = plus_product(column[i], v[i], overlap);
    }
    for (int i = threadIdx.x; i < rows; i += WAVE) t.c(b, i, blockIdx.x) = column[i];
}

// A panel of the reduction to Hessenberg form, as in LAPACK's lahr2. Each block of a crew has some of the rows.
//
// The panel's reflectors multiply to Q = I - W V', and Y = A W. A column takes its share of Q' A Q only when its turn
// comes, so that a step reads the rest of the matrix once, and writes none of it. The crew meets three times in a step.
#include "common/crew_rows.cuh"
#include "common/reflector.cuh"

constexpr int THREADS = 512, WAVES = THREADS / WAVE, WIDTH = 32;

// The matrices are column-major. `partial` has two columns of WIDTH sums for each block. A matrix whose `wanted` is 0 is
// left alone.
struct Task { i64 n, start, width; View<T> a, tau, v, w, y, column, partial; View<unsigned> arrivals; View<int> wanted; };

// A vector of length n follows.
struct Shared {
    T sums[THREADS], weights[WIDTH];
};

// These rows' share of a' x, for the first `count` columns.
INLINE void start_overlaps(const Rows &rows, const View<T> &a, int count, const T *x, T *share) {
    UNROLL_BY(1) for (int j = threadIdx.x / WAVE; j < count; j += WAVES) {
        T sum = 0;
        UNROLL_BY(4) for (int i = rows.first + threadIdx.x % WAVE; i < rows.end; i += WAVE)
            sum = plus_product(sum, conjugate(a(rows.matrix, i, j)), x[i]);
        sum = lanes_sum<WAVE>(sum);
        if (threadIdx.x % WAVE == 0) share[j] = sum;
    }
}

// The weights become the sums of all the blocks' shares.
INLINE void finish_overlaps(Crew &crew, const T *shares, int count) {
    crew.sync();
    if (threadIdx.x < count) {
        T sum = 0;
        UNROLL_BY(8) for (int block = 0; block < crew.size; block++) sum = sum + shares[block * WIDTH + threadIdx.x];
        shared_as<Shared>().weights[threadIdx.x] = sum;
    }
    __syncthreads();
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 1) vs_reduce_panel(const Task t) {
    Crew crew(t.arrivals);
    const int b = crew.matrix, n = t.n;
    if (t.wanted.data && !t.wanted(b)) return;
    const Rows rows(crew, n, shared_as<Shared>().sums);
    T *const weights = shared_as<Shared>().weights, *const x = shared_after<Shared, T>();
    T *const shares[] = {&t.partial(b, 0, 0), &t.partial(b, 0, 1)};

    UNROLL_BY(1) for (int j = 0; j < t.width; j++) {
        const int k = t.start + j;
        if (threadIdx.x < j) weights[threadIdx.x] = conjugate(t.v(b, k, threadIdx.x));
        __syncthreads();
        rows.multiply(t.y, 0, j, weights, [&](int i, T sum) { x[i] = t.a(b, i, k) - sum; });
        start_overlaps(rows, t.w, j, x, shares[0] + crew.rank * WIDTH);
        finish_overlaps(crew, shares[0], j);
        rows.multiply(t.v, 0, j, weights, [&](int i, T sum) { (i <= k ? t.a(b, i, k) : t.column(b, i)) = x[i] - sum; });
        crew.sync();

        for (int i = threadIdx.x; i < n; i += THREADS) x[i] = i <= k ? T(0) : t.column(b, i);
        __syncthreads();
        const Reflector h = make_reflector<WAVE>(x[k + 1], [&](auto visit) {
            UNROLL_BY(4) for (int i = k + 2 + threadIdx.x % WAVE; i < n; i += WAVE) visit(x[i]);
        });
        __syncthreads();
        for (int i = threadIdx.x; i < n; i += THREADS) {
            if (i > k) x[i] = i == k + 1 ? T(1) : h(x[i]);
            if (i < rows.first || i >= rows.end) continue;
            t.v(b, i, j) = x[i];
            if (i > k) t.a(b, i, k) = i == k + 1 ? T(h.beta) : x[i];
        }
        if (crew.rank == 0 && threadIdx.x == 0) t.tau(b, k) = h.tau;
        __syncthreads();

        start_overlaps(rows, t.v, j, x, shares[1] + crew.rank * WIDTH);
        rows.multiply(t.a, k + 1, is_zero(h.tau) ? 0 : n, x, [&](int i, T sum) { t.y(b, i, j) = sum; });
        finish_overlaps(crew, shares[1], j);
        rows.multiply(t.y, 0, j, weights, [&](int i, T sum) { t.y(b, i, j) = h.tau * (t.y(b, i, j) - sum); });
        rows.multiply(t.w, 0, j, weights, [&](int i, T sum) { t.w(b, i, j) = h.tau * (x[i] - sum); });
        __syncthreads();
    }
}

// A panel of the reduction to Hessenberg form, as in LAPACK's lahr2. Each block of a crew has some of the rows.
//
// The panel's reflectors multiply to Q = I - W V', and Y = A W. A column takes its share of Q' A Q only when its turn
// comes, so that a step reads the rest of the matrix once, and writes none of it. The crew meets three times in a step.
#include "common/crew.cuh"
#include "common/reflector.cuh"

constexpr int THREADS = 512, WAVES = THREADS / WAVE, WIDTH = 32;
constexpr int LOADS_AHEAD = 128 / larger(int(sizeof(T)), 8);

// The matrices are column-major. `partial` has two columns of WIDTH sums for each block. A matrix whose `wanted` is 0 is
// left alone.
struct Task { i64 n, start, width; View<T> a, tau, v, w, y, column, partial; View<unsigned> arrivals; View<int> wanted; };

// A vector of length n follows.
struct Shared {
    T sums[THREADS], weights[WIDTH];
};

// This block's rows. `span` threads take one each, and the groups of so many share out the columns.
struct Rows {
    int matrix, first, end, span;

    INLINE Rows(const Crew &crew, int n) : matrix(crew.matrix), span(WAVE) {
        const int each = ceil_div(ceil_div(n, crew.size), WAVE) * WAVE;
        first = smaller(crew.rank * each, n);
        end = smaller(first + each, n);
        while (span < smaller(each, THREADS)) span *= 2;
    }

    // Calls use(i, sum) with the product of each row's columns from...to and those elements of x.
    template <class Use> INLINE void multiply(const View<T> &a, int from, int to, const T *x, Use use) const {
        T *const sums = shared_as<Shared>().sums;
        const int groups = THREADS / span;
        const i64 step = groups * a.col_step;
        UNROLL_BY(1) for (int top = first; top < end; top += span) {
            const int i = top + threadIdx.x % span;
            T sum = 0;
            int j = from + threadIdx.x / span;
            UNROLL_BY(1) for (const T *at = &a(matrix, i, j); i < end && j < to; j += LOADS_AHEAD * groups, at += LOADS_AHEAD * step) {
                T loaded[LOADS_AHEAD];
                UNROLL for (int q = 0; q < LOADS_AHEAD; q++) if (j + q * groups < to) loaded[q] = at[q * step];
                UNROLL for (int q = 0; q < LOADS_AHEAD; q++) if (j + q * groups < to) sum = plus_product(sum, loaded[q], x[j + q * groups]);
            }
            sums[threadIdx.x] = sum;
            __syncthreads();
            if (threadIdx.x < span && i < end) {
                for (int group = 1; group < groups; group++) sum = sum + sums[threadIdx.x + group * span];
                use(i, sum);
            }
            __syncthreads();
        }
    }

    // These rows' share of a' x, for the first `count` columns.
    INLINE void start_overlaps(const View<T> &a, int count, const T *x, T *share) const {
        UNROLL_BY(1) for (int j = threadIdx.x / WAVE; j < count; j += WAVES) {
            T sum = 0;
            UNROLL_BY(4) for (int i = first + threadIdx.x % WAVE; i < end; i += WAVE) sum = plus_product(sum, conjugate(a(matrix, i, j)), x[i]);
            sum = lanes_sum<WAVE>(sum);
            if (threadIdx.x % WAVE == 0) share[j] = sum;
        }
    }
};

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
    const Rows rows(crew, n);
    T *const weights = shared_as<Shared>().weights, *const x = shared_after<Shared, T>();
    T *const shares[] = {&t.partial(b, 0, 0), &t.partial(b, 0, 1)};

    UNROLL_BY(1) for (int j = 0; j < t.width; j++) {
        const int k = t.start + j;
        if (threadIdx.x < j) weights[threadIdx.x] = conjugate(t.v(b, k, threadIdx.x));
        __syncthreads();
        rows.multiply(t.y, 0, j, weights, [&](int i, T sum) { x[i] = t.a(b, i, k) - sum; });
        rows.start_overlaps(t.w, j, x, shares[0] + crew.rank * WIDTH);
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

        rows.start_overlaps(t.v, j, x, shares[1] + crew.rank * WIDTH);
        rows.multiply(t.a, k + 1, is_zero(h.tau) ? 0 : n, x, [&](int i, T sum) { t.y(b, i, j) = sum; });
        finish_overlaps(crew, shares[1], j);
        rows.multiply(t.y, 0, j, weights, [&](int i, T sum) { t.y(b, i, j) = h.tau * (t.y(b, i, j) - sum); });
        rows.multiply(t.w, 0, j, weights, [&](int i, T sum) { t.w(b, i, j) = h.tau * (x[i] - sum); });
        __syncthreads();
    }
}

// y = alpha A x + beta y for a small CSR matrix, in one launch and in a fixed order.
//
// `lanes` neighbouring threads share a row. Rows too long for them are noted in shared memory, and after a
// synchronisation the whole block sums each of those.
#include "common/factor.cuh"
#include "common/shared.cuh"

constexpr int THREADS = 256, WAVES = THREADS / WAVE, LONG = 16;  // entries for each lane

// The grid's y and z number the `count` products: each of the `columns` of x, for each matrix of a batch.
struct Task { Pattern pattern; View<T> values, x, y; Factor alpha, beta; i64 lanes, columns, count; };

INLINE unsigned own_product() { return blockIdx.z * gridDim.y + blockIdx.y; }
INLINE T &own(const Task &t, const View<T> &view, i64 row) { return view(own_product() / unsigned(t.columns), row, own_product() % unsigned(t.columns)); }

struct Shared {
    T sums[WAVES];
    int count, long_rows[THREADS];
};

INLINE int offset_of(const Task &t, int row) { return index_at(t.pattern.rows, t.pattern.index_bytes, row); }

INLINE T part_of_row(const Task &t, int first, int end, int step) {
    const T *const values = &t.values(own_product() / unsigned(t.columns));
    T sum = 0;
    UNROLL_BY(4) for (int entry = first; entry < end; entry += step)
        sum = plus_product(sum, values[entry], own(t, t.x, index_at(t.pattern.cols, t.pattern.index_bytes, entry)));
    return sum;
}

INLINE void finish(const Task &t, int row, T sum) {
    const T alpha = value_of(t.alpha), beta = value_of(t.beta);
    own(t, t.y, row) = (is_zero(alpha) ? T(0) : alpha * sum) + (is_zero(beta) ? T(0) : beta * own(t, t.y, row));
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_spmv(const Task t) {
    if (own_product() >= t.count) return;
    Shared &shared = shared_as<Shared>();
    const int lanes = t.lanes, lane = threadIdx.x % lanes, row = (blockIdx.x * THREADS + threadIdx.x) / lanes;
    if (threadIdx.x == 0) shared.count = 0;
    __syncthreads();

    const bool exists = row < t.pattern.m;
    const int first = exists ? offset_of(t, row) : 0, end = exists ? offset_of(t, row + 1) : 0;
    const bool is_long = end - first > LONG * lanes;
    T sum = part_of_row(t, first + lane, is_long ? first : end, lanes);
    for (int mask = lanes / 2; mask; mask /= 2) sum = sum + shuffle_xor(sum, mask);
    if (exists && lane == 0) {
        if (is_long) shared.long_rows[atomicAdd(&shared.count, 1)] = row;
        else finish(t, row, sum);
    }
    __syncthreads();

    for (int i = 0; i < shared.count; i++) {
        const int row = shared.long_rows[i];
        T sum = lanes_sum<WAVE>(part_of_row(t, offset_of(t, row) + threadIdx.x, offset_of(t, row + 1), THREADS));
        if (threadIdx.x % WAVE == 0) shared.sums[threadIdx.x / WAVE] = sum;
        __syncthreads();
        if (threadIdx.x == 0) {
            for (int wave = 1; wave < WAVES; wave++) sum = sum + shared.sums[wave];
            finish(t, row, sum);
        }
        __syncthreads();
    }
}

// Householder QR of a matrix of at most WIDTH columns. Each block of a cooperative launch holds some of its rows in
// shared memory, and a thread keeps to the same few. Only sums and peaks of columns pass between threads.
#include "common/reflector.cuh"
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "medium/householder.cuh"

constexpr int WAVES = THREADS / WAVE, SLOTS = 2 * WIDTH, UNROLLED_ROWS = ceil_div(4, WIDTH);

// A block has `held` rows, and the first has all of R. `mail` has two sets of slots for each; `arrivals` start at 0.
struct Task { i64 rows, cols, held; View<T> a, source, tau, mail; View<unsigned> arrivals; };

// The rows follow it, column by column.
struct Shared {
    T parts[WAVES][SLOTS], totals[SLOTS];
    R up[WIDTH];
};

template <class Join> INLINE void join_waves(Shared &s, Join join) {
    __syncthreads();
    if (threadIdx.x < SLOTS) {
        T total = 0;
        UNROLL for (int w = 0; w < WAVES; w++) total = join(total, s.parts[w][threadIdx.x]);
        s.totals[threadIdx.x] = total;
    }
    __syncthreads();
}

// Makes the totals from the parts of the whole matrix. Every block joins them in one order, and so gets the same bits.
template <class Join> INLINE void join_blocks(const Task &t, Shared &s, int turn, Join join) {
    const int own = threadIdx.x, wave = own / WAVE, lane = own % WAVE, blocks = gridDim.x;
    join_waves(s, join);
    if (blocks == 1) return;
    T *const box = &t.mail(blockIdx.y, turn % 2 * blocks * SLOTS);
    if (own < SLOTS) box[blockIdx.x * SLOTS + own] = s.totals[own];
    blocks_sync(t.arrivals(blockIdx.y), turn);
    if (lane < SLOTS) {
        T total = 0;
        UNROLL_BY(4) for (int other = wave; other < blocks; other += WAVES) total = join(total, box[other * SLOTS + lane]);
        s.parts[wave][lane] = total;
    }
    join_waves(s, join);
}

#define EACH_ROW_BELOW(i, k) UNROLL_BY(UNROLLED_ROWS) for (int i = first + own > (k) ? own : own + THREADS; i < count; i += THREADS)
#define EACH_COLUMN_FROM(j, k) UNROLL for (int j = 0; j < WIDTH; j++) if (j >= (k) && j < cols)

extern "C" __global__ void __launch_bounds__(THREADS) vs_factor_thin(const Task t) {
    Shared &s = shared_as<Shared>();
    const i64 b = blockIdx.y;
    const int own = threadIdx.x, wave = own / WAVE, lane = own % WAVE, cols = t.cols, held = t.held;
    const int first = blockIdx.x * held, count = smaller<int>(held, t.rows - first);
    auto x = [&](int i, int j) -> T & { return shared_after<Shared, T>()[j * held + i]; };
    int turn = 0;

    // Slot j gets the peak of column j below row k.
    auto find_peaks = [&](int k) {
        Bits max_abs[WIDTH] = {};
        EACH_ROW_BELOW(i, k) EACH_COLUMN_FROM(j, k) max_abs[j] = larger(max_abs[j], peak_bits(x(i, j)));
        EACH_COLUMN_FROM(j, k) {
            const Bits peak = lanes_max<WAVE>(max_abs[j]);
            if (lane == 0) s.parts[wave][j] = from_bits(peak);
        }
        join_blocks(t, s, turn++, [](T p, T q) { return peak_bits(p) > peak_bits(q) ? p : q; });
    };
    // Slot j gets the product of columns k and j below row k, and slot WIDTH + j the element in row k.
    auto find_products = [&](int k) {
        T terms[WIDTH] = {};
        EACH_ROW_BELOW(i, k) {
            const T element = conjugate(x(i, k));
            EACH_COLUMN_FROM(j, k) terms[j] = plus_product(terms[j], element, x(i, j));
        }
        const T sum = sum_by_lane(terms);
        wave_sync();  // other lanes write row k, and read the weights that the parts replace
        if (lane < WIDTH) {
            s.parts[wave][lane] = sum;
            s.parts[wave][WIDTH + lane] = first + own < cols ? x(k, lane) : T(0);
        }
        join_blocks(t, s, turn++, [](T p, T q) { return p + q; });
    };

    EACH_ROW_BELOW(i, -1) EACH_COLUMN_FROM(j, 0) copy_async(x(i, j), t.source(b, first + i, j));
    await_copies();
    find_peaks(-1);
    R downs[WIDTH];
    EACH_COLUMN_FROM(j, 0) downs[j] = scale_into_range(peak_bits(s.totals[j])).down;
    if (own < cols) s.up[own] = scale_into_range(peak_bits(s.totals[own])).up;
    EACH_ROW_BELOW(i, -1) {
        const unsigned moved = noise_bits(first + i, t.rows);
        EACH_COLUMN_FROM(j, 0) x(i, j) = x(i, j) * nudged(downs[j], moved >> j & 1 && first + i > j);
    }

    UNROLL_BY(1) for (int k = 0; k < cols; k++) {
        find_products(k);
        T head = s.totals[WIDTH + k];
        R norm = sqrt(real_part(s.totals[k])), up = 1;
        if (real_part(s.totals[k]) < SMALLEST_SAFE_SUM) {
            find_peaks(k);
            const Bits peak = peak_bits(s.totals[k]);
            const Scale scale(larger(peak, peak_bits(head)));
            head = head * scale.down;
            up = scale.up;
            EACH_ROW_BELOW(i, k) x(i, k) = x(i, k) * scale.down;
            find_products(k);
            // Beside a far larger head the squares may still vanish, but only a tail of zeros goes unreflected.
            norm = peak ? larger(sqrt(real_part(s.totals[k])), SMALLEST_NORMAL) : 0;
        }

        const Reflector h = make_reflector<1>(head, [&](auto visit) { visit(T(norm)); });
        const int column = lane % WIDTH;
        const T weight = -conjugate(h.tau) * plus_product(s.totals[WIDTH + column], conjugate(h(T(1))), s.totals[column]);
        if (lane < WIDTH) s.parts[wave][lane] = weight;
        if (first + own == k) {
            x(k, k) = h.beta * up;
            t.tau(b, k) = h.tau;
        } else if (first + own > k && first + own < cols) {
            x(k, own) = x(k, own) + weight;
        }
        wave_sync();
        EACH_ROW_BELOW(i, k) {
            T row[WIDTH];
            EACH_COLUMN_FROM(j, k + 1) row[j] = x(i, j);
            const T element = x(i, k) = h(x(i, k));
            EACH_COLUMN_FROM(j, k + 1) row[j] = plus_product(row[j], element, s.parts[wave][j]);
            EACH_COLUMN_FROM(j, k + 1) x(i, j) = row[j];
        }
    }
    EACH_ROW_BELOW(i, -1) EACH_COLUMN_FROM(j, 0) t.a(b, first + i, j) = first + i > j ? x(i, j) : x(i, j) * s.up[j];
}

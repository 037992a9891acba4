// Finds the order in which a graded matrix is to be reduced: rows and columns by falling size. A Householder reduction
// then leaves its small singular values or eigenvalues their relative accuracy. backends/cpu/host.c has a twin.
#include "common/grading.cuh"
#include "common/scalar.cuh"
#include "common/shared.cuh"

constexpr int THREADS = 256, WAVES = THREADS / WAVE;

// The peak of each row and column, which must start at 0. A wavefront has a square of the matrix, whose columns must
// be the lines that lie together in memory. A Hermitian matrix has one array for both, and only its band is read.
// Each line also gets its own place.
struct MeasureLines { i64 rows, cols, lowest, highest, hermitian; View<T> a; View<Bits> of_rows, of_cols; View<int> row_places, col_places; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_measure_lines(const MeasureLines t) {
    const int lane = threadIdx.x % WAVE;
    const i64 b = blockIdx.y, square = i64(blockIdx.x) * (blockDim.x / WAVE) + threadIdx.x / WAVE, down = (t.rows + WAVE - 1) / WAVE;
    const i64 i = square % down * WAVE + lane, left = square / down * WAVE;
    if (left == 0 && i < t.rows) t.row_places(b, i) = i;
    if (i == lane && left + lane < t.cols && !t.hermitian) t.col_places(b, left + lane) = left + lane;
    Bits of_row = 0, of_col = 0;
    UNROLL_BY(1) for (int first = 0; first < WAVE && left + first < t.cols; first += 16) {
        Bits max_abs[16];
        UNROLL for (int ahead = 0; ahead < 16; ahead++) {
            const i64 j = left + first + ahead;
            const T x = i < t.rows && j < t.cols && t.lowest <= i - j && i - j <= t.highest ? t.a(b, i, j) : T(0);
            max_abs[ahead] = t.hermitian && i == j ? peak_bits(real_part(x)) : peak_bits(x);
        }
        UNROLL for (int ahead = 0; ahead < 16; ahead++) if (left + first + ahead < t.cols) {
            const Bits peak = lanes_max<WAVE>(max_abs[ahead]);
            of_row = larger(of_row, max_abs[ahead]);
            of_col = lane == first + ahead ? peak : of_col;
        }
    }
    if (of_row && of_row > t.of_rows(b, i)) atomicMax(&t.of_rows(b, i), of_row);
    if (of_col && of_col > t.of_cols(b, left + lane)) atomicMax(&t.of_cols(b, left + lane), of_col);
}

// Lines are sorted into classes of size, which reach down to the square of the rounding error.
constexpr int CLASSES = 64;
constexpr Bits OCTAVE = Bits(1) << FRACTION_BITS, CLASS_WIDTH = OCTAVE / CLASSES * 2 * (FRACTION_BITS + 1);

constexpr int RUN = 8 * THREADS;  // lines, after which a tall matrix usually has enough large ones

struct Shared {
    Bits peak;
    unsigned large, near, counts[CLASSES];
};

// Block (b, side) orders the rows or the columns, from their peaks. Unless they are graded, all keep their places.
// `graded` and `steep` must start at 0. A Hermitian matrix has one side, and gives its `diagonal`. Any `info` is cleared.
struct Side { i64 count; View<R> max_abs; View<int> places; };
struct OrderLines { Side rows, cols; View<T> diagonal; View<R> max_abs; View<int> graded, steep, info; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_order_lines(const OrderLines t) {
    Shared &s = shared_as<Shared>();
    const i64 b = blockIdx.x;
    const Side side = blockIdx.y ? t.cols : t.rows, shorter = t.rows.count < t.cols.count ? t.rows : t.cols;
    const int own = threadIdx.x, lane = own % WAVE, count = side.count;
    if (own == 0) {
        s.peak = 0;
        s.large = s.near = 0;
    }
    if (own < CLASSES) s.counts[own] = 0;
    __syncthreads();
    Bits most = 0;
    UNROLL_BY(4) for (int i = own; i < shorter.count; i += THREADS) most = larger(most, bits_of(shorter.max_abs(b, i)));
    most = lanes_max<WAVE>(most);
    if (lane == 0) atomicMax(&s.peak, most);
    __syncthreads();
    const R peak = from_bits(s.peak), down = Scale(s.peak).down;
    if (own == 0 && blockIdx.y == 0) t.max_abs(b) = peak;
    if (own == 0 && blockIdx.y == 0 && t.info.data) t.info(b) = 0;

    // How far a line is below the peak. A Hermitian matrix's size is its diagonal element, if that matrix is definite.
    auto depth = [&](int i) {
        R size = side.max_abs(b, i);
        if (t.diagonal.data) size = larger(fabs(real_part(t.diagonal(b, i))), size * (size / peak));
        return bits_of(peak * down) - smaller(bits_of(size * down), bits_of(peak * down));
    };
    const bool is_hermitian = t.diagonal.data;
    UNROLL_BY(1) for (int first = 0, has_enough = false; first < count && !has_enough; first += RUN) {
        unsigned large = 0, near = 0;
        UNROLL_BY(8) for (int i = first + own; i < first + smaller(count - first, RUN); i += THREADS) {
            const Bits below = depth(i);
            large += below <= graded_octaves(is_hermitian) * OCTAVE;
            near += below <= steep_octaves(is_hermitian) * OCTAVE || side.max_abs(b, i) == 0;
        }
        large = lanes_sum<WAVE>(large);
        near = lanes_sum<WAVE>(near);
        if (lane == 0) {
            atomicAdd(&s.large, large);
            atomicAdd(&s.near, near);
        }
        __syncthreads();
        has_enough = s.large >= shorter.count;
        __syncthreads();
    }
    if (s.large >= shorter.count || !s.peak || s.peak >= INFINITE_BITS) return;
    if (own == 0) t.graded(b) = 1;
    if (own == 0 && s.near < shorter.count) t.steep(b) = 1;

    auto class_of = [&](int i) { return int(smaller(depth(i) / CLASS_WIDTH, Bits(CLASSES - 1))); };
    UNROLL_BY(4) for (int i = own; i < count; i += THREADS) atomicAdd(&s.counts[class_of(i)], 1u);
    __syncthreads();
    // A wavefront places a class's lines in their own order, so that results repeat.
    UNROLL_BY(1) for (int wanted = 0, first = 0, used = 0; wanted < CLASSES; first += s.counts[wanted++]) {
        if (!s.counts[wanted] || used++ % WAVES != own / WAVE) continue;
        UNROLL_BY(4) for (int top = 0, place = first; top < count; top += WAVE) {
            const bool belongs = top + lane < count && class_of(top + lane) == wanted;
            const u64 members = wave_ballot(belongs);
            if (belongs) side.places(b, top + lane) = place + __popcll(members & ((u64(1) << lane) - 1));
            place += __popcll(members);
        }
    }
}

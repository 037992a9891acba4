// What keeps `lstsq` quick where the rank is full: a proof of that, and the end of an SVD that may be skipped.
#include "common/rank.cuh"
#include "common/shared.cuh"
#include "common/trials.cuh"

constexpr int THREADS = 256, LANES = 16;

// Solves with an upper triangle of order k <= LANES, and sets `needs_svd` as `flag_low_rank` in columns.cu does. LANES
// threads have a matrix, and each in turn a column of its inverse or of x. The rank may be judged on the triangle with
// its rows or its columns scaled to a peak of 1.
struct SolveAndFlag { i64 batch, k, nrhs; View<T> a, b, x; View<int> needs_svd; i64 scales_rows, scales_cols; double rcond; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_solve_and_flag(const SolveAndFlag t) {
    const i64 b = blockIdx.x * (THREADS / LANES) + threadIdx.x / LANES;
    const int lane = threadIdx.x % LANES, k = t.k;
    R own = 0, inverse = 0, peak = 1, max_abs[LANES];
    if ((t.scales_rows || t.scales_cols) && b < t.batch && lane < k) {
        Bits most = 0;
        UNROLL_BY(4) for (int i = t.scales_rows ? lane : 0; i < (t.scales_rows ? k : lane + 1); i++)
            most = larger(most, peak_bits(t.scales_rows ? t.a(b, lane, i) : t.a(b, i, lane)));
        peak = from_bits(most);
    }
    UNROLL for (int i = 0; i < LANES; i++) max_abs[i] = shuffle(peak, i, LANES);
    UNROLL_BY(1) for (int column = lane; column < k + t.nrhs && b < t.batch; column += LANES) {
        T y[LANES];
        UNROLL for (int i = 0; i < LANES; i++) y[i] = column >= k && i < k ? t.b(b, i, column - k) : T(i == column);
        UNROLL for (int j = LANES - 1; j >= 0; j--) if (j < k) {
            y[j] = divide_by(t.a(b, j, j))(y[j]);
            UNROLL for (int i = 0; i < j; i++) y[i] = plus_product(y[i], -t.a(b, i, j), y[j]);
        }
        UNROLL for (int i = 0; i < LANES; i++) {
            if (column >= k && i < k) t.x(b, i, column - k) = y[i];
            if (column < k && i <= column) {
                own += squared(t.a(b, i, column) * quick_reciprocal(t.scales_rows ? max_abs[i] : peak));
                inverse += squared(y[i] * (t.scales_rows ? peak : max_abs[i]));
            }
        }
    }
    own = lanes_sum<LANES>(own);
    inverse = lanes_sum<LANES>(inverse);
    if (!lane && b < t.batch) t.needs_svd(b) = proves_full_rank(own, inverse, t.rcond) ? 0 : k;
}

constexpr int CHOOSING_THREADS = 512;
typedef double ChoosingShared[CHOOSING_THREADS / WAVE * SUMS];

// The sums over a block, for all its threads.
template <int COUNT> INLINE void block_sums(double *terms) {
    double *const posted = shared_as<ChoosingShared>();
    __syncthreads();
    UNROLL for (int at = 0; at < COUNT; at++) {
        const double sum = lanes_sum<WAVE>(terms[at]);
        if (threadIdx.x % WAVE == 0) posted[threadIdx.x / WAVE * COUNT + at] = sum;
    }
    __syncthreads();
    UNROLL for (int at = 0; at < COUNT; at++) {
        terms[at] = 0;
        UNROLL_BY(1) for (int wave = 0; wave < blockDim.x / WAVE; wave++) terms[at] += posted[wave * COUNT + at];
    }
}

// A block has one right-hand side at a time, and a thread its rows. `rank` must start at 0, and gets the largest won.
struct Choose { i64 batch, m, n, nrhs; View<T> a, b, x, trials; View<R> kept; View<int> needs_svd, rank; double coarse; };
extern "C" __global__ void __launch_bounds__(CHOOSING_THREADS) vs_choose_solution(const Choose t) {
    UNROLL_BY(1) for (i64 turn = blockIdx.x; turn < t.batch * t.nrhs; turn += gridDim.x) {
        const i64 b = turn / t.nrhs, side = turn % t.nrhs;
        if (!t.needs_svd(b)) continue;
        auto trial = [&](int which, i64 j) { return which < CUTS ? t.trials(b, j, which * t.nrhs + side) : t.x(b, j, side); };
        const int k = smaller(t.m, t.n);
        double counts[CUTS + 1] = {};  // and the size of b, in whose units no square overflows
        for (int i = threadIdx.x; i < k; i += blockDim.x) UNROLL for (int cut = 0; cut < CUTS; cut++) counts[cut] += t.kept(b, i, cut) != 0;
        for (i64 i = threadIdx.x; i < t.m; i += blockDim.x) counts[CUTS] += magnitude(t.b(b, i, side)) / double(t.m);
        block_sums<CUTS + 1>(counts);
        const int ranks[TRIALS] = {int(counts[COARSE]), int(counts[FINE]), k};

        const double unit = counts[CUTS];
        double sums[TRIALS][SUMS] = {};
        if (ranks[COARSE] < k) for (i64 i = threadIdx.x; i < t.m; i += blockDim.x) {
            const T given = t.b(b, i, side);
            Residual rests[TRIALS];
            UNROLL for (Residual &rest : rests) rest = {real_part(given), imaginary_part(given), magnitude(given)};
            UNROLL_BY(4) for (i64 j = 0; j < t.n; j++) {
                const T element = t.a(b, i, j);
                const double re = real_part(element), im = imaginary_part(element);
                UNROLL for (int which = 0; which < TRIALS; which++) {
                    const T x = trial(which, j);
                    rests[which].re -= re * real_part(x);
                    rests[which].rounding += double(magnitude(element)) * magnitude(x);
                    if (COMPLEX) {
                        rests[which].re += im * imaginary_part(x);
                        rests[which].im -= re * imaginary_part(x) + im * real_part(x);
                    }
                }
            }
            UNROLL for (Residual &rest : rests) rest = {rest.re / unit, rest.im / unit, rest.rounding / unit * (2 * EPSILON)};
            UNROLL for (int c = 0; c < TRIALS; c++)
                add_row(sums[c], rests[DEFENDER(c)], rests[CHALLENGER(c)], real_part(given) / unit, imaginary_part(given) / unit);
        }
        int are_won[TRIALS];
        UNROLL for (int c = 0; c < TRIALS; c++) {
            for (i64 j = threadIdx.x; j < t.n; j += blockDim.x) {
                const double change = magnitude(trial(CHALLENGER(c), j) - trial(DEFENDER(c), j));
                const double dropped = j < k && t.kept(b, j, DEFENDER(c)) == 0 ? t.kept(b, j, CUTS) / unit : 0;
                sums[c][CHANGE] += change * change;
                sums[c][DROPPED] += dropped * dropped;
            }
            block_sums<SUMS>(sums[c]);
            are_won[c] = is_won(sums[c], t.coarse);
        }
        const int best = winner(are_won, ranks);
        if (best < CUTS) for (i64 j = threadIdx.x; j < t.n; j += blockDim.x) t.x(b, j, side) = trial(best, j);
        if (threadIdx.x == 0) atomicMax(&t.rank(b), ranks[best]);
    }
}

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

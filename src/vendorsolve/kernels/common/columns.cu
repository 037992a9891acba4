// Helpers that work column by column. A block is one wavefront and has one column, whose rows its lanes share.
#include "common/determinant.cuh"
#include "common/exponential.cuh"
#include "common/rank.cuh"
#include "common/trials.cuh"
#include "common/unit_length.cuh"

#define HELPER(name, Task) extern "C" __global__ void __launch_bounds__(WAVE) vs_##name(const Task t)
#define EACH_ROW(i, first, end) UNROLL_BY(8) for (i64 i = (first) + threadIdx.x; i < (end); i += WAVE)

struct Normalise { i64 rows; View<T> vectors; };
HELPER(normalise_columns, Normalise) {
    to_unit_length<WAVE>([&](i64 i) -> T & { return t.vectors(blockIdx.y, i, blockIdx.x); }, t.rows);
}

// Copies eigenvalues, and their vectors if there are any, into ascending order. Equals keep their order.
struct Sort { i64 rows; View<R> sorted_values, values; View<T> sorted_vectors, vectors; };
HELPER(sort_columns, Sort) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    constexpr Bits SIGN = Bits(1) << (8 * REAL_BYTES - 1);
    auto key = [&](i64 i) {  // orders as the numbers do, and gives NaN a place too
        const Bits bits = bits_of(t.values(b, i));
        return bits & SIGN ? ~bits : bits | SIGN;
    };
    const Bits own = key(column);
    int place = 0;
    EACH_ROW(i, 0, t.rows) place += key(i) < own + (i < column);
    place = lanes_sum<WAVE>(place);
    if (threadIdx.x == 0) t.sorted_values(b, place) = t.values(b, column);
    if (t.vectors.data) EACH_ROW(i, 0, t.rows) t.sorted_vectors(b, i, place) = t.vectors(b, i, column);
}

// Sets a matrix's flag if one of its reflectors is not unitary.
struct Reflectors { i64 rows; View<T> a, tau; View<int> flags; };
HELPER(flag_reflectors, Reflectors) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    R sum = 0;
    EACH_ROW(i, column + 1, t.rows) sum += squared(t.a(b, i, column));
    sum = 1 + lanes_sum<WAVE>(sum);
    const T tau = t.tau(b, column);
    const R rounding = (32 + 4 * t.rows) * EPSILON;  // of tau, and of a norm that was summed in order
    if (threadIdx.x == 0 && !(fabs(2 * real_part(tau) - squared(tau) * sum) <= rounding)) t.flags(b) = 1;
}

// Applies a fixed, dense, real reflector to the rows in the core that balancing left. Its first element is large, so
// that it takes the first unit vector far from where it was.
struct Mix { i64 rows; View<T> a; View<int> core; i64 seed; };
HELPER(mix_rows, Mix) {
    const i64 b = blockIdx.y, column = blockIdx.x, first = t.core(b, 0), end = t.core(b, 1);
    auto element = [&](i64 i) { return i == first ? sqrt(R(end - first) / 3) : noise(i, t.seed); };
    T overlap = 0;
    R length = 0;
    EACH_ROW(i, first, end) {
        overlap = plus_product(overlap, t.a(b, i, column), element(i));
        length += squared(element(i));
    }
    overlap = lanes_sum<WAVE>(overlap) * (-2 / lanes_sum<WAVE>(length));
    EACH_ROW(i, first, end) t.a(b, i, column) = plus_product(t.a(b, i, column), overlap, element(i));
}

// Takes eigenvectors back through the similarity of balance.cuh.
struct Unbalance { i64 rows; View<T> to, source; View<int> origins; View<R> scales; i64 are_left; };
HELPER(unbalance_vectors, Unbalance) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    EACH_ROW(i, 0, t.rows) t.to(b, t.origins(b, i), column) = t.source(b, i, column) * (t.are_left ? 1 / t.scales(b, i) : t.scales(b, i));
}

constexpr int SAFE_EXPONENT = EXPONENT_BIAS / 2 - 8, HAD_NAN = 1 << 30;

// Scales a column that has extreme elements by a power of two, which changes neither LU's pivots nor its L.
struct Balance { i64 rows; View<T> a; View<int> shifts; };
HELPER(balance_columns, Balance) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    Bits peak = 0, negated_least = 0;
    EACH_ROW(i, 0, t.rows) {
        const Bits bits = peak_bits(t.a(b, i, column));
        peak = larger(peak, bits);
        negated_least = larger(negated_least, Bits(0) - bits);
    }
    peak = lanes_max<WAVE>(peak);
    negated_least = lanes_max<WAVE>(negated_least);
    int shift = 0;
    if (peak && peak < INFINITE_BITS) {
        const int high = ilogb(from_bits(peak)), low = ilogb(from_bits(Bits(0) - negated_least));
        const int lossless = smaller(0, 1 - EXPONENT_BIAS - low);
        if (high > SAFE_EXPONENT || low < -SAFE_EXPONENT) shift = larger(smaller(-(high + low) / 2, SAFE_EXPONENT - high), lossless);
    }
    if (shift) EACH_ROW(i, 0, t.rows) t.a(b, i, column) = shifted(t.a(b, i, column), shift);
    if (threadIdx.x == 0) t.shifts(b, column) = peak > INFINITE_BITS ? HAD_NAN : shift;
}

// Brings each column's peak into range, which does not change QR's reflectors.
HELPER(scale_columns, Balance) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    Bits peak = 0;
    EACH_ROW(i, 0, t.rows) peak = larger(peak, peak_bits(t.a(b, i, column)));
    const int shift = -excess_exponent(from_bits(lanes_max<WAVE>(peak)));
    if (shift) EACH_ROW(i, 0, t.rows) t.a(b, i, column) = shifted(t.a(b, i, column), shift);
    if (threadIdx.x == 0) t.shifts(b, column) = shift;
}

// Scales U or R back, after either of the last two. A column that balancing found a NaN in becomes NaN.
HELPER(unbalance_columns, Balance) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    const int shift = t.shifts(b, column);
    if (shift == HAD_NAN) EACH_ROW(i, 0, t.rows) t.a(b, i, column) = not_a_number();
    else if (shift) EACH_ROW(i, 0, smaller(t.rows, column + 1)) t.a(b, i, column) = shifted(t.a(b, i, column), -shift);
}

// In double, where no square of a float overflows.
template <class E> INLINE double squared_length(const View<E> &a, i64 column, i64 rows) {
    double sum = 0;
    EACH_ROW(i, 0, rows) {
        const double re = real_part(a(blockIdx.y, i, column)), im = imaginary_part(a(blockIdx.y, i, column));
        sum += COMPLEX ? re * re + im * im : re * re;
    }
    return lanes_sum<WAVE>(sum);
}

struct SumSquares { i64 rows; View<R> sums; View<T> a; i64 takes_root; };
HELPER(sum_squares, SumSquares) {
    const double sum = squared_length(t.a, blockIdx.x, t.rows);
    if (threadIdx.x == 0) t.sums(blockIdx.y, blockIdx.x) = t.takes_root ? sqrt(sum) : sum;
}

// The columns of `lengths` have those of two matrices, which bound a condition number. `needs_svd` is 0 if they
// prove full rank, and else the order.
struct FlagLowRank { i64 rows; View<int> needs_svd; View<R> lengths; i64 order; double rcond; };
HELPER(flag_low_rank, FlagLowRank) {
    const double own = squared_length(t.lengths, 0, t.rows), inverse = squared_length(t.lengths, 1, t.rows);
    if (threadIdx.x == 0) t.needs_svd(blockIdx.y) = proves_full_rank(own, inverse, t.rcond) ? 0 : int(t.order);
}

// The length of the column whose first `rows` elements `at` gives, with no overflow on the way.
template <class At> INLINE R length_by(At at, i64 rows) {
    Bits peak = 0;
    EACH_ROW(i, 0, rows) peak = larger(peak, peak_bits(at(i)));
    const Scale scale(lanes_max<WAVE>(peak));
    R sum = 0;
    EACH_ROW(i, 0, rows) sum += squared(at(i) * scale.down);
    return sqrt(lanes_sum<WAVE>(sum)) * scale.up;
}

// An upper triangle with columns of length 1. Given `lengths`, it is only copied.
struct ScaleTriangle { i64 rows; View<T> to, source; View<R> lengths; };
HELPER(scale_triangle, ScaleTriangle) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    const R length = length_by([&](i64 i) { return t.source(b, i, column); }, column + 1);
    if (t.lengths.data && threadIdx.x == 0) t.lengths(b, column) = length;
    const auto scaled = divide_by(t.lengths.data || length == 0 ? R(1) : length);
    EACH_ROW(i, 0, t.rows) t.to(b, i, column) = i <= column ? scaled(t.source(b, i, column)) : T(0);
}

// Each singular value, or 0 where a cut of trials.cuh drops it. `rank` starts at 0 where there is an SVD, which
// is a failure if its largest value has overflowed.
struct CutNoise { i64 rows; View<R> kept, s, lengths; View<T> vectors; View<int> needs_svd, rank, info; double coarse, fine; };
HELPER(cut_noise, CutNoise) {
    const i64 b = blockIdx.y, own = blockIdx.x;
    if (own == 0 && threadIdx.x == 0) {
        t.rank(b) = t.needs_svd(b) ? 0 : t.rows;
        t.info(b) = !t.needs_svd(b) ? 0 : bits_of(t.s(b, 0)) == INFINITE_BITS ? 1 : t.info(b);
    }
    if (!t.needs_svd(b)) return;
    auto weight = [&](i64 j) { return length_by([&](i64 i) { return t.vectors(b, i, j) * t.lengths(b, i); }, t.rows); };
    const Weighed value = {t.s(b, own), weight(own)}, largest = {t.s(b, 0), weight(0)};
    if (threadIdx.x < TRIALS) t.kept(b, own, threadIdx.x) = kept_by(threadIdx.x, value, largest, t.coarse, t.fine, 2 * EPSILON);
}

// From the peak of A, and the lengths of the columns of A³ and A⁴. `is_active` starts at 0, and its element r
// becomes 1 if any matrix needs squaring r. A matrix that needs more than `most` gets -1.
struct CountSquarings { i64 rows; View<int> counts, info; View<R> max_abs, lengths; View<T> is_active; i64 most, not_finite; };
HELPER(count_squarings, CountSquarings) {
    const i64 b = blockIdx.y;
    const int count = squarings_for(sqrt(squared_length(t.lengths, 0, t.rows)), sqrt(squared_length(t.lengths, 1, t.rows)));
    if (threadIdx.x) return;
    const bool is_finite = bits_of(t.max_abs(b)) < INFINITE_BITS, fails = !is_finite || count < 0 || count > t.most;
    t.counts(b) = fails ? -1 : count;
    t.info(b) = is_finite ? int(fails) : int(t.not_finite);
    if (!fails) for (int round = 0; round < count; round++) t.is_active(0, round) = 1;
}

// The one column is the diagonal of the LU factors.
struct MultiplyPivots { i64 rows; View<T> value, diagonal; View<R> logarithm; View<int> ipiv; };
HELPER(multiply_pivots, MultiplyPivots) {
    const i64 b = blockIdx.y;
    Determinant product;
    EACH_ROW(i, 0, t.rows) product.multiply(t.ipiv(b, i) == i + 1 ? t.diagonal(b, i) : -t.diagonal(b, i));
    UNROLL for (int mask = WAVE / 2; mask; mask /= 2) {
        product.exponent += shuffle_xor(product.exponent, mask);
        product.multiply(shuffle_xor(product.mantissa, mask));
    }
    if (threadIdx.x == 0) product.store(t.value, t.logarithm, b);
}

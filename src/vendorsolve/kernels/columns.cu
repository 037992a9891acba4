// What vendor routines need before or after them, column by column. A block is one wavefront and has one column,
// whose rows its lanes share.
#include "unit_length.cuh"

#define HELPER(name, Task) extern "C" __global__ void __launch_bounds__(WAVE) vs_##name(const Task t)
#define EACH_ROW(i, first, end) UNROLL_BY(8) for (i64 i = (first) + threadIdx.x; i < (end); i += WAVE)

struct Normalise { i64 rows; View<T> vectors; };
HELPER(normalise_columns, Normalise) {
    to_unit_length<WAVE>([&](i64 i) -> T & { return t.vectors(blockIdx.y, i, blockIdx.x); }, t.rows);
}

// Flags a matrix if, for a column, |u' A - value v'| is more than tolerance * |A|, in the Frobenius norm.
struct Check { i64 rows, cols; View<T> a, u, v; View<R> real, imaginary; View<int> info; i64 code; double tolerance; };
HELPER(check_left_vectors, Check) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    const T value = make(t.real(b, column), t.imaginary.data ? t.imaginary(b, column) : 0);
    R residual = 0, norm = 0;
    for (i64 j = 0; j < t.cols; j++) {
        T sum = 0;
        EACH_ROW(i, 0, t.rows) {
            T entry = t.a(b, i, j);
            sum = plus_product(sum, conjugate(t.u(b, i, column)), entry);
            norm += squared(entry);
        }
        residual += squared(lanes_sum<WAVE>(sum) - value * conjugate(t.v(b, j, column)));
    }
    const R limit = R(t.tolerance) * sqrt(lanes_sum<WAVE>(norm));
    if (threadIdx.x == 0 && !(sqrt(residual) <= limit)) atomicCAS(&t.info(b), 0, int(t.code));
}

// Adjusts each tau so that its reflector is unitary.
struct Repair { i64 rows; View<T> a, tau; };
HELPER(repair_reflectors, Repair) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    R sum = 0;
    EACH_ROW(i, column + 1, t.rows) sum += squared(t.a(b, i, column));
    sum = 1 + lanes_sum<WAVE>(sum);
    T &tau = t.tau(b, column);
    if (threadIdx.x == 0 && !is_zero(tau)) tau = tau * (2 * real_part(tau) / (squared(tau) * sum));
}

constexpr int SAFE_EXPONENT = EXPONENT_BIAS / 2 - 8, HAD_NAN = 1 << 30;

// Scales a column that has extreme elements by a power of two, which changes neither LU's pivots nor its L.
struct Balance { i64 rows; View<T> a; View<int> shifts; };
HELPER(balance_columns, Balance) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    Bits peak = 0, negated_least = 0;
    EACH_ROW(i, 0, t.rows) {
        const Bits bits = peak_bits(t.a(b, i, column));
        peak = larger(peak, bits), negated_least = larger(negated_least, Bits(0) - bits);
    }
    peak = lanes_max<WAVE>(peak), negated_least = lanes_max<WAVE>(negated_least);
    int shift = 0;
    if (peak && peak < INFINITE_BITS) {
        const int high = ilogb(from_bits(peak)), low = ilogb(from_bits(Bits(0) - negated_least));
        const int lossless = smaller(0, 1 - EXPONENT_BIAS - low);
        if (high > SAFE_EXPONENT || low < -SAFE_EXPONENT) shift = larger(smaller(-(high + low) / 2, SAFE_EXPONENT - high), lossless);
    }
    if (shift) EACH_ROW(i, 0, t.rows) t.a(b, i, column) = shifted(t.a(b, i, column), shift);
    if (threadIdx.x == 0) t.shifts(b, column) = peak > INFINITE_BITS ? HAD_NAN : shift;
}

// Scales U back. A column that had a NaN becomes NaN.
HELPER(unbalance_columns, Balance) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    const int shift = t.shifts(b, column);
    if (shift == HAD_NAN) EACH_ROW(i, 0, t.rows) t.a(b, i, column) = not_a_number();
    else if (shift) EACH_ROW(i, 0, smaller(t.rows, column + 1)) t.a(b, i, column) = shifted(t.a(b, i, column), -shift);
}

// The element type T and its real type R, from REAL_BYTES and COMPLEX, with arithmetic that suits both.
#pragma once
#include "common/platform.cuh"

#if REAL_BYTES == 4
typedef float R;
typedef unsigned Bits;
constexpr int FRACTION_BITS = 23, EXPONENT_BIAS = 127;
constexpr R SMALLEST_NORMAL = 0x1p-126f;
INLINE Bits bits_of(R x) { return __float_as_uint(x); }
INLINE R from_bits(Bits bits) { return __uint_as_float(bits); }
#else
typedef double R;
typedef u64 Bits;
constexpr int FRACTION_BITS = 52, EXPONENT_BIAS = 1023;
constexpr R SMALLEST_NORMAL = 0x1p-1022;
INLINE Bits bits_of(R x) { return __double_as_longlong(x); }
INLINE R from_bits(Bits bits) { return __longlong_as_double(bits); }
#endif

constexpr R EPSILON = R(1) / R(Bits(2) << FRACTION_BITS);  // the unit roundoff
constexpr Bits INFINITE_BITS = Bits(2 * EXPONENT_BIAS + 1) << FRACTION_BITS;
INLINE R not_a_number() { return from_bits(INFINITE_BITS | Bits(1) << (FRACTION_BITS - 1)); }

struct alignas(2 * sizeof(R)) Complex {
    R re, im;

    Complex() = default;
    INLINE Complex(R re, R im = 0) : re(re), im(im) {}
};

#if COMPLEX
typedef Complex T;
INLINE T make(R re, R im) { return {re, im}; }
#else
typedef R T;
INLINE T make(R re, R) { return re; }
#endif

INLINE Complex operator-(Complex x) { return {-x.re, -x.im}; }
INLINE Complex operator+(Complex x, Complex y) { return {x.re + y.re, x.im + y.im}; }
INLINE Complex operator-(Complex x, Complex y) { return {x.re - y.re, x.im - y.im}; }
INLINE Complex operator*(Complex x, R y) { return {x.re * y, x.im * y}; }
INLINE Complex operator*(Complex x, Complex y) { return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re}; }
INLINE Complex shuffle(Complex x, int lane, int width) { return {shuffle(x.re, lane, width), shuffle(x.im, lane, width)}; }
INLINE Complex shuffle_xor(Complex x, int mask) { return {shuffle_xor(x.re, mask), shuffle_xor(x.im, mask)}; }

INLINE R real_part(R x) { return x; }
INLINE R real_part(Complex x) { return x.re; }
INLINE R imaginary_part(R) { return 0; }
INLINE R imaginary_part(Complex x) { return x.im; }
INLINE R conjugate(R x) { return x; }
INLINE Complex conjugate(Complex x) { return {x.re, -x.im}; }
INLINE T conjugate_if(bool wanted, T x) { return wanted ? conjugate(x) : x; }
INLINE bool is_zero(T x) { return real_part(x) == 0 && imaginary_part(x) == 0; }
INLINE T shifted(T x, int by) { return by ? make(scalbn(real_part(x), by), scalbn(imaginary_part(x), by)) : x; }
INLINE R squared(R x) { return x * x; }
INLINE R squared(Complex x) { return x.re * x.re + x.im * x.im; }

// LAPACK's measure of a pivot.
INLINE R magnitude(R x) { return fabs(x); }
INLINE R magnitude(Complex x) { return fabs(x.re) + fabs(x.im); }

// The larger part's size. Such bits order as the numbers do, with NaN above infinity.
INLINE Bits peak_bits(R x) { return bits_of(x) << 1 >> 1; }
INLINE Bits peak_bits(Complex x) { return larger(peak_bits(x.re), peak_bits(x.im)); }

INLINE R plus_product(R sum, R x, R y) { return fma(x, y, sum); }
INLINE Complex plus_product(Complex sum, Complex x, R y) { return {fma(x.re, y, sum.re), fma(x.im, y, sum.im)}; }
INLINE Complex plus_product(Complex sum, Complex x, Complex y) {
    return {fma(-x.im, y.im, fma(x.re, y.re, sum.re)), fma(x.im, y.re, fma(x.re, y.im, sum.im))};
}

// The power of two that brings a peak near 1, and the one that takes it back.
struct Scale {
    R down, up;

    INLINE explicit Scale(Bits peak) {
        constexpr Bits ONE = Bits(1) << FRACTION_BITS, TWICE_BIAS = 2 * EXPONENT_BIAS * ONE;
        Bits exponent = smaller(larger(peak & INFINITE_BITS, ONE), TWICE_BIAS - ONE);
        down = from_bits(TWICE_BIAS - exponent);
        up = from_bits(exponent);
    }
};

// A matrix is scaled down only until its peak is near 2^CEILING, as in LAPACK: further would flush its small entries,
// and squares are still safe there.
constexpr int CEILING = REAL_BYTES == 4 ? 38 : 457;

// The scale that brings a peak into the range from 1 to 2^ceiling.
INLINE Scale scale_into_range(Bits peak, int ceiling = CEILING) {
    constexpr Bits ONE = Bits(EXPONENT_BIAS) << FRACTION_BITS;
    return Scale(peak < ONE ? peak : larger(peak - (Bits(ceiling) << FRACTION_BITS), ONE));
}

// The exponent of that scale; 0 for a peak that is zero or not finite.
INLINE int excess_exponent(R peak, int ceiling = CEILING) {
    const int exponent = peak > 0 && bits_of(peak) < INFINITE_BITS ? ilogb(peak) : 0;
    return exponent < 0 ? exponent : larger(exponent - ceiling, 0);
}

// Fixed bits for each pair of indices, which look random; and from them a number from -1 to 1.
INLINE unsigned noise_bits(i64 i, i64 j) {
    u64 bits = u64(i + 1) * 0x9E3779B97F4A7C15ull + u64(j);
    UNROLL for (int round = 0; round < 2; round++) bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93ull;
    return bits >> 32;
}
INLINE R noise(i64 i, i64 j) { return R(int(noise_bits(i, j))) * R(0x1p-31); }

// Divides many numbers by one. The reciprocal is of a scaled copy, so that it cannot overflow.
template <class X> struct Divisor {
    X reciprocal;
    R scale;

    template <class Y> INLINE Y operator()(Y x) const { return x * scale * reciprocal; }
};

INLINE Divisor<R> divide_by(R x) {
    R scale = fabs(x) < SMALLEST_NORMAL ? 1 / EPSILON : 1;
    return {1 / (x * scale), scale};
}

INLINE Divisor<Complex> divide_by(Complex x) {
    R scale = Scale(peak_bits(x)).down * R(0.5);  // halved, so that a dividend overflows no sooner than its quotient
    x = x * scale;
    return {conjugate(x) * (1 / squared(x)), scale};
}

// Reductions over aligned groups of LANES lanes. The whole wavefront must call them; every lane gets the result.

template <int LANES, class X> INLINE X lanes_sum(X x) {
    UNROLL for (int mask = LANES / 2; mask; mask /= 2) x = x + shuffle_xor(x, mask);
    return x;
}

// The wavefront's sum of terms[lane % COUNT]. Each exchange halves the number of terms that a lane holds.
template <int COUNT> INLINE T sum_by_lane(T (&terms)[COUNT]) {
    UNROLL for (int half = COUNT / 2; half; half /= 2) {
        const bool is_upper = threadIdx.x & half;
        UNROLL for (int j = 0; j < COUNT / 2; j++) if (j < half)
            terms[j] = (is_upper ? terms[j + half] : terms[j]) + shuffle_xor(is_upper ? terms[j] : terms[j + half], half);
    }
    UNROLL for (int mask = COUNT; mask < WAVE; mask *= 2) terms[0] = terms[0] + shuffle_xor(terms[0], mask);
    return terms[0];
}

template <int LANES> INLINE unsigned lanes_max(unsigned x) {
    if (HAS_WAVE_MAX && LANES == WAVE) return wave_max(x);
    UNROLL for (int mask = LANES / 2; mask; mask /= 2) x = larger(x, shuffle_xor(x, mask));
    return x;
}

template <int LANES> INLINE u64 lanes_max(u64 x) {
    if (HAS_WAVE_MAX && LANES == WAVE) {
        unsigned high = wave_max(x >> 32);
        return u64(high) << 32 | wave_max(x >> 32 == high ? unsigned(x) : 0);
    }
    UNROLL for (int mask = LANES / 2; mask; mask /= 2) x = larger(x, shuffle_xor(x, mask));
    return x;
}

template <int LANES> INLINE T from_lane(T x, int lane) { return LANES == 1 ? x : shuffle(x, lane, LANES); }

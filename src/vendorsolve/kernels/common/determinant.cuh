// A product of pivots. A plain one can overflow, or lose its digits among the subnormals, on the way to a result that
// is in range. So mantissas are multiplied, and exponents added.
#pragma once
#include "common/scalar.cuh"

struct Determinant {
    T mantissa = 1;
    int exponent = 0;

    INLINE T without_exponent(T x) {
        const Scale scale(peak_bits(x));
        exponent += int(bits_of(scale.up) >> FRACTION_BITS) - EXPONENT_BIAS;
        return x * scale.down;
    }

    INLINE void multiply(T x) { mantissa = without_exponent(mantissa * without_exponent(x)); }

    // With a `logarithm`, the value is only the sign.
    INLINE void store(const View<T> &value, const View<R> &logarithm, i64 b) const {
        if (!logarithm.data) return void(value(b) = shifted(mantissa, exponent));
        const R size = COMPLEX ? sqrt(squared(mantissa)) : magnitude(mantissa);
        const R re = real_part(mantissa), im = imaginary_part(mantissa);
        value(b) = size == 0 ? T(0) : COMPLEX || size != size ? make(re / size, im / size) : T(copysign(R(1), re));
        logarithm(b) = log(size) + R(exponent) * R(0.693147180559945309);
    }
};

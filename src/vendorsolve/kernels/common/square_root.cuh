// Square roots as complex numbers. That of a number in the left half-plane lies in the upper one.
#pragma once
#include "common/rotation.cuh"

INLINE Complex square_root(R x) { return x < 0 ? Complex(0, sqrt(-x)) : Complex(sqrt(x)); }

INLINE R modulus(Complex x) { return make_unit(x.re, x.im); }

INLINE Complex square_root(Complex x) {
    const R longer = sqrt(modulus(x) / 2 + fabs(x.re) / 2);
    const R shorter = longer > 0 ? x.im / (2 * longer) : 0;
    return x.re < 0 ? Complex(shorter, longer) : Complex(longer, shorter);
}

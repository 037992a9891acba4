#pragma once
#include "common/scalar.cuh"

// Scales (f, g) to length 1, and returns the length that it had. (0, 0) becomes (1, 0).
template <class X> INLINE R make_unit(X &f, X &g) {
    R sum = squared(f) + squared(g), up = 1;
    if (!(sum > SMALLEST_NORMAL / EPSILON && sum < 1 / SMALLEST_NORMAL)) {
        const Bits peak = larger(peak_bits(f), peak_bits(g));
        if (!peak) return f = X(1), 0;
        const Scale scale(peak);
        f = f * scale.down;
        g = g * scale.down;
        up = scale.up;
        sum = squared(f) + squared(g);
    }
    // Half the latency of a root and a division. In float, a Newton step brings it to full accuracy.
    R inverse = rsqrt(sum);
    if (REAL_BYTES == 4) inverse = fma(inverse / 2, fma(-sum * inverse, inverse, R(1)), inverse);
    f = f * inverse;
    g = g * inverse;
    return sum * inverse * up;
}

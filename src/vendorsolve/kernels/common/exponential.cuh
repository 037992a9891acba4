// How far a matrix is scaled down for its Taylor polynomial.
#pragma once
#include "common/scalar.cuh"

constexpr int DEGREE = REAL_BYTES == 4 ? 12 : 20;  // which leaves less than an ulp for a norm of √2

struct Series {
    R weights[DEGREE + 1] = {1};

    constexpr Series() {
        double factorial = 1;
        for (int k = 1; k <= DEGREE; k++) weights[k] = 1 / (factorial *= k);
    }
};

// From the norms of A³ and A⁴, whose roots bound the series' tail, and can be far below the norm of A (Al-Mohy and
// Higham, 2009). Scaling further than needed loses digits. It is -1 if a norm is not finite.
INLINE int squarings_for(R cube, R fourth) {
    if (larger(peak_bits(cube), peak_bits(fourth)) >= INFINITE_BITS) return -1;
    // Divided by those powers of √2.
    cube *= R(0.36);
    fourth *= R(0.25);
    return larger(cube > 1 ? ilogb(cube) / 3 + 1 : 0, fourth > 1 ? ilogb(fourth) / 4 + 1 : 0);
}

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

// `folded` has the round from which each diagonal element holds its 1, or 0 while that is kept apart.
INLINE R one_apart(const unsigned *folded, i64 k, unsigned round) { return folded[k] - 1 >= round; }

// An element of the next X, from those of X and its square. See algorithms/composite/exponential.py.
INLINE T next_square(T x, T square, unsigned *folded, i64 i, i64 j, unsigned round, bool is_last) {
    const T sum = plus_product(square, x, one_apart(folded, i, round) + one_apart(folded, j, round));
    if (i != j || one_apart(folded, i, round) == 0 || !(is_last || real_part(sum) < R(-0.5))) return sum;
    folded[i] = round + 1;
    return sum + T(1);
}

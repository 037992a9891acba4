// The 2 × 2 pivots of an LDL factorisation, and LAPACK's record of them.
#pragma once
#include "common/scalar.cuh"

// Solves [first, above; below, second] x = y, in place. Bunch and Kaufman's choice makes the elements off the diagonal
// the large ones, so they divide.
INLINE void solve_pair(T first, T above, T below, T second, T &x0, T &x1) {
    const auto by_above = divide_by(above), by_below = divide_by(below);
    const T top = by_above(first), bottom = by_below(second), y0 = by_above(x0), y1 = by_below(x1);
    const auto divided = divide_by(top * bottom - T(1));
    x0 = divided(bottom * y0 - y1);
    x1 = divided(top * y1 - y0);
}

// An upper triangle is factored as a lower one in reverse, but its pivots count from the matrix's own first row.
INLINE int stored_row(int row, int n, bool is_reversed) { return is_reversed ? n - row : row + 1; }

// Back from such a number, or from its negative. One that is out of range gives a row from `least` on all the same.
INLINE int row_of(int stored, int least, int n, bool is_reversed) {
    const i64 size = stored < 0 ? -i64(stored) : stored;
    return smaller<i64>(larger<i64>(is_reversed ? n - size : size - 1, least), n - 1);
}

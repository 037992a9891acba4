// Substitution with a square matrix in shared memory, on right-hand sides in registers (see registers.cuh).
//
// Each solved element goes by a shuffle to the lanes that share its column, so the sweeps need no synchronisation.
// With MIRRORED the upper triangle is the lower one's conjugate transpose. Rows past the order hold junk, which no
// sweep carries upwards.
#pragma once
#include "small/registers.cuh"

enum { SKIPPED, DIVIDING, UNIT };  // a sweep: none, with the matrix's own diagonal, or with ones there

// The row that the swaps bring to row i.
template <class Pivots> INLINE int origin_of(Pivots &ipiv, int m, int i, unsigned first_row) {
    UNROLL_BY(8) for (int k = m - 1; k >= 0; k--) {
        const int other = smaller<unsigned>(ipiv(k) - first_row, m - 1);
        i = i == k ? other : i == other ? k : i;
    }
    return i;
}

template <bool DOWNWARD, int KIND, class Matrix, class Diagonal, int COLS>
INLINE void take_step(Matrix &a, Diagonal &diagonal, T (&x)[P][COLS], Length m, int p0, int k) {
    Divisor<T> divided = diagonal(KIND == DIVIDING ? k : 0);
    divided.reciprocal = conjugate_if(!DOWNWARD && MIRRORED, divided.reciprocal);
    T solved[COLS];
    UNROLL for (int q = 0; q < COLS; q++) {
        solved[q] = from_lane<TEAM_ROWS>(x[p0][q], k - p0 * TEAM_ROWS);
        if (KIND == DIVIDING) solved[q] = divided(solved[q]);
        if (row_of(p0) == k) x[p0][q] = solved[q];
    }
    EACH_P(p, 0) {
        const int i = row_of(p);
        if (!has_row(p) || (IS_MIXED && !m.has(k)) || !(p == p0 ? (DOWNWARD ? i > k : i < k) : DOWNWARD == (p > p0))) continue;
        const T entry = !DOWNWARD && MIRRORED ? conjugate(a(k, i)) : a(i, k);
        UNROLL for (int q = 0; q < COLS; q++) x[p][q] = plus_product(x[p][q], -entry, solved[q]);
    }
}

// A sweep DOWN with the lower triangle, and then one UP with the upper.
template <int DOWN, int UP, class Matrix, class Diagonal, int COLS>
INLINE void substitute(Matrix &a, Diagonal &diagonal, T (&x)[P][COLS], Length m) {
    if (DOWN) EACH_STEP(k, base, M, m, TEAM_ROWS) take_step<true, DOWN>(a, diagonal, x, m, base / TEAM_ROWS, k);
    if (UP) EACH_STEP_BACK(k, base, M, m, TEAM_ROWS) take_step<false, UP>(a, diagonal, x, m, base / TEAM_ROWS, k);
}

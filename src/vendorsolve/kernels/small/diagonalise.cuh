// Jacobi's method for a tiny Hermitian matrix, in one thread's registers.
#pragma once
#include "small/jacobi.cuh"

// `a` is normalised and has both triangles. With VECTORS it becomes the eigenvectors. Returns whether it converged.
template <class Square> INLINE bool diagonalise(Square a, int n, R *values) {
    T x[N][N], vectors[N][N];
    R d[N];
    UNROLL for (int i = 0; i < N; i++) {
        UNROLL for (int j = 0; j < N; j++) {
            x[i][j] = i < n && j < n ? a(i, j) : T(0);
            vectors[i][j] = T(i == j);
        }
        d[i] = real_part(x[i][i]);
    }
    bool is_diagonal = false;
    UNROLL_BY(1) for (int sweep = 0; sweep < MOST_SWEEPS && !is_diagonal; sweep++) {
        is_diagonal = true;
        UNROLL for (int q = 1; q < N; q++) UNROLL for (int p = 0; p < q; p++) {
            const R square = squared(x[p][q]), half_gap = (d[q] - d[p]) / 2;
            if (!(square > larger(fabs(EPSILON * d[p] * (EPSILON * d[q])), SMALLEST_NORMAL / EPSILON))) continue;
            is_diagonal = false;
            const R per_coupling = 1 / (half_gap + copysign(sqrt(squared(half_gap) + square), half_gap));
            T cosine = 1, s = x[p][q] * per_coupling;
            make_unit(cosine, s);
            d[p] -= square * per_coupling;
            d[q] += square * per_coupling;
            x[p][q] = x[q][p] = 0;
            UNROLL for (int i = 0; i < N; i++) {
                if (VECTORS) rotate_elements(vectors[i][p], vectors[i][q], real_part(cosine), s);
                if (i == p || i == q) continue;
                rotate_elements(x[i][p], x[i][q], real_part(cosine), s);
                x[p][i] = conjugate(x[i][p]);
                x[q][i] = conjugate(x[i][q]);
            }
        }
    }
    UNROLL for (int i = 0; i < N; i++) {
        values[i] = d[i];
        if (VECTORS) UNROLL for (int j = 0; j < N; j++) a(i, j) = vectors[i][j];
    }
    return is_diagonal;
}

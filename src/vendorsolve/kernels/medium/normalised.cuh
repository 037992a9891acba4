// The reflectors of the reductions, which work on a normalised matrix.
#pragma once
#include "common/rotation.cuh"

// The matrix has a peak of at least 1. A column's squares add up to less only if it is far below rounding errors.
constexpr R NEGLIGIBLE_SUM = REAL_BYTES == 4 ? 0x1p-90 : 0x1p-900;

// H = I - tau v v', with v = (1, factor * tail) and H' (head, tail) = (beta, 0), as in LAPACK.
struct Householder {
    T tau, factor;
    R beta;

    INLINE Householder(T head, R tail_squares) : tau(0), factor(0), beta(real_part(head)) {
        if (tail_squares >= NEGLIGIBLE_SUM) {
            beta = -copysign(sqrt(tail_squares + squared(head)), beta);
            const T gap = head - T(beta);
            tau = gap * (-1 / beta);
            factor = COMPLEX ? conjugate(gap) * (1 / squared(gap)) : T(1 / real_part(gap));
        } else if (R re = beta, im = imaginary_part(head); im != 0) {
            beta = -copysign(make_unit(re, im), beta);
            tau = make(1 + fabs(re), beta < 0 ? im : -im);
        }
    }
};

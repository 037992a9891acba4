// The values alone of a steeply graded matrix, by Jacobi's method. A Householder reduction mixes large lines into small
// ones where many lines are of one size, even if they are sorted, and rotations of two lines do not.
//
// Each round rotates disjoint pairs of columns, a thread to a pair. A Hermitian matrix's rows are rotated after them.
#pragma once
#include "small/iteration.cuh"

// A column whose squares underflow never seems orthogonal to a far larger one, so it keeps the sweeps going only so long.
constexpr int MOST_SWEEPS = 30, UNDERFLOWED_SWEEPS = 8;

INLINE void rotate_elements(T &x, T &y, R c, T s) {
    const T first = x, second = y;
    x = plus_product(first * c, -conjugate(s), second);
    y = plus_product(second * c, s, first);
}

template <class Line> INLINE void rotate_pair(Line x, Line y, int length, R c, T s) {
    UNROLL_BY(AHEAD) for (int i = 0; i < length; i++) rotate_elements(x[i], y[i], c, s);
}

// Leaves the values in `values`, in no order. That and `sines` have room for n, and `flag` is scratch too.
template <bool HERMITIAN, class Any> INLINE void find_values(Any a, int m, int n, R *values, T *sines, R &flag) {
    const int last = (n - 1) | 1;  // it stays, while the others circle past it
    auto each_pair = [&](int round, auto visit) {
        EACH_OWN(k, 0, (last + 1) / 2) {
            const int p = (round + k) % last, q = k ? (round + last - k) % last : last;
            if (q < n) visit(k, p, q);
        }
        team_sync();
    };
    auto product = [&](int p, int q) {
        return HERMITIAN ? a(p, q) : weighted_sum(a.col(q), 0, m, [&](int i) { return conjugate(a(i, p)); });
    };
    const R tolerance = EPSILON * (4 + sqrt(R(m)));
    UNROLL_BY(1) for (int sweep = 0; sweep < MOST_SWEEPS && wave_ballot(flag != 0); sweep++) {
        team_sync();
        if (member() == 0) flag = 0;
        team_sync();
        UNROLL_BY(1) for (int round = 0; round < last; round++) {
            each_pair(round, [&](int k, int p, int q) {
                const T coupling = product(p, q);
                const R first = real_part(product(p, p)), second = real_part(product(q, q));
                const R size = length_of(real_part(coupling), imaginary_part(coupling)), half_gap = (second - first) / 2;
                values[k] = 0;
                if (!(size > larger(tolerance * sqrt(fabs(first)) * sqrt(fabs(second)), SMALLEST_NORMAL / EPSILON))) return;
                R c = fabs(half_gap) + length_of(half_gap, size), s = copysign(size, half_gap);
                make_unit(c, s);
                rotate_pair(a.col(p), a.col(q), m, values[k] = c, sines[k] = coupling * (1 / size) * s);
                if (HERMITIAN || sweep < UNDERFLOWED_SWEEPS || smaller(first, second) >= SMALLEST_NORMAL) flag = 1;
            });
            if (HERMITIAN) each_pair(round, [&](int k, int p, int q) {
                if (values[k] == 0) return;
                rotate_pair(a.row(p), a.row(q), n, values[k], conjugate(sines[k]));
                a(p, q) = a(q, p) = 0;
            });
        }
    }
    EACH_OWN(j, 0, n) {
        if (HERMITIAN) {
            values[j] = real_part(a(j, j));
            continue;
        }
        const Scale scale(peak_of_line(a.col(j), m));
        R sum = 0;
        UNROLL_BY(1) for (int i = 0; i < m; i++) sum += squared(a(i, j) * scale.down);
        values[j] = sqrt(sum) * scale.up;
    }
    block_sync();
}

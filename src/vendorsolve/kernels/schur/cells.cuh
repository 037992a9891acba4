// Equations between quasi-triangular matrices, for one cell: the element of X, or the block of up to 2 × 2, that lies in
// the rows of one diagonal block of A and the columns of one of B.
#pragma once
#include "common/square_root.cuh"

// A X + sign X B = C;  A X B - X = C;  X X = C;  (I + sign A) X = C. In the last two, X and C are quasi-triangular too.
enum { SYLVESTER, STEIN, ROOT, QUOTIENT };

// Values of `info`. The largest that applies is reported.
enum { SINGULAR = 1, NEGATIVE, UNSOLVED, NOT_A_SCHUR_FORM };

constexpr int PAIR = COMPLEX ? 1 : 2, UNKNOWNS = PAIR * PAIR;

#define EACH_OF_CELL(r, c) UNROLL for (int c = 0; c < PAIR; c++) UNROLL for (int r = 0; r < PAIR; r++)

// It has zeros past its rows and columns.
struct Cell {
    T at[PAIR][PAIR];
};

// Sizes that count as zero: of a pivot; and for a root, of an eigenvalue or of what is divided by a zero pivot.
struct Tolerances {
    R pivot, noise;
};

// Gaussian elimination on the cell's Kronecker form. x is given as the right-hand side. Returns an `info`.
template <int KIND> INLINE int solve_cell(const Cell &a, const Cell &b, R sign, int rows, int cols, Tolerances small, Cell &x) {
    auto exists = [&](int u) { return u % PAIR < rows && u / PAIR < cols; };
    T system[UNKNOWNS][UNKNOWNS + 1];
    UNROLL for (int u = 0; u < UNKNOWNS; u++) {
        UNROLL for (int v = 0; v < UNKNOWNS; v++) {
            const T of_a = a.at[u % PAIR][v % PAIR], of_b = b.at[v / PAIR][u / PAIR];
            const T down = u / PAIR == v / PAIR ? of_a : T(0), across = u % PAIR == v % PAIR ? of_b : T(0);
            const T entry = KIND == STEIN ? of_a * of_b - T(u == v) : KIND == QUOTIENT ? down * sign + T(u == v) : down + across * sign;
            system[u][v] = exists(u) && exists(v) ? entry : T(u == v);
        }
        system[u][UNKNOWNS] = exists(u) ? x.at[u % PAIR][u / PAIR] : T(0);
    }

    int info = 0;
    Divisor<T> by_pivot[UNKNOWNS];
    UNROLL for (int k = 0; k < UNKNOWNS; k++) {
        UNROLL for (int u = k + 1; u < UNKNOWNS; u++) {
            const bool is_larger = magnitude(system[u][k]) > magnitude(system[k][k]);
            UNROLL for (int v = k; v <= UNKNOWNS; v++) {
                const T upper = system[k][v], lower = system[u][v];
                system[k][v] = is_larger ? lower : upper;
                system[u][v] = is_larger ? upper : lower;
            }
        }
        const bool is_small = exists(k) && magnitude(system[k][k]) <= small.pivot;
        // A singular matrix has a root if its zero eigenvalues are not coupled.
        if (is_small && !(KIND == ROOT && magnitude(system[k][UNKNOWNS]) <= small.noise)) info = SINGULAR;
        if (is_small && KIND == ROOT) system[k][UNKNOWNS] = 0;
        by_pivot[k] = divide_by(is_small ? T(larger(small.pivot, SMALLEST_NORMAL / EPSILON)) : system[k][k]);
        UNROLL for (int u = k + 1; u < UNKNOWNS; u++) {
            const T multiplier = -by_pivot[k](system[u][k]);
            UNROLL for (int v = k + 1; v <= UNKNOWNS; v++) system[u][v] = plus_product(system[u][v], multiplier, system[k][v]);
        }
    }
    UNROLL for (int k = UNKNOWNS - 1; k >= 0; k--) {
        const T found = x.at[k % PAIR][k / PAIR] = by_pivot[k](system[k][UNKNOWNS]);
        UNROLL for (int u = 0; u < k; u++) system[u][UNKNOWNS] = plus_product(system[u][UNKNOWNS], system[u][k], -found);
    }
    return info;
}

// Of a diagonal cell. A pair is in standard form, and this is the one with the positive imaginary part.
INLINE Complex eigenvalue_of(const Cell &t) {
    return COMPLEX ? Complex(t.at[0][0]) : Complex(real_part(t.at[0][0]), sqrt(magnitude(t.at[0][PAIR - 1])) * sqrt(magnitude(t.at[PAIR - 1][0])));
}

// Rounding moves an eigenvalue on the negative axis to either side of it. It counts as above, which is the principal branch.
INLINE bool is_just_below_cut(Complex x, R noise) { return x.re < 0 && x.im < 0 && -x.im <= smaller(noise, sqrt(EPSILON) * -x.re); }

// A diagonal cell becomes its principal square root. Returns an `info`.
INLINE int take_root(Cell &t, R noise) {
    const Complex value = eigenvalue_of(t), upper = square_root(value);
    const Complex root = upper.re < 0 && !is_just_below_cut(value, noise) ? -upper : upper;
    const bool is_pair = !COMPLEX && value.im != 0;
    EACH_OF_CELL(r, c) t.at[r][c] = r == c ? make(root.re, root.im) : is_pair ? divide_by(2 * root.re)(t.at[r][c]) : T(0);
    return !COMPLEX && !is_pair && value.re < -noise ? NEGATIVE : 0;
}

// The same for the logarithm.
INLINE int take_logarithm(Cell &t, R noise) {
    constexpr R TURN = 6.283185307179586;
    const Complex value = eigenvalue_of(t);
    const R size = modulus(value), angle = atan2(value.im == 0 ? R(0) : value.im, value.re) + (is_just_below_cut(value, noise) ? TURN : 0);
    const bool is_pair = !COMPLEX && value.im != 0;
    EACH_OF_CELL(r, c) t.at[r][c] = r == c ? make(log(size), angle) : is_pair ? divide_by(value.im)(t.at[r][c]) * angle : T(0);
    return !COMPLEX && !is_pair && value.re < 0 ? NEGATIVE : size == 0 ? SINGULAR : 0;
}

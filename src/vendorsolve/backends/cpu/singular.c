/* Solves that LAPACK and OpenBLAS give up on: with a pivot whose reciprocal overflows, and with rows that sum to zero. */
#include <complex.h>
#include <float.h>

#include "loops.h"

typedef long double complex wide;

static wide at(vs_region r, vs_view view, int64_t i, int64_t j) {
    const number x = get(r, view, 0, i, j);
    return CMPLXL(x.re, x.im);
}

static void set(vs_region r, vs_view view, int64_t i, int64_t j, wide x) {
    put(r, view, 0, i, j, (number){(double)creall(x), (double)cimagl(x)});
}

static long double magnitude(wide x) { return fabsl(creall(x)) + fabsl(cimagl(x)); }

void vs_host_flag_tiny_pivots(const vs_flag_tiny_pivots *t) {
    int is_tiny = 0;
    for (int64_t i = 0; i < t->region.rows; i++) {
        const long double size = magnitude(at(t->region, t->diagonal, i, 0));
        is_tiny |= size > 0 && size < (t->region.real_bytes == 4 ? FLT_MIN : DBL_MIN);
    }
    *info_of(t->is_tiny, 0) = is_tiny, *info_of(t->is_usual, 0) = !is_tiny;
}

static wide coefficient(const vs_substitute *t, int64_t i, int64_t j) {
    const wide x = at(t->region, t->a, i, j);
    return t->conjugated ? conjl(x) : x;
}

/* b becomes A⁻¹ b, by division. Dependent columns leave subnormal pivots in R, and their solutions soon overflow.
   Arithmetic on an infinite long double is very slow and gives no number, so the rest of that column is just NaN. */
void vs_host_substitute(const vs_substitute *t) {
    const vs_region r = t->region;
    const int64_t first = t->lower ? 0 : r.rows - 1, step = t->lower ? 1 : -1, end = first + step * r.rows;
    for (int64_t j = 0; j < r.cols; j++) {
        int64_t i = first, first_nonzero = first;
        for (int is_finite = 1; i != end && is_finite; i += step) {
            wide rest = at(r, t->b, i, j);
            for (int64_t k = first_nonzero; k != i; k += step) rest -= coefficient(t, i, k) * at(r, t->b, k, j);
            set(r, t->b, i, j, rest / coefficient(t, i, i));
            const number x = get(r, t->b, 0, i, j);
            if (i == first_nonzero && x.re == 0 && x.im == 0) first_nonzero += step;
            is_finite = isfinite(x.re) && isfinite(x.im);
        }
        for (; i != end; i += step) put(r, t->b, 0, i, j, (number){NAN, NAN});
    }
}

static int has_row_sum(const vs_solve_balanced *t) {
    const vs_region r = t->region;
    for (int64_t i = 0; i < r.rows; i++) {
        const number zero = {0, 0}, d = get(r, t->d, 0, i, 0);
        const number below = i ? get(r, t->dl, 0, i, 0) : zero, above = i + 1 < r.rows ? get(r, t->du, 0, i, 0) : zero;
        const double re = below.re + above.re, im = below.im + above.im;
        if (r.real_bytes == 4 ? (float)re != -d.re || (float)im != -d.im : re != -d.re || im != -d.im) return 1;
    }
    return 0;
}

/* The twin of `solve_alone` in kernels/sparse/gtsv.cu, for a matrix whose rows all sum to zero; it leaves any other. */
void vs_host_solve_balanced(const vs_solve_balanced *t) {
    const vs_region r = t->region;
    const int64_t m = r.rows;
    if ((*info_of(t->has_sum, 0) = has_row_sum(t))) return;
    for (int64_t j = 0; j < r.cols; j++) {
        wide held[4] = {at(r, t->d, 0, 0), m > 1 ? at(r, t->du, 0, 0) : 0, 0, at(r, t->b, 0, j)};
        long double terms = magnitude(held[3]);
        for (int64_t i = 0; i + 1 < m; i++) {
            const wide fresh[4] = {at(r, t->dl, i + 1, 0), at(r, t->d, i + 1, 0), i + 2 < m ? at(r, t->du, i + 1, 0) : 0, at(r, t->b, i + 1, j)};
            const wide kept[4] = {held[0], held[1], held[2], held[3]};
            const int swaps = magnitude(fresh[0]) > magnitude(kept[0]);
            const wide *pivot = swaps ? fresh : kept, *other = swaps ? kept : fresh, multiplier = other[0] / pivot[0];
            for (int k = 1; k < 4; k++) held[k == 3 ? k : k - 1] = other[k] - multiplier * pivot[k];
            for (int k = 1; k < 4; k++) set(r, k < 3 ? t->pivot_rows : t->b, i, k < 3 ? k - 1 : j, pivot[k] / pivot[0]);
            terms = terms * (swaps ? 1 : magnitude(multiplier)) + magnitude(other[3]) + magnitude(held[3]);
        }
        const double tolerance = (8 + sqrt((double)m)) * (r.real_bytes == 4 ? FLT_EPSILON : DBL_EPSILON);
        wide x = magnitude(held[3]) <= tolerance * terms ? 0 : NAN, after = 0;
        set(r, t->b, m - 1, j, x);
        for (int64_t i = m - 2; i >= 0; i--) {
            const wide solved = at(r, t->b, i, j) - at(r, t->pivot_rows, i, 1) * after - at(r, t->pivot_rows, i, 0) * x;
            after = x;
            set(r, t->b, i, j, x = solved);
        }
    }
}

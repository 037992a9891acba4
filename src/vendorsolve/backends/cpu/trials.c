/* The twins of the kernels that serve `lstsq` with rcond="noise", in kernels/common/columns.cu and lstsq.cu. */
#include <float.h>

#include "loops.h"
#define INLINE static inline
#include "../../kernels/common/trials.cuh"

static double eps_of(vs_region r) { return r.real_bytes == 4 ? FLT_EPSILON : DBL_EPSILON; }
static double magnitude(number x) { return fabs(x.re) + fabs(x.im); }

/* Of the first `rows` of a column, each multiplied by its weight if there are any. No square of a double overflows. */
static double length_of(vs_region r, vs_view a, vs_view weights, int64_t b, int64_t j, int64_t rows) {
    long double sum = 0;
    for (int64_t i = 0; i < rows; i++) {
        const number x = get(r, a, b, i, j);
        const long double weight = weights.data ? real_at(r, weights, b, i) : 1, re = weight * x.re, im = weight * x.im;
        sum += re * re + im * im;
    }
    return (double)sqrtl(sum);
}

void vs_host_scale_triangle(const vs_scale_triangle *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) for (int64_t j = 0; j < r.cols; j++) {
        const double length = length_of(r, t->source, (vs_view){0}, b, j, j + 1);
        if (t->lengths.data) put(as_real(r), t->lengths, b, j, 0, (number){length, 0});
        for (int64_t i = 0; i < r.rows; i++) {
            const number x = i <= j ? get(r, t->source, b, i, j) : (number){0, 0};
            put(r, t->to, b, i, j, length && !t->lengths.data ? (number){x.re / length, x.im / length} : x);
        }
    }
}

static Weighed weighed(const vs_cut_noise *t, int64_t b, int64_t j) {
    return (Weighed){real_at(t->region, t->s, b, j), length_of(t->region, t->vectors, t->lengths, b, j, t->region.rows)};
}

void vs_host_cut_noise(const vs_cut_noise *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        const int has_svd = *info_of(t->needs_svd, b);
        *info_of(t->rank, b) = has_svd ? 0 : (int)r.rows;
        *info_of(t->info, b) = !has_svd ? 0 : isinf(real_at(r, t->s, b, 0)) ? 1 : *info_of(t->info, b);
    }
    EACH_MATRIX(r) for (int64_t j = 0; *info_of(t->needs_svd, b) && j < r.cols; j++) {
        const Weighed own = weighed(t, b, j), largest = weighed(t, b, 0);
        for (int cut = 0; cut < TRIALS; cut++)
            put(as_real(r), t->kept, b, j, cut, (number){kept_by(cut, own, largest, t->coarse, t->fine, eps_of(r)), 0});
    }
}

static number trial(const vs_choose_solution *t, int which, int64_t b, int64_t j, int64_t side) {
    return which < CUTS ? get(t->region, t->trials, b, j, which * t->nrhs + side) : get(t->region, t->x, b, j, side);
}

static Residual residual(const vs_choose_solution *t, int which, int64_t b, int64_t i, int64_t side, double unit) {
    const vs_region r = t->region;
    number rest = get(r, t->b, b, i, side);
    double size = magnitude(rest);
    for (int64_t j = 0; j < r.cols; j++) {
        const number element = get(r, t->a, b, i, j), x = trial(t, which, b, j, side), term = times(r, element, x);
        rest.re -= term.re, rest.im -= term.im, size += magnitude(element) * magnitude(x);
    }
    return (Residual){rest.re / unit, rest.im / unit, size / unit * eps_of(r)};
}

void vs_host_choose_solution(const vs_choose_solution *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) for (int64_t side = 0; *info_of(t->needs_svd, b) && side < t->nrhs; side++) {
        int ranks[TRIALS] = {0, 0, (int)smaller(r.rows, r.cols)};
        for (int cut = 0; cut < CUTS; cut++)
            for (int i = 0; i < ranks[CUTS]; i++) ranks[cut] += get(as_real(r), t->kept, b, i, cut).re != 0;
        double unit = 0;
        for (int64_t i = 0; i < r.rows; i++) unit += magnitude(get(r, t->b, b, i, side)) / (double)r.rows;
        double sums[TRIALS][SUMS] = {{0}};
        for (int64_t i = 0; ranks[COARSE] < ranks[CUTS] && i < r.rows; i++) {
            const number given = get(r, t->b, b, i, side);
            Residual rests[TRIALS];
            for (int which = 0; which < TRIALS; which++) rests[which] = residual(t, which, b, i, side, unit);
            for (int c = 0; c < TRIALS; c++) add_row(sums[c], rests[DEFENDER(c)], rests[CHALLENGER(c)], given.re / unit, given.im / unit);
        }
        int are_won[TRIALS];
        for (int c = 0; c < TRIALS; c++) {
            for (int64_t j = 0; j < r.cols; j++) {
                const number own = trial(t, DEFENDER(c), b, j, side), other = trial(t, CHALLENGER(c), b, j, side);
                sums[c][CHANGE] += pow(other.re - own.re, 2) + pow(other.im - own.im, 2);
            }
            for (int i = 0; i < ranks[CUTS]; i++)
                if (!get(as_real(r), t->kept, b, i, DEFENDER(c)).re) sums[c][DROPPED] += pow(get(as_real(r), t->kept, b, i, CUTS).re / unit, 2);
            are_won[c] = is_won(sums[c], t->coarse);
        }
        const int best = winner(are_won, ranks);
        for (int64_t j = 0; j < r.cols; j++) put(r, t->x, b, j, side, trial(t, best, b, j, side));
        *info_of(t->rank, b) = (int32_t)larger(*info_of(t->rank, b), ranks[best]);
    }
}

/* Parts of compound problems. Most are also kernels of kernels/common/columns.cu, which says what each does. */
#include "loops.h"

static number scaled(number x, double by) { return (number){x.re * by, x.im * by}; }

/* Swapping the places themselves, in the opposite order, is the same as following each one. */
void vs_host_follow_swaps(const vs_follow_swaps *t) {
    EACH_MATRIX(t->region) {
        for (int64_t i = 0; i < t->region.rows; i++) *integer_at(t->places, b, i) = (int32_t)i;
        for (int64_t done = 0; done < t->count; done++) {
            const int64_t k = t->is_backwards ? done : t->count - 1 - done, row = *integer_at(t->ipiv, b, k);
            if (row < 0 || row >= t->region.rows) continue;
            int32_t *own = integer_at(t->places, b, k), *other = integer_at(t->places, b, row);
            const int32_t place = *own;
            *own = *other, *other = place;
        }
    }
}

static double squared_length(vs_region r, vs_view a, int64_t b, int64_t j) {
    double sum = 0;
    for (int64_t i = 0; i < r.rows; i++) {
        const number x = get(r, a, b, i, j);
        sum += x.re * x.re + x.im * x.im;
    }
    return sum;
}

static double length_of(vs_region r, vs_view lengths, int64_t b, int64_t j) { return sqrt(squared_length(as_real(r), lengths, b, j)); }

void vs_host_sum_squares(const vs_sum_squares *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) for (int64_t j = 0; j < r.cols; j++) {
        const double sum = squared_length(r, t->a, b, j);
        put(as_real(r), t->sums, b, j, 0, (number){t->takes_root ? sqrt(sum) : sum, 0});
    }
}

void vs_host_flag_low_rank(const vs_flag_low_rank *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) *info_of(t->needs_svd, b) = 2 * length_of(r, t->lengths, b, 0) * length_of(r, t->lengths, b, 1) * t->rcond < 1 ? 0 : (int32_t)t->order;
}

void vs_host_count_squarings(const vs_count_squarings *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        const double cube = 0.36 * length_of(r, t->lengths, b, 0), fourth = 0.25 * length_of(r, t->lengths, b, 1);
        const int64_t count = !isfinite(cube + fourth) ? t->most + 1 : larger(cube > 1 ? ilogb(cube) / 3 + 1 : 0, fourth > 1 ? ilogb(fourth) / 4 + 1 : 0);
        const int is_finite = isfinite(peak_of(r, t->max_abs, b)), fails = !is_finite || count > t->most;
        *info_of(t->counts, b) = fails ? -1 : (int32_t)count;
        *info_of(t->info, b) = is_finite ? fails : (int32_t)t->not_finite;
        for (int64_t round = 0; !fails && round < count; round++) put(r, t->is_active, 0, round, 0, (number){1, 0});
    }
}

static number without_exponent(number x, int *exponent) {
    const int own = excess_exponent(fmax(fabs(x.re), fabs(x.im)), 0);
    *exponent += own;
    return shifted(x, -own);
}

void vs_host_multiply_pivots(const vs_multiply_pivots *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        number mantissa = {1, 0};
        int exponent = 0;
        for (int64_t i = 0; i < r.rows; i++) {
            const number pivot = scaled(get(r, t->diagonal, b, i, 0), *integer_at(t->ipiv, b, i) == i + 1 ? 1 : -1);
            mantissa = without_exponent(times(r, mantissa, without_exponent(pivot, &exponent)), &exponent);
        }
        const double size = hypot(mantissa.re, mantissa.im);
        number sign = size == 0 ? scaled(mantissa, 0) : (number){mantissa.re / size, mantissa.im / size};
        if (isinf(size) && !r.is_complex) sign.re = copysign(1, mantissa.re);
        put(r, t->value, b, 0, 0, t->logarithm.data ? sign : shifted(mantissa, exponent));
        if (t->logarithm.data) put(as_real(r), t->logarithm, b, 0, 0, (number){log(size) + exponent * M_LN2, 0});
    }
}

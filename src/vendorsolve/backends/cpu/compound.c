/* The twins of kernels/common/compound.cu, and of some kernels of columns.cu, which say what each does. */
#include "loops.h"

static int has_no_doubt(vs_view doubts, int64_t b) { return doubts.data && !*info_of(doubts, b); }
static number plus(number x, number y) { return (number){x.re + y.re, x.im + y.im}; }
static number scaled(number x, double by) { return (number){x.re * by, x.im * by}; }

void vs_host_copy_where(const vs_copy_where *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) if (*info_of(t->counts, b) > t->least) EACH_ELEMENT(r)
        put(r, t->to, b, i, j, get(r, t->source, b, t->places.data ? *integer_at(t->places, b, i) : i, j));
}

void vs_host_copy_blocks(const vs_copy_blocks *t) {
    EACH_MATRIX(t->region) {
        vs_region r = t->region;
        if (t->orders.data) r.rows = r.cols = *info_of(t->orders, b) > r.rows ? 0 : *info_of(t->orders, b);
        EACH_ELEMENT(r) {
            number x = (i - j) * t->side < 0 ? conjugated(get(r, t->source, b, j, i)) : get(r, t->source, b, i, j);
            if (t->side && i == j) x.im = 0;
            put(r, t->to, b, i, j, x);
        }
    }
}

void vs_host_merge_info(const vs_merge_info *t) {
    EACH_MATRIX(t->region) {
        const int32_t n = t->orders.data ? *info_of(t->orders, b) : (int32_t)t->n, minor = *info_of(t->minor, b);
        int32_t *info = info_of(t->info, b);
        if (minor) *info = minor > 0 ? n + minor : minor;
        else if (*info != t->not_finite) *info = (int32_t)smaller(*info, n);
    }
}

/* Undoing the swaps, from the last, takes each place to its row. */
void vs_host_follow_swaps(const vs_follow_swaps *t) {
    EACH_MATRIX(t->region) {
        for (int64_t i = 0; i < t->region.rows; i++) *integer_at(t->places, b, i) = (int32_t)i;
        for (int64_t k = t->count - 1; k >= 0; k--) {
            int32_t *own = integer_at(t->places, b, k), *other = integer_at(t->places, b, *integer_at(t->ipiv, b, k));
            const int32_t place = *own;
            *own = *other, *other = place;
        }
    }
}

void vs_host_unpack_lower(const vs_unpack_lower *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) EACH_ELEMENT(r) {
        const int64_t row = t->places.data ? *integer_at(t->places, b, i) : i;
        put(r, t->to, b, i, j, row > j && t->source.data ? get(r, t->source, b, row, j) : (number){row == j, 0});
    }
}

void vs_host_count_rank(const vs_count_rank *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        if (has_no_doubt(t->doubts, b)) {
            *info_of(t->rank, b) = (int32_t)t->k, *info_of(t->info, b) = 0;
            continue;
        }
        int64_t rank = 0, zeros = 0;
        while (rank < t->k && real_at(r, t->s, b, rank) > t->rcond * real_at(r, t->s, b, 0)) rank++;
        *info_of(t->rank, b) = (int32_t)rank;
        if (isinf(real_at(r, t->s, b, 0))) *info_of(t->info, b) = 1;
        if (!t->pivots.data || rank < t->k) continue;
        for (int64_t i = 0; i < t->k; i++) zeros += !get(r, t->pivots, b, i, 0).re && !get(r, t->pivots, b, i, 0).im;
        if (!zeros) *info_of(t->doubts, b) = 0;
    }
}

static number divided_or_dropped(number x, double value) {
    return value != 0 ? (number){x.re / value, x.im / value} : scaled(x, 0);
}

static double kept_value(vs_region r, vs_view s, vs_view rank, int64_t b, int64_t i) {
    return !rank.data || i < *info_of(rank, b) ? real_at(r, s, b, i) : 0;
}

void vs_host_divide_rows(const vs_divide_rows *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) EACH_ELEMENT(r)
        put(r, t->to, b, i, j, divided_or_dropped(get(r, t->source, b, i, j), kept_value(r, t->s, t->rank, b, i)));
}

void vs_host_solve_by_svd(const vs_solve_by_svd *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) if (!has_no_doubt(t->doubts, b)) EACH_ELEMENT(r) {
        number sum = {0, 0};
        for (int64_t value = 0; value < t->k; value++) {
            number along = {0, 0};
            for (int64_t row = 0; row < t->m; row++) along = plus(along, times(r, conjugated(get(r, t->u, b, row, value)), get(r, t->b, b, row, j)));
            along = divided_or_dropped(along, kept_value(r, t->s, t->rank, b, value));
            sum = plus(sum, times(r, conjugated(get(r, t->vh, b, value, i)), along));
        }
        put(r, t->x, b, i, j, sum);
    }
}

void vs_host_sum_powers(const vs_sum_powers *t) {
    const vs_region r = t->region;
    const int degree = r.real_bytes == 4 ? 12 : 20;
    double weights[21] = {1};
    for (int p = 1; p <= degree; p++) weights[p] = weights[p - 1] / p;
    EACH_MATRIX(r) {
        const int32_t count = *info_of(t->counts, b);
        const double scale = count < 0 ? NAN : scalbn(1, -count);
        EACH_ELEMENT(r) {
            number x[5] = {{i == j, 0}};
            double by = scale;
            for (int p = 1; p <= 4; p++, by *= scale) x[p] = scaled(get(r, t->powers[p - 1], b, i, j), by);
            for (int first = 0; first < degree; first += 4) {
                number sum = {0, 0};
                for (int p = first + 4 == degree ? 4 : 3; p >= !first; p--) sum = plus(sum, scaled(x[p], weights[first + p]));
                put(r, t->parts[first / 4], b, i, j, sum);
            }
            put(r, t->powers[3], b, i, j, x[4]);
        }
    }
}

/* Turns X and its square into the next X. The diagonal comes last, since folding changes what the rest is given. */
void vs_host_finish_square(const vs_finish_square *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) if (*info_of(t->counts, b) > t->round) {
        EACH_ELEMENT(r) {
            const int ones = !*integer_at(t->folded, b, i) + !*integer_at(t->folded, b, j);
            put(r, t->x, b, i, j, plus(get(r, t->square, b, i, j), scaled(get(r, t->x, b, i, j), ones)));
        }
        for (int64_t i = 0; i < r.rows; i++) {
            const number x = get(r, t->x, b, i, i);
            if (!*integer_at(t->folded, b, i) && x.re < -0.5) put(r, t->x, b, i, i, (number){x.re + 1, x.im}), *integer_at(t->folded, b, i) = 1;
        }
    }
}

void vs_host_fold_diagonal(const vs_fold_diagonal *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) EACH_ELEMENT(r)
        put(r, t->diagonal, b, i, 0, plus(get(r, t->diagonal, b, i, 0), (number){!*integer_at(t->folded, b, i), 0}));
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

void vs_host_doubt_rank(const vs_doubt_rank *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) *info_of(t->doubts, b) = 2 * length_of(r, t->lengths, b, 0) * length_of(r, t->lengths, b, 1) * t->rcond < 1 ? 0 : (int32_t)r.rows;
}

void vs_host_count_squarings(const vs_count_squarings *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        const double cube = 0.36 * length_of(r, t->lengths, b, 0), fourth = 0.25 * length_of(r, t->lengths, b, 1);
        const int64_t count = !isfinite(cube + fourth) ? t->most + 1 : larger(cube > 1 ? ilogb(cube) / 3 + 1 : 0, fourth > 1 ? ilogb(fourth) / 4 + 1 : 0);
        const int is_finite = isfinite(peak_of(r, t->peaks, b)), fails = !is_finite || count > t->most;
        *info_of(t->counts, b) = fails ? -1 : (int32_t)count;
        *info_of(t->info, b) = is_finite ? fails : (int32_t)t->not_finite;
        for (int64_t round = 0; !fails && round < count; round++) put(r, t->gates, 0, round, 0, (number){1, 0});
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
        number sign = divided_or_dropped(mantissa, size);
        if (isinf(size) && !r.is_complex) sign.re = copysign(1, mantissa.re);
        put(r, t->value, b, 0, 0, t->logarithm.data ? sign : shifted(mantissa, exponent));
        if (t->logarithm.data) put(as_real(r), t->logarithm, b, 0, 0, (number){log(size) + exponent * M_LN2, 0});
    }
}

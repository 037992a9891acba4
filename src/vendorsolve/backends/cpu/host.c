/* The twins of kernels/common/copies.cu, helpers.cu and ordering.cu, and the count of OpenBLAS's threads. */
#include <pthread.h>
#include <string.h>

#include "../../kernels/common/grading.cuh"
#include "loops.h"

/* From one precision to the region's. */
void vs_host_convert(const vs_convert *t) {
    vs_region from = t->region;
    from.real_bytes = t->source_bytes;
    EACH_MATRIX(from) EACH_ELEMENT(from) put(t->region, t->to, b, i, j, get(from, t->source, b, i, j));
}

void vs_host_copy(const vs_copy *t) {
    const vs_region r = t->region;
    const vs_view to = t->to, source = t->source;
    /* Bytes are moved as they are, so int32 passes too. Constant sizes compile to single moves. */
#define MOVE(bytes) EACH_MATRIX(r) EACH_ELEMENT(r) memcpy(locate(r, to, b, i, j), locate(r, source, b, i, j), bytes)
    if (t->conjugated) EACH_MATRIX(r) EACH_ELEMENT(r) put(r, to, b, i, j, conjugated(get(r, source, b, i, j)));
    else if (r.real_bytes << r.is_complex == 4) MOVE(4);
    else if (r.real_bytes << r.is_complex == 8) MOVE(8);
    else MOVE(16);
}

void vs_host_extract(const vs_extract *t) {
    const vs_region r = t->region;
    const number zero = {0, 0};
    EACH_MATRIX(r) EACH_ELEMENT(r)
        put(r, t->to, b, i, j, t->lowest <= i - j && i - j <= t->highest ? get(r, t->source, b, i, j) : zero);
}

void vs_host_fill(const vs_fill *t) {
    const number diagonal = {t->diagonal, t->imaginary}, zero = {0, 0};
    EACH_MATRIX(t->region) EACH_ELEMENT(t->region) put(t->region, t->to, b, i, j, i == j ? diagonal : zero);
}

void vs_host_flag_nan_pivots(const vs_flag_nan_pivots *t) {
    EACH_MATRIX(t->region) {
        int32_t *info = info_of(t->info, b);
        for (int64_t j = 0; j < (*info ? *info : t->region.cols); j++)
            if (isnan(get(t->region, t->a, b, j, j).re)) *info = (int32_t)j + 1;
    }
}

/* The larger part's size; infinite for NaN. */
static double size_of(number x, int is_real) {
    if (is_real) x.im = 0;
    return isnan(x.re) || isnan(x.im) ? INFINITY : fmax(fabs(x.re), fabs(x.im));
}

void vs_host_measure(const vs_measure *t) {
    EACH_MATRIX(t->region) {
        double peak = 0;
        EACH_ELEMENT(t->region) peak = fmax(peak, size_of(get(t->region, t->source, b, i, j), t->hermitian && i == j));
        put(as_real(t->region), t->peaks, b, 0, 0, (number){peak, 0});
    }
}

void vs_host_normalise(const vs_normalise *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        double peak = peak_of(r, t->peaks, b);
        int exponent = excess_exponent(peak, t->ceiling), usable = peak > 0 && isfinite(peak);
        EACH_ELEMENT(r) {
            number x = usable ? get(r, t->source, b, i, j) : (number){i == j, 0};
            if (exponent) x = shifted(x, -exponent);
            if (t->hermitian && i == j) x.im = 0;
            const int64_t row = t->row_places.data ? *integer_at(t->row_places, b, i) : i;
            const int64_t col = t->col_places.data ? *integer_at(t->col_places, b, j) : j;
            if (t->hermitian) put(r, t->to, b, col, row, conjugated(x));
            put(r, t->to, b, row, col, x);
        }
    }
}

void vs_host_normalise_columns(const vs_normalise_columns *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) for (int64_t j = 0; j < r.cols; j++) {
        double largest = 0, sum = 0;
        int64_t row = 0;
        for (int64_t i = 0; i < r.rows; i++) {
            const number x = get(r, t->vectors, b, i, j);
            if (hypot(x.re, x.im) > largest) largest = hypot(x.re, x.im), row = i;
        }
        const int exponent = -excess_exponent(largest, 0);
        const number top = shifted(get(r, t->vectors, b, row, j), exponent);
        for (int64_t i = 0; i < r.rows; i++) {
            const number x = shifted(get(r, t->vectors, b, i, j), exponent);
            sum += x.re * x.re + x.im * x.im;
        }
        const double size = sqrt(sum) * copysign(hypot(top.re, top.im), top.re);  /* a real element keeps its sign */
        for (int64_t i = 0; i < r.rows; i++) {
            const number x = times(r, shifted(get(r, t->vectors, b, i, j), exponent), conjugated(top));
            put(r, t->vectors, b, i, j, (number){x.re / size, i == row ? 0 : x.im / size});
        }
    }
}

enum { CLASSES = 64 };

/* `sizes` has the lines' peaks, and is overwritten. */
static void place_lines(const vs_order_lines *t, int64_t b, vs_view sizes, vs_view places, int64_t count) {
    const vs_region r = t->region;
    const double peak = peak_of(r, t->peaks, b);
    int64_t large = 0, near = 0, starts[CLASSES + 1] = {0};
    for (int64_t i = 0; i < count; i++) {
        double size = real_at(r, sizes, b, i) / peak;
        if (t->hermitian) size = fmax(fabs(get(r, t->a, b, i, i).re) / peak, size * size);
        large += !(size * (1 << graded_octaves(t->hermitian)) < 1);
        near += !(size * (1 << steep_octaves(t->hermitian)) < 1 && size > 0);
        put(as_real(r), sizes, b, i, 0, (number){size, 0});
        *integer_at(places, b, i) = (int32_t)i;
    }
    if (large >= smaller(r.rows, r.cols) || !isfinite(peak)) return;
    *info_of(t->graded, b) = 1;
    *info_of(t->steep, b) |= near < smaller(r.rows, r.cols);
    for (int64_t i = 0; i < count; i++) {
        const double depth = -log2(real_at(r, sizes, b, i)) * CLASSES / (r.real_bytes == 4 ? 48 : 106);
        starts[1 + (*integer_at(places, b, i) = (int32_t)fmax(fmin(depth, CLASSES - 1), 0))]++;
    }
    for (int each = 0; each < CLASSES; each++) starts[each + 1] += starts[each];
    for (int64_t i = 0; i < count; i++) *integer_at(places, b, i) = (int32_t)starts[*integer_at(places, b, i)]++;
}

void vs_host_order_lines(const vs_order_lines *t) {
    const vs_region r = t->region, real = as_real(r);
    EACH_MATRIX(r) {
        number peak = {0, 0};
        for (int64_t i = 0; i < r.rows; i++) put(real, t->of_rows, b, i, 0, peak);
        for (int64_t j = 0; j < r.cols; j++) put(real, t->of_cols, b, j, 0, peak);
        EACH_ELEMENT(r) {
            const number size = {size_of(get(r, t->a, b, i, j), t->hermitian && i == j), 0};
            if (size.re > real_at(r, t->of_rows, b, i)) put(real, t->of_rows, b, i, 0, size);
            if (size.re > real_at(r, t->of_cols, b, j)) put(real, t->of_cols, b, j, 0, size);
            if (size.re > peak.re) peak = size;
        }
        put(real, t->peaks, b, 0, 0, peak);
        *info_of(t->graded, b) = *info_of(t->steep, b) = 0;
        place_lines(t, b, t->of_rows, t->row_places, r.rows);
        if (!t->hermitian) place_lines(t, b, t->of_cols, t->col_places, r.cols);
    }
}

void vs_host_renumber(const vs_renumber *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) EACH_ELEMENT(r)
        *(uint32_t *)locate(r, t->to, b, i, j) = *(const uint32_t *)locate(r, t->source, b, i, j) + (uint32_t)t->by;
}

void vs_host_rescale(const vs_rescale *t) {
    const vs_region r = t->region;
    EACH_MATRIX(r) {
        const int up = t->up.data ? excess_exponent(peak_of(r, t->up, b), t->ceiling) : 0;
        const int down = t->down.data ? excess_exponent(peak_of(r, t->down, b), t->ceiling) : 0;
        EACH_ELEMENT(r) put(r, t->to, b, i, j, shifted(get(r, t->source, b, i, j), up - down));
    }
}

static vs_region region_of(vs_region r, vs_result result) {
    r.rows = result.rows, r.cols = result.cols;
    return r;
}

void vs_host_restore(const vs_restore *t) {
    const vs_region values = region_of(as_real(t->region), t->values);
    EACH_MATRIX(values) {
        const double peak = peak_of(values, t->peaks, b);
        const int exponent = excess_exponent(peak, t->ceiling);
        EACH_ELEMENT(values) {
            double value = !isfinite(peak) ? NAN : peak == 0 ? 0 : get(values, t->values.at, b, i, j).re;
            put(values, t->values.at, b, i, j, shifted((number){value, 0}, exponent));
        }
        if (isfinite(peak)) continue;
        for (int set = 0; set < 2; set++) {
            const vs_region vectors = region_of(t->region, t->vectors[set]);
            EACH_ELEMENT(vectors) put(vectors, t->vectors[set].at, b, i, j, (number){NAN, NAN});
        }
        *info_of(t->info, b) = (int32_t)t->code;
    }
}

void vs_host_unpack_pairs(const vs_unpack_pairs *t) {
    const vs_region r = t->region, real = as_real(r);
    EACH_MATRIX(r) EACH_ELEMENT(r) {
        double imaginary = get(r, t->w, b, j, 0).im;
        number x = get(real, t->source, b, i, j);
        if (imaginary > 0 && j + 1 < r.cols) x.im = get(real, t->source, b, i, j + 1).re;
        else if (imaginary < 0 && j > 0) x = (number){get(real, t->source, b, i, j - 1).re, -x.re};
        put(r, t->to, b, i, j, x);
    }
}

static number value_of(vs_region r, Factor factor) {
    return factor.at ? get(r, (vs_view){(char *)factor.at}, 0, 0, 0) : (number){factor.re, factor.im};
}

void vs_host_update(const vs_update *t) {
    const vs_region r = t->region, scalar = t->hermitian ? as_real(r) : r;
    const number alpha = value_of(scalar, t->alpha), beta = value_of(scalar, t->beta), zero = {0, 0};
    EACH_MATRIX(r) EACH_ELEMENT(r) {
        int real_only = t->hermitian && i == j;
        number old = beta.re || beta.im ? get(r, t->c, b, i, j) : zero;
        if (real_only) old.im = 0;
        number x = times(r, beta, old);
        number y = t->product.data && (alpha.re || alpha.im) ? times(r, alpha, get(r, t->product, b, i, j)) : zero;
        put(r, t->c, b, i, j, (number){x.re + y.re, real_only ? 0 : x.im + y.im});
    }
}

static pthread_mutex_t serial_lock = PTHREAD_MUTEX_INITIALIZER;
static int serial_runs, usual_threads;

void vs_host_count_blas_threads(int (*get_threads)(void), int *count) {
    pthread_mutex_lock(&serial_lock);
    *count = serial_runs ? usual_threads : get_threads();
    pthread_mutex_unlock(&serial_lock);
}

void vs_host_begin_serial_blas(int (*get_threads)(void), void (*set_threads)(int)) {
    pthread_mutex_lock(&serial_lock);
    if (!serial_runs++) {
        usual_threads = get_threads();
        set_threads(1);
    }
    pthread_mutex_unlock(&serial_lock);
}

void vs_host_end_serial_blas(void (*set_threads)(int)) {
    pthread_mutex_lock(&serial_lock);
    if (!--serial_runs) set_threads(usual_threads);
    pthread_mutex_unlock(&serial_lock);
}

/* An order outside 0...most counts as 0, and is reported in `info`, if there is one. */
void vs_host_take_order(const vs_take_order *task) {
    const int is_allowed = *task->given >= 0 && *task->given <= task->most;
    *task->order = is_allowed ? *task->given : 0;
    if (task->info) *task->info = is_allowed ? 0 : (int32_t)task->code;
}

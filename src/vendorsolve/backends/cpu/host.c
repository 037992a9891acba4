/* Conversions, the sorting of graded matrices, the norms of eigenvectors, and the count of OpenBLAS's threads. */
#include <pthread.h>

#include "../../kernels/common/grading.cuh"
#include "loops.h"

void vs_host_call_helper(void (*helper)(const void *), const void *task) { helper(task); }

/* From one precision to the region's. */
void vs_host_convert(const vs_convert *t) {
    vs_region from = t->region;
    from.real_bytes = t->source_bytes;
    EACH_MATRIX(from) EACH_ELEMENT(from) put(t->region, t->to, b, i, j, get(from, t->source, b, i, j));
}

/* The larger part's size; infinite for NaN. */
static double size_of(number x, int is_real) {
    if (is_real) x.im = 0;
    return isnan(x.re) || isnan(x.im) ? INFINITY : fmax(fabs(x.re), fabs(x.im));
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
    const double peak = peak_of(r, t->max_abs, b);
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
        put(real, t->max_abs, b, 0, 0, peak);
        *info_of(t->graded, b) = *info_of(t->steep, b) = 0;
        place_lines(t, b, t->of_rows, t->row_places, r.rows);
        if (!t->hermitian) place_lines(t, b, t->of_cols, t->col_places, r.cols);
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

/* What the helper loops share. Values pass through double, which holds every float exactly, so one loop serves all dtypes. */
#pragma once
#include <math.h>

#include "host.h"

typedef struct { double re, im; } number;

enum { STRIP = 32 };  /* rows at a time, so that a transposing loop stays in the cache */

static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

#define EACH_MATRIX(r) for (int64_t b = 0; b < (r).batch; b++)
#define EACH_ELEMENT(r)                                     \
    for (int64_t top = 0; top < (r).rows; top += STRIP)     \
        for (int64_t j = 0; j < (r).cols; j++)              \
            for (int64_t i = larger(top, j + (r).lowest),   \
                         end = smaller(smaller(top + STRIP, (r).rows), j + (r).highest + 1); i < end; i++)

static inline vs_region as_real(vs_region region) { region.is_complex = 0; return region; }

static inline char *locate(vs_region r, vs_view view, int64_t b, int64_t i, int64_t j) {
    return view.data + (b * view.stride + i * view.row_step + j * view.col_step) * (r.real_bytes << r.is_complex);
}

static inline number get(vs_region r, vs_view view, int64_t b, int64_t i, int64_t j) {
    const char *at = locate(r, view, b, i, j);
    if (r.real_bytes == 4) return (number){((const float *)at)[0], r.is_complex ? ((const float *)at)[1] : 0};
    return (number){((const double *)at)[0], r.is_complex ? ((const double *)at)[1] : 0};
}

static inline void put(vs_region r, vs_view view, int64_t b, int64_t i, int64_t j, number x) {
    char *at = locate(r, view, b, i, j);
    if (r.real_bytes == 4) {
        ((float *)at)[0] = (float)x.re;
        if (r.is_complex) ((float *)at)[1] = (float)x.im;
    } else {
        ((double *)at)[0] = x.re;
        if (r.is_complex) ((double *)at)[1] = x.im;
    }
}

static inline int32_t *info_of(vs_view info, int64_t b) { return (int32_t *)info.data + b * info.stride; }
static inline int32_t *integer_at(vs_view view, int64_t b, int64_t i) { return info_of(view, b) + i * view.row_step; }
static inline double real_at(vs_region r, vs_view view, int64_t b, int64_t i) { return get(as_real(r), view, b, i, 0).re; }
static inline double peak_of(vs_region r, vs_view max_abs, int64_t b) { return get(as_real(r), max_abs, b, 0, 0).re; }
static inline number conjugated(number x) { return (number){x.re, -x.im}; }
static inline number shifted(number x, int exponent) { return (number){scalbn(x.re, exponent), scalbn(x.im, exponent)}; }

static inline number times(vs_region r, number x, number y) {
    if (!r.is_complex) return (number){x.re * y.re, 0};
    return (number){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

static inline int excess_exponent(double peak, int64_t ceiling) {
    int exponent = peak > 0 && isfinite(peak) ? ilogb(peak) : 0;
    return exponent < 0 ? exponent : (int)larger(exponent - ceiling, 0);
}

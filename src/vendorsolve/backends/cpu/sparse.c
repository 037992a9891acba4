#include "sparse.h"

#include <complex.h>
#include <math.h>

#define INLINE static inline
#include "../../kernels/common/elements.cuh"

void vs_host_blend(const void *task) {
    const Blend t = *(const Blend *)task;
    for (long long j = 0; j < t.cols; j++)
        for (long long i = 0; i < t.rows; i++) blend_element(&t, i, j);
}

#define SAME(x) (x)
#define ACCUMULATE(name, Element, conjugate)                                                            \
    static void name(const Accumulate t) {                                                              \
        const Pattern p = t.pattern;                                                                    \
        Element *sums = (Element *)t.sums.data;                                                         \
        const Element *values = (const Element *)t.values.data, *x = (const Element *)t.x.data;         \
        for (long long entry = 0, i = 0; entry < p.nnz; entry++) {                                      \
            if (!p.is_csr) i = index_at(p.rows, p.index_bytes, entry);                                  \
            else while (i + 1 < p.m && index_at(p.rows, p.index_bytes, i + 1) <= entry) i++;            \
            const long long j = index_at(p.cols, p.index_bytes, entry);                                 \
            const Element value = t.conjugated ? conjugate(values[entry]) : values[entry];              \
            Element *to = sums + (t.transposed ? j : i) * t.sums.row_step;                              \
            if (!x) to[j * t.sums.col_step] += value;                                                   \
            else for (long long c = 0, from = (t.transposed ? i : j) * t.x.row_step; c < t.k; c++)      \
                to[c * t.sums.col_step] += value * x[from + c * t.x.col_step];                          \
        }                                                                                               \
    }

ACCUMULATE(accumulate_float32, float, SAME)
ACCUMULATE(accumulate_float64, double, SAME)
ACCUMULATE(accumulate_complex64, float complex, conjf)
ACCUMULATE(accumulate_complex128, double complex, conj)
ACCUMULATE(accumulate_int32, unsigned, SAME)  /* unsigned, so that it wraps as a GPU does */

void vs_host_accumulate(const void *task) {
    static void (*const by_kind[])(Accumulate) = {
        [FLOAT32] = accumulate_float32, [FLOAT64] = accumulate_float64, [COMPLEX64] = accumulate_complex64,
        [COMPLEX128] = accumulate_complex128, [INT32] = accumulate_int32,
    };
    const Accumulate *t = task;
    by_kind[t->sums.kind](*t);
}

void vs_host_compress(const void *task) {
    const Compress *t = task;
    const Pattern p = t->pattern;
    long long entry = 0;
    for (long long i = 0; i < p.m; i++) {
        set_offset(t, i, entry);
        for (long long j = 0; j < p.n; j++) {
            const Number x = number_at(element_at(t->dense, i, j), t->dense.kind);
            if (is_nonzero(x)) set_entry(t, entry++, i, j, x);
        }
    }
    set_offset(t, p.m, p.nnz);
    for (*t->count = entry; entry < p.nnz; entry++) set_entry(t, entry, p.m - 1, p.n - 1, (Number){0, 0});
}

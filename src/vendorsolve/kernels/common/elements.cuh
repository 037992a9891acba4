// Numbers and indices whose type is known only at run time. It is C as well as C++: the cpu backend includes it.
#pragma once

enum { FLOAT32, FLOAT64, COMPLEX64, COMPLEX128, FLOAT16, BFLOAT16, INT8, INT32 };

typedef struct { double re, im; } Number;
typedef struct { char *data; long long row_step, col_step, kind; } Elements;
typedef struct { const char *at; double re, im; } Factor;  // the number at an address, or else a constant
typedef struct { char *rows, *cols; long long index_bytes, is_csr, m, n, nnz; } Pattern;

INLINE long long index_at(const char *indices, long long bytes, long long i) {
    if (bytes == 4) return ((const int *)indices)[i];
    return bytes == 8 ? ((const long long *)indices)[i] : ((const unsigned short *)indices)[i];
}

INLINE void set_index(char *indices, long long bytes, long long i, long long value) {
    if (bytes == 4) ((int *)indices)[i] = (int)value;
    else if (bytes == 8) ((long long *)indices)[i] = value;
    else ((unsigned short *)indices)[i] = (unsigned short)value;
}

INLINE int element_bytes(long long kind) {
    return kind == COMPLEX128 ? 16 : kind == FLOAT64 || kind == COMPLEX64 ? 8 : kind == FLOAT32 || kind == INT32 ? 4 : kind == INT8 ? 1 : 2;
}

INLINE char *element_at(Elements of, long long i, long long j) {
    return of.data + (i * of.row_step + j * of.col_step) * element_bytes(of.kind);
}

// The 16-bit floats differ only in how many bits their fraction has.
INLINE int fraction_bits(long long kind) { return kind == FLOAT16 ? 10 : 7; }

INLINE double widened(int bits, int fraction) {
    const int top = 0x7FFF >> fraction, exponent = (bits & 0x7FFF) >> fraction, digits = bits & ((1 << fraction) - 1);
    double size = scalbn((double)(exponent ? digits + (1 << fraction) : digits), (exponent ? exponent : 1) - top / 2 - fraction);
    if (exponent == top) size = digits ? nan("") : scalbn(1.0, 2000);
    return bits & 0x8000 ? -size : size;
}

// To the nearest, ties to even.
INLINE int narrowed(double x, int fraction) {
    const int top = 0x7FFF >> fraction, bias = top / 2, sign = copysign(1.0, x) < 0 ? 0x8000 : 0;
    if (x != x) return 0x7FFF;
    int exponent = x == 0 ? -bias : ilogb(x);
    if (exponent > bias) return sign | top << fraction;
    if (exponent < 1 - bias) exponent = 1 - bias;
    return sign | (((exponent + bias - 1) << fraction) + (int)rint(scalbn(fabs(x), fraction - exponent)));
}

INLINE Number number_at(const char *at, long long kind) {
    Number x = {0, 0};
    if (kind == FLOAT64 || kind == COMPLEX128) x.re = *(const double *)at;
    else if (kind == FLOAT32 || kind == COMPLEX64) x.re = *(const float *)at;
    else if (kind == INT32) x.re = *(const int *)at;
    else if (kind == INT8) x.re = *(const signed char *)at;
    else x.re = widened(*(const unsigned short *)at, fraction_bits(kind));
    if (kind == COMPLEX128) x.im = ((const double *)at)[1];
    if (kind == COMPLEX64) x.im = ((const float *)at)[1];
    return x;
}

INLINE void set_number(char *at, long long kind, Number x) {
    if (kind == FLOAT64 || kind == COMPLEX128) *(double *)at = x.re;
    else if (kind == FLOAT32 || kind == COMPLEX64) *(float *)at = (float)x.re;
    else if (kind == INT32) *(int *)at = (int)(long long)x.re;
    else if (kind == INT8) *(signed char *)at = (signed char)(long long)x.re;
    else *(unsigned short *)at = (unsigned short)narrowed(x.re, fraction_bits(kind));
    if (kind == COMPLEX128) ((double *)at)[1] = x.im;
    if (kind == COMPLEX64) ((float *)at)[1] = (float)x.im;
}

INLINE int is_nonzero(Number x) { return x.re != 0 || x.im != 0; }

// sum + factor * x, where a factor of zero reads nothing.
INLINE Number plus_multiple(Number sum, Factor factor, long long factor_kind, Elements of, long long i, long long j) {
    Number by = {factor.re, factor.im};
    if (factor.at) by = number_at(factor.at, factor_kind);
    if (!of.data || !is_nonzero(by)) return sum;
    const Number x = number_at(element_at(of, i, j), of.kind);
    sum.re += by.re * x.re;
    sum.im += by.re * x.im;
    if (by.im != 0) {
        sum.re -= by.im * x.im;
        sum.im += by.im * x.re;
    }
    return sum;
}

// The tasks of the sparse helpers. algorithms/composite/sparse.py says what each does.

typedef struct { long long rows, cols; Elements to, source; Factor alpha, beta; long long factor_kind; } Blend;
typedef struct { Pattern pattern; Elements sums, values, x; long long k, transposed, conjugated; } Accumulate;
typedef struct { Pattern pattern; Elements dense, values; long long *count, *starts, pieces; } Compress;

INLINE void blend_element(const Blend *t, long long i, long long j) {
    Number x = {0, 0};
    x = plus_multiple(x, t->alpha, t->factor_kind, t->source, i, j);
    set_number(element_at(t->to, i, j), t->to.kind, plus_multiple(x, t->beta, t->factor_kind, t->to, i, j));
}

INLINE void set_entry(const Compress *t, long long entry, long long i, long long j, Number x) {
    if (entry >= t->pattern.nnz) return;
    set_number(element_at(t->values, entry, 0), t->values.kind, x);
    set_index(t->pattern.cols, t->pattern.index_bytes, entry, j);
    if (!t->pattern.is_csr) set_index(t->pattern.rows, t->pattern.index_bytes, entry, i);
}

INLINE void set_offset(const Compress *t, long long i, long long entry) {
    if (t->pattern.is_csr) set_index(t->pattern.rows, t->pattern.index_bytes, i, entry < t->pattern.nnz ? entry : t->pattern.nnz);
}

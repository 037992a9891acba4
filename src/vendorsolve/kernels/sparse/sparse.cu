// The sparse helpers: the twins of backends/cpu/sparse.c. A block is one wavefront, and blocks stride over the work.
#include "common/platform.cuh"

#include "common/elements.cuh"

#define HELPER(name, Task) extern "C" __global__ void __launch_bounds__(WAVE) vs_##name(const Task t)
#define EACH_ITEM(e, first, end) for (i64 e = (first) + i64(blockIdx.x) * WAVE + threadIdx.x; e < (end); e += i64(gridDim.x) * WAVE)

HELPER(blend, Blend) {
    EACH_ITEM(e, 0, t.rows * t.cols) blend_element(&t, e % t.rows, e / t.rows);
}

// The first of `count` rising indices that is at least `value`.
INLINE i64 first_at_least(const Pattern &p, i64 count, i64 value) {
    i64 low = 0;
    while (low < count) {
        const i64 middle = (low + count) / 2;
        if (index_at(p.rows, p.index_bytes, middle) < value) low = middle + 1;
        else count = middle;
    }
    return low;
}

INLINE i64 row_start(const Pattern &p, i64 i) { return p.is_csr ? index_at(p.rows, p.index_bytes, i) : first_at_least(p, p.nnz, i); }
INLINE i64 row_of_entry(const Pattern &p, i64 e) { return p.is_csr ? first_at_least(p, p.m, e + 1) - 1 : index_at(p.rows, p.index_bytes, e); }

// An entry's value, times x(from, column) if there is an x.
INLINE Number term_of(const Accumulate &t, i64 entry, i64 from, i64 column) {
    Number value = number_at(element_at(t.values, entry, 0), t.sums.kind);
    if (t.conjugated) value.im = -value.im;
    if (!t.x.data) return value;
    const Number x = number_at(element_at(t.x, from, column), t.sums.kind);
    return {value.re * x.re - value.im * x.im, value.re * x.im + value.im * x.re};
}

// A float's atomicAdd flushes subnormals to zero.
INLINE void add_float(char *at, float x) {
    for (unsigned expected = 0, seen;; expected = seen)
        if ((seen = atomicCAS((unsigned *)at, expected, __float_as_uint(__uint_as_float(expected) + x))) == expected) return;
}

// A thread has one element of A x, and sums it in order.
INLINE void gather(const Accumulate &t) {
    EACH_ITEM(e, 0, t.pattern.m * t.k) {
        const i64 i = e / t.k, end = row_start(t.pattern, i + 1);
        Number sum = {0, 0};
        for (i64 entry = row_start(t.pattern, i); entry < end; entry++) {
            const Number term = term_of(t, entry, index_at(t.pattern.cols, t.pattern.index_bytes, entry), e % t.k);
            sum.re += term.re;
            sum.im += term.im;
        }
        set_number(element_at(t.sums, i, e % t.k), t.sums.kind, sum);
    }
}

// A thread has one entry and one column of x, and adds its term atomically.
INLINE void scatter(const Accumulate &t) {
    const i64 kind = t.sums.kind;
    EACH_ITEM(e, 0, t.pattern.nnz * t.k) {
        const i64 entry = e / t.k, i = row_of_entry(t.pattern, entry), j = index_at(t.pattern.cols, t.pattern.index_bytes, entry);
        const Number term = term_of(t, entry, i, e % t.k);
        char *sum = t.x.data ? element_at(t.sums, j, e % t.k) : element_at(t.sums, i, j);
        if (kind == INT32) atomicAdd((int *)sum, int(term.re));
        else if (kind == FLOAT64 || kind == COMPLEX128) atomicAdd((double *)sum, term.re);
        else add_float(sum, term.re);
        if (kind == COMPLEX128) atomicAdd((double *)sum + 1, term.im);
        if (kind == COMPLEX64) add_float(sum + 4, term.im);
    }
}

HELPER(accumulate, Accumulate) {
    if (t.x.data && !t.transposed) gather(t);
    else scatter(t);
}

// Compressing takes three launches: count each piece of each row, sum the counts, and write the entries. A block has
// one piece at a time. visit(entry, i, j, x) gets its non-zeros, numbered from `entry`; the next number is returned.
template <class Visit> INLINE i64 scan_piece(const Compress &t, i64 piece, i64 entry, Visit visit) {
    const i64 i = piece / t.pieces, length = (t.pattern.n + t.pieces - 1) / t.pieces;
    const i64 first = piece % t.pieces * length, end = smaller(first + length, t.pattern.n);
    for (i64 j = first + threadIdx.x; j - threadIdx.x < end; j += WAVE) {
        const Number x = j < end ? number_at(element_at(t.dense, i, j), t.dense.kind) : Number{0, 0};
        const u64 found = wave_ballot(is_nonzero(x));
        if (is_nonzero(x)) visit(entry + __popcll(found & ((1ull << threadIdx.x) - 1)), i, j, x);
        entry += __popcll(found);
    }
    return entry;
}

HELPER(count_entries, Compress) {
    for (i64 piece = blockIdx.x; piece < t.pattern.m * t.pieces; piece += gridDim.x) {
        const i64 count = scan_piece(t, piece, 0, [](i64, i64, i64, Number) {});
        if (threadIdx.x == 0) t.starts[piece] = count;
    }
}

// One block; each lane sums a run of pieces.
HELPER(sum_counts, Compress) {
    const i64 pieces = t.pattern.m * t.pieces, run = (pieces + WAVE - 1) / WAVE;
    const i64 first = smaller(threadIdx.x * run, pieces), end = smaller(first + run, pieces);
    i64 own = 0, start = 0;
    UNROLL_BY(8) for (i64 piece = first; piece < end; piece++) own += t.starts[piece];
    for (int lane = 0; lane < WAVE; lane++) {
        const i64 theirs = shuffle(own, lane, WAVE);
        if (lane < int(threadIdx.x)) start += theirs;
    }
    UNROLL_BY(8) for (i64 piece = first; piece < end; piece++) {
        const i64 count = t.starts[piece];
        t.starts[piece] = start;
        start += count;
    }
    if (threadIdx.x == WAVE - 1) {
        *t.count = start;
        set_offset(&t, t.pattern.m, t.pattern.nnz);
    }
}

HELPER(write_entries, Compress) {
    for (i64 piece = blockIdx.x; piece < t.pattern.m * t.pieces; piece += gridDim.x) {
        if (threadIdx.x == 0 && piece % t.pieces == 0) set_offset(&t, piece / t.pieces, t.starts[piece]);
        scan_piece(t, piece, t.starts[piece], [&](i64 entry, i64 i, i64 j, Number x) { set_entry(&t, entry, i, j, x); });
    }
    EACH_ITEM(entry, *t.count, t.pattern.nnz) set_entry(&t, entry, t.pattern.m - 1, t.pattern.n - 1, {0, 0});
}

// Copies a system, with each row of a CSR matrix and its right-hand side scaled by the power of two that brings its
// peak between 1 and 2.
struct ScaleRows { Pattern pattern; Elements to_values, values, to_b, b; };
HELPER(scale_rows, ScaleRows) {
    EACH_ITEM(i, 0, t.pattern.m) {
        const i64 first = row_start(t.pattern, i), end = row_start(t.pattern, i + 1);
        double peak = 0;
        for (i64 e = first; e < end; e++) {
            const Number x = number_at(element_at(t.values, e, 0), t.values.kind);
            peak = fmax(peak, fmax(fabs(x.re), fabs(x.im)));
        }
        const int by = peak > 0 && peak / 2 < peak ? -ilogb(peak) : 0;
        auto copy = [&](Elements to, Elements from, i64 at) {
            const Number x = number_at(element_at(from, at, 0), from.kind);
            set_number(element_at(to, at, 0), to.kind, {scalbn(x.re, by), scalbn(x.im, by)});
        };
        for (i64 e = first; e < end; e++) copy(t.to_values, t.values, e);
        copy(t.to_b, t.b, i);
    }
}

// An `info` from what a vendor's routine told the host: an index from 0, or -1.
struct Report { int *info; i64 index; };
HELPER(report, Report) {
    if (threadIdx.x == 0) *t.info = int(t.index) + 1;
}

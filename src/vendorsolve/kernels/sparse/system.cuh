// What every sparse direct solver shares, the cpu's too: reading the values, judging a pivot, and the backward error.
//
// The factors are those of (D + L) D⁻¹ (D + U), of a matrix whose rows and columns are permuted and scaled.
#pragma once
#include "common/scalar.cuh"

// A `source` is a place in the values, above these flags.
enum { CONJUGATED = 1, REAL = 2, FLAG_BITS = 2 };

INLINE T value_at(const T *values, int source) {
    const T x = values[source >> FLAG_BITS];
    return COMPLEX && source & REAL ? T(real_part(x)) : conjugate_if(source & CONJUGATED, x);
}

// Where an entry goes in the factors, times 2^shift. Those for one place are neighbours.
struct Placement { i64 place; int source, shift; };
struct Placements { i64 count; const Placement *all; };

INLINE void place_entry(const Placements &p, i64 at, const T *values, T *factors) {
    const Placement own = p.all[at];
    if (at && p.all[at - 1].place == own.place) return;
    T sum = value_at(values, own.source);
    while (++at < p.count && p.all[at].place == own.place) sum = sum + value_at(values, p.all[at].source);
    factors[own.place] = shifted(sum, own.shift);
}

INLINE T reciprocal_of(T pivot, bool is_symmetric) {
    return COMPLEX && !is_symmetric ? divide_by(pivot)(T(1)) : T(1 / real_part(pivot));
}

// Whether the pivot was zero or not finite, or was not positive where it must be.
INLINE bool has_failed(T reciprocal, bool is_definite) {
    return is_zero(reciprocal) || peak_bits(reciprocal) >= INFINITE_BITS || (is_definite && real_part(reciprocal) < 0);
}

// `info` starts as 0, and keeps the least of those that are reported.
INLINE void report(int &info, int code) {
    atomicCAS(&info, 0, code);
    atomicMin(&info, code);
}

// For a pivot: its row of b and of x, and the exponents that scale them.
struct Line { int given, solved, given_shift, solved_shift; };
struct Entry { int col, source; };

// The rows of op(A), in the caller's numbers. With `conjugates_vectors`, the factors solve for the conjugate of x.
struct System { i64 n, conjugates_vectors; const int *starts; const Entry *entries; const Line *lines; };

INLINE T scaled_rhs(const System &a, Line line, T x) { return shifted(conjugate_if(a.conjugates_vectors, x), line.given_shift); }
INLINE T unscaled_solution(const System &a, Line line, T x) { return shifted(conjugate_if(a.conjugates_vectors, x), line.solved_shift); }

// The sums of a row of A x. A long row of equal terms would round one way, so the first is compensated.
struct RowSums {
    T product, lost;
    R of_terms, of_entries;  // of their sizes

    INLINE void add(const System &a, int first, int end, int step, const T *values, const T *x, i64 x_step) {
        UNROLL_BY(4) for (int at = first; at < end; at += step) {
            const Entry entry = a.entries[at];
            const T value = value_at(values, entry.source), factor = x[entry.col * x_step];
            const T term = plus_product(lost, value, factor), sum = product + term;
            lost = term - (sum - product);
            product = sum;
            of_terms = fma(magnitude(value), magnitude(factor), of_terms);
            of_entries += magnitude(value);
        }
    }
};

// The largest of each over the rows, as bits, which order with NaN above all. Zeros stand for no error.
struct Errors {
    Bits by_terms;    // |r| / (|A| |x| + |b|), which may be out of reach where x has zeros
    Bits by_entries;  // |r| / Σ |A|
    Bits solution;    // |x|

    // Returns the row's residual.
    INLINE T note(const RowSums &sums, int length, T b, T x) {
        const T residual = b - sums.product;
        const R underflow = 2 * EPSILON * SMALLEST_NORMAL * (length + 1), size = magnitude(residual);
        auto over = [&](R divisor) { return size <= underflow ? 0 : peak_bits(size / smaller(divisor, from_bits(INFINITE_BITS - 1))); };
        by_terms = larger(by_terms, over(sums.of_terms + magnitude(b)));
        by_entries = larger(by_entries, over(sums.of_entries));
        solution = larger(solution, peak_bits(x));
        return residual;
    }

    // In units of eps. The second is the backward error that `info` speaks of.
    INLINE R componentwise() const { return from_bits(by_terms) / (2 * EPSILON); }
    INLINE R rowwise() const {
        if (solution >= INFINITE_BITS) return not_a_number();
        return from_bits(by_entries) / larger(from_bits(solution), SMALLEST_NORMAL) / (2 * EPSILON);
    }

    // Under half of the 100 that is promised, since a complex number's size is only estimated.
    INLINE bool is_accurate() const { return rowwise() <= 48; }
};

constexpr int MOST_SOLVES = 7;  // the first, and then those of refinement

// After so many solves. As in LAPACK, it goes on only while each halves an error.
INLINE bool needs_refinement(int solves, const Errors &now, const Errors &before) {
    const bool gains = solves == 1 || 2 * now.rowwise() <= before.rowwise() || 2 * now.componentwise() <= before.componentwise();
    return solves < MOST_SOLVES && gains && (now.rowwise() > 4 || now.componentwise() > 32);
}

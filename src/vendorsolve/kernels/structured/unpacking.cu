// The helper loops that turn LAPACK's packed LDL and pivoted Cholesky factors into plain matrices. They are compiled for the
// CPU too.
#include "common/regions.cuh"
#include "structured/pairs.cuh"

enum { ALONE, OPENS_PAIR, CLOSES_PAIR };

// The row that each step swaps with its own, and its kind. Both rows of a 2 × 2 pivot have a negative `ipiv`.
struct DecodePivots { Region region; View<int> swaps, kinds, ipiv; i64 is_reversed; };
HELPER(decode_pivots, DecodePivots) {
    each(t.region, [&](i64 b, i64 k, i64) {
        const int n = t.region.rows;
        int run = 0;
        while (run <= k && t.ipiv(b, k - run) < 0) run++;
        const int kind = t.kinds(b, k) = run % 2 ? (k + 1 < n ? OPENS_PAIR : ALONE) : run ? CLOSES_PAIR : ALONE;
        t.swaps(b, k) = kind == OPENS_PAIR ? k : row_of(t.ipiv(b, k), k, n, t.is_reversed);
    });
}

// The unit lower triangle, and if it is wanted the block diagonal.
struct UnpackLdl { Region region; View<T> l, d, a; View<int> kinds; i64 hermitian; };
HELPER(unpack_ldl, UnpackLdl) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        const bool is_in_pair = larger(i, j) == smaller(i, j) + 1 && t.kinds(b, smaller(i, j)) == OPENS_PAIR;
        t.l(b, i, j) = i > j && !is_in_pair ? t.a(b, i, j) : T(i == j);
        if (!t.d.data) return;
        const T x = i == j || is_in_pair ? conjugate_if(t.hermitian && i < j, t.a(b, larger(i, j), smaller(i, j))) : T(0);
        t.d(b, i, j) = t.hermitian && i == j ? T(real_part(x)) : x;
    });
}

// LAPACK leaves each column as it was at its own step. This gives it the later swaps; the region's rows are the columns.
struct SwapLater { Region region; View<T> l; View<int> swaps, kinds; };
HELPER(swap_later, SwapLater) {
    each(t.region, [&](i64 b, i64 j, i64) {
        for (int k = j + 1 + (t.kinds(b, j) == OPENS_PAIR); k < t.region.rows; k++) if (const int other = t.swaps(b, k); other != k) {
            const T own = t.l(b, k, j);
            t.l(b, k, j) = t.l(b, other, j);
            t.l(b, other, j) = own;
        }
    });
}

// Row i goes to row places(i).
struct PlaceRows { Region region; View<T> to, source; View<int> places; };
HELPER(place_rows, PlaceRows) {
    each(t.region, [&](i64 b, i64 i, i64 j) { t.to(b, t.places(b, i), j) = t.source(b, i, j); });
}

// Lists the rows by their places, from `first`. Without `places`, they are in order. With `is_reversed`, rows count from the end.
struct ListRows { Region region; View<int> to, places; i64 first, is_reversed; };
HELPER(list_rows, ListRows) {
    each(t.region, [&](i64 b, i64 i, i64) { t.to(b, t.places.data ? t.places(b, i) : i) = t.first + (t.is_reversed ? t.region.rows - 1 - i : i); });
}

// Solves with the block diagonal of `a`.
struct DivideBlocks { Region region; View<T> x, a; View<int> kinds; i64 hermitian; };
HELPER(divide_blocks, DivideBlocks) {
    auto diagonal = [&](i64 b, i64 k) { return t.hermitian ? T(real_part(t.a(b, k, k))) : t.a(b, k, k); };
    each(t.region, [&](i64 b, i64 k, i64 j) {
        if (t.kinds(b, k) == ALONE) t.x(b, k, j) = divide_by(diagonal(b, k))(t.x(b, k, j));
        if (t.kinds(b, k) != OPENS_PAIR) return;
        const T below = t.a(b, k + 1, k);
        solve_pair(diagonal(b, k), conjugate_if(t.hermitian, below), below, diagonal(b, k + 1), t.x(b, k, j), t.x(b, k + 1, j));
    });
}

// The first columns of pstrf's factor, in the matrix's own row order, and its rank as far as those go. LAPACK never
// holds the first pivot against `tol`.
struct UnpivotFactor { Region region; View<T> l, factor; View<int> piv, rank, found; View<R> max_abs; i64 most; double tol; };
HELPER(unpivot_factor, UnpivotFactor) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        const bool is_finite = peak_bits(t.max_abs(b)) < INFINITE_BITS;
        const int found = t.found(b) && squared(real_part(t.factor(b, 0, 0))) > t.tol ? t.found(b) : 0;
        if (j < t.most) t.l(b, t.piv(b, i) - 1, j) = !is_finite ? T(not_a_number()) : i >= j && j < found ? t.factor(b, i, j) : T(0);
        if (i + j == 0) t.rank(b) = is_finite ? smaller<int>(found, t.most) : -1;
    });
}

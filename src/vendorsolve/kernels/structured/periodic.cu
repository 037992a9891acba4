// The helper loops of periodic tridiagonal systems, which are compiled for the CPU too. In the order 0, m - 1, 1, m - 2, …
// such a matrix has five diagonals, and no corners.
#include "common/regions.cuh"

// `has_sum` is 0 for a matrix whose rows all sum to zero. That is singular, so its last equation is replaced by x = 0.
struct Ring { i64 m; View<T> dl, d, du; View<int> has_sum; };

INLINE i64 unfolded(const Ring &a, i64 place) { return place % 2 ? a.m - 1 - place / 2 : place / 2; }
INLINE bool is_replaced(const Ring &a, i64 b, i64 row) { return row == a.m - 1 && !a.has_sum(b); }

// Past its last row the folded matrix is the identity.
INLINE T folded_element(const Ring &a, i64 b, i64 i, i64 j) {
    if (smaller(i, j) < 0 || larger(i, j) >= a.m) return T(i == j);
    const i64 row = unfolded(a, i), col = unfolded(a, j);
    if (is_replaced(a, b, row)) return row != col ? T(0) : is_zero(a.d(b, row)) ? T(1) : a.d(b, row);
    const T before = col == (row ? row : a.m) - 1 ? a.dl(b, row) : T(0), after = col == (row + 1 < a.m ? row + 1 : 0) ? a.du(b, row) : T(0);
    return before + after + (col == row ? a.d(b, row) : T(0));
}

// `has_sum` starts at 0.
struct FindSums { Region region; Ring a; };
HELPER(find_sums, FindSums) {
    each(t.region, [&](i64 b, i64 i, i64) { if (!is_zero(t.a.dl(b, i) + t.a.du(b, i) + t.a.d(b, i))) t.a.has_sum(b) = 1; });
}

// LAPACK's band storage.
struct FoldToBand { Region region; View<T> band; Ring a; };
HELPER(fold_to_band, FoldToBand) {
    assign(t.region, t.band, [&](i64 b, i64 d, i64 j) { return folded_element(t.a, b, j + d - 2, j); });
}

// Blocks of 2 × 2, one below the other, from the block diagonal that lies `down` rows below the main one.
struct FoldToBlocks { Region region; View<T> blocks; Ring a; i64 down; };
HELPER(fold_to_blocks, FoldToBlocks) {
    assign(t.region, t.blocks, [&](i64 b, i64 i, i64 j) { return folded_element(t.a, b, i + larger<i64>(t.down, 0), i / 2 * 2 + j - smaller<i64>(t.down, 0)); });
}

struct FoldSides { Region region; View<T> to, source; Ring a; };
HELPER(fold_sides, FoldSides) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return i >= t.a.m || is_replaced(t.a, b, unfolded(t.a, i)) ? T(0) : t.source(b, unfolded(t.a, i), j); });
}

// The largest term of the equations, for each right-hand side, which starts at 0; and what the replaced equation misses by.
struct MeasureTerms { Region region; View<Bits> terms; View<R> misses; View<T> folded, source; Ring a; };
HELPER(measure_terms, MeasureTerms) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (t.a.has_sum(b)) return;
        const i64 row = unfolded(t.a, i), m = t.a.m;
        atomicMax(&t.terms(b, j), peak_bits(t.a.d(b, row) * t.folded(b, i, j)));
        if (row == m - 1) t.misses(b, j) = magnitude(t.source(b, row, j) - t.a.du(b, row) * t.folded(b, 0, j) - t.a.dl(b, row) * t.folded(b, m > 3 ? 3 : 2 * (m == 3), j));
    });
}

// A singular system whose replaced equation does not hold has no solution.
struct UnfoldSides { Region region; View<T> to, folded; View<R> terms, misses; Ring a; };
HELPER(unfold_sides, UnfoldSides) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        const bool holds = t.a.has_sum(b) || t.misses(b, j) <= (8 + sqrt(R(t.a.m))) * 8 * EPSILON * t.terms(b, j);
        t.to(b, unfolded(t.a, i), j) = holds ? t.folded(b, i, j) : T(not_a_number());
    });
}

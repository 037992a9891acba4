// A multifrontal factorisation's tree, as analysis/fronts.py describes it.
#pragma once
#include "sparse/system.cuh"

// `panel` is in the factors, `update` in the workspace, and `border` in `border_rows`, and in a solve's vectors.
// Its counters of finished tiles start at `counters`, and it may start once `earlier` tiles are done.
struct Front { i64 panel, update, border; int first, pivots, order, child, children, counters, earlier; };

// For each row of its parent, the `maps` from `map` on have its row in this child's border, or -1.
struct Child { i64 update, border, map, size; };

// The fronts are listed level by level. The panels of Uᵀ lie `upper` past those of L, which is 0 if U is Lᴴ.
struct Tree { i64 n, count, upper; const Front *fronts; const Child *children; const int *maps, *border_rows; };

// An update's lower triangle runs down its columns. So does that of its transpose, backwards from the end.
INLINE i64 in_update(i64 size, bool transposed, int row, int col) {
    return transposed ? size * size - 1 - (row + col * size) : row + col * size;
}

// Element (row, col) of the lower triangle of a front, or of its transpose.
INLINE T &element_of(const Tree &tree, const Front &f, T *factors, T *updates, bool transposed, int row, int col) {
    if (col < f.pivots) return factors[f.panel + transposed * tree.upper + row + i64(col) * f.order];
    return updates[f.update + in_update(f.order - f.pivots, transposed, row - f.pivots, col - f.pivots)];
}

// The number of a front's row in the order of elimination.
INLINE int row_in_matrix(const Tree &tree, const Front &f, int row) {
    return row < f.pivots ? f.first + row : tree.border_rows[f.border + row - f.pivots];
}

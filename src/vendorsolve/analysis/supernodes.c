/* From supernodes to fronts: which to merge, and which rows each then has. */
#include <stdlib.h>

#include "passes.h"

enum { FEW_PIVOTS = 16 };

/* A front costs much the same whatever its order, up to `tiny`, and not much more up to twice that. */
static int is_worth_merging(int64_t tiny, int64_t pivots, int64_t border, int64_t zeros, int shortens_tree) {
    const int64_t order = pivots + border, entries = pivots * (pivots + 1) / 2 + pivots * border;
    return order <= tiny || (order <= 2 * tiny && 2 * zeros <= entries) || (shortens_tree && 8 * zeros <= entries);
}

/* Merges a supernode into its parent, or else into a sibling, at the price of storing `zeros`. Children are listed
 * from the largest border down. Each array has an element for the roots' parent. Afterwards `borders` are bounds. */
void vs_amalgamate(int64_t n, int64_t tiny, const int64_t *starts, const int64_t *children, const int64_t *subtrees,
                   int64_t *pivots, int64_t *borders, int64_t *merged_into, int64_t *zeros) {
    for (int64_t parent = 0; parent <= n; parent++) {
        int64_t sibling = -1;
        for (int64_t at = starts[parent]; at < starts[parent + 1]; at++) {
            const int64_t child = children[at], order = pivots[parent] + borders[parent];
            const int64_t padded = zeros[parent] + zeros[child] + pivots[child] * (order - borders[child]);
            /* A large child that has a large sibling stays apart, so that the two are factored side by side. */
            const int is_chain = 4 * subtrees[child] >= 3 * (subtrees[parent] - pivots[parent]);
            const int shortens_tree = is_chain || pivots[child] <= FEW_PIVOTS;
            if (parent < n && is_worth_merging(tiny, pivots[parent] + pivots[child], borders[parent], padded, shortens_tree)) {
                merged_into[child] = parent;
                pivots[parent] += pivots[child];
                zeros[parent] = padded;
                continue;
            }
            const int64_t both = sibling < 0 ? order : borders[sibling] + borders[child], border = both < order ? both : order;
            if (sibling < 0 || pivots[sibling] + pivots[child] + border > tiny) {
                sibling = child;
                continue;
            }
            merged_into[child] = sibling;
            pivots[sibling] += pivots[child];
            borders[sibling] = border;
        }
    }
}

static int compare(const void *x, const void *y) {
    const int64_t difference = *(const int64_t *)x - *(const int64_t *)y;
    return (difference > 0) - (difference < 0);
}

/* A front's border is the later rows that its pivots or its children's borders reach, in order. `seen_by` starts as -1. */
void vs_find_borders(int64_t n, const int64_t *firsts, const int64_t *starts, const int64_t *neighbours,
                     const int64_t *child_starts, const int64_t *children, int64_t *border_starts, int64_t *borders,
                     int64_t *seen_by) {
    int64_t end = border_starts[0] = 0;
    for (int64_t front = 0; front < n; front++) {
        for (int64_t at = child_starts[front]; at <= child_starts[front + 1]; at++) {
            const int is_own = at == child_starts[front + 1];
            const int64_t *row = is_own ? neighbours + starts[firsts[front]] : borders + border_starts[children[at]];
            const int64_t *last = is_own ? neighbours + starts[firsts[front + 1]] : borders + border_starts[children[at] + 1];
            for (; row < last; row++)
                if (*row >= firsts[front + 1] && seen_by[*row] != front) seen_by[borders[end++] = *row] = front;
        }
        qsort(borders + border_starts[front], end - border_starts[front], sizeof *borders, compare);
        border_starts[front + 1] = end;
    }
}

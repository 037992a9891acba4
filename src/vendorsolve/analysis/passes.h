/* The loops of a sparse analysis that NumPy cannot do. The caller allocates every array.
 *
 * A graph is symmetric, and has its vertex j's neighbours from starts[j] to starts[j + 1]. In a forest a root's parent
 * is n, and `children` are listed in the same way, with the roots last. */
#pragma once
#include <stdint.h>

/* matching.c */
void vs_match(int64_t n, const int64_t *starts, const int64_t *cols, const int64_t *costs, int64_t *col_of,
              int64_t *prices, int64_t *work);

/* trees.c */
void vs_elimination_tree(int64_t n, const int64_t *starts, const int64_t *neighbours, int64_t *parents, int64_t *work);
void vs_postorder(int64_t n, const int64_t *parents, const int64_t *starts, const int64_t *children, int64_t *order);
void vs_depths(int64_t n, const int64_t *parents, int64_t *depths);
void vs_sum_subtrees(int64_t n, const int64_t *parents, int64_t *sums);
void vs_count_changes(int64_t n, const int64_t *starts, const int64_t *neighbours, const int64_t *parents,
                      const int64_t *subtrees, int64_t *changes, int64_t *work);

/* supernodes.c */
void vs_amalgamate(int64_t n, int64_t tiny, const int64_t *starts, const int64_t *children, const int64_t *subtrees,
                   int64_t *pivots, int64_t *borders, int64_t *merged_into, int64_t *zeros);
void vs_find_borders(int64_t n, const int64_t *firsts, const int64_t *starts, const int64_t *neighbours,
                     const int64_t *child_starts, const int64_t *children, int64_t *border_starts, int64_t *borders,
                     int64_t *seen_by);

/* levels.c */
void vs_find_levels(int64_t count, const int64_t *targets, const int64_t *lefts, const int64_t *pivots,
                    const int64_t *rights, int64_t *levels);

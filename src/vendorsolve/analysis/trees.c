/* Elimination trees, and the column counts of a Cholesky factor. All take time near the size of the graph. */
#include "passes.h"

/* Liu's algorithm. `highest` is the latest vertex known to be above each, which shortens later climbs. */
void vs_elimination_tree(int64_t n, const int64_t *starts, const int64_t *neighbours, int64_t *parents, int64_t *highest) {
    for (int64_t j = 0; j < n; j++) {
        parents[j] = highest[j] = n;
        for (int64_t at = starts[j]; at < starts[j + 1]; at++)
            for (int64_t below = neighbours[at]; below < j;) {
                const int64_t above = highest[below];
                highest[below] = j;
                if (above == n) parents[below] = j;
                below = above;
            }
    }
}

/* `order` has 2n + 1 elements. Those past n count the children that each vertex has been left for. */
void vs_postorder(int64_t n, const int64_t *parents, const int64_t *starts, const int64_t *children, int64_t *order) {
    int64_t *const visited = order + n;
    for (int64_t j = 0; j <= n; j++) visited[j] = 0;
    for (int64_t done = 0, j = n; done < n;) {
        if (starts[j] + visited[j] < starts[j + 1]) j = children[starts[j] + visited[j]++];
        else j = parents[order[done++] = j];
    }
}

/* In this and all below, a parent comes after its children. */
void vs_depths(int64_t n, const int64_t *parents, int64_t *depths) {
    for (int64_t j = n - 1; j >= 0; j--) depths[j] = parents[j] == n ? 0 : depths[parents[j]] + 1;
}

void vs_sum_subtrees(int64_t n, const int64_t *parents, int64_t *sums) {
    for (int64_t j = 0; j < n; j++)
        if (parents[j] < n) sums[parents[j]] += sums[j];
}

static int64_t root_of(int64_t *links, int64_t j) {
    while (links[j] != j) j = links[j] = links[links[j]];
    return j;
}

/* Numbers whose sum over a subtree is its root's column count, by Gilbert, Ng and Peyton. The tree is in postorder.
 *
 * A row of the factor is a subtree. It counts 1 at each of its leaves, and -1 where two leaves' paths join, and above
 * its root. `work` has 3n elements. */
void vs_count_changes(int64_t n, const int64_t *starts, const int64_t *neighbours, const int64_t *parents,
                      const int64_t *subtrees, int64_t *changes, int64_t *work) {
    int64_t *const links = work, *const last_seen = work + n, *const last_leaf = work + 2 * n;
    for (int64_t j = 0; j < n; j++) {
        links[j] = j;
        last_seen[j] = last_leaf[j] = -1;
        changes[j] = subtrees[j] == 1;
    }
    for (int64_t j = 0; j < n; j++) {
        for (int64_t at = starts[j]; at < starts[j + 1]; at++) {
            const int64_t row = neighbours[at];
            if (row <= j) continue;
            if (last_seen[row] <= j - subtrees[j]) {
                changes[j]++;
                if (last_leaf[row] >= 0) changes[root_of(links, last_leaf[row])]--;
                last_leaf[row] = j;
            }
            last_seen[row] = j;
        }
        if (parents[j] < n) changes[links[j] = parents[j]]--;
    }
}

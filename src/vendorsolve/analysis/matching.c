/* A matching of rows to columns with the least total cost, by shortest augmenting paths, as Duff and Koster describe.
 *
 * SciPy's matchings do not serve: on a mesh of 3000 points whose rows are shuffled, those of 1.17 run for many minutes. */
#include "passes.h"

enum { NONE = -1 };

/* A column that a search has reached. Of two that are equally far, the earlier goes first, which keeps paths short. */
typedef struct { int64_t distance, turn, col; } Reached;

typedef struct {
    const int64_t *starts, *cols, *costs;
    int64_t *row_of, *col_of, *prices;  /* a matched entry's cost less its column's price is the least in its row */
    int64_t *distances, *reached_from, *reached_by, *settled;
    Reached *heap;
} Search;

static int is_before(Reached x, Reached y) { return x.distance != y.distance ? x.distance < y.distance : x.turn < y.turn; }

static void push(Reached *heap, int64_t size, Reached x) {
    int64_t at = size;
    for (; at && is_before(x, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = x;
}

/* `size` is what is left. */
static Reached pop(Reached *heap, int64_t size) {
    const Reached first = heap[0], last = heap[size];
    int64_t at = 0;
    for (int64_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && is_before(heap[child + 1], heap[child]);
        if (!is_before(heap[child], last)) break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static int64_t least_in_row(const Search *s, int64_t row) {
    int64_t least = INT64_MAX;
    for (int64_t at = s->starts[row]; at < s->starts[row + 1]; at++)
        if (s->costs[at] - s->prices[s->cols[at]] < least) least = s->costs[at] - s->prices[s->cols[at]];
    return least;
}

/* Dijkstra's search from a free row to the nearest free column. Returns whether there is one. */
static int augment(const Search *s, int64_t root) {
    int64_t size = 0, turn = 0, settled = 0, end = NONE, shortest = INT64_MAX;
    for (int64_t row = root, distance = 0; row != NONE;) {
        const int64_t least = least_in_row(s, row);
        for (int64_t at = s->starts[row]; at < s->starts[row + 1]; at++) {
            const int64_t col = s->cols[at], further = distance + s->costs[at] - s->prices[col] - least;
            if (further >= shortest || (s->reached_by[col] == root && further >= s->distances[col])) continue;
            s->reached_by[col] = root;
            s->reached_from[col] = row;
            s->distances[col] = further;
            if (s->row_of[col] == NONE) shortest = s->distances[end = col];
            else push(s->heap, size++, (Reached){further, turn++, col});
        }
        for (row = NONE; row == NONE && size && s->heap[0].distance < shortest;) {
            const Reached next = pop(s->heap, --size);
            if ((distance = next.distance) == s->distances[next.col]) row = s->row_of[s->settled[settled++] = next.col];
        }
    }
    if (end == NONE) return 0;
    while (settled--) s->prices[s->settled[settled]] -= shortest - s->distances[s->settled[settled]];
    for (int64_t col = end, given_up; col != NONE; col = given_up) {
        const int64_t row = s->row_of[col] = s->reached_from[col];
        given_up = s->col_of[row];
        s->col_of[row] = col;
    }
    return 1;
}

/* It stops at the first row that can have no column, and leaves that one's -1. `work` has 5n + 3 nnz elements. */
void vs_match(int64_t n, const int64_t *starts, const int64_t *cols, const int64_t *costs, int64_t *col_of,
              int64_t *prices, int64_t *work) {
    const Search s = {starts, cols, costs, work, col_of, prices, work + n, work + 2 * n, work + 3 * n, work + 4 * n, (Reached *)(work + 5 * n)};
    for (int64_t j = 0; j < n; j++) {
        s.row_of[j] = col_of[j] = s.reached_by[j] = NONE;
        s.prices[j] = INT64_MAX;
    }
    for (int64_t at = 0; at < starts[n]; at++)
        if (costs[at] < s.prices[cols[at]]) s.prices[cols[at]] = costs[at];
    for (int64_t row = 0; row < n && augment(&s, row); row++) continue;
}

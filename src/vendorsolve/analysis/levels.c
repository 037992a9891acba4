#include "passes.h"

static int64_t larger(int64_t x, int64_t y) { return x > y ? x : y; }

/* Raises each target's level above those of its terms' operands. The terms come in an order in which they can be done.
 * A cell whose level is negative is zero, and so are its terms. */
void vs_find_levels(int64_t count, const int64_t *targets, const int64_t *lefts, const int64_t *pivots,
                    const int64_t *rights, int64_t *levels) {
    for (int64_t term = 0; term < count; term++) {
        const int64_t left = levels[lefts[term]], right = levels[rights[term]];
        if (left < 0 || right < 0) continue;
        levels[targets[term]] = larger(levels[targets[term]], 1 + larger(larger(left, right), levels[pivots[term]]));
    }
}

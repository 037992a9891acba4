// The helper loop that turns LU's swaps into a permutation. It is compiled for the CPU too.
#include "common/regions.cuh"

// The row that `count` swaps bring to each place: they are followed backwards from there.
struct TraceSwaps { Region region; View<int> rows, ipiv; i64 count; };
HELPER(trace_swaps, TraceSwaps) {
    each_box(t.region, [&](const Element *at) {
        // A thread's elements go in step, so that their loads overlap.
        int rows[PER_THREAD];
        UNROLL for (int q = 0; q < PER_THREAD; q++) rows[q] = at[q].i;
        UNROLL_BY(16) for (int k = t.count - 1; k >= 0; k--)
            UNROLL for (int q = 0; q < PER_THREAD; q++) {
                const int other = t.ipiv(at[q].inside ? at[q].b : 0, k);
                rows[q] = rows[q] == k ? other : rows[q] == other ? k : rows[q];
            }
        UNROLL for (int q = 0; q < PER_THREAD; q++) if (at[q].inside) t.rows(at[q].b, at[q].i) = rows[q];
    });
}

// The helper loop that turns LU's swaps into a permutation. It is compiled for the CPU too.
#include "common/regions.cuh"

// The row that `count` swaps bring to each place: they are followed backwards from there.
struct TraceSwaps { Region region; View<int> rows, ipiv; i64 count; };
HELPER(trace_swaps, TraceSwaps) {
    each(t.region, [&](i64 b, i64 place, i64) {
        int i = place;
        UNROLL_BY(8) for (int k = t.count - 1; k >= 0; k--) {
            const int other = t.ipiv(b, k);
            i = i == k ? other : i == other ? k : i;
        }
        t.rows(b, place) = i;
    });
}

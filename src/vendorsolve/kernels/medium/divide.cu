// Divide and conquer, for a tridiagonal matrix or with SINGULAR a bidiagonal one. merge.cuh has the mathematics.
//
// A few lanes have one slot. `solve_leaves` gives a block a leaf, whose merges are all in shared memory. `merge` is one
// stage of all the merges of one size; products outside these kernels then make the vectors.
#include "common/shared.cuh"
#include "medium/merge.cuh"

constexpr int THREADS = 128, LEAF = 32, LEAF_LANES = THREADS / LEAF;
enum { PLACE_POLES, FIND_VALUES, CORRECT_Z, FIND_COLUMNS, STAGES };

// Each matrix has `count` slots, in parts of `size`. `vectors` gets the parts' matrices, one on top of the other, for
// each side that is not null. The last merge sorts its columns, and writes `values`.
// A matrix whose `wanted` is 0 is left alone.
struct Task { Diagonals matrix; i64 count, size, log_lanes, stage; R *slots; View<R> vectors[2], values; View<int> wanted; };

INLINE bool is_skipped(const Task &t) { return t.wanted.data && !t.wanted(blockIdx.y); }
INLINE Slots slots_of(const Task &t, i64 b) { return {t.slots + b * FIELDS * t.count, int(t.count)}; }

struct LeafShared {
    R fields[FIELDS * LEAF];
    R vectors[SIDES][LEAF][LEAF + 1], factors[SIDES][LEAF][LEAF + 1];  // by column
};

#define KERNEL(name) extern "C" __global__ void __launch_bounds__(THREADS) vs_##name(const Task t)
#define EACH_SIDE(side) UNROLL for (int side = 0; side < SIDES; side++)

KERNEL(solve_leaves) {
    if (is_skipped(t)) return;
    LeafShared &s = shared_as<LeafShared>();
    const Slots slots = {s.fields, LEAF};
    const i64 b = blockIdx.y;
    const int leaf = t.size, top = blockIdx.x * leaf, slot = threadIdx.x / LEAF_LANES, lane = threadIdx.x % LEAF_LANES;
    const bool has_slot = slot < leaf, has_vectors = t.vectors[0].data;
    auto put = [&](auto &to, int j, Sides x) { EACH_SIDE(side) to[side][slot][j] = side ? x.left : x.right; };
    if (has_slot && lane == 0) put(s.vectors, slot, start_slot(slots, slot, t.matrix, b, top + slot));

    UNROLL_BY(1) for (int half = 1; half < leaf; half *= 2) {
        const int begin = slot & -(2 * half), end = has_slot ? smaller(begin + 2 * half, leaf) : begin, middle = smaller(begin + half, end);
        const Merge merge(slots, {LEAF_LANES, begin, end}, slot, middle, t.matrix, b, top);
        __syncthreads();
        merge.place_poles();
        __syncthreads();
        merge.find_value();
        __syncthreads();
        merge.correct_z();
        __syncthreads();
        merge.find_column(has_vectors, [&](int j, Sides x) { put(s.factors, j, x); });
        if (!has_vectors) continue;
        wave_sync();
        R column[SIDES][LEAF / LEAF_LANES] = {};
        UNROLL for (int p = 0; p < LEAF / LEAF_LANES; p++) if (const int i = begin + p * LEAF_LANES + lane; i < end)
            UNROLL_BY(2) for (int j = i < middle ? begin : middle; j < (i < middle ? middle : end); j++)
                EACH_SIDE(side) column[side][p] += s.vectors[side][j][i] * s.factors[side][slot][j];
        __syncthreads();
        UNROLL for (int p = 0; p < LEAF / LEAF_LANES; p++) if (const int i = begin + p * LEAF_LANES + lane; i < end)
            EACH_SIDE(side) s.vectors[side][slot][i] = column[side][p];
    }
    __syncthreads();
    if (!has_slot) return;
    if (lane <= LAST_ROW) slots_of(t, b)(lane, top + slot) = slots(lane, slot);
    if (has_vectors) UNROLL_BY(1) for (int i = lane; i < leaf; i += LEAF_LANES) EACH_SIDE(side) t.vectors[side](b, top + i, slot) = s.vectors[side][slot][i];
}

// Eigenvalues ascend, and singular values descend. Equals keep their order, and the padding stays last.
INLINE void sort(const Task &t, const Merge &merge, i64 b) {
    const int n = t.matrix.n, slot = merge.slot;
    const R value = slot < n ? merge.slots(VALUE, slot) : 0;
    int place = 0;
    merge.lanes.each([&](int j) {
        const R other = merge.slots(VALUE, j);
        place += j < n && (other == value ? j < slot : SINGULAR ? other > value : other < value);
    });
    merge.lanes.sum(place);
    if (merge.writes()) merge.slots(PLACE, slot) = slot < n ? place : slot;
    if (merge.writes() && slot < n) t.values(b, place) = value;
}

KERNEL(merge) {
    if (is_skipped(t)) return;
    const i64 b = blockIdx.y;
    const int size = t.size, slot = (blockIdx.x * THREADS + threadIdx.x) >> t.log_lanes, begin = slot / size * size;
    const bool has_slot = slot < t.count, is_last = size == t.count, has_vectors = t.vectors[0].data || t.vectors[1].data;
    const Merge merge(slots_of(t, b), {1 << t.log_lanes, begin, has_slot ? begin + size : begin}, slot, begin + size / 2, t.matrix, b, 0);
    if (t.stage == PLACE_POLES) {
        merge.place_poles();
    } else if (t.stage == FIND_VALUES) {
        merge.find_value();
    } else if (t.stage == CORRECT_Z) {
        if (has_vectors || !is_last) merge.correct_z();
        if (is_last) sort(t, merge, b);
    } else {
        const int column = is_last && has_slot ? int(merge.slots(PLACE, slot)) : slot - begin;
        R *const right = &t.vectors[0](b, 0, column), *const left = &t.vectors[1](b, 0, column);
        merge.find_column(has_vectors, [&](int j, Sides x) {
            if (t.vectors[0].data) right[j] = x.right;
            if (SINGULAR && t.vectors[1].data) left[j] = x.left;
        });
    }
}

// What the blocked reductions share.
#pragma once
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "medium/normalised.cuh"

constexpr int WAVES = THREADS / WAVE;
constexpr int COLS = sizeof(T) < 16 ? 8 : 4;  // that are multiplied at once

INLINE int wave() { return threadIdx.x / WAVE; }
INLINE int lane() { return threadIdx.x % WAVE; }
INLINE Pack &pack_at(const View<T> &view, int pack, int j = 0) { return reinterpret_cast<Pack *>(&view(0, 0, j))[pack]; }

// The reflector of a column whose head is in this row.
struct Reflection {
    int head;
    Householder h;

    INLINE T element(int i, T of_column) const { return i > head ? of_column * h.factor : T(i == head); }
    INLINE Pack pack(const View<T> &column, int at) const {
        Pack x = pack_at(column, at);
        EACH_OF_PACK(e) x.at[e] = element(at * PACK + e, x.at[e]);
        return x;
    }
};

// A block's share of the rows, or of the columns.
struct Lines {
    int first, count;

    INLINE explicit Lines(int all) : first(blockIdx.x * ceil_div(all, gridDim.x)), count(larger(smaller(all - first, ceil_div(all, gridDim.x)), 0)) {}
};

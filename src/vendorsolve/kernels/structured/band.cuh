// What the kernels for band matrices share. A team (see team.cuh) goes along one matrix, `chunk` columns at a time. The
// columns that it is near lie in shared memory, and the next chunk is in flight meanwhile.
#pragma once
#include "common/team.cuh"

#define EACH_OWN(i, first, end) UNROLL_BY(1) for (int i = (first) + member(); i < (end); i += TEAM)

// A team past the end of the batch repeats its last member, and stores nothing.
struct Own {
    i64 number;
    bool is_stored;

    INLINE explicit Own(i64 count) {
        const i64 place = i64(blockIdx.x) * TEAMS + team();
        number = smaller(place, count - 1);
        is_stored = place < count;
    }
};

// Each team's share of the block's shared memory has `bytes`.
INLINE T *own_memory(int bytes) { return reinterpret_cast<T *>(shared_memory + team() * bytes); }

// Starts to copy elements `least` to `most` of a line of `count`, and zeroes the others.
INLINE void fetch_line(T *to, int to_step, const T *from, i64 from_step, int count, int least, int most) {
    if (least <= 0 && most >= count) {
        UNROLL_BY(8) for (int c = 0; c < count; c++) copy_async(to[c * to_step], from[c * from_step]);
        return;
    }
    UNROLL_BY(1) for (int c = 0; c < count; c++) {
        if (c >= least && c < most) copy_async(to[c * to_step], from[c * from_step]);
        else to[c * to_step] = 0;
    }
}

// In order, and a few at a time, since the compiler would not load past a store.
template <class Step> INLINE void copy_line(T *to, Step to_step, const T *from, int from_step, int count) {
    constexpr int TOGETHER = 8;
    int c = 0;
    UNROLL_BY(1) for (; c + TOGETHER <= count; c += TOGETHER) {
        T x[TOGETHER];
        UNROLL for (int q = 0; q < TOGETHER; q++) x[q] = from[(c + q) * from_step];
        UNROLL for (int q = 0; q < TOGETHER; q++) to[(c + q) * to_step] = x[q];
    }
    UNROLL_BY(1) for (; c < count; c++) to[c * to_step] = from[c * from_step];
}

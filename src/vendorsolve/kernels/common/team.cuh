// Who has which matrix, and how matrices reach shared memory.
//
// A team of TEAM_ROWS × TEAM_COLS threads has one matrix. A block is one wavefront of small teams, or one large
// team. Teams past the end of the batch run on whatever their tiles hold, and store nothing.
#pragma once
#include "common/scalar.cuh"
#include "common/shared.cuh"

constexpr int TEAM = TEAM_ROWS * TEAM_COLS, THREADS = larger(TEAM, WAVE), TEAMS = THREADS / TEAM;

INLINE int team() { return TEAMS == 1 ? 0 : threadIdx.x / TEAM; }
INLINE int member() { return TEAMS == 1 ? threadIdx.x : threadIdx.x % TEAM; }

INLINE void block_sync() {
    if (THREADS > WAVE) __syncthreads();
    else wave_sync();
}

INLINE void team_sync() {
    if (TEAM > 1) block_sync();
}

INLINE void await_tiles() {
    await_copies();
    block_sync();
}

// A block's share of the batch.
struct Share {
    i64 first;
    int count;

    INLINE Share(i64 batch, unsigned block) : first(i64(block) * TEAMS), count(smaller<i64>(batch - first, TEAMS)) {}
    INLINE bool has(int team) const { return TEAMS == 1 || team < count; }

    template <class E> INLINE void report(const View<E> &to, E value) const {
        if (member() == 0 && has(team())) to(first + team()) = value;
    }
};

// How much of one side of a tile, or of a team's registers, the matrices fill. Constant members fold into the code.
struct Length {
    int own, most;      // for this team, and for any in its wavefront
    bool is_whole;      // whether it is all that the kernel has room for
    const int *orders;  // for each of the block's teams, if they differ

    INLINE bool has(int i) const { return is_whole || i < own; }
    INLINE bool has(int team, int i) const { return TEAMS > 1 && orders ? i < orders[team] : has(i); }
};
INLINE Length whole(int length) { return {length, length, true, nullptr}; }
INLINE Length part(int length) { return {length, length, false, nullptr}; }

// The block's threads form a box, along memory first, which steps over the block's matrices.
template <int FAST, int SLOW, class E, class Visit>
INLINE void step_box(Share share, E *data, i64 fast_step, i64 slow_step, i64 stride, Visit visit) {
    constexpr int ALONG = smaller(FAST, THREADS), ACROSS = smaller(SLOW, THREADS / ALONG);
    constexpr int DEEP = ACROSS < SLOW ? 1 : THREADS / (ALONG * ACROSS), PASSES = ceil_div(SLOW, ACROSS);
    const int along = threadIdx.x % ALONG, across = threadIdx.x / ALONG % ACROSS, deep = threadIdx.x / (ALONG * ACROSS);
    if (deep >= DEEP) return;
    E *matrix = data + (share.first + deep) * stride + across * slow_step + along * fast_step;
    UNROLL_BY(larger(1, smaller(TEAMS, 8 / PASSES)))
    for (int t = deep; t < (TEAMS == 1 ? 1 : share.count); t += DEEP, matrix += DEEP * stride) {
        E *line = matrix;
        UNROLL_BY(8) for (int pass = 0; pass < PASSES; pass++, line += ACROSS * slow_step) {
            const int slow = across + pass * ACROSS;
            if (SLOW % ACROSS && slow >= SLOW) continue;
            UNROLL for (int ahead = 0; ahead < FAST; ahead += ALONG)
                if (FAST % ALONG == 0 || along + ahead < FAST) visit(t, along + ahead, slow, line[ahead * fast_step]);
        }
    }
}

// Calls visit(team, i, j, element) for the block's matrices in global memory, in an order that coalesces.
template <int ROWS, int COLS, class E, class Visit>
INLINE void each_element(Share share, const View<E> &view, Length rows, Length cols, Visit visit) {
    if constexpr (ROWS > 0 && COLS > 0) {
        auto within = [&](int t, int i, int j, E &element) { if (rows.has(t, i) && cols.has(t, j)) visit(t, i, j, element); };
        auto swapped = [&](int t, int j, int i, E &element) { within(t, i, j, element); };
        const bool along_rows = view.col_step == 1 || view.col_step == -1;
        if (COLS > 1 && (ROWS == 1 || along_rows))
            step_box<COLS, ROWS>(share, view.data, view.col_step, view.row_step, view.stride, swapped);
        else step_box<ROWS, COLS>(share, view.data, view.row_step, view.col_step, view.stride, within);
    }
}

struct Everything {
    INLINE bool operator()(int, int) const { return true; }
};

// A matrix for each team, in shared memory. The odd pitches spread rows, columns and teams over the banks.
template <class E, int ROWS, int COLS = 1> struct alignas(16) Tile {
    static constexpr int LD = ROWS | 1;
    static constexpr int PITCH = TEAMS == 1 ? LD * COLS : (ceil_div(LD * COLS, TEAM_ROWS) | 1) * TEAM_ROWS;
    E elements[TEAMS * PITCH];

    INLINE E &of(int team, int i, int j = 0) { return elements[team * PITCH + j * LD + i]; }
    INLINE E &operator()(int i, int j = 0) { return of(team(), i, j); }

    // The elements are there after await_tiles().
    template <class Keep = Everything> INLINE void fetch(Share share, const View<E> &from, Length rows, Length cols = whole(1), Keep keep = {}) {
        each_element<ROWS, COLS>(share, from, rows, cols, [&](int t, int i, int j, E &element) {
            if (keep(i, j)) copy_async(of(t, i, j), element);
        });
    }

    template <class Keep = Everything> INLINE void flush(Share share, const View<E> &to, Length rows, Length cols = whole(1), Keep keep = {}) {
        each_element<ROWS, COLS>(share, to, rows, cols, [&](int t, int i, int j, E &element) {
            if (keep(i, j)) element = of(t, i, j);
        });
    }
};

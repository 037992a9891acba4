// What the QR iterations of syevd and gesvd share. They work on a diagonal d and an off-diagonal e in shared memory.
//
// A sweep is a chain of dependent steps, so a team's first thread runs it alone and writes down its rotations. After
// a synchronisation, each thread applies them to its own rows of the vectors.
#pragma once
#include "common/reduction.cuh"
#include "common/rotation.cuh"
#include "small/sizes.cuh"

static_assert(!IS_MIXED || TEAM == 1 || TEAMS == 1, "teams that synchronise in loops of different lengths cannot share a wavefront");

constexpr int SWEEPS_PER_VALUE = 30;  // LAPACK's limit; about 2 are needed
constexpr int PATIENCE = 30;          // sweeps without a split, before accuracy relative to the norm must do

struct alignas(2 * sizeof(R)) Rotation {
    R c, s;
};

// The rotation that takes (f, g) to (length, 0).
INLINE Rotation rotation(R f, R g, R &length) {
    length = make_unit(f, g);
    return {f, g};
}

INLINE R length_of(R f, R g) { return make_unit(f, g); }

// Rotates elements (i, i + 1) of a row, for low <= i < high.
template <class Line> INLINE void rotate(Line row, const Rotation *rotations, int low, int high) {
    T carried = row[low];
    update(row, low, high, [&](T, int i) {
        const Rotation by = rotations[i];
        const T next = row[i + 1], done = plus_product(next * by.s, carried, by.c);
        carried = plus_product(next * by.c, carried, -by.s);
        return done;
    });
    row[high] = carried;
}

// The part low...high that the next sweep works on: the last that is not yet diagonal. All threads track it alike.
struct Progress {
    int low, high, sweeps_left, stalled, reserve;  // the last half of the sweeps have no patience
    R norm;

    INLINE Progress(int n, R norm) : low(0), high(n - 1), sweeps_left(SWEEPS_PER_VALUE * n), stalled(0), reserve(sweeps_left / 2), norm(norm) {}
    INLINE bool is_active() const { return high > 0 && sweeps_left >= 0; }
    INLINE R negligible() const { return norm * (stalled < PATIENCE && sweeps_left > reserve ? EPSILON * EPSILON : EPSILON); }

    // Returns whether any team of the wavefront has a sweep to do.
    INLINE bool advance(const R *d, const R *e) {
        auto is_split = [&](int i) { return fabs(e[i]) <= larger(EPSILON * (fabs(d[i]) + fabs(d[i + 1])), negligible()); };
        unsigned end = 0, start = 0;
        EACH_LANE(i, 0, high) if (!is_split(i)) end = i + 1;
        end = lanes_max<LANES>(end);
        EACH_LANE(i, 0, int(end)) if (is_split(i)) start = i + 1;
        start = lanes_max<LANES>(start);
        stalled = int(end) == high && int(start) == low ? stalled + 1 : 0;
        low = start;
        high = end;
        sweeps_left--;
        return wave_ballot(is_active());
    }
};

// order[r] becomes the index of the r-th smallest key; equals keep their order.
template <class Key> INLINE void sort_indices(int *order, int n, Key key) {
    EACH_OWN(j, 0, n) order[j] = j;  // so that it holds indices whatever the keys
    team_sync();
    EACH_OWN(j, 0, n) {
        const R own = key(j);
        int rank = 0;
        UNROLL_BY(AHEAD) for (int i = 0; i < n; i++) rank += key(i) < own || (key(i) == own && i < j);
        order[rank] = j;
    }
    team_sync();
}

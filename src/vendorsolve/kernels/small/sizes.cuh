// A small kernel is compiled for a class of sizes: any m, n and depth up to M, N and K. The depth is the number of
// steps or reflectors, unless the kernel says otherwise.
//
// SIZES says which it expects. With both WHOLE and PARTIAL the module has a second kernel, for a matrix that fills its
// class, since tests of its sizes would slow a tiny one. With MIXED each matrix has its own order, and lies in the corner
// of its slot.
#pragma once
#include "common/team.cuh"

enum { WHOLE = 1, PARTIAL = 2, MIXED = 4 };
constexpr bool IS_MIXED = SIZES == MIXED;
constexpr int BAD_ORDER = -1;  // the `info` for an order outside 0...m, which counts as 0

// A block has one of the `slabs` parts of its matrices. The grid may have a few blocks too many.
struct Sizes { i64 batch, slabs, m, n, depth; const int *orders; };

INLINE bool is_allowed(const Sizes &sizes, i64 matrix) { return unsigned(sizes.orders[matrix]) <= sizes.m; }

// The launch has room for a number for each team, after the kernel's own shared memory.
template <class Shared> INLINE Length own_order(const Sizes &sizes, Share share) {
    int *const orders = shared_after<Shared, int>();
    const i64 matrix = share.first + team();
    const int order = share.has(team()) && is_allowed(sizes, matrix) ? sizes.orders[matrix] : 0;
    if (TEAMS == 1) return part(order);
    if (member() == 0) orders[team()] = order;
    wave_sync();
    return {order, int(lanes_max<WAVE>(unsigned(order))), false, orders};
}

INLINE void report_info(const Sizes &sizes, Share share, const View<int> &to, int info) {
    share.report(to, IS_MIXED && share.has(team()) && !is_allowed(sizes, share.first + team()) ? BAD_ORDER : info);
}

template <int KIND, class Shared, class Run> INLINE void run_with_lengths(const Sizes &sizes, Run run) {
    const Share share(sizes.batch, HAS_SLABS ? blockIdx.x / unsigned(sizes.slabs) : blockIdx.x);
    if (HAS_SLABS && share.count <= 0) return;
    if constexpr (KIND == MIXED) {
        const Length order = own_order<Shared>(sizes, share);
        run(share, order, order, order);
    } else if constexpr (KIND == PARTIAL) {
        run(share, part(sizes.m), part(sizes.n), part(sizes.depth));
    } else if constexpr (KIND == WHOLE) {
        run(share, whole(M), whole(N), whole(K));
    }
}

#define ENTRY(name, KIND)                                                                  \
    extern "C" __global__ void LAUNCH_BOUNDS(THREADS, MIN_BLOCKS) name(const Task task) {  \
        run_with_lengths<KIND, Shared>(task.sizes, [&](auto... all) { body(task, all...); });  \
    }
#define KERNEL(name)                                                                \
    INLINE void body(const Task &, Share, Length, Length, Length);                  \
    ENTRY(vs_##name, SIZES & ~WHOLE) ENTRY(vs_whole_##name, SIZES & WHOLE)          \
    INLINE void body(const Task &task, Share share, Length m, Length n, Length depth)

// A sweep: a chain of bulges, BULGE rows apart, all of which move down a row at each step.
//
// The reflectors are applied to the lines outside the window one by one, in registers. That is under half the
// arithmetic of multiplying them out, and then by their product.
#pragma once
#include "schur/window.cuh"

constexpr int PER_BULGE = BLOCK / MOST_BULGES;  // lanes, which share its rows and columns in the window
constexpr int GROUP = 8;                        // bulges that pass along an outside line together
constexpr int CHUNK = sizeof(T) < 16 ? 4 : 2;   // steps for which the elements are loaded ahead

INLINE int sweep_steps(int low, int high, int bulges) { return high - low + BULGE * (bulges - 1); }

// This lane's share of the lines first <= i < end, some at a time, since the compiler would not load past a store.
template <class LineAt> INLINE void reflect_lines(const Bulge &bulge, LineAt line, int first, int end, int k, int high, bool are_columns) {
    constexpr int TOGETHER = 3;
    UNROLL_BY(1) for (int i = first + threadIdx.x % PER_BULGE; i < end; i += TOGETHER * PER_BULGE) {
        T x[TOGETHER][BULGE];
        UNROLL for (int q = 0; q < TOGETHER; q++) read_span(x[q], line(i + q * PER_BULGE), k, high, i + q * PER_BULGE < end);
        UNROLL for (int q = 0; q < TOGETHER; q++) reflect(bulge, x[q], are_columns);
        UNROLL for (int q = 0; q < TOGETHER; q++) write_span(x[q], line(i + q * PER_BULGE), k, high, i + q * PER_BULGE < end);
    }
}

// Makes the steps from `time` on that one window has room for.
INLINE Transform chase_chain(Shared &shared, Whole h, int active_low, int active_high, int bulges, int time) {
    const int steps = smaller(STEPS, sweep_steps(active_low, active_high, bulges) - time);
    const int first = active_low + larger(time - BULGE * (bulges - 1) - 1, 0);
    const int last = smaller(active_low + time + steps - 1 + BULGE, active_high);
    const int size = last + 1 - first, low = active_low - first, high = active_high - first, own = threadIdx.x / PER_BULGE;
    const Matrix<(CHASED | 1)> window = {shared.window};
    Bulge *const noted = reflectors_in(shared.notes) + own;

    each_in_square(size, [&](int i, int j) { if (i <= j + BULGE) copy_async(window(i, j), h(first + i, first + j)); });
    for (int step = steps + threadIdx.x % PER_BULGE; step < STEPS; step += PER_BULGE) noted[step * MOST_BULGES] = no_bulge();
    await_copies();
    __syncthreads();
    UNROLL_BY(1) for (int step = 0; step < steps; step++) {
        const int k = low + time + step - BULGE * own;
        const bool is_moving = own < bulges && k >= low && k < high;
        T x[BULGE] = {}, beta;
        if (is_moving && k == low) start_bulge(x, window, low, shared.shifts[2 * own], shared.shifts[2 * own + 1]);
        else if (is_moving) read_span(x, window.col(k - 1), k, high);
        const Bulge bulge = fold_bulge(x, beta);
        wave_sync();
        if (is_moving) reflect_lines(bulge, [&](int j) { return window.col(j); }, k, size, k, high, true);
        if (threadIdx.x % PER_BULGE == 0) {
            const T folded[BULGE] = {beta};
            if (is_moving && k > low) write_span(folded, window.col(k - 1), k, high);
            noted[step * MOST_BULGES] = bulge;
        }
        __syncthreads();
        if (is_moving) reflect_lines(bulge, [&](int i) { return window.row(i); }, 0, smaller(k + BULGE, high) + 1, k, high, false);
        __syncthreads();
    }
    each_in_square(size, [&](int i, int j) { if (i <= j + BULGE) h(first + i, first + j) = window(i, j); });
    return {CHAIN, first, last, active_low, active_high, bulges, time, steps};
}

// The thread holds the elements that the bulges from `leading` on cover, and slides along the line with them.
INLINE void pass_along(Outside::Line line, const Transform &by, const Bulge *reflectors, int leading) {
    constexpr int HELD = BULGE * GROUP + CHUNK - 1;
    const int begin = larger(BULGE * leading - by.time, 0) / CHUNK * CHUNK;
    const int end = smaller(by.steps, sweep_steps(by.low, by.high, leading + GROUP) - by.time);
    if (begin >= end) return;
    auto is_inside = [&](int k) { return k >= by.first && k <= by.last; };
    auto element = [&](int k) { return is_inside(k) ? line.get(k) : T(0); };

    int base = by.low + by.time + begin - BULGE * (leading + GROUP - 1);
    T x[HELD];
    UNROLL for (int i = 0; i < HELD; i++) x[i] = element(base + i);
    UNROLL_BY(1) for (int step = begin; step < end; step += CHUNK, base += CHUNK) {
        T next[CHUNK];
        UNROLL for (int c = 0; c < CHUNK; c++) next[c] = element(base + HELD + c);
        UNROLL for (int c = 0; c < CHUNK; c++) {
            const Bulge *const group = reflectors + (step + c) * MOST_BULGES + leading;
            UNROLL for (int g = 0; g < GROUP; g++) reflect(group[g], x + c + BULGE * (GROUP - 1 - g), false);
            if (is_inside(base + c)) line.set(base + c, x[c]);
        }
        UNROLL for (int i = 0; i < HELD; i++) x[i] = i + CHUNK < HELD ? x[i + CHUNK] : next[i + CHUNK - HELD];
    }
    UNROLL for (int i = 0; i < HELD; i++) if (is_inside(base + i)) line.set(base + i, x[i]);
}

INLINE void apply_chain(const Crew &crew, const Outside &lines, Notes &notes) {
    const Transform by = notes.transform;
    UNROLL_BY(1) for (int number = wave_in(crew) * WAVE + threadIdx.x % WAVE; number < lines.count; number += waves_of(crew) * WAVE)
        UNROLL_BY(1) for (int leading = 0; leading < by.bulges; leading += GROUP) pass_along(lines[number], by, reflectors_in(notes), leading);
}

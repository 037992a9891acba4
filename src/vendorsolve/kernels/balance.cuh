// A similarity that rounds nothing and makes eigenvalues less sensitive, like LAPACK's gebal.
//
// Row and column i of the result are those numbered origins[i] of the input, divided and multiplied by scales[i].
#pragma once
#include "reduction.cuh"

constexpr int MOST_ROUNDS = 64;
constexpr Bits WIDEST_EXPONENT = EXPONENT_BIAS / 4;  // of a scale, so that scaled eigenvectors stay far from overflow

// The rows and columns first <= i < end. The eigenvalues outside them stand on the diagonal.
struct Core {
    int first, end;
};

template <class X> INLINE void exchange(X &x, X &y) {
    const X kept = x;
    x = y, y = kept;
}

// The last index in the core whose row, or column, has nothing there but its diagonal element; -1 if there is none.
template <class Square> INLINE int find_isolated(Square a, Core core, bool by_row) {
    unsigned found = 0;
    EACH_LANE(i, core.first, core.end) {
        int j = core.first;
        while (j < core.end && (j == i || is_zero(by_row ? a(i, j) : a(j, i)))) j++;
        if (j == core.end) found = i + 1;
    }
    return int(lanes_max<LANES>(found)) - 1;
}

// Moves isolated rows to the bottom, and then isolated columns to the left.
template <class Square> INLINE Core isolate(Square a, int n, int *origins) {
    EACH_OWN(i, 0, n) origins[i] = i;
    Core core = {0, n};
    UNROLL_BY(1) for (int by_row = 1; by_row >= 0; by_row--)
        for (int from; (from = find_isolated(a, core, by_row)) >= 0;) {
            const int to = by_row ? --core.end : core.first++;
            team_sync();
            if (member() == 0) exchange(origins[from], origins[to]);
            EACH_OWN(i, 0, n) exchange(a(i, from), a(i, to));
            team_sync();
            EACH_OWN(j, 0, n) exchange(a(from, j), a(to, j));
            team_sync();
        }
    return core;
}

template <class Line> INLINE R length_within(Core core, Line line) {
    return fabs(make_reflector<LANES>(T(0), [&](auto visit) { EACH_LANE(i, core.first, core.end) visit(line[i]); }).beta);
}

// Evens out the lengths of each row and its column. They include the diagonal, or a nearly triangular matrix would be
// scaled until its eigenvectors are inaccurate.
template <class Square> INLINE void even_out(Square a, int n, Core core, R *scales) {
    const R widest = from_bits((EXPONENT_BIAS + WIDEST_EXPONENT) << FRACTION_BITS);
    EACH_OWN(i, 0, n) scales[i] = 1;
    team_sync();
    bool has_changed = true;
    UNROLL_BY(1) for (int round = 0; has_changed && round < MOST_ROUNDS; round++) {
        has_changed = false;
        UNROLL_BY(1) for (int k = core.first; k < core.end; k++) {
            const R down = length_within(core, a.col(k)), across = length_within(core, a.row(k)), scale = scales[k];
            R factor = 1;
            while (2 * down * factor < across / factor && scale * factor < widest) factor *= 2;
            while (down * factor > 2 * across / factor && scale * factor * widest > 1) factor /= 2;
            if (!(down * factor + across / factor < R(0.95) * (down + across))) continue;
            has_changed = true;
            team_sync();
            if (member() == 0) scales[k] = scale * factor;
            EACH_OWN(i, 0, n) if (i != k) a(i, k) = a(i, k) * factor, a(k, i) = a(k, i) * (1 / factor);
            team_sync();
        }
    }
    team_sync();
}

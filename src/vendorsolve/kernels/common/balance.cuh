// A similarity that rounds nothing and makes eigenvalues less sensitive, like LAPACK's gebal.
//
// Row and column i of the result are those numbered origins[i] of the input, divided and multiplied by scales[i].
#pragma once
#include "common/reduction.cuh"

constexpr int MOST_ROUNDS = 64;
constexpr Bits WIDEST_EXPONENT = EXPONENT_BIAS * 3 / 4;  // of a scale, so that scaled eigenvectors do not overflow

// The rows and columns first <= i < end. The eigenvalues outside them stand on the diagonal.
struct Core {
    int first, end;
};

template <class X> INLINE void exchange(X &x, X &y) {
    const X kept = x;
    x = y;
    y = kept;
}

// Moves isolated rows to the bottom, and then isolated columns to the left: those with nothing in the core but their
// diagonal element. `counts` is scratch, for each line's other elements in the core.
template <class Square> INLINE Core isolate(Square a, int n, int *origins, int *counts) {
    EACH_OWN(i, 0, n) origins[i] = i;
    Core core = {0, n};
    UNROLL_BY(1) for (int by_row = 1; by_row >= 0; by_row--) {
        auto is_entry = [&](int line, int along) { return line != along && !is_zero(by_row ? a(line, along) : a(along, line)); };
        EACH_OWN(i, core.first, core.end) {
            int count = 0;
            UNROLL_BY(AHEAD) for (int j = core.first; j < core.end; j++) count += is_entry(i, j);
            counts[i] = count;
        }
        for (;;) {
            team_sync();
            unsigned found = 0;
            EACH_LANE(i, core.first, core.end) if (!counts[i]) found = i + 1;
            const int from = int(lanes_max<LANES>(found)) - 1;
            team_sync();
            if (from < 0) break;
            const int to = by_row ? --core.end : core.first++;
            if (member() == 0) {
                exchange(origins[from], origins[to]);
                exchange(counts[from], counts[to]);
            }
            EACH_OWN(i, 0, n) exchange(a(i, from), a(i, to));
            team_sync();
            EACH_OWN(j, 0, n) exchange(a(from, j), a(to, j));
            team_sync();
            EACH_OWN(i, core.first, core.end) counts[i] -= is_entry(i, to);
        }
    }
    return core;
}

template <class Line> INLINE R length_within(Core core, Line line) {
    return fabs(make_reflector<LANES>(T(0), [&](auto visit) {
        UNROLL_BY(LANES > 1 ? AHEAD : 1) for (int i = core.first + threadIdx.x % LANES; i < core.end; i += LANES) visit(line[i]);
    }).beta);
}

// The power of two that evens out the lengths of row k and its column, whose scale so far is given. The lengths include the
// diagonal, or a nearly triangular matrix would be scaled until its eigenvectors are inaccurate.
template <class Square> INLINE R evening_factor(Square a, Core core, int k, R scale) {
    const R widest = from_bits((EXPONENT_BIAS + WIDEST_EXPONENT) << FRACTION_BITS);
    const R down = length_within(core, a.col(k)), across = length_within(core, a.row(k));
    R factor = 1;
    while (2 * down * factor < across / factor && larger(scale, R(1)) * factor < widest) factor *= 2;
    while (down * factor > 2 * across / factor && smaller(scale, R(1)) * factor * widest > 1) factor /= 2;
    return down * factor + across / factor < R(0.95) * (down + across) ? factor : 1;
}

template <class Square> INLINE void even_out(Square a, int n, Core core, R *scales) {
    EACH_OWN(i, 0, n) scales[i] = 1;
    team_sync();
    bool has_changed = true;
    UNROLL_BY(1) for (int round = 0; has_changed && round < MOST_ROUNDS; round++) {
        has_changed = false;
        UNROLL_BY(1) for (int k = core.first; k < core.end; k++) {
            const R scale = scales[k], factor = evening_factor(a, core, k, scale);
            if (factor == 1) continue;
            has_changed = true;
            team_sync();
            if (member() == 0) scales[k] = scale * factor;
            EACH_OWN(i, 0, n) if (i != k) {
                a(i, k) = a(i, k) * factor;
                a(k, i) = a(k, i) * (1 / factor);
            }
            team_sync();
        }
    }
    team_sync();
}

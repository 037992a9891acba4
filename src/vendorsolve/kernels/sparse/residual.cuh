// The residual of a sparse system. A thread sums a row, and its whole wavefront a long one.
#pragma once
#include "sparse/system.cuh"

constexpr int LONG_ROW = 96;

// Raises `worst` to the errors of the rows from `top` on, `stride` apart, of which a block's threads take neighbours.
INLINE void find_residual(const System &a, const T *values, const T *b, i64 b_step, const T *x, i64 x_step, T *residual,
                          int top, int stride, Errors &worst) {
    const int lane = threadIdx.x % WAVE;
    Errors errors = {};
    UNROLL_BY(1) for (int row = top + threadIdx.x; row - lane < a.n; row += stride) {
        const int first = row < a.n ? a.starts[row] : 0, end = row < a.n ? a.starts[row + 1] : 0;
        RowSums sums = {};
        sums.add(a, first, end - first > LONG_ROW ? first : end, 1, values, x, x_step);
        UNROLL_BY(1) for (u64 owners = wave_ballot(end - first > LONG_ROW); owners; owners &= owners - 1) {
            const int owner = __popcll(~owners & (owners - 1));
            RowSums part = {};
            part.add(a, shuffle(first, owner, WAVE) + lane, shuffle(end, owner, WAVE), WAVE, values, x, x_step);
            part = {lanes_sum<WAVE>(part.product), T(0), lanes_sum<WAVE>(part.of_terms), lanes_sum<WAVE>(part.of_entries)};
            if (lane == owner) sums = part;
        }
        if (row < a.n) residual[row] = errors.note(sums, end - first, b[row * b_step], x[row * x_step]);
    }
    errors = {lanes_max<WAVE>(errors.by_terms), lanes_max<WAVE>(errors.by_entries), lanes_max<WAVE>(errors.solution)};
    if (lane) return;
    atomicMax(&worst.by_terms, errors.by_terms);
    atomicMax(&worst.by_entries, errors.by_entries);
    atomicMax(&worst.solution, errors.solution);
}

// Tridiagonal solves by elimination with partial pivoting, in shared memory.
//
// A system is one matrix with one of its right-hand sides. A block is one wavefront: all its lanes copy `per_block`
// systems in, one lane solves each, and all copy the solutions out. They synchronise between those phases.
#include "scalar.cuh"

struct Task { i64 systems, m, nrhs, per_block; View<T> dl, d, du, b, source; };

// As given: the three diagonals and the right-hand side. Once eliminated: a row of U over its pivot, in the last three.
struct Equation { T below, diagonal, above, rhs; };

extern __shared__ __align__(16) char shared_memory[];

INLINE void solve(Equation *rows, int m) {
    T lead = rows[0].diagonal, next = m > 1 ? rows[0].above : T(0), rhs = rows[0].rhs;
    Equation ahead = rows[m > 1];
    UNROLL_BY(2) for (int i = 0; i + 1 < m; i++) {
        Equation fresh = ahead;
        ahead = rows[smaller(i + 2, m - 1)];  // early, so that the chain does not wait for it
        if (i + 2 == m) fresh.above = 0;
        const Equation held = {lead, next, T(0), rhs};
        const bool swaps = magnitude(fresh.below) > magnitude(lead);
        const Equation pivot = swaps ? fresh : held, other = swaps ? held : fresh;
        const auto divided = divide_by(pivot.below);
        const Equation done = {T(1), divided(pivot.diagonal), divided(pivot.above), divided(pivot.rhs)};
        lead = plus_product(other.diagonal, -other.below, done.diagonal);
        next = plus_product(other.above, -other.below, done.above);
        rhs = plus_product(other.rhs, -other.below, done.rhs);
        rows[i].diagonal = done.diagonal, rows[i].above = done.above, rows[i].rhs = done.rhs;
    }
    T x = rows[m - 1].rhs = divide_by(lead)(rhs), after = 0;
    UNROLL_BY(8) for (int i = m - 2; i >= 0; i--) {
        const T solved = plus_product(plus_product(rows[i].rhs, -rows[i].above, after), -rows[i].diagonal, x);
        after = x;
        rows[i].rhs = x = solved;
    }
}

extern "C" __global__ void __launch_bounds__(WAVE) vs_gtsv(const Task t) {
    const int m = t.m;
    const i64 first = blockIdx.x * t.per_block;
    const int count = smaller(t.per_block, t.systems - first);
    // The odd pitch spreads the solving lanes over the banks.
    auto rows_of = [&](int system) { return reinterpret_cast<Equation *>(reinterpret_cast<T *>(shared_memory) + system * (4 * m + 1)); };
    // Short systems go side by side in the wavefront.
    const int along = smaller(m, WAVE), abreast = WAVE / along;
    auto each_row = [&](auto visit) {
        if (threadIdx.x / along >= abreast) return;
        for (int system = threadIdx.x / along; system < count; system += abreast) {
            const i64 b = t.nrhs == 1 ? first + system : (first + system) / t.nrhs, column = first + system - b * t.nrhs;
            UNROLL_BY(4) for (int i = threadIdx.x % along; i < m; i += WAVE) visit(rows_of(system)[i], b, i, column);
        }
    };

    each_row([&](Equation &row, i64 b, int i, i64 column) {
        copy_async(row.below, t.dl(b, i)), copy_async(row.diagonal, t.d(b, i)), copy_async(row.above, t.du(b, i));
        copy_async(row.rhs, t.source(b, i, column));
    });
    await_copies();
    wave_sync();
    if (threadIdx.x < count) solve(rows_of(threadIdx.x), m);
    wave_sync();
    each_row([&](Equation &row, i64 b, int i, i64 column) { t.b(b, i, column) = row.rhs; });
}

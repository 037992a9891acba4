// Substitution with one triangle of a band matrix's factors. A team of at most a wavefront has one right-hand side.
//
// Views turn every triangle into a lower one. Two chunks of its columns lie in shared memory, one in use and one in
// flight, beside a ring with the part of the solution that those touch. Where EACH is not 0, the rows that a step changes
// are in registers instead, so many to a lane, and move up by a shuffle.
#include "structured/band.cuh"

// Element (i, j) of `a` is i rows below the diagonal in column j. With `ipiv`, the triangle is L of an LU factorisation:
// each column follows its own swap. `is_undone` applies the transposes of those steps instead, in the order of j, to
// rows that count back from j. A step needs `held` rows after its own. `ring` is a power of two.
struct Task { i64 batch, nrhs, n, below, held, chunk, ring, bytes, conjugated, is_undone; View<T> a, x, source; View<int> ipiv; };

// What a step needs beside its column.
struct alignas(16) Head {
    T reciprocal;
    R scale;
    int swap;
};

// The `count` steps of a chunk, from row `first`.
struct Steps {
    const Head *heads;
    const T *columns;
    T *x, *solved;
    int first, count, height, mask;
    bool conjugated;

    INLINE T element(int c, int i) const { return conjugate_if(conjugated, columns[c * height + i]); }
    INLINE T &row(int j) const { return x[j & mask]; }
};

// `head` is the step's own row, in every lane.
template <bool IS_UNIT> INLINE void in_registers(const Steps &s, T &head, T (&rows)[larger(EACH, 1)]) {
    constexpr int TOGETHER = EACH > 2 ? 1 : 4;
    const int top = 1 + member() * EACH;
    UNROLL_BY(1) for (int start = 0; start < s.count; start += TOGETHER) {
        Head heads[TOGETHER];
        T columns[TOGETHER][larger(EACH, 1)], entering[TOGETHER];
        UNROLL for (int q = 0; q < TOGETHER; q++) {
            const int c = smaller(start + q, s.count - 1);
            heads[q] = s.heads[c];
            entering[q] = s.row(s.first + c + 1 + TEAM * EACH);
            UNROLL for (int e = 0; e < EACH; e++) columns[q][e] = top + e < s.height ? s.element(c, top + e) : T(0);
        }
        UNROLL for (int q = 0; q < TOGETHER; q++) if (start + q < s.count) {
            T found = IS_UNIT ? head : head * heads[q].scale * heads[q].reciprocal;
            if (IS_UNIT) {
                const int swap = heads[q].swap;
                T offered = rows[0];
                UNROLL for (int e = 0; e < EACH; e++) if (top + e == swap) {
                    offered = rows[e];
                    rows[e] = head;
                }
                offered = shuffle(offered, larger(swap - 1, 0) / larger(EACH, 1), TEAM);
                if (swap) found = offered;
            }
            if (member() == 0) s.solved[start + q] = found;
            const T leaving = plus_product(rows[0], -columns[q][0], found), next = shuffle(leaving, (member() + 1) % TEAM, TEAM);
            head = shuffle(leaving, 0, TEAM);
            UNROLL for (int e = 1; e < EACH; e++) rows[e - 1] = plus_product(rows[e], -columns[q][e], found);
            rows[larger(EACH, 1) - 1] = member() == TEAM - 1 ? entering[q] : next;
        }
    }
    block_sync();
}

INLINE void in_ring(const Steps &s, bool is_unit) {
    UNROLL_BY(1) for (int c = 0, j = s.first; c < s.count; c++, j++) {
        const int swap = is_unit ? s.heads[c].swap : 0;
        const T head = s.row(j), found = is_unit ? s.row(j + swap) : head * s.heads[c].scale * s.heads[c].reciprocal;
        block_sync();
        EACH_OWN(i, 1, s.height) s.row(j + i) = plus_product(i == swap ? head : s.row(j + i), -s.element(c, i), found);
        if (member() == 0) s.solved[c] = found;
        block_sync();
    }
}

INLINE void undo(const Steps &s) {
    UNROLL_BY(1) for (int c = 0, j = s.first; c < s.count; c++, j++) {
        T sum = 0;
        EACH_OWN(i, 1, s.height) sum = plus_product(sum, s.element(c, i), s.row(j - i));
        sum = lanes_sum<TEAM>(sum);
        block_sync();
        if (member() == 0) {
            T &other = s.row(j - s.heads[c].swap);
            sum = s.row(j) - sum;
            s.row(j) = other;
            other = sum;
        }
        block_sync();
    }
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_band_substitute(const Task t) {
    const Own own(t.batch * t.nrhs);
    const i64 b = own.number / t.nrhs, side = own.number % t.nrhs;
    const int n = t.n, below = t.below, height = below + 1, chunk = t.chunk, mask = t.ring - 1;
    const int lag = t.is_undone ? below : 0, ahead = t.is_undone ? 0 : t.held;
    const bool is_unit = t.ipiv.data;
    Head *const heads = reinterpret_cast<Head *>(own_memory(t.bytes));
    T *const x = reinterpret_cast<T *>(heads + chunk), *const solved = x + t.ring, *const buffers = solved + chunk;
    int *const pivots = reinterpret_cast<int *>(buffers + 2 * chunk * height);

    auto fetch_rows = [&](int first, int end) {
        EACH_OWN(i, first, end) {
            if (i >= 0 && i < n) copy_async(x[i & mask], t.source(b, i, side));
            else x[i & mask] = 0;
        }
    };
    auto fetch = [&](int first, int buffer) {
        const int count = smaller(chunk, n - first);
        EACH_OWN(i, is_unit, height)
            fetch_line(buffers + buffer * chunk * height + i, height, &t.a(b, i, first), t.a.col_step, count, lag ? i - first : 0, lag ? count : n - first - i);
        if (is_unit) EACH_OWN(c, 0, count) copy_async(pivots[buffer * chunk + c], t.ipiv(b, first + c));
        fetch_rows(first + ahead, first + chunk + ahead);
    };

    fetch_rows(-lag, ahead);
    fetch(0, 0);
    await_tiles();
    T head = x[0], rows[larger(EACH, 1)];
    UNROLL for (int e = 0; e < EACH; e++) rows[e] = x[(1 + member() * EACH + e) & mask];
    UNROLL_BY(1) for (int first = 0, buffer = 0; first < n; first += chunk, buffer ^= 1) {
        const Steps steps = {heads, buffers + buffer * chunk * height, x, solved, first, smaller(chunk, n - first), height, mask, bool(t.conjugated)};
        await_tiles();
        if (first + chunk < n) fetch(first + chunk, buffer ^ 1);
        EACH_OWN(c, 0, steps.count) {
            const int row = t.is_undone ? n - 1 - (first + c) : first + c;
            const auto divided = divide_by(is_unit ? T(1) : steps.element(c, 0));
            const int swap = is_unit ? smaller(larger(pivots[buffer * chunk + c] - 1 - row, 0), smaller(below, n - 1 - row)) : 0;
            heads[c] = {divided.reciprocal, divided.scale, swap};
        }
        block_sync();
        if (t.is_undone) undo(steps);
        else if (!EACH) in_ring(steps, is_unit);
        else if (is_unit) in_registers<true>(steps, head, rows);
        else in_registers<false>(steps, head, rows);
        const int end = first + steps.count == n ? n : first + chunk - lag;
        if (own.is_stored) EACH_OWN(i, larger(first - lag, 0), end) t.x(b, i, side) = t.is_undone ? x[i & mask] : solved[i - first];
    }
}

// Plain, unblocked algorithms on matrices in global memory: geev's balancing, and the reductions again for the rare
// matrix on which a vendor's routine has failed. A block is one team (see reduction.cuh), and has one matrix.
#include "common/balance.cuh"

#define HELPER(name, Task) extern "C" __global__ void __launch_bounds__(THREADS) vs_##name(const Task t)

struct Line {
    T *data;
    i64 step;

    INLINE T &operator[](int i) const { return data[i * step]; }
};

// This block's matrix.
struct Member {
    T *data;
    i64 row_step, col_step;

    INLINE Member(View<T> view) : data(&view(blockIdx.x)), row_step(view.row_step), col_step(view.col_step) {}
    INLINE T &operator()(int i, int j) const { return data[i * row_step + j * col_step]; }
    INLINE Line row(int i) const { return {data + i * row_step, col_step}; }
    INLINE Line col(int j) const { return {data + j * col_step, row_step}; }
};

typedef int Shared;

// Whether `holds` for any thread of the block.
INLINE bool for_any(bool holds) {
    int &answer = shared_as<Shared>();
    team_sync();
    if (member() == 0) answer = 0;
    team_sync();
    if (holds) atomicMax(&answer, 1);
    team_sync();
    return answer;
}

// A matrix that is not finite keeps the vendor's results, which are rightly not finite either.
INLINE bool is_finite(Member a, int m, int n, bool only_lower) {
    Bits peak = 0;
    EACH_OWN(i, 0, m) UNROLL_BY(AHEAD) for (int j = 0; j < (only_lower ? i + 1 : n); j++) peak = larger(peak, peak_bits(a(i, j)));
    return !for_any(peak >= INFINITE_BITS);
}

// The start of LU and QR. The original's columns were never scaled, so none is to be scaled back.
struct Restart { i64 m, n; View<T> a, original; View<int> shifts; };

INLINE bool may_restart(const Restart &t) {
    if (!is_finite(Member(t.original), t.m, t.n, false)) return false;
    EACH_OWN(j, 0, t.n) t.shifts(blockIdx.x, j) = 0;
    return true;
}

// The vendors take a pivot's reciprocal, and a complex one's square.
constexpr R LEAST_SAFE_PIVOT = !COMPLEX ? SMALLEST_NORMAL : REAL_BYTES == 4 ? 0x1p-62 : 0x1p-510;

// Writes the `state` of medium/refactor.cu. Without an original, `info` names the pivot from which on the factors mean
// nothing.
struct Lu { Restart matrix; View<int> info, state; i64 mishandles_zero; };
HELPER(judge_pivots, Lu) {
    const Member a(t.matrix.a);
    const int b = blockIdx.x, steps = smaller(t.matrix.m, t.matrix.n);
    if (member() == 0) t.state(b, 0) = t.state(b, 1) = t.state(b, 2) = 0;
    unsigned from_end = 0;
    UNROLL_BY(8) for (int k = threadIdx.x % LANES; k < steps; k += LANES) {
        const Bits size = peak_bits(a(k, k));
        const bool is_unsafe = size ? size < bits_of(LEAST_SAFE_PIVOT) : t.mishandles_zero;
        if (is_unsafe || (size >= INFINITE_BITS && t.matrix.original.data)) from_end = larger<unsigned>(from_end, steps - k);
    }
    from_end = lanes_max<LANES>(from_end);
    if (!from_end) return;
    if (!t.matrix.original.data) {
        const int unsafe = steps - from_end + 1;
        if (member() == 0 && (!t.info(b) || t.info(b) > unsafe)) t.info(b) = unsafe;
    } else if (may_restart(t.matrix) && member() == 0) {
        t.state(b) = 1;
        t.info(b) = 0;
    }
}

struct Qr { Restart matrix; View<T> tau, v; View<int> flags; };
HELPER(rescue_geqrf, Qr) {
    const Member a(t.matrix.a);
    const int b = blockIdx.x, m = t.matrix.m, n = t.matrix.n;
    if (!t.flags(b) || !may_restart(t.matrix)) return;
    EACH_OWN(i, 0, m) update(a.row(i), 0, n, [&](T, int j) { return t.matrix.original(b, i, j); });
    team_sync();
    UNROLL_BY(1) for (int k = 0; k < smaller(m, n); k++) {
        const Reflector h = fold(a.col(k), k, m, false, &t.v(b));
        if (member() == 0) t.tau(b, k) = h.tau;
        EACH_OWN(j, k + 1, n) reflect_column(a.col(j), k, m, h.tau, &t.v(b));
        team_sync();
    }
}

// Of a lower triangle. `original` is scratch too, and so are the three columns of `vectors` and the two of `diagonals`.
// The flags are `info`, which a rescue clears.
struct Reduction { i64 n; View<T> a, original, tau, vectors; View<R> d, e, diagonals; View<int> flags; };
HELPER(rescue_sytrd, Reduction) {
    const Member a(t.a), work(t.original);
    const int b = blockIdx.x, n = t.n;
    if (!t.flags(b)) return;
    const bool can_be_solved = is_finite(work, n, n, true);
    if (member() == 0) t.flags(b) = 0;
    if (!can_be_solved) return;
    R *d = &t.diagonals(b), *e = d + n;
    T *tau = &t.vectors(b);
    mirror(work, n, true);
    tridiagonalise(work, n, d, e, tau, tau + n, tau + 2 * n);
    EACH_OWN(i, 0, n) {
        update(a.row(i), 0, i, [&](T, int j) { return work(i, j); });
        a(i, i) = t.d(b, i) = d[i];
        if (i + 1 < n) {
            t.e(b, i) = e[i];
            t.tau(b, i) = tau[i];
        }
    }
}

// By one wavefront, but for element k.
INLINE void scale_line(Line line, int n, int k, R factor) {
    UNROLL_BY(1) for (int first = threadIdx.x % WAVE; first < n; first += AHEAD * WAVE) {
        T values[AHEAD];
        UNROLL for (int q = 0; q < AHEAD; q++) if (const int i = first + q * WAVE; i < n) values[q] = line[i];
        UNROLL for (int q = 0; q < AHEAD; q++) if (const int i = first + q * WAVE; i < n && i != k) line[i] = values[q] * factor;
    }
}

// `even_out`, with a part of the lines for each wavefront. Two lines that are evened at once may overshoot, so each round
// pairs them anew. A nearly triangular matrix would use every round, and so a large one gets fewer.
INLINE void even_out_in_parts(Member a, int n, Core core, R *scales) {
    constexpr int SHORTEST_PART = 16, FEWEST_ROUNDS = 12, LINES_IN_ALL = 1 << 14;
    const int size = core.end - core.first, part = threadIdx.x / WAVE;
    const int length = larger(ceil_div(size, THREADS / WAVE), smaller(size, SHORTEST_PART));
    UNROLL_BY(1) for (int round = 0; round < smaller(MOST_ROUNDS, larger(LINES_IN_ALL / size, FEWEST_ROUNDS)); round++) {
        bool has_changed = false;
        UNROLL_BY(1) for (int step = 0; step < length; step++) {
            const int k = core.first + part * length + (step + part * round) % length;
            const R factor = k < core.end ? evening_factor(a, core, k, scales[k]) : 1;
            has_changed |= factor != 1;
            team_sync();
            if (factor != 1) scale_line(a.col(k), n, k, factor);
            team_sync();
            if (factor != 1) scale_line(a.row(k), n, k, 1 / factor);
            if (factor != 1 && threadIdx.x % WAVE == 0) scales[k] *= factor;
            team_sync();
        }
        if (!for_any(has_changed)) return;
    }
}

// `core` gets its first index and its end. Without `is_scaled` it only permutes.
struct Balancing { i64 n, is_scaled; View<T> a; View<int> origins, counts, core; View<R> scales; };
HELPER(balance, Balancing) {
    const Member a(t.a);
    const int b = blockIdx.x;
    const Core core = isolate(a, t.n, &t.origins(b), &t.counts(b));
    if (member() == 0) {
        t.core(b, 0) = core.first;
        t.core(b, 1) = core.end;
    }

    // Evening out goes line by line. Most matrices need none, which all lines can find out side by side.
    bool is_uneven = false;
    if (t.is_scaled) EACH_OWN(k, core.first, core.end) {
        R down = 0, across = 0;
        UNROLL_BY(AHEAD) for (int i = core.first; i < core.end; i++) {
            down += squared(a(i, k));
            across += squared(a(k, i));
        }
        is_uneven |= !(down < 4 * across && across < 4 * down);
    }
    EACH_OWN(i, 0, t.n) t.scales(b, i) = 1;
    if (for_any(is_uneven)) even_out_in_parts(a, t.n, core, &t.scales(b));
}

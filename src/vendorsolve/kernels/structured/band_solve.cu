// Substitution with one triangle of a band matrix's factors. A team of at most a wavefront has one right-hand side.
//
// Views turn every triangle into a lower one. Two chunks of its columns lie in shared memory, one in use and one in
// flight, beside a ring with the part of the solution that those touch.
#include "structured/band.cuh"

// Element (i, j) of `a` is i rows below the diagonal in column j. With `ipiv`, the triangle is L of an LU factorisation:
// each column follows its own swap. `is_undone` applies the transposes of those steps instead, in the order of j, to
// rows that count back from j. `ring` is a power of two.
struct Task { i64 batch, nrhs, n, below, chunk, ring, bytes, conjugated, is_undone; View<T> a, x, source; View<int> ipiv; };

// What a step needs beside its column.
struct alignas(16) Head {
    T reciprocal;
    R scale;
    int swap;
};

extern "C" __global__ void __launch_bounds__(THREADS) vs_band_substitute(const Task t) {
    const Own own(t.batch * t.nrhs);
    const i64 b = own.number / t.nrhs, side = own.number % t.nrhs;
    const int n = t.n, below = t.below, height = below + 1, chunk = t.chunk, mask = t.ring - 1, lag = t.is_undone ? below : 0;
    const bool is_unit = t.ipiv.data, conjugated = t.conjugated;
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
        EACH_OWN(i, is_unit, height) {
            const T *from = &t.a(b, i, first);
            T *to = buffers + buffer * chunk * height + i;
            const int least = lag ? i - first : 0, most = lag ? count : n - first - i;
            UNROLL_BY(4) for (int c = 0; c < count; c++, from += t.a.col_step, to += height) {
                if (c >= least && c < most) copy_async(*to, *from);
                else *to = 0;
            }
        }
        if (is_unit) EACH_OWN(c, 0, count) copy_async(pivots[buffer * chunk + c], t.ipiv(b, first + c));
        fetch_rows(first + below - lag, first + chunk + below - lag);
    };

    fetch_rows(-lag, below - lag);
    fetch(0, 0);
    UNROLL_BY(1) for (int first = 0, buffer = 0; first < n; first += chunk, buffer ^= 1) {
        const int count = smaller(chunk, n - first);
        const T *column = buffers + buffer * chunk * height;
        await_tiles();
        if (first + chunk < n) fetch(first + chunk, buffer ^ 1);
        EACH_OWN(c, 0, count) {
            const int row = t.is_undone ? n - 1 - (first + c) : first + c;
            if (is_unit) heads[c].swap = smaller(larger(pivots[buffer * chunk + c] - 1 - row, 0), smaller(below, n - 1 - row));
            else {
                const auto divided = divide_by(conjugate_if(conjugated, column[c * height]));
                heads[c] = {divided.reciprocal, divided.scale};
            }
        }
        block_sync();
        if (t.is_undone) UNROLL_BY(1) for (int c = 0, j = first; c < count; c++, j++, column += height) {
            T sum = 0;
            EACH_OWN(i, 1, height) sum = plus_product(sum, conjugate_if(conjugated, column[i]), x[(j - i) & mask]);
            sum = lanes_sum<TEAM>(sum);
            block_sync();
            if (member() == 0) {
                T &other = x[(j - heads[c].swap) & mask];
                sum = x[j & mask] - sum;
                x[j & mask] = other;
                other = sum;
            }
            block_sync();
        } else UNROLL_BY(1) for (int c = 0, j = first; c < count; c++, j++, column += height) {
            const int swap = is_unit ? heads[c].swap : 0, own_row = 1 + member();
            const T head = x[j & mask], found = is_unit ? x[(j + swap) & mask] : head * heads[c].scale * heads[c].reciprocal;
            auto changed = [&](int i) { return plus_product(i == swap ? head : x[(j + i) & mask], -conjugate_if(conjugated, column[i]), found); };
            const T own_value = own_row < height ? changed(own_row) : T(0);
            if (is_unit) block_sync();
            if (own_row < height) x[(j + own_row) & mask] = own_value;
            if (TEAM == WAVE) EACH_OWN(i, 1 + TEAM, height) x[(j + i) & mask] = changed(i);
            if (member() == 0) solved[c] = found;
            block_sync();
        }
        const int end = first + count == n ? n : first + count - lag;
        if (own.is_stored) EACH_OWN(i, larger(first - lag, 0), end) t.x(b, i, side) = t.is_undone ? x[i & mask] : solved[i - first];
    }
}

// L D L' with Bunch and Kaufman's pivots, of a lower triangle. The prime conjugates only if the matrix is Hermitian.
//
// A crew factors a panel, a thread to a row, as LAPACK's lasyf does: a column takes the panel's updates only when it is
// looked at. A 2 × 2 pivot may reach one column past the panel, and the next panel then starts after it.
#include "structured/best.cuh"
#include "structured/pairs.cuh"

constexpr int WIDTH = 32, COLUMNS = WIDTH + 1;

// The rest of the matrix is left to take the packed `l` times w', which is L D L' of this panel. `candidates` has two columns, or
// is absent if a crew of one has them in shared memory, after its own.
// `next` carries the first column that is not factored from one panel to the next.
struct Panel {
    i64 n, start, end, hermitian, is_reversed;
    View<T> a, l, w, candidates;
    View<int> ipiv, info, next;
    View<unsigned> arrivals;
    Best *boards;
};

struct Shared {
    Best boards[2 * THREADS / WAVE];
};

#define EACH_ROW(i, first) UNROLL_BY(1) for (int i = (first) + crew.rank * THREADS + threadIdx.x; i < n; i += crew.size * THREADS)

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, smaller(1024 / THREADS, 32)) vs_ldl_panel(const Panel t) {
    constexpr R ALPHA = 0.6403882032022076;  // (1 + √17) / 8, which bounds the growth of elements best
    Crew crew(t.arrivals);
    Shared &shared = shared_as<Shared>();
    Search search = {shared.boards, t.boards};
    const int b = crew.matrix, n = t.n, first = t.start ? t.next(b) : 0;
    const bool hermitian = t.hermitian, is_leader = crew.rank == 0 && threadIdx.x == 0;
    T *const l = &t.l(b), *const w = &t.w(b), *const corner = &t.a(b);
    T *const both = t.candidates.data ? &t.candidates(b) : shared_after<Shared, T>();
    auto a = [&](int i, int j) -> T & { return corner[i * t.a.row_step + j * t.a.col_step]; };
    auto candidate = [&](int i, int slot) -> T & { return both[i + slot * n]; };
    int k = first, info = is_leader && t.start ? t.info(b) : 0;

    // Brings rows k on of a column up to date, and finds its largest element off the diagonal.
    auto examine = [&](int column, int slot) {
        const int done = k - first;
        Best best = {0, NONE, 0};
        EACH_ROW(i, k) {
            T x = i < column ? conjugate_if(hermitian, a(column, i)) : a(i, column);
            UNROLL_BY(1) for (int p = 0; p < done; p += AHEAD) {
                T of_l[AHEAD], of_w[AHEAD];
                UNROLL for (int q = 0; q < AHEAD; q++) if (p + q < done) {
                    of_l[q] = l[i + (p + q) * n];
                    of_w[q] = w[column + (p + q) * n];
                }
                UNROLL for (int q = 0; q < AHEAD; q++) if (p + q < done) x = plus_product(x, of_l[q], -conjugate_if(hermitian, of_w[q]));
            }
            candidate(i, slot) = i == column && hermitian ? T(real_part(x)) : x;
            if (i != column) consider(best, magnitude(x), i);
        }
        return search(crew, best);
    };

    while (k < t.end) {
        const Best in_column = examine(k, 0);
        const R own = magnitude(candidate(k, 0)), largest = from_bits(in_column.size);
        int size = 1, other = k, slot = 0;
        if (own < ALPHA * largest) {
            const R in_row = from_bits(examine(in_column.index, 1).size);
            if (!(own >= ALPHA * largest * (largest / in_row)) || own == 0) {
                other = in_column.index;
                if (magnitude(candidate(other, 1)) >= ALPHA * in_row) slot = 1;
                else size = 2;
            }
        }
        const int j = k - first, last = k + size - 1;
        auto swapped = [&](int i, int column) { return candidate(i == last ? other : i == other ? last : i, column); };
        const T pivot = swapped(k, slot), below = size == 2 ? swapped(last, 0) : T(0), second = size == 2 ? swapped(last, 1) : T(0);
        const bool is_singular = size == 1 && !(magnitude(pivot) > 0);
        const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
        if (is_singular && !info) info = stored_row(k, n, t.is_reversed);
        if (is_leader) t.ipiv(b, k) = t.ipiv(b, last) = (size == 2 ? -1 : 1) * stored_row(other, n, t.is_reversed);

        if (other != last && crew.rank == crew.size - 1) for (int p = threadIdx.x; p < j; p += THREADS) {
            const T of_l = l[last + p * n], of_w = w[last + p * n];
            l[other + p * n] = of_l;
            w[other + p * n] = of_w;
        }
        EACH_ROW(i, k) {
            T x = swapped(i, slot), y = size == 2 ? swapped(i, 1) : T(0);
            // The column that the pivot displaces moves as it is, without the panel's updates.
            if (other != last && i >= last && i != other) {
                const T moved = a(i, last);
                if (i == last) a(other, other) = moved;
                else if (i < other) a(other, i) = conjugate_if(hermitian, moved);
                else a(i, other) = moved;
            }
            w[i + j * n] = x;
            if (size == 2) w[i + (j + 1) * n] = y;
            if (i > last && size == 1) x = divided(x);
            if (i > last && size == 2) solve_pair(pivot, below, conjugate_if(hermitian, below), second, x, y);
            a(i, k) = l[i + j * n] = x;
            if (size == 2 && i > k) a(i, last) = l[i + (j + 1) * n] = y;
        }
        k += size;
        crew.sync();
    }

    // A column that is finished takes no update, and neither do the others from columns that were not used.
    EACH_ROW(i, t.end) for (int p = i < k ? 0 : k - first; p < COLUMNS; p++) l[i + p * n] = w[i + p * n] = 0;
    if (is_leader) {
        if (k > first && t.end < n) t.next(b) = k;
        t.info(b) = info;
    }
}

// A wavefront solves for one right-hand side, which it holds in shared memory, followed by the pivots.
struct Solve { i64 n, hermitian, is_reversed; View<T> a, x, source; View<int> ipiv; };

extern "C" __global__ void __launch_bounds__(WAVE) vs_ldl_solve(const Solve t) {
    const int b = blockIdx.y, side = blockIdx.x, n = t.n;
    T *const x = &shared_as<T>();
    int *const ipiv = reinterpret_cast<int *>(x + n);
    for (int i = threadIdx.x; i < n; i += WAVE) {
        x[i] = t.source(b, i, side);
        ipiv[i] = t.ipiv(b, i);
    }
    auto swap = [&](int k) {
        wave_sync();
        if (threadIdx.x == 0) {
            T &other = x[row_of(ipiv[k], k, n, t.is_reversed)];
            const T own = x[k];
            x[k] = other;
            other = own;
        }
        wave_sync();
    };
    auto diagonal = [&](int k) { return t.hermitian ? T(real_part(t.a(b, k, k))) : t.a(b, k, k); };

    wave_sync();
    UNROLL_BY(1) for (int k = 0, last; k < n; k = last + 1) {
        last = k + (ipiv[k] < 0 && k + 1 < n);
        swap(last);
        T first = x[k], second = last > k ? x[last] : T(0);
        const T pivot = diagonal(k), below = t.a(b, last, k), corner = diagonal(last);
        UNROLL_BY(4) for (int i = last + 1 + threadIdx.x; i < n; i += WAVE)
            x[i] = plus_product(plus_product(x[i], -first, t.a(b, i, k)), -second, last > k ? t.a(b, i, last) : T(0));
        if (last > k) solve_pair(pivot, conjugate_if(t.hermitian, below), below, corner, first, second);
        else second = first = divide_by(pivot)(first);
        wave_sync();
        if (threadIdx.x == 0) {
            x[k] = first;
            x[last] = second;
        }
    }
    wave_sync();
    UNROLL_BY(1) for (int last = n - 1, k; last >= 0; last = k - 1) {
        k = last - (ipiv[last] < 0 && last > 0);
        T first = 0, second = 0;
        UNROLL_BY(4) for (int i = last + 1 + threadIdx.x; i < n; i += WAVE) {
            first = plus_product(first, conjugate_if(t.hermitian, t.a(b, i, k)), x[i]);
            if (last > k) second = plus_product(second, conjugate_if(t.hermitian, t.a(b, i, last)), x[i]);
        }
        first = lanes_sum<WAVE>(first);
        second = lanes_sum<WAVE>(second);
        if (threadIdx.x == 0) {
            x[k] = x[k] - first;
            x[last] = x[last] - second;
        }
        swap(last);
    }
    for (int i = threadIdx.x; i < n; i += WAVE) t.x(b, i, side) = x[i];
}

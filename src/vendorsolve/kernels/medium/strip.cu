// Forward substitution with a triangle of order at most THREADS: b becomes the solution for alpha source - product.
//
// A block has a strip of SIDES right-hand sides, and a thread one row of it. Each round solves STEP rows, and takes them
// from the rows below. Every block reads the whole triangle, so this is for too few right-hand sides to fill the card.
#include "common/shared.cuh"
#include "common/pack.cuh"
#include "medium/triangle.cuh"

struct Shared {
    Pack columns[THREADS][STEP / PACK + 1];  // this round's, of the triangle. The odd pitch spreads rows over the banks
    Pack solved[THREADS][NRHS / PACK];
    Divisor<T> divisors[THREADS];
};

template <int COUNT> INLINE T &element(Pack (&row)[COUNT], unsigned j) { return row[j / PACK].at[j % PACK]; }

// A wavefront's rows of the next round's columns, in flight. Neighbouring threads take neighbours in memory.
struct Ahead {
    static constexpr int ROWS_AT_ONCE = WAVE / STEP;
    const View<T> &a;
    const bool down;
    const int row, col;  // of this thread's first element
    T share[STEP];

    INLINE explicit Ahead(const View<T> &a)
        : a(a), down(runs_down(a)), row(down ? threadIdx.x : threadIdx.x / WAVE * WAVE + threadIdx.x % WAVE / STEP),
          col(down ? 0 : threadIdx.x % STEP) {}

    // Only what lies below the diagonal is read.
    INLINE void fetch(i64 b, int n, int first) {
        const int below = row - first - col;
        const int least = down ? 0 : ceil_div(larger(1 - below, 0), ROWS_AT_ONCE);
        const int end = row >= n ? 0 : down ? below : ceil_div(n - row, ROWS_AT_ONCE);
        const unsigned count = larger(end - least, 0);
        const i64 step = down ? a.col_step : ROWS_AT_ONCE * a.row_step;
        const T *at = &a(b, row, first + col);
        UNROLL for (int e = 0; e < STEP; e++, at += step) share[e] = unsigned(e - least) < count ? *at : T(0);
    }

    INLINE void put(Shared &s) const {
        if (down) UNROLL for (int p = 0; p < STEP / PACK; p++) {
            Pack pack;
            UNROLL for (int k = 0; k < PACK; k++) pack.at[k] = share[p * PACK + k];
            s.columns[row][p] = pack;
        }
        else UNROLL for (int e = 0; e < STEP; e++) element(s.columns[row + e * ROWS_AT_ONCE], col) = share[e];
    }
};

// One right-hand side's STEP rows, from `first` on.
INLINE void solve_square(Shared &s, int first, int side) {
    T x[STEP];
    UNROLL for (int i = 0; i < STEP; i++) x[i] = element(s.solved[first + i], side);
    UNROLL for (int p = 0; p < STEP / PACK; p++)
        UNROLL for (int i = p * PACK; i < STEP; i++) {
            const Pack a = s.columns[first + i][p];
            UNROLL for (int k = p * PACK; k < smaller(i, (p + 1) * PACK); k++) x[i] = plus_product(x[i], -a.at[k % PACK], x[k]);
            if (i / PACK == p) x[i] = s.divisors[first + i](x[i]);
        }
    UNROLL for (int i = 0; i < STEP; i++) element(s.solved[first + i], side) = x[i];
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, sizeof(T) < 16 ? 2 : 1) vs_strip(const Substitution t) {
    const i64 b = blockIdx.y, shift = i64(blockIdx.x) * NRHS;
    if (shift >= t.count) return;
    Shared &s = shared_as<Shared>();
    const int n = t.width, sides = smaller<i64>(t.count - shift, NRHS), row = threadIdx.x, lane = row % WAVE, top = row - lane;
    const int end = top < n ? top + WAVE : 0;  // of the columns that this wavefront needs
    const bool conjugated = t.triangle.conjugated;
    const T alpha = value_of(t.alpha);

    Ahead ahead(t.triangle.a);
    if (end) ahead.fetch(b, n, 0);
    T x[NRHS];
    UNROLL for (int j = 0; j < NRHS; j++) {
        const bool exists = row < n && j < sides;
        const T given = exists ? t.source(b, row, shift + j) : T(0), taken = exists && t.depth ? t.product(b, row, shift + j) : T(0);
        x[j] = conjugate_if(conjugated, plus_product(-taken, alpha, given));
    }
    s.divisors[row] = row < n ? divisor_of(t.triangle, b, row) : Divisor<T>{T(1), 1};

    UNROLL_BY(1) for (int first = 0; first < n; first += STEP) {
        const bool goes_on = first + STEP < end;
        if (first < end) {
            wave_sync();
            ahead.put(s);
            if (goes_on) ahead.fetch(b, n, first + STEP);
        }
        if (first / WAVE == top / WAVE) {
            if (row >= first) UNROLL for (int j = 0; j < NRHS; j++) element(s.solved[row], j) = x[j];
            wave_sync();
            if (lane < NRHS) solve_square(s, first, lane);
        }
        __syncthreads();
        if (goes_on) UNROLL_BY(PACK) for (int p = 0; p < STEP / PACK; p++) {
            const Pack a = s.columns[row][p];
            UNROLL for (int k = 0; k < PACK; k++) UNROLL for (int q = 0; q < NRHS / PACK; q++) {
                const Pack known = s.solved[first + p * PACK + k][q];
                UNROLL for (int j = 0; j < PACK; j++) x[q * PACK + j] = plus_product(x[q * PACK + j], -a.at[k], known.at[j]);
            }
        }
    }

    const bool down = runs_down(t.b);
    UNROLL for (int e = 0; e < NRHS; e++) {
        const int i = down ? row : (e * THREADS + row) / NRHS, j = down ? e : row % NRHS;
        if (i < n && j < sides) t.b(b, i, shift + j) = is_zero(alpha) ? T(0) : conjugate_if(conjugated, element(s.solved[i], j));
    }
}

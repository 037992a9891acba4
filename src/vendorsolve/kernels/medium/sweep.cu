// Forward substitution for a few right-hand sides, in one launch that reads the triangle once for each.
//
// A block has WIDTH rows of one right-hand side. It multiplies each square of the triangle to its left by that part of
// the solution, as soon as the block above has published it. Then one wavefront solves with the diagonal square.
// Blocks take their rows in the order in which they start, so each waits only for blocks that are already running.
#include "common/shared.cuh"
#include "medium/triangle.cuh"

constexpr int THREADS = 256, ACROSS = THREADS / WIDTH, EACH = WIDTH / ACROSS, ROWS_OF_LANE = ceil_div(WIDTH, WAVE);

// `counters` start at 0: the number of blocks started, and then for each right-hand side the number that are done.
struct Task { i64 n, count, batch; Triangle triangle; View<T> b, source; Factor alpha; unsigned *counters; };

struct Shared {
    T diagonal[WIDTH][WIDTH + 1], sums[WIDTH][WIDTH + 1], rest[WIDTH];
    Divisor<T> divisors[WIDTH];
    unsigned ticket, done;
};

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 2) vs_sweep(const Task t) {
    Shared &s = shared_as<Shared>();
    if (threadIdx.x == 0) s.ticket = atomicAdd(t.counters, 1u);
    __syncthreads();
    const unsigned sides = t.batch * t.count, side = s.ticket % sides, above = s.ticket / sides;
    const i64 b = side / unsigned(t.count), column = side % unsigned(t.count), top = i64(above) * WIDTH;
    volatile unsigned &done = t.counters[1 + side];
    const View<T> &a = t.triangle.a;
    const int rows = smaller<i64>(t.n - top, WIDTH), along = threadIdx.x % WIDTH, across = threadIdx.x / WIDTH;
    const bool down = runs_down(a), conjugated = t.triangle.conjugated;
    const T alpha = value_of(t.alpha);

    // This thread's elements of a square. Neighbouring threads take neighbours in memory.
    auto each_own = [&](auto visit) {
        UNROLL for (int e = 0; e < EACH; e++) visit(e, down ? along : across + e * ACROSS, down ? across + e * ACROSS : along);
    };
    each_own([&](int, int i, int k) { if (k < i && i < rows) copy_async(s.diagonal[i][k], a(b, top + i, top + k)); });
    if (threadIdx.x < rows) {
        s.divisors[threadIdx.x] = divisor_of(t.triangle, b, top + threadIdx.x);
        s.rest[threadIdx.x] = conjugate_if(conjugated, alpha * t.source(b, top + threadIdx.x, column));
    }

    T sums[EACH], square[EACH];
    each_own([&](int e, int, int) { sums[e] = 0; });
    const T *elements = &a(b, top + (down ? along : across), down ? across : along), *solved = &t.b(b, down ? across : along, column);
    const i64 element_step = ACROSS * (down ? a.col_step : a.row_step), solved_step = down ? ACROSS * t.b.row_step : 0;
    UNROLL_BY(1) for (unsigned part = 0, known = 0; part < above; part++, elements += WIDTH * a.col_step, solved += WIDTH * t.b.row_step) {
        each_own([&](int e, int i, int) { square[e] = i < rows ? elements[e * element_step] : T(0); });
        if (part == known) {
            __syncthreads();
            if (threadIdx.x == 0) {
                do known = done; while (known <= part);
                s.done = known;
                __threadfence();
            }
            __syncthreads();
            known = s.done;
        }
        UNROLL for (int e = 0; e < EACH; e++) sums[e] = plus_product(sums[e], square[e], conjugate_if(conjugated, solved[e * solved_step]));
    }
    each_own([&](int e, int i, int k) { s.sums[i][k] = sums[e]; });
    await_copies();
    __syncthreads();
    T sum = 0;
    UNROLL for (int e = 0; e < EACH; e++) sum = sum + s.sums[threadIdx.x / ACROSS][threadIdx.x % ACROSS * EACH + e];
    sum = lanes_sum<ACROSS>(sum);
    if (threadIdx.x % ACROSS == 0) s.rest[threadIdx.x / ACROSS] = s.rest[threadIdx.x / ACROSS] - sum;
    __syncthreads();
    if (threadIdx.x >= WAVE) return;

    T x[ROWS_OF_LANE];
    auto each_row = [&](auto visit) {
        UNROLL for (int p = 0; p < ROWS_OF_LANE; p++) if (const int i = p * WAVE + threadIdx.x; i < rows) visit(p, i);
    };
    UNROLL for (int p = 0; p < ROWS_OF_LANE; p++) x[p] = s.rest[(p * WAVE + threadIdx.x) % WIDTH];
    UNROLL for (int owner = 0; owner < ROWS_OF_LANE; owner++)
        UNROLL_BY(8) for (int k = owner * WAVE; k < smaller(rows, (owner + 1) * WAVE); k++) {
            const T known = s.divisors[k](shuffle(x[owner], k % WAVE, WAVE));
            UNROLL for (int p = owner; p < ROWS_OF_LANE; p++) {
                const int i = p * WAVE + threadIdx.x;
                const T updated = plus_product(x[p], -known, s.diagonal[i % WIDTH][k]);
                x[p] = i > k ? updated : i == k ? known : x[p];
            }
        }
    each_row([&](int p, int i) { t.b(b, top + i, column) = is_zero(alpha) ? T(0) : conjugate_if(conjugated, x[p]); });
    __threadfence();
    wave_sync();
    if (threadIdx.x == 0) done = above + 1;
}

// Forward substitution for a few right-hand sides, in one launch that reads the triangle once for each.
//
// A block has WIDTH rows of one right-hand side. It multiplies each square of the triangle to its left by that part of
// the solution, as soon as the block above has published it. Then one wavefront solves with the diagonal square.
// Blocks take their rows in the order in which they start, so each waits only for blocks that are already running.
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "medium/triangle.cuh"

constexpr int THREADS = 256, ACROSS = THREADS / WIDTH, EACH = WIDTH / ACROSS, ROWS_OF_LANE = ceil_div(WIDTH, WAVE);
constexpr int GROUP = 4;  // rows that every lane solves for itself, so that they wait for one round of shuffles
constexpr int GROUPS_UNROLLED = COMPLEX ? 2 : 8;  // more would take too many registers
constexpr int REALS = 1 + COMPLEX;

// `started` counts the blocks, and `mail` has a column for each right-hand side's solution. Both start as zeros.
struct Task { i64 n, count, batch; Triangle triangle; View<T> b, source; Factor alpha; unsigned *started; Bits *mail; };

struct Shared {
    T diagonal[WIDTH][WIDTH + 1], sums[WIDTH][WIDTH + 1], rest[WIDTH];
    alignas(T) R solved[2][WIDTH * REALS];
    Divisor<T> divisors[WIDTH];
    unsigned ticket;
};

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 2) vs_sweep(const Task t) {
    Shared &s = shared_as<Shared>();
    if (threadIdx.x == 0) s.ticket = draw_ticket(*t.started);
    __syncthreads();
    const unsigned systems = t.batch * t.count, side = s.ticket % systems, above = s.ticket / systems;
    const i64 b = side / unsigned(t.count), column = side % unsigned(t.count), top = i64(above) * WIDTH;
    Bits *const mail = t.mail + side * t.n * REALS;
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
    const T *elements = &a(b, top + (down ? along : across), down ? across : along);
    const i64 element_step = ACROSS * (down ? a.col_step : a.row_step);
    UNROLL_BY(1) for (unsigned part = 0; part < above; part++, elements += WIDTH * a.col_step) {
        each_own([&](int e, int i, int) { square[e] = i < rows ? elements[e * element_step] : T(0); });
        R *const solved = s.solved[part % 2];
        if (threadIdx.x < WIDTH * REALS) solved[threadIdx.x] = await_number(mail[i64(part) * WIDTH * REALS + threadIdx.x]);
        __syncthreads();
        each_own([&](int e, int, int k) { sums[e] = plus_product(sums[e], square[e], make(solved[k * REALS], solved[k * REALS + COMPLEX])); });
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
    UNROLL for (int owner = 0; owner < ROWS_OF_LANE; owner++) if (owner * WAVE < rows)
        UNROLL_BY(GROUPS_UNROLLED) for (int first = owner * WAVE; first < smaller(WIDTH, (owner + 1) * WAVE); first += GROUP) {
            T known[GROUP];
            UNROLL for (int g = 0; g < GROUP; g++) known[g] = shuffle(x[owner], (first + g) % WAVE, WAVE);
            UNROLL for (int g = 0; g < GROUP; g++) {
                const int k = first + g;
                known[g] = s.divisors[k](known[g]);
                UNROLL for (int h = g + 1; h < GROUP; h++) known[h] = plus_product(known[h], -known[g], s.diagonal[first + h][k]);
                UNROLL for (int p = owner; p < ROWS_OF_LANE; p++) {
                    const int i = p * WAVE + threadIdx.x;
                    const T updated = plus_product(x[p], -known[g], s.diagonal[i % WIDTH][k]);
                    x[p] = p > owner || i > k ? updated : i == k ? known[g] : x[p];
                }
            }
        }
    each_row([&](int p, int i) {
        UNROLL for (int r = 0; r < REALS; r++) publish_number(mail[(top + i) * REALS + r], r ? imaginary_part(x[p]) : real_part(x[p]));
        t.b(b, top + i, column) = is_zero(alpha) ? T(0) : conjugate_if(conjugated, x[p]);
    });
}

// Factors one panel of a Cholesky factorisation, of any width, in steps of STEP columns.
//
// A block has a tile of one step: the diagonal square, which each block factors for itself, and some rows below that.
// It subtracts each earlier step's product as soon as all the blocks of that step are done. Blocks take their tiles in
// the order in which they start, so each waits only for blocks that are already running.
//
// A thread has GROUP neighbouring columns of one row in each of the tile's SQUARES.
#include "common/pack.cuh"
#include "common/shared.cuh"
#include "common/sync.cuh"

constexpr int GROUP = 4, THREADS = STEP * STEP / GROUP, LINES = SQUARES * STEP, BELOW = LINES - STEP;
constexpr int MIN_BLOCKS = sizeof(T) == 4 ? 4 : sizeof(T) == 8 ? 3 : 2;

// The panel starts at column `first`. `product` is what the `depth` columns before it have yet to take from it. `counters`
// has each matrix's numbers of blocks that have started and that are done. Both start and end at 0.
struct Task { i64 width, rows, first, depth, clean; View<T> a, source, product; View<int> info; View<unsigned> counters; };

typedef T Tile[STEP][LINES + PACK];  // [column][line]; the padding spreads columns over the banks
struct alignas(Words) Group { T at[GROUP]; };

struct Shared {
    alignas(Words) Tile own, earlier;
    unsigned ticket, done;
};

INLINE unsigned blocks_of_step(int rows) { return larger(ceil_div(rows - STEP, BELOW), 1); }

// Where a tile lies: line i is row `top` + i in the diagonal square, and `shift` rows further down below that.
struct Place {
    i64 b;
    int top, shift, end;

    // Calls visit(k, line, element) for the `width` columns from `left`, in an order that coalesces.
    template <class Visit> INLINE void each(const View<T> &view, int left, int width, Visit visit) const {
        const bool down = runs_down(view);
        const int lane = threadIdx.x % STEP, first = threadIdx.x / STEP * GROUP;
        const i64 step = down ? view.col_step : view.row_step;
        T *const corner = &view(b, top + (down ? lane : first), left + (down ? first : lane));
        UNROLL for (int e = 0; e < SQUARES; e++) {
            T *element = corner + (e ? e * STEP + shift : 0) * view.row_step;
            UNROLL for (int g = 0; g < GROUP; g++, element += step) {
                const int k = down ? first + g : lane, line = e * STEP + (down ? lane : first + g);
                if (k < width && line < end) visit(k, line, *element);
            }
        }
    }
};

template <int COUNT> INLINE void subtract_columns(T (&x)[SQUARES][GROUP], const Tile &tile, int first) {
    UNROLL_BY(8) for (int k = 0; k < COUNT; k++) {
        const T *const column = tile[first + k];
        const Group across = reinterpret_cast<const Group *>(column)[threadIdx.x / STEP];
        UNROLL for (int e = 0; e < SQUARES; e++) {
            const T down = -column[e * STEP + threadIdx.x % STEP];
            UNROLL for (int g = 0; g < GROUP; g++) x[e][g] = plus_product(x[e][g], down, conjugate(across.at[g]));
        }
    }
}

// Puts the group of columns from `first` in the tile, factored, with pivots in place of their roots. Each thread factors
// the corner on the diagonal for itself, so that the columns wait for only one round of shuffles.
INLINE void factor_group(T (&x)[SQUARES][GROUP], Tile &tile, int first) {
    const int lane = threadIdx.x % STEP;
    T corner[GROUP][GROUP];
    UNROLL for (int j = 0; j < GROUP; j++) UNROLL for (int i = j; i < GROUP; i++) corner[i][j] = shuffle(x[0][j], first + i, STEP);
    if (WAVE > STEP && threadIdx.x / STEP * GROUP != first) return;
    UNROLL for (int k = 0; k < GROUP; k++) {
        const R pivot = real_part(corner[k][k]), reciprocal_root = rsqrt(pivot);
        UNROLL for (int i = k + 1; i < GROUP; i++) corner[i][k] = corner[i][k] * reciprocal_root;
        UNROLL for (int e = 0; e < SQUARES; e++) {
            x[e][k] = x[e][k] * reciprocal_root;
            tile[first + k][e * STEP + lane] = e == 0 && lane == first + k ? T(pivot) : x[e][k];
        }
        UNROLL for (int j = k + 1; j < GROUP; j++) {
            const T factor = -conjugate(corner[j][k]);
            UNROLL for (int i = j; i < GROUP; i++) corner[i][j] = plus_product(corner[i][j], corner[i][k], factor);
            UNROLL for (int e = 0; e < SQUARES; e++) x[e][j] = plus_product(x[e][j], x[e][k], factor);
        }
    }
}

// By the first wavefront. The steps come here in order, so the first failure stands.
INLINE void report(volatile int &info, const Tile &tile, int width, i64 first) {
    const int k = threadIdx.x;
    const u64 failures = wave_ballot(k < width && !(real_part(tile[k % STEP][k % STEP]) > 0));
    if (k == 0 && (!first || (failures && !info))) info = failures ? first + __popcll(failures ^ (failures - 1)) : 0;
}

INLINE void write_other_triangle(const Task &t, Tile &tile, const Place &place, int width) {
    auto is_own = [&](int k, int line) { return place.shift ? line >= STEP : k < line; };
    if (!t.clean) {
        place.each(transposed(t.source), place.top, width, [&](int k, int line, T &element) {
            if (is_own(k, line)) copy_async(tile[k][line], element);
        });
        await_copies();
        __syncthreads();
    }
    place.each(transposed(t.a), place.top, width, [&](int k, int line, T &element) {
        if (is_own(k, line)) element = t.clean ? T(0) : tile[k][line];
    });
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, MIN_BLOCKS) vs_factor_cholesky(const Task t) {
    Shared &s = shared_as<Shared>();
    const i64 b = blockIdx.x;
    if (threadIdx.x == 0) s.ticket = draw_ticket(t.counters(b, 0), gridDim.y - 1);
    __syncthreads();
    const int rows = t.rows, lane = threadIdx.x % STEP, own = threadIdx.x / STEP * GROUP;
    unsigned before = 0;  // the blocks of earlier steps
    int top = 0;
    for (; top < t.width && s.ticket >= before + blocks_of_step(rows - top); top += STEP) before += blocks_of_step(rows - top);
    if (top >= t.width) return;
    const int shift = (s.ticket - before) * BELOW, width = smaller<int>(t.width - top, STEP);
    const Place place = {b, top, shift, rows - top - shift};

    T x[SQUARES][GROUP];
    auto each_own = [&](auto visit) {
        UNROLL for (int e = 0; e < SQUARES; e++) UNROLL for (int g = 0; g < GROUP; g++) visit(x[e][g], own + g, e * STEP + lane);
    };
    auto fetch = [&](int k, int line, T &element) { copy_async(s.earlier[k][line], element); };
    place.each(t.source, top, width, [&](int k, int line, T &element) { if (k <= line) copy_async(s.own[k][line], element); });
    if (t.depth) place.each(t.product, top, width, fetch);
    await_copies();
    __syncthreads();
    each_own([&](T &sum, int k, int line) { sum = t.depth ? -s.earlier[k][line] : T(0); });

    unsigned &done = t.counters(b, 1);
    unsigned needed = 0, known = 0;
    UNROLL_BY(1) for (int left = 0; left < top; left += STEP) {
        needed += blocks_of_step(rows - left);
        if (known < needed && threadIdx.x == 0) s.done = await_count(done, needed);
        __syncthreads();
        known = s.done;
        place.each(t.a, left, STEP, fetch);
        await_copies();
        __syncthreads();
        subtract_columns<STEP>(x, s.earlier, 0);
    }

    each_own([&](T &sum, int k, int line) { sum = s.own[k][line] + sum; });
    UNROLL_BY(1) for (int first = 0; first < width; first += GROUP) {
        if (threadIdx.x / WAVE == first / GROUP * STEP / WAVE) factor_group(x, s.own, first);
        __syncthreads();
        if (own > first) subtract_columns<GROUP>(x, s.own, first);
    }
    place.each(t.a, top, width, [&](int k, int line, T &element) { if (line >= STEP) element = s.own[k][line]; });
    if (!shift && threadIdx.x < WAVE) report(t.info(b), s.own, width, t.first + top);
    __syncthreads();

    const unsigned last = before + blocks_of_step(rows - top) - 1;
    if (threadIdx.x == 0) s.done = count_finished(done, top + STEP < t.width ? ~0u : last);
    __syncthreads();
    // No later step reads the diagonal square. In place, it may be overwritten only by the last block to be done with it.
    if (s.done == last) place.each(t.a, top, width, [&](int k, int line, T &element) {
        if (k <= line && line < STEP) element = k < line ? s.own[k][line] : T(sqrt(real_part(s.own[k][k])));
    });
    if (t.clean || t.a.data != t.source.data) write_other_triangle(t, s.earlier, place, width);
}

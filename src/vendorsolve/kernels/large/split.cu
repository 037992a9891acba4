// A single-precision product on float16 tensor cores, with single precision's accuracy in every element.
//
// `split` cuts a factor into tiles of LINES lines and CHUNK terms. It scales each line of a tile by a power of two, and
// stores each number as high + low / LOW_SCALE, both float16. `multiply_split` takes three products of those pieces,
// and leaves out low × low. Tensor cores round their sums towards zero, so each chunk's are added up outside them.
//
// A tile that float16's range cannot hold is whole: it keeps its numbers' own bits. Its products are of TF32 pieces, which
// have float32's range, or in double precision where a number is huge or not finite.
//
// A complex product is a real one of twice the depth and width: a column (x, y) of B becomes (x, -y) and (y, x).
#include "common/factor.cuh"
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "large/tensor_cores.cuh"

constexpr int LINES = GROUP_COLS, DEEP = 4, SLABS = 4, CHUNK = SLABS * DEEP * CORE, PARTS = 1 + COMPLEX;
constexpr float LOW_SCALE = 2048;

// A tile is stored, and copied, as slabs that are DEEP cores deep. Each has its lines' scales.
// In a whole tile those are 0, or -∞ for a line that is not moderate.
struct Slab {
    Core high[LINES / CORE][DEEP], low[LINES / CORE][DEEP];
    float scales[LINES];
};

// A line's peak is scaled to 2^TOP. Both pieces then have all their digits for numbers down to OCTAVES below it.
constexpr int TOP = 14, OCTAVES = 27;
// For peaks with these exponents, a chunk's sums times one scale neither overflow nor underflow.
constexpr int LOWEST_PEAK = -86, HIGHEST_PEAK = 103;
// TF32 pieces are raised so that none is subnormal. Up to a moderate peak, their sums stay finite.
constexpr int RAISED = 24, MODERATE_PEAK = 32;

INLINE float power_of_two(int exponent) { return from_bits(Bits(exponent + EXPONENT_BIAS) << FRACTION_BITS); }

constexpr int SPLITTING_THREADS = LINES * DEEP;
typedef unsigned SplittingShared[SPLITTING_THREADS / 32];

// A factor's slabs. Each matrix has room for `tiles` in each of `chunks`.
struct Pieces {
    Slab *slabs;
    i64 tiles, chunks;

    INLINE Slab *of(unsigned matrix, unsigned tile) const { return slabs + (matrix * unsigned(tiles) + tile) * chunks * SLABS; }

    // Terms past the room are left out. No terms make one chunk, of zeros.
    INLINE int chunks_of(int terms) const { return smaller<int>(larger(terms - 1, 0) / (CHUNK / PARTS) + 1, chunks); }
};

// Either kernel does nothing if it is given a number that is 0.
INLINE bool is_skipped(const T *only_if) { return only_if && is_zero(*only_if); }

// The rows of `x` are the lines. Block (tile, chunk, b) has a tile, and a thread a core's line in each of its slabs.
struct Split { i64 rows, cols, conjugated, is_doubled; View<T> x; Pieces to; T *only_if; };
extern "C" __global__ void LAUNCH_BOUNDS(SPLITTING_THREADS, 2 - COMPLEX) vs_split(const Split t) {
    const int wave = threadIdx.x / 32, line = wave * CORE + threadIdx.x % CORE, core = threadIdx.x % 32 / CORE;
    const bool is_doubled = COMPLEX && t.is_doubled;
    if (is_skipped(t.only_if) || i64(blockIdx.x) * LINES >> is_doubled >= t.rows || int(blockIdx.y) >= t.to.chunks_of(t.cols)) return;
    const i64 row = (i64(blockIdx.x) * LINES + line) >> is_doubled, first = (i64(blockIdx.y) * CHUNK + core * CORE) / PARTS;
    const int cols = row < t.rows ? smaller<i64>(t.cols - first, CHUNK) : 0;
    const T *const from = &t.x(blockIdx.z, row, first);

    float numbers[SLABS][CORE];
    UNROLL for (int slab = 0; slab < SLABS; slab++) UNROLL for (int at = 0; at < CORE; at += PARTS) {
        const int col = (slab * DEEP * CORE + at) / PARTS;
        T x = conjugate_if(t.conjugated, col < cols ? from[col * t.x.col_step] : T(0));
        if (is_doubled) x = line % 2 ? make(imaginary_part(x), real_part(x)) : conjugate(x);
        numbers[slab][at] = real_part(x);
        if (COMPLEX) numbers[slab][at + COMPLEX] = imaginary_part(x);
    }

    Bits peak = 0, under_least = ~0u;  // a zero wraps around, and so is never the least
    UNROLL for (auto &in_slab : numbers) UNROLL for (float x : in_slab) {
        peak = larger(peak, peak_bits(x));
        under_least = smaller(under_least, peak_bits(x) - 1);
    }
    UNROLL for (int mask = CORE; mask < 32; mask *= 2) peak = larger(peak, shuffle_xor(peak, mask));
    const int exponent = peak ? int(peak >> FRACTION_BITS) - EXPONENT_BIAS : TOP;
    const bool fits = LOWEST_PEAK <= exponent && exponent <= HIGHEST_PEAK && under_least >= bits_of(power_of_two(exponent - OCTAVES)) - 1;

    SplittingShared &misfits = shared_as<SplittingShared>();
    misfits[wave] = wave_ballot(!fits) != 0;
    __syncthreads();
    const bool is_whole = wave_ballot(misfits[threadIdx.x % (SPLITTING_THREADS / 32)]);

    Slab *const slabs = t.to.of(blockIdx.z, blockIdx.x) + blockIdx.y * SLABS;
    const float scale = power_of_two(TOP - exponent);
    UNROLL for (int slab = 0; slab < SLABS; slab++) {
        CoreLine high, low;
        UNROLL for (int pair = 0; pair < CORE / 2; pair++) {
            const float x = numbers[slab][2 * pair], y = numbers[slab][2 * pair + 1];
            const unsigned rounded = to_halves({x * scale, y * scale});
            const Two<float> kept = from_halves(rounded);
            high.pairs[pair] = is_whole ? bits_of(x) : rounded;
            low.pairs[pair] = is_whole ? bits_of(y) : to_halves({(x * scale - kept.first) * LOW_SCALE, (y * scale - kept.second) * LOW_SCALE});
        }
        slabs[slab].high[wave][core].lines[line % CORE] = high;
        slabs[slab].low[wave][core].lines[line % CORE] = low;
    }
    static_assert(SLABS == DEEP, "a line's threads write one slab's scale each");
    slabs[core].scales[line] = !is_whole ? power_of_two(exponent - TOP) : exponent <= MODERATE_PEAK ? 0 : -from_bits(INFINITE_BITS);
}

// One thread of the last warpgroup copies slabs into a ring of stages. Each of the others multiplies half of a tile.
constexpr int MULTIPLIERS = LINES / GROUP_ROWS * WARPGROUP, THREADS = MULTIPLIERS + WARPGROUP, STAGES = 6;
constexpr int COPYING_REGISTERS = 24, MULTIPLYING_REGISTERS = 240;
constexpr int STRIPE = 12;  // rows of tiles that are taken column by column, so that running blocks share slabs in the cache

struct Stage { Slab a, b; };
struct Shared {
    Stage stages[STAGES];
    Gate filled[STAGES], emptied[STAGES], cut;
    unsigned numbers[STAGES];  // of the tile that starts in each stage
};

// A place in the ring.
struct Turn {
    unsigned stage, parity;

    INLINE Turn next() const { return stage + 1 < STAGES ? Turn{stage + 1, parity} : Turn{0, parity ^ 1}; }
};

// Only the elements with lowest <= row - column <= highest are written.
// Blocks draw their tiles from `tickets`, which several launches may share; if it is null, they take them in turn.
struct Multiply { i64 m, n, k, batch, lowest, highest; Pieces a, b; View<T> c, source; Factor alpha, beta; unsigned *tickets; T *only_if; };

constexpr int TILE_COLS = LINES / PARTS;
constexpr unsigned NO_TILE = ~0u;

// Its matrix is past the batch if its number is past the last.
struct Tile {
    unsigned matrix, row, col;

    INLINE Tile(const Multiply &t, unsigned number) {
        const unsigned down = (unsigned(t.m) + LINES - 1) / LINES, across = (unsigned(t.n) + TILE_COLS - 1) / TILE_COLS;
        const unsigned own = number % (down * across), top = own / (STRIPE * across) * STRIPE;
        const unsigned height = smaller<unsigned>(down - top, STRIPE), in_stripe = own - top * across;
        matrix = number / (down * across);
        row = top + in_stripe % height;
        col = in_stripe / height;
    }
    INLINE i64 diagonal() const { return i64(row) * LINES - i64(col) * TILE_COLS; }
};

INLINE void copy_slabs(const Multiply &t, Shared &s) {
    const unsigned slabs = t.a.chunks_of(t.k) * SLABS;
    Turn turn = {0, 1};  // a new gate's phase before the first counts as ended
    UNROLL_BY(1) for (unsigned in_turn = blockIdx.x; t.m && t.n; in_turn += gridDim.x) {
        const unsigned number = t.tickets ? draw_ticket(*t.tickets) : in_turn;
        const Tile tile(t, number);
        if (tile.matrix >= t.batch) break;
        if (tile.diagonal() + LINES <= t.lowest || tile.diagonal() - TILE_COLS >= t.highest) continue;
        const Slab *a = t.a.of(tile.matrix, tile.row), *b = t.b.of(tile.matrix, tile.col);
        UNROLL_BY(1) for (unsigned slab = 0; slab < slabs; slab++, turn = turn.next()) {
            await(s.emptied[turn.stage], turn.parity);
            s.numbers[turn.stage] = number;
            copy_and_arrive(s.stages[turn.stage].a, a[slab], s.filled[turn.stage]);
            copy_and_arrive(s.stages[turn.stage].b, b[slab], s.filled[turn.stage]);
        }
    }
    await(s.emptied[turn.stage], turn.parity);
    s.numbers[turn.stage] = NO_TILE;
    arrive(s.filled[turn.stage]);
    arrive(s.filled[turn.stage]);
}

INLINE void release(Shared &s, Turn turn) { arrive(s.emptied[turn.stage]); }

// The first of the warpgroup's rows in a tile.
INLINE int own_top() { return threadIdx.x / WARPGROUP * GROUP_ROWS; }

template <bool ADDS> INLINE void multiply_pieces(float (&leading)[SUMS], float (&crossed)[SUMS], const Stage &stage, int top, int core) {
    const Core *const a_high = &stage.a.high[top / CORE][core], *const b_high = &stage.b.high[0][core];
    multiply_halves<DEEP, ADDS>(leading, a_high, b_high);
    multiply_halves<DEEP, ADDS>(crossed, a_high, &stage.b.low[0][core]);
    multiply_halves<DEEP, true>(crossed, &stage.a.low[top / CORE][core], b_high);
}

// Each way to add a chunk starts at a stage that is filled, and ends at the chunk's last, which it keeps.
INLINE void add_split_chunk(float (&totals)[SUMS], Shared &s, Turn &turn, int top) {
    float leading[SUMS], crossed[SUMS];
    UNROLL for (int slab = 0; slab < SLABS; slab++) {
        const Turn before = turn;
        if (slab) {
            turn = turn.next();
            await(s.filled[turn.stage], turn.parity);
        }
        begin_products();
        UNROLL for (int core = 0; core < DEEP; core += 2) {
            if (slab || core) multiply_pieces<true>(leading, crossed, s.stages[turn.stage], top, core);
            else multiply_pieces<false>(leading, crossed, s.stages[turn.stage], top, core);
        }
        end_products();
        if (slab) {
            await_products<1>();
            release(s, before);
        }
    }
    const Stage &last = s.stages[turn.stage];
    const float of_rows[2] = {last.a.scales[top + row_of(0)], last.a.scales[top + row_of(2)]};
    await_products<0>();
    settle(leading);
    settle(crossed);
    UNROLL for (int at = 0; at < SUMS; at++)
        totals[at] = fma(fma(crossed[at], 1 / LOW_SCALE, leading[at]) * of_rows[at / 2 % 2], last.b.scales[col_of(at)], totals[at]);
}

INLINE bool is_moderate(const Stage &stage) {
    float most = 0;
    UNROLL for (int line = 0; line < LINES; line += 32)
        most = larger(most, larger(fabs(stage.a.scales[line + threadIdx.x % 32]), fabs(stage.b.scales[line + threadIdx.x % 32])));
    return !wave_ballot(most > power_of_two(MODERATE_PEAK - TOP));
}

// The two numbers that a pair of high and low words stands for, in a line with that scale.
INLINE Two<float> numbers_of(unsigned high, unsigned low, float scale, float raised) {
    if (scale <= 0) return {from_bits(high) * raised, from_bits(low) * raised};
    const Two<float> x = from_halves(high), y = from_halves(low);
    return {fma(y.first, 1 / LOW_SCALE, x.first) * (scale * raised), fma(y.second, 1 / LOW_SCALE, x.second) * (scale * raised)};
}

INLINE Two<float> numbers_at(const Slab &slab, int line, int core, int pair, float raised) {
    const int group = line / CORE, own = line % CORE;
    return numbers_of(slab.high[group][core].lines[own].pairs[pair], slab.low[group][core].lines[own].pairs[pair], slab.scales[line], raised);
}

INLINE void next_slab(Shared &s, Turn &turn) {
    release(s, turn);
    turn = turn.next();
    await(s.filled[turn.stage], turn.parity);
}

// Leaves the high TF32 pieces of a line of B in its place, and the low ones in that of A's line.
INLINE void cut_line(Stage &stage, int line, int core) {
    auto place = [&](Core (&cores)[LINES / CORE][DEEP]) -> CoreLine & { return cores[line / CORE][core].lines[line % CORE]; };
    const CoreLine high = place(stage.b.high), low = place(stage.b.low);
    CoreLine even[2], odd[2];
    UNROLL for (int pair = 0; pair < CORE / 2; pair++) {
        const Two<float> x = numbers_of(high.pairs[pair], low.pairs[pair], stage.b.scales[line], power_of_two(RAISED));
        even[0].pairs[pair] = high_piece(x.first);
        odd[0].pairs[pair] = high_piece(x.second);
        even[1].pairs[pair] = low_piece(x.first);
        odd[1].pairs[pair] = low_piece(x.second);
    }
    place(stage.b.high) = even[0];
    place(stage.b.low) = odd[0];
    place(stage.a.high) = even[1];
    place(stage.a.low) = odd[1];
}

// A wavefront takes its 16 lines of A into registers, which makes room for it to cut the same lines of B.
INLINE void add_tf32_chunk(float (&totals)[SUMS], Shared &s, Turn &turn, int top) {
    UNROLL_BY(1) for (int slab = 0; slab < SLABS; slab++) {
        if (slab) next_slab(s, turn);
        Stage &stage = s.stages[turn.stage];
        Two<unsigned> high[DEEP][2], low[DEEP][2];
        UNROLL for (int core = 0; core < DEEP; core++) UNROLL for (int half = 0; half < 2; half++) {
            const Two<float> x = numbers_at(stage.a, top + row_of(2 * half), core, threadIdx.x % 4, power_of_two(RAISED));
            high[core][half] = {high_piece(x.first), high_piece(x.second)};
            low[core][half] = {low_piece(x.first), low_piece(x.second)};
        }
        wave_sync();
        UNROLL for (int half = 0; half < 2; half++) cut_line(stage, (threadIdx.x / 32 * 2 + half) * CORE + threadIdx.x % CORE, threadIdx.x % 32 / CORE);
        publish_cores();
        arrive(s.cut);
        await(s.cut, slab % 2);

        float sums[SUMS];  // the small terms come first, since each sum is rounded towards zero
        begin_products();
        UNROLL for (int core = 0; core < DEEP; core++) {
            if (core) multiply_tf32<DEEP, true>(sums, low[core], &stage.b.high[0][core], &stage.b.low[0][core]);
            else multiply_tf32<DEEP, false>(sums, low[core], &stage.b.high[0][core], &stage.b.low[0][core]);
            multiply_tf32<DEEP, true>(sums, high[core], &stage.a.high[0][core], &stage.a.low[0][core]);
        }
        UNROLL for (int core = 0; core < DEEP; core++) multiply_tf32<DEEP, true>(sums, high[core], &stage.b.high[0][core], &stage.b.low[0][core]);
        end_products();
        await_products<0>();
        settle(sums);
        UNROLL for (int at = 0; at < SUMS; at++) totals[at] = fma(sums[at], power_of_two(-2 * RAISED), totals[at]);
    }
}

INLINE void add_double_chunk(float (&totals)[SUMS], Shared &s, Turn &turn, int top) {
    double sums[SUMS] = {};
    UNROLL_BY(1) for (int slab = 0; slab < SLABS; slab++) {
        if (slab) next_slab(s, turn);
        const Stage &stage = s.stages[turn.stage];
        UNROLL_BY(1) for (int core = 0; core < DEEP; core++) {
            auto widened_at = [&](const Slab &slab, int line, int pair) {
                const Two<float> x = numbers_at(slab, line, core, pair, 1);
                return Two<double>{x.first, x.second};
            };
            multiply_doubles(
                sums, [&](int line, int pair) { return widened_at(stage.a, top + line, pair); },
                [&](int line, int pair) { return widened_at(stage.b, line, pair); });
        }
    }
    UNROLL for (int at = 0; at < SUMS; at++) totals[at] += float(sums[at]);
}

// All of `source` is loaded before any of `c` is stored, so that the loads are in flight together.
INLINE void store(const Multiply &t, Tile tile, int top, const float (&totals)[SUMS]) {
    const T alpha = value_of(t.alpha), beta = value_of(t.beta);
    const i64 i = i64(tile.row) * LINES + top + row_of(0), j = (i64(tile.col) * LINES + col_of(0)) / PARTS;
    const int rows = smaller<i64>(t.m - i, LINES), cols = smaller<i64>(t.n - j, LINES);
    auto within_tile = [&](i64 diagonal) { return int(larger<i64>(smaller<i64>(diagonal - (i - j), LINES), -LINES)); };
    const int lowest = within_tile(t.lowest), highest = within_tile(t.highest);
    auto each_element = [&](const View<T> &view, auto visit) {
        T *const corner = &view(tile.matrix, i, j);
        UNROLL for (int at = 0; at < SUMS; at += PARTS) {
            const int row = row_of(at) - row_of(0), col = (col_of(at) - col_of(0)) / PARTS;
            const bool is_wanted = row < rows && col < cols && lowest <= row - col && row - col <= highest;
            if (is_wanted) visit(at, corner[row * view.row_step + col * view.col_step]);
        }
    };
    T given[SUMS / PARTS] = {};
    if (!is_zero(beta)) each_element(t.source, [&](int at, T &x) { given[at / PARTS] = x; });
    each_element(t.c, [&](int at, T &x) {
        x = plus_product(beta * given[at / PARTS], alpha, is_zero(alpha) ? T(0) : make(totals[at], totals[at + COMPLEX]));
    });
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 1) vs_multiply_split(const Multiply t) {
    if (is_skipped(t.only_if)) return;
    Shared &s = shared_as<Shared>();
    if (threadIdx.x < STAGES) {
        set_up(s.filled[threadIdx.x], 2);
        set_up(s.emptied[threadIdx.x], MULTIPLIERS);
    }
    if (threadIdx.x == 0) set_up(s.cut, MULTIPLIERS);
    __syncthreads();
    const int top = shuffle(own_top(), 0, 32);  // by which the compiler knows that the lanes agree
    if (top == LINES) {
        give_up_registers<COPYING_REGISTERS>();
        if (threadIdx.x == MULTIPLIERS) copy_slabs(t, s);
        return;
    }
    take_registers<MULTIPLYING_REGISTERS>();
    const int chunks = t.a.chunks_of(t.k);
    UNROLL_BY(1) for (Turn turn = {0, 0};;) {
        await(s.filled[turn.stage], turn.parity);
        const unsigned number = shuffle(s.numbers[turn.stage], 0, 32);
        if (number == NO_TILE) return;
        float totals[SUMS] = {};
        UNROLL_BY(1) for (int chunk = 0; chunk < chunks; chunk++, turn = turn.next()) {
            await(s.filled[turn.stage], turn.parity);
            const Stage &first = s.stages[turn.stage];
            if (!wave_ballot(first.a.scales[0] <= 0 || first.b.scales[0] <= 0)) add_split_chunk(totals, s, turn, top);
            else if (is_moderate(first)) add_tf32_chunk(totals, s, turn, top);
            else add_double_chunk(totals, s, turn, top);
            release(s, turn);
        }
        store(t, Tile(t, number), top, totals);
    }
}

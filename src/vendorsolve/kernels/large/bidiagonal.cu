// WIDTH steps of the Householder reduction to upper bidiagonal form, of a matrix that is far larger than the chip.
//
// As in LAPACK's labrd, the matrix is only read, and the steps' updates gather as L R^T, two terms to a step. A block of a
// cooperative launch streams whole columns through its shared memory. It reflects each from the left, and at once adds it
// to the product that the reflection from the right needs, so a step reads the matrix once. After a barrier each block
// finishes a few rows of the next column, and after another the next step begins.
#include "large/streaming.cuh"

constexpr int STAGES = 3, STAGE = EACH * THREADS;  // packs; a stage holds at least one column
constexpr int TERMS = 2 * WIDTH, MOST_LINES = smaller<int>(512 / sizeof(T), THREADS);
constexpr int SLOTS = TERMS + 1, SQUARES = TERMS;  // of a block's sums: a dot product with each term, and a sum of squares

struct Shared {
    Pack stages[STAGES][STAGE];
    T parts[WAVES][larger(2 * MOST_LINES, SLOTS)];
    T totals[SLOTS], crossing[TERMS];  // the latter is one row of L or R
    T dots[2][WAVES][COLS];
    T known[MOST_LINES], in_row[MOST_LINES], weights[MOST_LINES], tail[MOST_LINES];
};

// `a` is column-major, with zeros to a whole pack past its last row. Step k's reflectors go to column k of `left`, and
// conjugated to column k + 1 of `right`. The other views are scratch, as tall as whole packs: the next `column`, the `lead`
// of the row, and for each block a column of `products`, and of each of two matrices of `sums`.
struct Task {
    i64 rows, cols;
    View<T> a, left, left_tau, right, right_tau, l, r, column, products, sums;
    View<R> d, e;
    T *lead;
    unsigned *arrivals;
    int *wanted;  // if it is given and 0, nothing is done
};
enum { OVER_ROWS, OVER_COLUMNS };  // the matrices of `sums`

// A step is bound by its waits for memory. So the loops below have fixed lengths, and load all before they use or store any.
constexpr int OWN_TERMS = TERMS / WAVES + 1, LANES_TERMS = TERMS / WAVE + 1, BLOCKS_AT_ONCE = 9;

// The sum of `part(block)` over the blocks that are the wavefront's turn.
template <class Part> INLINE T over_blocks(Part part) {
    T sum = 0;
    UNROLL_BY(1) for (int first = wave(); first < int(gridDim.x); first += BLOCKS_AT_ONCE * WAVES) {
        T parts[BLOCKS_AT_ONCE];
        UNROLL for (int q = 0; q < BLOCKS_AT_ONCE; q++) parts[q] = first + q * WAVES < int(gridDim.x) ? part(first + q * WAVES) : T(0);
        UNROLL for (T x : parts) sum = sum + x;
    }
    return sum;
}

// The block's part of the `weights`' squares, and of their products with the first terms of L or R.
INLINE void post_sums(const Task &t, int over, Lines own, const T *weights, int terms) {
    const View<T> &factor = over == OVER_ROWS ? t.l : t.r;
    __syncthreads();
    T sums[OWN_TERMS] = {};
    UNROLL_BY(1) for (int at = lane(); at < own.count; at += WAVE) {
        T x[OWN_TERMS];
        UNROLL for (int q = 0; q < OWN_TERMS; q++) x[q] = q * WAVES + wave() < terms ? factor(0, own.first + at, q * WAVES + wave()) : conjugate(weights[at]);
        UNROLL for (int q = 0; q < OWN_TERMS; q++) sums[q] = plus_product(sums[q], weights[at], x[q]);
    }
    UNROLL for (int q = 0; q < OWN_TERMS; q++) {
        const int term = q * WAVES + wave();
        const T sum = lanes_sum<WAVE>(sums[q]);
        if (lane() == 0 && term <= terms) t.sums(over, term < terms ? term : SQUARES, blockIdx.x) = sum;
    }
}

// `totals` become all blocks' sums, and `crossing` the factor's row.
INLINE void gather_sums(const Task &t, Shared &s, int over, int row, int terms) {
    const View<T> &factor = over == OVER_ROWS ? t.l : t.r;
    auto slot = [&](int term) { return term < terms ? term : SQUARES; };
    static_assert(SLOTS <= THREADS, "a thread has one term");
    const int own = threadIdx.x;
    const T crossing = own < terms ? factor(0, row, own) : T(0);
    T sums[LANES_TERMS] = {};
    UNROLL_BY(1) for (int first = wave(); first < int(gridDim.x); first += BLOCKS_AT_ONCE * WAVES)
        UNROLL for (int q = 0; q < LANES_TERMS; q++) UNROLL for (int c = 0; c < BLOCKS_AT_ONCE; c++) {
            const int term = q * WAVE + lane(), block = first + c * WAVES;
            sums[q] = sums[q] + (term <= terms && block < int(gridDim.x) ? t.sums(over, slot(term), block) : T(0));
        }
    UNROLL for (int q = 0; q < LANES_TERMS; q++) if (q * WAVE + lane() <= terms) s.parts[wave()][q * WAVE + lane()] = sums[q];
    if (own < terms) s.crossing[own] = crossing;
    __syncthreads();
    if (own <= terms) {
        T sum = 0;
        UNROLL for (int each = 0; each < WAVES; each++) sum = sum + s.parts[each][own];
        s.totals[slot(own)] = sum;
    }
    __syncthreads();
}

// A line's products with `totals` and with `crossing`, for the thread of its number. The first starts as `given(line)`,
// summed over the wavefronts.
struct Products { T with_totals, with_crossing; };
template <class Given> INLINE Products products_of(Shared &s, const View<T> &factor, Lines own, int terms, Given given) {
    UNROLL_BY(1) for (int at = lane(); at < own.count; at += WAVE) {
        T x[OWN_TERMS];
        UNROLL for (int q = 0; q < OWN_TERMS; q++) x[q] = q * WAVES + wave() < terms ? factor(0, own.first + at, q * WAVES + wave()) : T(0);
        Products sums = {given(own.first + at), T(0)};
        UNROLL for (int q = 0; q < OWN_TERMS; q++) if (const int term = q * WAVES + wave(); term < terms)
            sums = {plus_product(sums.with_totals, x[q], s.totals[term]), plus_product(sums.with_crossing, x[q], s.crossing[term])};
        s.parts[wave()][at] = sums.with_totals;
        s.parts[wave()][MOST_LINES + at] = sums.with_crossing;
    }
    __syncthreads();
    Products sums = {T(0), T(0)};
    if (threadIdx.x < own.count) UNROLL for (int each = 0; each < WAVES; each++)
        sums = {sums.with_totals + s.parts[each][threadIdx.x], sums.with_crossing + s.parts[each][MOST_LINES + threadIdx.x]};
    return sums;
}

// The block's columns, a stage at a time. A thread copies just the packs that it reads, and so waits for no other.
struct Stream {
    Lines own;
    int packs, at_once, turns;
    bool is_backwards;  // every other step, so that it starts on what is in the cache

    INLINE Stream(const Task &t, Lines own, int k)
        : own(own), packs(ceil_div(t.rows, PACK)), at_once(smaller(STAGE / packs, COLS)), turns(ceil_div(own.count, at_once)), is_backwards(k % 2) {}

    INLINE int first_of(int turn) const { return (is_backwards ? turns - 1 - turn : turn) * at_once; }
    INLINE int count_of(int turn) const { return turn < turns ? smaller(own.count - first_of(turn), at_once) : 0; }

    // Calls visit(the column in the stage, the thread's pack of it, that pack's place in the column and in the stage).
    template <class Visit> INLINE void each_pack(Shared &s, int turn, Visit visit) const {
        const int count = count_of(turn);
        UNROLL for (int c = 0; c < COLS; c++) if (c < count) UNROLL for (int p = 0; p < EACH; p++) {
            const int at = p * THREADS + threadIdx.x;
            if (at < packs) visit(c, p, at, s.stages[turn % STAGES][c * packs + at]);
        }
    }

    INLINE void fetch(const Task &t, Shared &s, int turn) const {
        each_pack(s, turn, [&](int c, int, int at, Pack &to) { stream_async(to, pack_at(t.a, at, own.first + first_of(turn) + c)); });
        end_copies();
    }
};

INLINE void reflect_columns(const Task &t, Shared &s, Lines rows, const Stream &stream, int k) {
    const int own = threadIdx.x, next = k + 1, terms = 2 * k;
    const Lines cols = stream.own;
    const T head = t.column(0, k), own_row = own < rows.count ? t.column(0, rows.first + own) : T(0);
    const T in_row = own < cols.count ? t.a(0, k, cols.first + own) : T(0);
    gather_sums(t, s, OVER_ROWS, k, terms);
    Pack reflector[EACH], product[EACH] = {};
    UNROLL for (int p = 0; p < EACH; p++) reflector[p] = p * THREADS + own < stream.packs ? pack_at(t.column, p * THREADS + own) : Pack{};
    const Reflection u = {k, Householder(head, real_part(s.totals[SQUARES]))};
    for (int term = own; term < terms; term += THREADS) s.totals[term] = plus_product(s.crossing[term], conjugate(u.h.factor), s.totals[term]);
    if (own < rows.count) {
        const int i = rows.first + own;
        t.l(0, i, terms) = u.element(i, own_row);
        if (t.left.data) t.left(0, i, k) = u.element(i, own_row);
    }
    if (blockIdx.x == 0 && own == 0) {
        t.d(0, k) = u.h.beta;
        t.left_tau(0, k) = u.h.tau;
    }
    __syncthreads();
    const Products earlier = products_of(s, t.r, cols, terms, [](int) { return T(0); });
    if (own < cols.count) {
        s.known[own] = earlier.with_totals;
        s.in_row[own] = in_row - earlier.with_crossing;
    }
    UNROLL for (int p = 0; p < EACH; p++) EACH_OF_PACK(e) reflector[p].at[e] = u.element((p * THREADS + own) * PACK + e, reflector[p].at[e]);

    UNROLL_BY(1) for (int turn = 0; turn < stream.turns; turn++) {
        await_copies_but<STAGES - 1>();
        T dots[COLS] = {};
        stream.each_pack(s, turn, [&](int c, int p, int, const Pack &kept) {
            const Pack a = kept;
            EACH_OF_PACK(e) dots[c] = plus_product(dots[c], conjugate(reflector[p].at[e]), a.at[e]);
        });
        T dot = sum_by_lane(dots), weight = 0;
        if (lane() < COLS) s.dots[turn % 2][wave()][lane()] = dot;
        __syncthreads();
        if (const int at = stream.first_of(turn) + lane(), j = cols.first + at; lane() < stream.count_of(turn)) {
            dot = -s.known[at];
            UNROLL for (int each = 0; each < WAVES; each++) dot = dot + s.dots[turn % 2][each][lane()];
            const T lost = j > k ? conjugate(u.h.tau) * dot : T(0), element = s.in_row[at] - lost;
            weight = j > next ? conjugate(element) : T(0);
            if (wave() == 0) {
                t.r(0, j, terms) = lost;
                s.weights[at] = weight;
                if (j == next) *t.lead = element;
            }
        }
        UNROLL for (int c = 0; c < COLS; c++) dots[c] = shuffle(weight, c, WAVE);
        stream.each_pack(s, turn, [&](int c, int p, int, const Pack &kept) {
            const Pack a = kept;
            EACH_OF_PACK(e) product[p].at[e] = plus_product(product[p].at[e], a.at[e], dots[c]);
        });
        stream.fetch(t, s, turn + STAGES);
    }
    UNROLL for (int p = 0; p < EACH; p++) if (p * THREADS + own < stream.packs) pack_at(t.products, p * THREADS + own, blockIdx.x) = product[p];
    post_sums(t, OVER_COLUMNS, cols, s.weights, terms + 1);
}

// Keeps a thread's row of column k, and posts what its reflection will need.
INLINE void keep_column(const Task &t, Shared &s, Lines rows, int k, T x) {
    if (const int i = rows.first + threadIdx.x; threadIdx.x < rows.count) {
        t.column(0, i) = x;
        s.tail[threadIdx.x] = i > k ? conjugate(x) : T(0);
    }
    post_sums(t, OVER_ROWS, rows, s.tail, 2 * k);
}

INLINE void reflect_rows(const Task &t, Shared &s, Lines rows, Lines cols, int k) {
    const int own = threadIdx.x, next = k + 1, terms = 2 * k + 1, i = rows.first + own, j = cols.first + own;
    const T lead = *t.lead, given = own < rows.count ? t.a(0, i, next) : T(0);
    gather_sums(t, s, OVER_COLUMNS, next, terms);
    const Reflection v = {next, Householder(conjugate(lead), real_part(s.totals[SQUARES]))};
    if (own < cols.count) {
        const T element = t.r(0, j, terms) = conjugate(v.element(j, s.weights[own]));
        if (t.right.data) t.right(0, j, next) = element;
    }
    if (blockIdx.x == 0 && own == 0) {
        t.e(0, k) = v.h.beta;
        t.right_tau(0, next) = conjugate(v.h.tau);
    }
    const Products earlier = products_of(s, t.l, rows, terms, [&](int row) {
        return -over_blocks([&](int block) { return t.products(0, row, block); });
    });
    const T column = given - earlier.with_crossing, lost = i > k ? v.h.tau * plus_product(column, -earlier.with_totals, v.h.factor) : T(0);
    if (own < rows.count) t.l(0, i, terms) = lost;
    keep_column(t, s, rows, next, column - lost);
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 1) vs_bidiagonalise_panel(const Task t) {
    if (t.wanted && !*t.wanted) return;
    Shared &s = shared_as<Shared>();
    const Lines rows(t.rows), cols(t.cols);
    keep_column(t, s, rows, 0, threadIdx.x < rows.count ? t.a(0, rows.first + threadIdx.x) : T(0));
    UNROLL_BY(1) for (int k = 0; k < WIDTH; k++) {
        const Stream stream(t, cols, k);
        UNROLL_BY(1) for (int turn = 0; turn < STAGES; turn++) stream.fetch(t, s, turn);
        blocks_sync(*t.arrivals, 2 * k);
        reflect_columns(t, s, rows, stream, k);
        blocks_sync(*t.arrivals, 2 * k + 1);
        reflect_rows(t, s, rows, cols, k);
    }
}

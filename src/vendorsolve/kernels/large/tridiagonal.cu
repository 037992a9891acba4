// WIDTH steps of the Householder reduction to tridiagonal form, of a Hermitian matrix that is far larger than the chip.
//
// As in LAPACK's latrd, the matrix is only read, and the steps' updates gather as V W' + W V'. It is cut into `ranges`
// of rows and columns. Each block of a cooperative launch has one tile on or below the diagonal, and
// multiplies by both it and its adjoint as it streams past. After a barrier each block finishes a few rows of the step's
// vectors, and after another the next step begins.
#include "large/streaming.cuh"

constexpr int STREAMING = WAVES - 1;  // the last wavefront multiplies by V' and W' meanwhile
constexpr int RANGE_STEP = 8;  // rows; a range's length is a multiple
constexpr int MOST_ROWS = smaller(PASS * PACK / 2, THREADS) - 1;  // that a block finishes

// A tile is streamed in passes of PASS packs of rows.
struct Shared {
    Pack reflector[PASS], sums[WAVES][PASS];
    R terms[WAVES], overlap;
    T lead;
};

// `a` is column-major, with zeros to a whole pack past its last row. Step k's reflector goes to column k + 1 of
// `reflectors` and to tau(k + 1), and `gathered` becomes (V W V). The other views are scratch, as tall as whole packs:
// the next `column`, each range's part of the `products`, the `dots` with V and W, and two sums for each block.
struct Task {
    i64 rows, ranges;
    View<T> a, reflectors, tau, gathered, column, products, dots;
    View<R> d, e, totals;
    unsigned *arrivals;
    int *wanted;  // if it is given and 0, nothing is done
};
enum { SQUARES, OVERLAPS };  // the columns of `totals`

// The step's columns of `gathered`: k of V and k of W.
INLINE int gathered_column(int term, int k) { return term < k ? term : WIDTH + term - k; }

INLINE void post_total(const Task &t, Shared &s, int which, R term) {
    term = lanes_sum<WAVE>(term);
    if (lane() == 0) s.terms[wave()] = term;
    __syncthreads();
    if (wave() == 0) term = lanes_sum<WAVE>(lane() < WAVES ? s.terms[lane()] : R(0));
    if (threadIdx.x == 0) t.totals(0, blockIdx.x, which) = term;
}

// This lane's part of all blocks' sum.
INLINE R part_of_total(const Task &t, int which) {
    R sum = 0;
    UNROLL_BY(4) for (int block = lane(); block < int(gridDim.x); block += WAVE) sum += t.totals(0, block, which);
    return sum;
}

INLINE void find_dots(const Task &t, const Reflection &step) {
    const int k = step.head - 1;
    UNROLL_BY(1) for (int term = blockIdx.x; term < 2 * k; term += gridDim.x) {
        const int j = gathered_column(term, k);
        T sums[PACK] = {}, sum = 0;
        UNROLL_BY(4) for (int pack = lane(); pack < ceil_div(t.rows, PACK); pack += WAVE) {
            const Pack x = pack_at(t.gathered, pack, j), v = step.pack(t.column, pack);
            EACH_OF_PACK(e) sums[e] = plus_product(sums[e], conjugate(x.at[e]), v.at[e]);
        }
        EACH_OF_PACK(e) sum = sum + sums[e];
        sum = lanes_sum<WAVE>(sum);
        if (lane() == 0) t.dots(0, j) = sum;
    }
}

// Column r of `products` gets range r's part of A v. Every other step goes backwards, and starts on what is in the cache.
INLINE void multiply(const Task &t, Shared &s, const Reflection &step) {
    int down = 0, across = blockIdx.x;
    while (across > down) across -= ++down;
    const int rows = t.rows, length = ceil_div(ceil_div(rows, t.ranges), RANGE_STEP) * RANGE_STEP;
    const int top = down * length / PACK, bottom = ceil_div(smaller((down + 1) * length, rows), PACK);
    const int left = across * length, right = smaller(left + length, rows), groups = ceil_div(larger(right - left, 0), COLS);
    R overlap = 0;
    // A range past the last row still has a pass, which writes its zeros.
    UNROLL_BY(1) for (int first = top; first == top || first < bottom; first += PASS) {
        const int packs = smaller(bottom - first, PASS);
        for (int at = threadIdx.x; at < packs; at += THREADS) s.reflector[at] = step.pack(t.column, first + at);
        for (int at = lane(); at < packs; at += WAVE) s.sums[wave()][at] = {};
        __syncthreads();
        if (wave() == STREAMING && first == top) find_dots(t, step);
        if (wave() < STREAMING) UNROLL_BY(1) for (int group = wave(); group < groups; group += STREAMING) {
            const int corner = left + (step.head % 2 ? groups - 1 - group : group) * COLS;
            auto column = [&](int j) { return smaller(corner + j, right - 1); };
            T of_columns[COLS], sums[COLS] = {};
            UNROLL for (int j = 0; j < COLS; j++) of_columns[j] = corner + j < right ? step.element(corner + j, t.column(0, column(j))) : T(0);
            UNROLL_BY(1) for (int at = lane(); at < packs; at += WAVE) {
                Pack a[COLS], of_rows = s.sums[wave()][at];
                UNROLL for (int j = 0; j < COLS; j++) a[j] = pack_at(t.a, first + at, column(j));
                const Pack v = s.reflector[at];
                UNROLL for (int j = 0; j < COLS; j++) EACH_OF_PACK(e) {
                    of_rows.at[e] = plus_product(of_rows.at[e], a[j].at[e], of_columns[j]);
                    sums[j] = plus_product(sums[j], conjugate(a[j].at[e]), v.at[e]);
                }
                s.sums[wave()][at] = of_rows;
            }
            UNROLL for (int j = 0; j < COLS; j++) overlap += real_part(conjugate(of_columns[j]) * sums[j]);
            const T sum = sum_by_lane(sums);
            if (lane() < COLS && corner + lane() < right) {
                T &product = t.products(0, corner + lane(), down);
                product = first == top ? sum : product + sum;
            }
        }
        __syncthreads();
        if (down != across) for (int at = threadIdx.x; at < packs; at += THREADS) {
            Pack sum = s.sums[0][at];
            UNROLL for (int w = 1; w < STREAMING; w++) EACH_OF_PACK(e) sum.at[e] = sum.at[e] + s.sums[w][at].at[e];
            pack_at(t.products, first + at, across) = sum;
        }
        __syncthreads();
    }
    post_total(t, s, OVERLAPS, down == across ? overlap : 2 * overlap);
}

// Keeps a row of the next column, whose diagonal element is in row `next`, and returns its part of the tail's squares.
INLINE R keep(const Task &t, int i, int next, T x) {
    t.column(0, i) = x;
    if (i == next) t.d(0, i) = real_part(x);
    return i > next + 1 ? squared(x) : R(0);
}

// Makes the block's rows of w and of the next column. Both need w's leading element, so every block also does that row.
INLINE void finish(const Task &t, Shared &s, const Reflection &step, int top, int count) {
    const int next = step.head, k = next - 1, own = threadIdx.x;
    auto row_of = [&](int at) { return at < count ? top + at : next; };
    auto part = [&](int w, int which, int at) -> T & { return reinterpret_cast<T *>(s.sums[w])[which * (MOST_ROWS + 1) + at]; };
    UNROLL_BY(2) for (int at = lane(); at <= count; at += WAVE) {
        const int i = row_of(at);
        T product = 0, lost = 0;
        UNROLL_BY(1) for (int range = wave(); range < t.ranges; range += WAVES) product = product + t.products(0, i, range);
        UNROLL_BY(4) for (int term = wave(); term < 2 * k; term += WAVES) {
            const int j = gathered_column(term, k);
            const T x = t.gathered(0, i, j);
            product = plus_product(product, -x, t.dots(0, (j + WIDTH) % (2 * WIDTH)));
            lost = plus_product(lost, x, conjugate(t.gathered(0, next, j + WIDTH)));
        }
        part(wave(), 0, at) = product;
        part(wave(), 1, at) = lost;
    }
    if (wave() == STREAMING) {
        R overlap = part_of_total(t, OVERLAPS);
        UNROLL_BY(2) for (int j = lane(); j < k; j += WAVE) overlap -= 2 * real_part(conjugate(t.dots(0, j)) * t.dots(0, WIDTH + j));
        overlap = lanes_sum<WAVE>(overlap);
        if (lane() == 0) s.overlap = overlap;
    }
    const int i = row_of(own);
    const T v = step.element(i, own < count ? t.column(0, i) : T(0));
    T w = 0, x = t.a(0, i, next);
    __syncthreads();

    if (own <= count && i >= next) {
        UNROLL for (int each = 0; each < WAVES; each++) {
            w = w + part(each, 0, own);
            x = x - part(each, 1, own);
        }
        w = plus_product(v * (squared(step.h.tau) * s.overlap / -2), step.h.tau, w);
    }
    if (own == count) s.lead = w;
    __syncthreads();

    R squares = 0;
    if (own < count) {
        t.gathered(0, i, k) = t.gathered(0, i, 2 * WIDTH + k) = v;
        t.gathered(0, i, WIDTH + k) = w;
        if (t.reflectors.data) t.reflectors(0, i, next) = v;
        squares = keep(t, i, next, plus_product(x, -v, conjugate(s.lead)) - w);
    }
    post_total(t, s, SQUARES, squares);
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 1) vs_tridiagonalise_panel(const Task t) {
    if (t.wanted && !*t.wanted) return;
    Shared &s = shared_as<Shared>();
    const Lines rows(t.rows);
    const int top = rows.first, count = rows.count, own = threadIdx.x;
    post_total(t, s, SQUARES, own < count ? keep(t, top + own, 0, t.a(0, top + own)) : R(0));
    UNROLL_BY(1) for (int k = 0; k < WIDTH; k++) {
        blocks_sync(*t.arrivals, 2 * k);
        const Reflection step = {k + 1, Householder(t.column(0, k + 1), lanes_sum<WAVE>(part_of_total(t, SQUARES)))};
        if (blockIdx.x == 0 && own == 0) {
            t.e(0, k) = step.h.beta;
            t.tau(0, k + 1) = step.h.tau;
        }
        multiply(t, s, step);
        blocks_sync(*t.arrivals, 2 * k + 1);
        finish(t, s, step, top, count);
    }
}

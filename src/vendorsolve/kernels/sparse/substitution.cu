// Solves with a multifrontal factorisation: up the tree and down again in one launch, whose blocks draw tickets.
//
// A block has SIDE lines of a front, which are rows going up and columns going down, for NRHS right-hand sides. Four
// neighbouring threads share a line. Every result is a number that is its own flag, so nothing waits for a whole level.
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "sparse/fronts.cuh"
#include "sparse/residual.cuh"

constexpr int SIDE = 64, SHARERS = 4, THREADS = SIDE * SHARERS, HELD = SIDE / SHARERS, PARTS = 1 + COMPLEX;

// Each right-hand side of each system is a column of `residuals`, and has MOST_SOLVES `errors`, which start as zeros.
// So does its `mail`, of `letters` numbers: n from going up, n from going down, and then each front's border.
struct Columns {
    i64 batch, nrhs, letters;
    System a;
    View<T> values, b, x, residuals;
    Errors *errors;
    Bits *mail;

    // Once a column is done, its later errors stay zero.
    INLINE bool is_active(i64 column, int done) const {
        const Errors *const own = errors + column * MOST_SOLVES;
        return !done || needs_refinement(done, own[done - 1], own[larger(done - 2, 0)]);
    }
};

// The first `rising` stretches go up the tree.
struct Stretch { int front, top; };
struct Substitute { Columns columns; Tree tree; const Stretch *stretches; i64 count, rising, transposed, done; View<T> factors; unsigned *tickets; };

struct Shared {
    T known[2][SIDE][NRHS], solved[SIDE][NRHS];
    unsigned ticket, has_work;
};

INLINE T await_letter(const Bits *mail, i64 at) {
    const R real = await_number(mail[at * PARTS]);
    return make(real, COMPLEX ? await_number(mail[at * PARTS + COMPLEX]) : 0);
}

INLINE void publish_letter(Bits *mail, i64 at, T x) {
    publish_number(mail[at * PARTS], real_part(x));
    if (COMPLEX) publish_number(mail[at * PARTS + COMPLEX], imaginary_part(x));
}

template <bool RISES> INLINE void substitute(const Substitute &t, Stretch stretch, i64 system, int first_rhs, Shared &s) {
    const Columns &c = t.columns;
    const Front f = t.tree.fronts[stretch.front];
    const int own = threadIdx.x / SHARERS, sharer = threadIdx.x % SHARERS, side = sharer % NRHS, rhs = first_rhs + side;
    const int top = stretch.top, line = top + own, width = larger(smaller(f.pivots - top, SIDE), 0), n = t.tree.n;
    const i64 column = system * c.nrhs + rhs;
    const bool is_pivot = own < width, has_line = RISES ? line < f.order : is_pivot;
    const bool has_rhs = sharer < NRHS && rhs < c.nrhs && c.is_active(column, t.done);
    Bits *const mail = c.mail + column * c.letters * PARTS;

    const T *const factors = &t.factors(system);
    const T *const along = factors + f.panel + (RISES == bool(t.transposed)) * t.tree.upper + (RISES ? line : i64(line) * f.order);
    auto load = [&](T (&elements)[HELD], int start, int least, int end) {
        UNROLL for (int e = 0; e < HELD; e++) {
            const int at = start + e * SHARERS + sharer;
            elements[e] = has_line && least <= at && at < end ? along[RISES ? i64(at) * f.order : at] : T(0);
            elements[e] = conjugate_if(!RISES && !t.tree.upper, elements[e]);
        }
    };
    T triangle[HELD];
    load(triangle, top, RISES ? top : line + 1, RISES ? smaller(line, top + width) : top + width);
    const T reciprocal = is_pivot ? factors[f.first + line] : T(0);
    const Line place = is_pivot ? c.a.lines[f.first + line] : Line{};

    T rest = 0;  // of the line's equation
    if (RISES && has_rhs && is_pivot) rest = scaled_rhs(c.a, place, t.done ? c.residuals(column, place.given) : c.b(system, place.given, rhs));
    if (RISES && has_rhs && has_line) UNROLL_BY(1) for (int number = 0; number < f.children; number++) {
        const Child child = t.tree.children[f.child + number];
        if (const int row = t.tree.maps[child.map + line]; row >= 0) rest = rest + await_letter(mail, 2 * i64(n) + child.border + row);
    }
    const T risen = !RISES && has_rhs && is_pivot ? await_letter(mail, f.first + line) : T(0);

    // The solved lines, in the order in which they are published.
    const int least = RISES ? 0 : top + width, end = RISES ? smaller(top, f.pivots) : f.order;
    const int tiles = least < end ? (end - 1) / SIDE - least / SIDE + 1 : 0;
    T sums[NRHS] = {};
    UNROLL_BY(1) for (int turn = 0; turn < tiles; turn++) {
        const int start = (RISES ? turn : (end - 1) / SIDE - turn) * SIDE, at = start + own;
        T elements[HELD];
        load(elements, start, least, end);
        const bool is_wanted = has_rhs && least <= at && at < end;
        if (sharer < NRHS) s.known[turn % 2][own][side] = is_wanted ? await_letter(mail, (RISES ? 0 : n) + row_in_matrix(t.tree, f, at)) : T(0);
        __syncthreads();
        UNROLL for (int e = 0; e < HELD; e++) UNROLL for (int r = 0; r < NRHS; r++)
            sums[r] = plus_product(sums[r], elements[e], s.known[turn % 2][e * SHARERS + sharer][r]);
    }
    UNROLL for (int r = 0; r < NRHS; r++) if (const T sum = lanes_sum<SHARERS>(sums[r]); r == side) rest = rest - sum;

    UNROLL for (int turn = 0; turn < SIDE; turn++) if (const int k = RISES ? turn : SIDE - 1 - turn; k < width) {
        const T element = shuffle(triangle[k / SHARERS], k % SHARERS, SHARERS);
        if (own == k && sharer < NRHS) s.solved[k][side] = plus_product(risen, reciprocal, rest);
        __syncthreads();
        rest = plus_product(rest, -element, s.solved[k][side]);
    }

    if (!has_rhs || !has_line) return;
    if (!is_pivot) return publish_letter(mail, 2 * i64(n) + f.border + line - f.pivots, rest);
    publish_letter(mail, (RISES ? 0 : n) + f.first + line, s.solved[own][side]);
    if (RISES) return;
    T &x = c.x(system, place.solved, rhs);
    x = unscaled_solution(c.a, place, s.solved[own][side]) + (t.done ? x : T(0));
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, sizeof(T) < 16 ? 2 : 1) vs_substitute_fronts(const Substitute t) {
    Shared &s = shared_as<Shared>();
    const Columns &c = t.columns;
    if (threadIdx.x == 0) s.has_work = 0;
    __syncthreads();
    for (i64 column = threadIdx.x; column < c.batch * c.nrhs; column += THREADS)
        if (c.is_active(column, t.done)) atomicMax(&s.has_work, 1u);
    __syncthreads();
    const unsigned groups = (c.nrhs + NRHS - 1) / NRHS, each = c.batch * groups;
    UNROLL_BY(1) while (s.has_work) {
        if (threadIdx.x == 0) s.ticket = draw_ticket(t.tickets[t.done]);
        __syncthreads();
        const unsigned number = s.ticket / each, system = s.ticket % each / groups, first_rhs = s.ticket % groups * NRHS;
        if (number >= t.count) return;
        const int rhs = first_rhs + threadIdx.x % NRHS;
        if (wave_ballot(rhs < c.nrhs && c.is_active(system * c.nrhs + rhs, t.done))) {
            if (number < t.rising) substitute<true>(t, t.stretches[number], system, first_rhs, s);
            else substitute<false>(t, t.stretches[number], system, first_rhs, s);
        }
        __syncthreads();
    }
}

// Block (x, column) also clears its share of the mail, for the next solve.
struct Measure { Columns columns; i64 done; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_measure_errors(const Measure t) {
    const Columns &c = t.columns;
    const i64 column = blockIdx.y, system = column / c.nrhs, rhs = column % c.nrhs;
    if (!c.is_active(column, t.done)) return;
    find_residual(c.a, &c.values(system), &c.b(system, 0, rhs), c.b.row_step, &c.x(system, 0, rhs), c.x.row_step,
                  &c.residuals(column), blockIdx.x * THREADS, gridDim.x * THREADS, c.errors[column * MOST_SOLVES + t.done]);
    for (i64 at = blockIdx.x * THREADS + threadIdx.x; at < c.letters * PARTS; at += gridDim.x * THREADS) c.mail[column * c.letters * PARTS + at] = 0;
}

struct Report { Columns columns; View<int> info; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_report_errors(const Report t) {
    const Columns &c = t.columns;
    const i64 column = blockIdx.x * THREADS + threadIdx.x;
    if (column >= c.batch * c.nrhs) return;
    int done = 1;
    while (c.is_active(column, done)) done++;
    if (!c.errors[column * MOST_SOLVES + done - 1].is_accurate()) report(t.info(column / c.nrhs), c.a.n + 1);
}

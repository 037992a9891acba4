// The Schur form of a Hessenberg matrix whose peak is at least 1, by a crew. Early deflation
// (deflation.cuh) takes turns with sweeps by the shifts that it finds (chain.cuh).
#include "schur/chain.cuh"
#include "schur/deflation.cuh"

// These count deflation windows in a row that deflate nothing.
constexpr int STALLS_TO_UNUSUAL = 6;  // then come other shifts, since the usual ones can cycle
constexpr int STALLS_TO_LOOSEN = 15;  // then accuracy relative to the norm must do
constexpr int MOST_STALLS = 90;

// The deflation `window` has from MOST_BULGES to DEFLATED rows. h and z are column-major, and z may be absent. Without
// `is_whole`, only what the eigenvalues depend on is updated. A launch finds at least those from `first` to `end`, and
// leaves in `info` how many are still unknown. `notes` has room for each crew's. A matrix whose `wanted` is 0 is left alone.
struct Task {
    i64 n, first, end, window, is_whole;
    View<T> h, z;
    View<Complex> w;
    View<R> max_abs;
    View<int> info, wanted;
    View<unsigned> arrivals;
    Notes *notes;
};

// The first block's state. The eigenvalues after `high` are known. A sweep is under way while there are `bulges`.
struct Progress {
    int high, low = 0, bulges = 0, time = 0, stalls = 0;
    bool wants_sweep = false;
};

// The first row of the unreduced block that ends in row `high`.
INLINE int find_split(Shared &shared, Whole h, int high, R negligible) {
    if (threadIdx.x == 0) shared.low = 0;
    __syncthreads();
    for (int k = 1 + threadIdx.x; k <= high; k += BLOCK) if (is_split(h, k, negligible)) atomicMax(&shared.low, k);
    __syncthreads();
    if (shared.low && threadIdx.x == 0) h(shared.low, shared.low - 1) = 0;
    return shared.low;
}

INLINE void begin_sweep(const Task &t, Shared &shared, Whole h, Progress &p, R negligible) {
    p.wants_sweep = false;
    p.low = find_split(shared, h, p.high, negligible);
    p.time = 0;
    // The next window solves a block that it covers.
    p.bulges = p.high - p.low < t.window ? 0 : shared.bulges;
    if (threadIdx.x < p.bulges && p.stalls && p.stalls % STALLS_TO_UNUSUAL == 0) {
        const int k = p.high - threadIdx.x;
        const Complex shift = Complex(h(k, k)) + Complex(noise(k, 2 * p.stalls), noise(k, 2 * p.stalls + 1)) * magnitude(h(k, k - 1));
        shared.shifts[2 * threadIdx.x] = shift;
        shared.shifts[2 * threadIdx.x + 1] = conjugate(shift);
    }
    __syncthreads();
}

// Works until there is something for the crew to apply.
INLINE Transform advance(const Task &t, Shared &shared, Whole h, Progress &p) {
    const R peak = t.max_abs(blockIdx.y);
    while (p.high >= t.first && p.stalls <= MOST_STALLS) {
        const R negligible = p.stalls < STALLS_TO_LOOSEN ? t.n * SMALLEST_NORMAL / EPSILON : EPSILON * peak;
        if (p.wants_sweep) begin_sweep(t, shared, h, p, negligible);
        if (p.bulges) {
            const Transform made = chase_chain(shared, h, p.low, p.high, p.bulges, p.time);
            if ((p.time += made.steps) == sweep_steps(p.low, p.high, p.bulges)) p.bulges = 0;
            return made;
        }
        const int last = p.high, first = last < DEFLATED ? 0 : last + 1 - t.window;
        deflate(shared, h, first, last, negligible, peak);
        p.high = first + shared.kept - 1;
        if (const int k = first + threadIdx.x; k > p.high && k <= last) t.w(blockIdx.y, k) = shared.values[threadIdx.x];
        p.stalls = p.high == last ? p.stalls + 1 : 0;
        p.wants_sweep = 4 * (last - p.high) < t.window;  // after many, another window is likely to deflate more
        if (p.high < last) return {SQUARE, first, last, 0, last};
    }
    for (int k = threadIdx.x; k <= p.high; k += BLOCK) t.w(blockIdx.y, k) = h(k, k);
    if (threadIdx.x == 0) t.info(blockIdx.y) = p.high + 1;
    return {FINISHED};
}

INLINE void copy_notes(Notes &to, const Notes &from) {
    UNROLL for (int i = 0; i < sizeof(Notes) / sizeof(Words); i += BLOCK) if (i + threadIdx.x < sizeof(Notes) / sizeof(Words))
        reinterpret_cast<Words *>(&to)[i + threadIdx.x] = reinterpret_cast<const Words *>(&from)[i + threadIdx.x];
}

extern "C" __global__ void LAUNCH_BOUNDS(BLOCK, 2) vs_multishift(const Task t) {
    Crew crew(t.arrivals);
    const int b = crew.matrix, n = t.n;
    if (t.wanted.data && !t.wanted(b)) return;
    Shared &shared = shared_as<Shared>();
    const Whole h = {&t.h(b), t.h.col_step}, z = {t.z.data ? &t.z(b) : nullptr, t.z.col_step};
    Progress progress = {(t.end == n || crew.rank ? n : t.info(b)) - 1};
    for (;;) {
        if (crew.rank == 0) {
            const Transform made = advance(t, shared, h, progress);
            if (threadIdx.x == 0) shared.notes.transform = made;
            __syncthreads();
        }
        if (crew.size > 1) {
            if (crew.rank == 0) copy_notes(t.notes[b], shared.notes);
            crew.sync();
            if (crew.rank > 0) copy_notes(shared.notes, t.notes[b]);
            __syncthreads();
        }
        const Transform &by = shared.notes.transform;
        if (by.kind == FINISHED) return;
        const Outside lines(h, z, n, by, t.is_whole ? 0 : by.low, t.is_whole ? n : by.high + 1);
        if (by.kind == CHAIN) apply_chain(crew, lines, shared.notes);
        else apply_square(crew, lines, shared.notes);
        crew.sync();
    }
}

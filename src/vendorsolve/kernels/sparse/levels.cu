// Factors, solves and refines a sparse system in one block, as levels of independent sums.
//
// The factors and one vector are `cells`, in shared memory if they are ON_CHIP. Elimination and both substitutions all
// subtract products of three cells from a fourth. Each wavefront follows its own list of steps, which analysis/levels.py
// wrote, so it can read them far ahead. The block synchronises between levels.
#include "common/shared.cuh"
#include "sparse/residual.cuh"

constexpr int MOST_THREADS = 1024, AHEAD = 4;

// A lane's part of a step, as places in the cells. Cell 0 holds zero, and stands for no term or no target.
#if ON_CHIP
struct alignas(8) Term { unsigned short target, left, pivot, right; };
#else
struct alignas(16) Term { unsigned target, left, pivot, right; };
#endif

// A step's `control`. Its lowest bits are 0 while sums go on, and else 1 + log₂ of the lanes that share each.
// Above them is whether `right` is conjugated, and then how many levels end after the step.
enum { LANES_MASK = 7, CONJUGATES = 8, LEVELS_SHIFT = 4 };

// Each wavefront's list has a multiple of AHEAD steps, and AHEAD more follow the last.
struct Steps { const int *starts, *controls; const Term *terms; };

// Cells 1 to n are the pivots' reciprocals, and the last n the vector, by the rows of b. `stored` has each other cell's
// place in `factors`. Without `placements` it reads those, and else writes them, if they are given, over zeros.
struct Task {
    i64 batch, nrhs, count, is_symmetric, is_definite;
    System a;
    Placements placements;
    Steps elimination, substitution;
    const int *stored;
    View<T> values, factors, b, x, scratch;
    View<int> info;
};

struct alignas(16) Shared {
    Errors errors[MOST_SOLVES];
    int info;
};

INLINE void follow(const Steps &steps, T *cells, unsigned last_pivot, bool is_symmetric) {
    const int first = steps.starts[threadIdx.x / WAVE], end = steps.starts[threadIdx.x / WAVE + 1];
    const Term *const own = steps.terms + threadIdx.x % WAVE;
    Term terms[AHEAD];
    int controls[AHEAD];
    UNROLL for (int at = 0; at < AHEAD; at++) {
        terms[at] = own[(first + at) * WAVE];
        controls[at] = steps.controls[first + at];
    }
    T sum = 0;
    UNROLL_BY(1) for (int step = first; step < end; step += AHEAD) UNROLL for (int at = 0; at < AHEAD; at++) {
        const Term term = terms[at];
        const int control = controls[at];
        terms[at] = own[(step + AHEAD + at) * WAVE];
        controls[at] = steps.controls[step + AHEAD + at];
        const T before = control & LANES_MASK ? cells[term.target] : T(0);
        sum = plus_product(sum, cells[term.left], cells[term.pivot] * conjugate_if(control & CONJUGATES, cells[term.right]));
        if (control & LANES_MASK) {
            UNROLL_BY(1) for (int mask = 1 << (control & LANES_MASK) >> 2; mask; mask /= 2) sum = sum + shuffle_xor(sum, mask);
            if (term.target) cells[term.target] = term.target <= last_pivot ? reciprocal_of(before - sum, is_symmetric) : before - sum;
            sum = 0;
        }
        UNROLL_BY(1) for (int levels = control >> LEVELS_SHIFT; levels; levels--) __syncthreads();
    }
}

#define EACH_BELOW(at, end) for (int at = threadIdx.x; at < end; at += blockDim.x)

INLINE void factor(const Task &t, i64 system, T *cells, Shared &s) {
    const int n = t.a.n, stored = t.count - n - 1;
    EACH_BELOW(at, stored) cells[at + 1] = 0;
    __syncthreads();
    UNROLL_BY(2) EACH_BELOW(at, t.placements.count) place_entry(t.placements, at, &t.values(system), cells);
    __syncthreads();
    follow(t.elimination, cells, n, t.is_symmetric);
    EACH_BELOW(j, n) if (has_failed(cells[j + 1], t.is_definite)) report(s.info, j + 1);
    if (t.factors.data) EACH_BELOW(at, stored) t.factors(system, t.stored[at]) = cells[at + 1];
}

INLINE void solve(const Task &t, i64 system, i64 col, T *cells, Shared &s) {
    const int n = t.a.n;
    const T *const b = &t.b(system, 0, col);
    T *const x = &t.x(system, 0, col), *const y = cells + t.count - n;
    __syncthreads();
    if (threadIdx.x < MOST_SOLVES) s.errors[threadIdx.x] = {};
    UNROLL_BY(1) for (int done = 0;; done++) {
        UNROLL_BY(2) EACH_BELOW(j, n) {
            const Line line = t.a.lines[j];
            y[line.given] = scaled_rhs(t.a, line, done ? y[line.given] : b[line.given * t.b.row_step]);
        }
        __syncthreads();
        follow(t.substitution, cells, 0, false);
        UNROLL_BY(2) EACH_BELOW(j, n) {
            const Line line = t.a.lines[j];
            T &element = x[line.solved * t.x.row_step];
            element = unscaled_solution(t.a, line, y[line.given] * cells[j + 1]) + (done ? element : T(0));
        }
        __syncthreads();
        find_residual(t.a, &t.values(system), b, t.b.row_step, x, t.x.row_step, y, 0, blockDim.x, s.errors[done]);
        __syncthreads();
        if (needs_refinement(done + 1, s.errors[done], s.errors[larger(done - 1, 0)])) continue;
        if (threadIdx.x == 0 && !s.errors[done].is_accurate()) report(s.info, n + 1);
        return;
    }
}

extern "C" __global__ void LAUNCH_BOUNDS(MOST_THREADS, 1) vs_walk_levels(const Task t) {
    Shared &s = shared_as<Shared>();
    T *const cells = ON_CHIP ? shared_after<Shared, T>() : &t.scratch(blockIdx.x);
    UNROLL_BY(1) for (i64 system = blockIdx.x; system < t.batch; system += gridDim.x) {
        if (threadIdx.x == 0) {
            cells[0] = 0;
            s.info = 0;
        }
        if (t.placements.all) factor(t, system, cells, s);
        else UNROLL_BY(4) EACH_BELOW(at, t.count - t.a.n - 1) cells[at + 1] = t.factors(system, t.stored[at]);
        UNROLL_BY(1) for (i64 col = 0; col < t.nrhs; col++) solve(t, system, col, cells, s);
        __syncthreads();
        if (threadIdx.x == 0) t.info(system) = s.info;
    }
}

// The cpu's sparse direct solver, for one system. Its tree, its factors and its refinement are the GPU's.
#include "sparse/fronts.cuh"

constexpr int STRIPE = 128;  // columns of a symmetric front that one product updates

// C += A Bᵀ, by CBLAS.
static void add_product(const void *gemm, int m, int n, int k, const T *a, int lda, const T *b, int ldb, T *c, int ldc) {
    enum { COLUMN_MAJOR = 102, AS_IT_IS = 111, TRANSPOSED = 112 };
    const T number = 1;
#if COMPLEX
    const auto one = &number;
#else
    const auto one = number;
#endif
    typedef void Gemm(int, int, int, int, int, int, decltype(one), const T *, int, const T *, int, decltype(one), T *, int);
    ((Gemm *)gemm)(COLUMN_MAJOR, AS_IT_IS, TRANSPOSED, m, n, k, one, a, lda, b, ldb, one, c, ldc);
}

static void subtract_multiple(T *__restrict y, const T *__restrict x, T factor, int first, int end) {
    for (int i = first; i < end; i++) y[i] = y[i] - x[i] * factor;
}

// `square` has room for the largest front, `multipliers` for the `block` pivots that update it at once, and `places` for a column.
struct Factorise { Tree tree; Placements placements; i64 length, block, is_definite; const T *values; T *factors, *updates, *square, *multipliers; int *places, *info; const void *gemm; };

// Calls visit(transposed, row, col, number) for the elements of `square` that the factors or the update keep.
template <class Visit> INLINE void each_kept(const Factorise &t, const Front &f, int end, Visit visit) {
    for (int j = 0; j < end; j++) {
        for (int i = j; i < f.order; i++) visit(false, i, j, t.square[i + i64(j) * f.order]);
        if (t.tree.upper) for (int i = j + 1; i < f.order; i++) visit(true, i, j, t.square[j + i64(i) * f.order]);
    }
}

static void assemble(const Factorise &t, const Front &f) {
    memset((void *)t.square, 0, sizeof(T) * f.order * f.order);
    each_kept(t, f, f.pivots, [&](bool transposed, int i, int j, T &x) { x = element_of(t.tree, f, t.factors, t.updates, transposed, i, j); });
    for (int number = 0; number < f.children; number++) {
        const Child child = t.tree.children[f.child + number];
        for (int i = 0; i < f.order; i++) if (const int row = t.tree.maps[child.map + i]; row >= 0) t.places[row] = i;
        for (int j = 0; j < child.size; j++) for (int i = t.tree.upper ? 0 : j; i < child.size; i++) {
            T &x = t.square[t.places[i] + i64(t.places[j]) * f.order];
            x = x + t.updates[child.update + in_update(child.size, i < j, larger(i, j), smaller(i, j))];
        }
    }
}

static void eliminate(const Factorise &t, const Front &f, int first, int end) {
    const int m = f.order;
    const bool is_symmetric = !t.tree.upper;
    auto column = [&](int j) { return t.square + i64(j) * m; };
    for (int k = first; k < end; k++) {
        const T reciprocal = t.factors[f.first + k] = reciprocal_of(column(k)[k], is_symmetric);
        if (has_failed(reciprocal, t.is_definite)) report(*t.info, f.first + k + 1);
        T *const multipliers = t.multipliers + i64(k - first) * m;
        for (int j = k + 1; j < (is_symmetric ? end : m); j++) {
            const T factor = (is_symmetric ? conjugate(column(k)[j]) : column(j)[k]) * reciprocal;
            multipliers[j] = -factor;
            if (!is_zero(factor)) subtract_multiple(column(j), column(k), factor, is_symmetric ? j : k + 1, j < end ? m : end);
        }
        if (is_symmetric) for (int j = end; j < m; j++) multipliers[j] = -(conjugate(column(k)[j]) * reciprocal);
    }
    for (int left = end, width = is_symmetric ? STRIPE : m; left < m; left += width)
        add_product(t.gemm, m - left, smaller(width, m - left), end - first, column(first) + left, m, t.multipliers + left, m, column(left) + left, m);
}

extern "C" void EXPORTED(DTYPE, factor_fronts)(const Factorise *task) {
    const Factorise t = *task;
    memset((void *)t.factors, 0, sizeof(T) * t.length);
    for (i64 at = 0; at < t.placements.count; at++) place_entry(t.placements, at, t.values, t.factors);
    for (const Front *f = t.tree.fronts; f < t.tree.fronts + t.tree.count; f++) {
        assemble(t, *f);
        for (int first = 0; first < f->pivots; first += t.block) eliminate(t, *f, first, smaller<int>(first + t.block, f->pivots));
        each_kept(t, *f, f->order, [&](bool transposed, int i, int j, T x) { element_of(t.tree, *f, t.factors, t.updates, transposed, i, j) = x; });
    }
}

// `y` and `residual` have n elements, and `part` those of the largest front.
struct Substitute { Tree tree; System a; i64 nrhs, transposed; const T *values, *factors; View<T> b, x; T *y, *residual, *part; int *info; };

static void substitute(const Substitute &t) {
    auto panel = [&](const Front &f, bool is_upper, int j) { return t.factors + f.panel + is_upper * t.tree.upper + i64(j) * f.order; };
    auto gather = [&](const Front &f) { for (int i = 0; i < f.order; i++) t.part[i] = t.y[row_in_matrix(t.tree, f, i)]; };
    for (i64 number = 0; number < t.tree.count; number++) {
        const Front f = t.tree.fronts[number];
        gather(f);
        for (int j = 0; j < f.pivots; j++) {
            t.part[j] = t.part[j] * t.factors[f.first + j];
            subtract_multiple(t.part, panel(f, t.transposed, j), t.part[j], j + 1, f.order);
        }
        for (int i = 0; i < f.order; i++) t.y[row_in_matrix(t.tree, f, i)] = t.part[i];
    }
    for (i64 number = t.tree.count - 1; number >= 0; number--) {
        const Front f = t.tree.fronts[number];
        gather(f);
        for (int j = f.pivots - 1; j >= 0; j--) {
            const T *const row = panel(f, !t.transposed, j);
            T sum = 0;
            for (int i = f.order - 1; i > j; i--) sum = sum + conjugate_if(!t.tree.upper, row[i]) * t.part[i];
            t.y[f.first + j] = t.part[j] = t.part[j] - sum * t.factors[f.first + j];
        }
    }
}

static void solve_and_refine(const Substitute &t, i64 col) {
    Errors errors = {}, before;
    int done = 0;
    do {
        for (int j = 0; j < t.a.n; j++) {
            const Line line = t.a.lines[j];
            t.y[j] = scaled_rhs(t.a, line, done ? t.residual[line.given] : t.b(0, line.given, col));
        }
        substitute(t);
        for (int j = 0; j < t.a.n; j++) {
            T &x = t.x(0, t.a.lines[j].solved, col);
            x = unscaled_solution(t.a, t.a.lines[j], t.y[j]) + (done ? x : T(0));
        }
        before = errors;
        errors = {};
        for (int i = 0; i < t.a.n; i++) {
            RowSums sums = {};
            sums.add(t.a, t.a.starts[i], t.a.starts[i + 1], 1, t.values, &t.x(0, 0, col), t.x.row_step);
            t.residual[i] = errors.note(sums, t.a.starts[i + 1] - t.a.starts[i], t.b(0, i, col), t.x(0, i, col));
        }
    } while (needs_refinement(++done, errors, before));
    if (!errors.is_accurate()) report(*t.info, t.a.n + 1);
}

extern "C" void EXPORTED(DTYPE, solve_fronts)(const Substitute *task) {
    for (i64 col = 0; col < task->nrhs; col++) solve_and_refine(*task, col);
}

// gesv, posv, inverse and det: a factorisation in registers, and what follows from it, in one launch.
//
// The team leaves its factors in shared memory (see lu.cuh, or with MIRRORED cholesky.cuh), and then takes the
// right-hand sides into its registers, SLAB columns at a time.
#include "common/determinant.cuh"
#include "small/substitution.cuh"
#if MIRRORED
#include "small/cholesky.cuh"
#else
#include "small/lu.cuh"
#endif

enum { SOLUTION, INVERSE, DETERMINANT };  // the RESULT
constexpr int SIDES = ceil_div(SLAB, TEAM_COLS), SOLVED_ROWS = RESULT == DETERMINANT ? 1 : M;

// `factors` and `ipiv` are written where they are given. `x` gets the solution for the `cols` columns of `b`.
struct Task {
    Sizes sizes;
    View<T> source, factors;
    View<int> ipiv, info;
    i64 first_row, cols;
    i64 conjugated;  // whether to solve with the conjugate of the matrix
    View<T> b, x;
    View<R> logarithm;
};

struct Shared {
    Factoring factoring;
    Tile<T, SOLVED_ROWS, SLAB> sides;
    Tile<Divisor<T>, SOLVED_ROWS> diagonal;
    Tile<int, MIRRORED ? 1 : SOLVED_ROWS> origins;
};

INLINE View<T> from_column(View<T> view, i64 first) {
    view.data += first * view.col_step;
    return view;
}

INLINE void solve_slab(Shared &shared, const Task &task, Share share, Length m, i64 first, Length width) {
    auto holds = [&](int p, int q) { return holds_row(m, p) && width.has(col_of(q)); };
    T x[P][SIDES];
    EACH_P(p, 0) {
        const int i = !MIRRORED && holds_row(m, p) ? shared.origins(row_of(p)) : row_of(p);
        UNROLL for (int q = 0; q < SIDES; q++)
            x[p][q] = !holds(p, q) ? T(0) : RESULT == INVERSE ? T(i == first + col_of(q)) : conjugate_if(task.conjugated, shared.sides(i, col_of(q)));
    }
    substitute<MIRRORED ? DIVIDING : UNIT, DIVIDING>(shared.factoring.stage.tile, shared.diagonal, x, m);
    team_sync();  // rows are stored where other threads loaded them
    EACH_P(p, 0) UNROLL for (int q = 0; q < SIDES; q++)
        if (holds(p, q)) shared.sides(row_of(p), col_of(q)) = conjugate_if(task.conjugated, x[p][q]);
    block_sync();
    shared.sides.flush(share, from_column(task.x, first), m, width);
}

KERNEL(direct) {
    Shared &shared = shared_as<Shared>();
    Factoring &factoring = shared.factoring;
    auto &a = factoring.stage.tile;
    auto width_from = [&](i64 first) { return part(smaller<i64>(task.cols - first, SLAB)); };
    if (RESULT == SOLUTION) shared.sides.fetch(share, task.b, m, width_from(0));
#if MIRRORED
    const bool writes_above = task.factors.data && task.factors.data != task.source.data;
    const int info = factor(factoring, share, task.source, task.factors, writes_above, false, m);
    block_sync();
    if (task.factors.data) a.flush(share, task.factors, m, m, up_to(writes_above ? N : 0));
#else
    const int info = factor(factoring, share, task.source, task.factors, task.first_row, m, m, m);
    block_sync();
    if (task.factors.data) a.flush(share, task.factors, m, m);
    if (task.ipiv.data) factoring.ipiv.flush(share, task.ipiv, m);
    if (RESULT == DETERMINANT) {
        if (member() || !share.has(team())) return;
        Determinant product;
        UNROLL_BY(4) for (int k = 0; k < m.own; k++) product.multiply(factoring.ipiv(k) - task.first_row == k ? a(k, k) : -a(k, k));
        return product.store(task.x, task.logarithm, share.first + team());
    }
    for (int i = member(); i < m.own; i += TEAM) shared.origins(i) = origin_of(factoring.ipiv, m.own, i, task.first_row);
#endif
    report_info(task.sizes, share, task.info, info);
    for (int i = member(); i < m.own; i += TEAM) shared.diagonal(i) = divide_by(a(i, i));
    UNROLL_BY(1) for (i64 first = 0; first < task.cols; first += SLAB) {
        block_sync();
        if (RESULT == SOLUTION && first) {
            shared.sides.fetch(share, from_column(task.b, first), m, width_from(first));
            await_tiles();
        }
        solve_slab(shared, task, share, m, first, width_from(first));
    }
}

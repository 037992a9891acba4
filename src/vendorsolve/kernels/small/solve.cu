// trsm, getrs and potrs: substitution with a square matrix in shared memory, on right-hand sides in registers (see
// registers.cuh). A block takes a slab of N columns.
//
// FORWARD, BACKWARD and MIRRORED are as in substitution.cuh. PIVOTS is 0, or 1 to swap rows beforehand, or 2 to swap
// them back afterwards.
#include "common/factor.cuh"
#include "small/substitution.cuh"

enum { NO_SWAPS, SWAPS_FIRST, SWAPS_LAST };
constexpr bool DIVIDES = FORWARD == DIVIDING || BACKWARD == DIVIDING;

struct Task {
    Sizes sizes;
    i64 cols;
    View<T> a, b, source;
    View<int> ipiv;
    i64 first_row;
    i64 conjugated;  // whether to solve with the conjugate of a
    Factor alpha;
};

struct Shared {
    Tile<T, M, M> a;
    Stage stage;
    Tile<Divisor<T>, DIVIDES ? M : 1> diagonal;
    Tile<int, PIVOTS ? M : 1> ipiv, origins;
};

INLINE bool is_read(int i, int j) { return i > j ? FORWARD : i < j ? BACKWARD && !MIRRORED : DIVIDES; }

KERNEL(solve) {
    Shared &shared = shared_as<Shared>();
    const Slab slab(task.sizes, task.cols);
    const View<T> b = slab.of(task.b), source = slab.of(task.source);

    shared.a.fetch(share, task.a, m, m, [](int i, int j) { return is_read(i, j); });
    shared.stage.fetch(share, source, m, slab.width);
    if (PIVOTS) shared.ipiv.fetch(share, task.ipiv, m);
    const T alpha = value_of(task.alpha);
    await_tiles();
    for (int i = member(); i < m.own; i += TEAM) {
        if (DIVIDES) shared.diagonal(i) = divide_by(shared.a(i, i));
        if (PIVOTS) shared.origins(i) = origin_of(shared.ipiv, m.own, i, task.first_row);
    }
    team_sync();

    Registers x;
    const bool is_scaled = !PIVOTS && !MIRRORED && !is_zero(alpha - T(1));
    EACH_P(p, 0) {
        const int i = PIVOTS == SWAPS_FIRST && holds_row(m, p) ? shared.origins(row_of(p)) : row_of(p);
        EACH_Q(q, 0) x[p][q] = holds_row(m, p) && slab.width.has(col_of(q)) ? shared.stage.at(share, source, i, col_of(q)) : T(0);
    }
    EACH_P(p, 0) EACH_Q(q, 0) x[p][q] = conjugate_if(task.conjugated, is_scaled ? x[p][q] * alpha : x[p][q]);

    substitute<FORWARD, BACKWARD>(shared.a, shared.diagonal, x, m);

    if (PIVOTS) team_sync();  // rows are stored where other threads loaded them
    const bool is_cleared = is_scaled && is_zero(alpha);  // BLAS then reads neither matrix
    EACH_P(p, 0) if (holds_row(m, p)) {
        const int i = PIVOTS == SWAPS_LAST ? shared.origins(row_of(p)) : row_of(p);
        EACH_Q(q, 0) if (slab.width.has(col_of(q)))
            shared.stage.at(share, b, i, col_of(q)) = is_cleared ? T(0) : conjugate_if(task.conjugated, x[p][q]);
    }
    shared.stage.flush(share, b, m, slab.width);
}

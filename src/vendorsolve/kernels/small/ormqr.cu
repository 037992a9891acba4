// C = Q C, or Q' C if ADJOINT. The reflectors are in shared memory, and a slab of N columns of C is in registers
// (see registers.cuh). The team synchronises only to fill and to empty tiles.
#include "small/reflect.cuh"

struct Task {
    Sizes sizes;
    i64 cols;
    View<T> a, tau, c, source;
    i64 conjugated;  // whether to apply the conjugate of Q or Q'
};

struct Shared {
    Tile<T, M, K> a;
    Tile<T, K> tau;
    Stage stage;
};

INLINE void apply(Shared &shared, Registers &c, Length m, int p0, int k) {
    T v[P];
    read_reflector(v, shared.a, m, p0, k);
    reflect(c, v, conjugate_if(ADJOINT, shared.tau(k)), {p0, p0}, k, {0, 0}, 0);
}

KERNEL(ormqr) {
    Shared &shared = shared_as<Shared>();
    const Slab slab(task.sizes, task.cols);
    const View<T> target = slab.of(task.c), source = slab.of(task.source);
    shared.a.fetch(share, task.a, m, depth, [](int i, int j) { return i > j; });
    shared.tau.fetch(share, task.tau, depth);
    shared.stage.fetch(share, source, m, slab.width);
    await_tiles();

    Registers c;
    auto holds = [&](int p, int q) { return holds_row(m, p) && slab.width.has(col_of(q)); };
    EACH_Q(q, 0) EACH_P(p, 0)
        c[p][q] = holds(p, q) ? conjugate_if(task.conjugated, shared.stage.at(share, source, row_of(p), col_of(q))) : T(0);

    if (ADJOINT) EACH_STEP(k, base, K, depth, TEAM_ROWS) apply(shared, c, m, base / TEAM_ROWS, k);
    else EACH_STEP_BACK(k, base, K, depth, TEAM_ROWS) apply(shared, c, m, base / TEAM_ROWS, k);

    EACH_Q(q, 0) EACH_P(p, 0) if (holds(p, q))
        shared.stage.at(share, target, row_of(p), col_of(q)) = conjugate_if(task.conjugated, c[p][q]);
    shared.stage.flush(share, target, m, slab.width);
}

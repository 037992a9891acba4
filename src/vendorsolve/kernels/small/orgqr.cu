// Forms Q from reflectors, with K = N: they wait in shared memory, and are applied, last first, to an identity in registers
// (see registers.cuh). The team synchronises only to fill and to empty the tile.
#include "small/reflect.cuh"

struct Task { Sizes sizes; View<T> a, source, tau; };

struct Shared {
    Tile<T, M, N> a;
    Tile<T, K> tau;
};

KERNEL(orgqr) {
    Shared &shared = shared_as<Shared>();
    shared.a.fetch(share, task.source, m, depth, [](int i, int j) { return i > j; });
    shared.tau.fetch(share, task.tau, depth);
    await_tiles();

    Registers a;
    EACH_Q(q, 0) EACH_P(p, 0) a[p][q] = T(row_of(p) == col_of(q));
    EACH_STEP_BACK(k, base, K, depth, STEP) {
        T v[P];
        read_reflector(v, shared.a, m, base / TEAM_ROWS, k);
        reflect(a, v, shared.tau(k), span_of<TEAM_ROWS>(base), k, span_of<TEAM_COLS>(base), k);
    }

    team_sync();
    EACH_Q(q, 0) EACH_P(p, 0) if (has_row(p) && has_col(q)) shared.a(row_of(p), col_of(q)) = a[p][q];
    block_sync();
    shared.a.flush(share, task.a, m, n);
}

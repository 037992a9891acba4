// Forms Q from K reflectors: they wait in shared memory, and are applied, last first, to an identity in registers
// (see registers.cuh). The team synchronises only to fill and to empty the tile.
#include "small/reflect.cuh"

struct Task { i64 batch; View<T> a, source, tau; };

struct Shared {
    Tile<T, M, N> a;
    Tile<T, K> tau;
};

KERNEL(orgqr) {
    Shared &shared = shared_as<Shared>();
    const Share share(task.batch, blockIdx.x);
    shared.a.fetch(share, task.source, [](int i, int j) { return i > j && (K == N || j < K); });
    shared.tau.fetch(share, task.tau);
    await_tiles();

    Registers a;
    EACH_Q(q, 0) EACH_P(p, 0) a[p][q] = T(row_of(p) == col_of(q));
    EACH_STEP_BACK(k, base, K, STEP) {
        T v[P];
        read_reflector(v, shared.a, base / TEAM_ROWS, k);
        reflect(a, v, shared.tau(k), span_of<TEAM_ROWS>(base), k, span_of<TEAM_COLS>(base), k);
    }

    team_sync();
    EACH_Q(q, 0) EACH_P(p, 0) if (has_row(p) && has_col(q)) shared.a(row_of(p), col_of(q)) = a[p][q];
    block_sync();
    shared.a.flush(share, task.a);
}

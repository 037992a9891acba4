// Reduces a matrix in shared memory to Hessenberg form (see reduction.cuh).
#include "common/reduction.cuh"
#include "small/sizes.cuh"

struct Task { Sizes sizes; View<T> a, source, tau; };

struct Shared {
    Tile<T, N, N> a;
    Tile<T, N> tau, v;
};

KERNEL(gehrd) {
    Shared &shared = shared_as<Shared>();
    shared.a.fetch(share, task.source, n, n);
    await_tiles();
    to_hessenberg(matrix_in(shared.a), n.own, &shared.tau(0), &shared.v(0));
    block_sync();
    shared.a.flush(share, task.a, n, n);
    shared.tau.flush(share, task.tau, part(n.own - 1));
}

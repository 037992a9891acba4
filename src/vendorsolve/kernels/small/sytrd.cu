// Reduces a lower triangle to tridiagonal form (see reduction.cuh). The matrix is mirrored, and held in shared
// memory, or in global scratch if STREAMED.
#include "common/reduction.cuh"

constexpr int SCRATCH_LD = ceil_div(N, 8) * 8;

struct Task { i64 batch; View<T> a, source; View<R> d, e; View<T> tau; View<int> info; View<T> scratch; };

struct Shared {
    Tile<T, STREAMED ? 1 : N, STREAMED ? 1 : N> a;
    Tile<R, N> d;
    Tile<R, N - 1> e;
    Tile<T, N - 1> tau;
    Tile<T, N> v, w;
};

template <class Square> INLINE void reduce(Shared &shared, Square a) {
    await_tiles();
    mirror(a, N, true);
    tridiagonalise(a, N, &shared.d(0), &shared.e(0), &shared.tau(0), &shared.v(0), &shared.w(0));
    EACH_OWN(i, 0, N) a(i, i) = shared.d(i);
    block_sync();
}

KERNEL(sytrd) {
    Shared &shared = shared_as<Shared>();
    const Share share(task.batch, blockIdx.x);
    auto is_lower = [](int i, int j) { return i >= j; };
    if constexpr (STREAMED) {
        const Matrix<SCRATCH_LD> a{&task.scratch(share.first)};
        each_element<N, N>(share, task.source, [&](int, int i, int j, T &x) { if (is_lower(i, j)) a(i, j) = x; });
        reduce(shared, a);
        each_element<N, N>(share, task.a, [&](int, int i, int j, T &x) { if (is_lower(i, j)) x = a(i, j); });
    } else {
        shared.a.fetch(share, task.source, is_lower);
        reduce(shared, matrix_in(shared.a));
        shared.a.flush(share, task.a, is_lower);
    }
    shared.d.flush(share, task.d);
    shared.e.flush(share, task.e);
    shared.tau.flush(share, task.tau);
    share.report(task.info, 0);
}

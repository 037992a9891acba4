// Reduces a lower triangle to tridiagonal form (see reduction.cuh). The matrix is mirrored, and held in shared
// memory, or in global scratch if STREAMED.
#include "common/reduction.cuh"
#include "small/sizes.cuh"

constexpr int SCRATCH_LD = ceil_div(N, 8) * 8;

struct Task { Sizes sizes; View<T> a, source; View<R> d, e; View<T> tau; View<int> info; View<T> scratch; };

struct Shared {
    Tile<T, STREAMED ? 1 : N, STREAMED ? 1 : N> a;
    Tile<R, N> d;
    Tile<R, N - 1> e;
    Tile<T, N - 1> tau;
    Tile<T, N> v, w;
};

template <class Square> INLINE void reduce(Shared &shared, Square a, int n) {
    await_tiles();
    mirror(a, n, true);
    tridiagonalise(a, n, &shared.d(0), &shared.e(0), &shared.tau(0), &shared.v(0), &shared.w(0));
    EACH_OWN(i, 0, n) a(i, i) = shared.d(i);
    block_sync();
}

KERNEL(sytrd) {
    Shared &shared = shared_as<Shared>();
    auto is_lower = [](int i, int j) { return i >= j; };
    if constexpr (STREAMED) {
        const Matrix<SCRATCH_LD> a{&task.scratch(share.first)};
        each_element<N, N>(share, task.source, n, n, [&](int, int i, int j, T &x) { if (is_lower(i, j)) a(i, j) = x; });
        reduce(shared, a, n.own);
        each_element<N, N>(share, task.a, n, n, [&](int, int i, int j, T &x) { if (is_lower(i, j)) x = a(i, j); });
    } else {
        shared.a.fetch(share, task.source, n, n, is_lower);
        reduce(shared, matrix_in(shared.a), n.own);
        shared.a.flush(share, task.a, n, n, is_lower);
    }
    shared.d.flush(share, task.d, n);
    shared.e.flush(share, task.e, part(n.own - 1));
    shared.tau.flush(share, task.tau, part(n.own - 1));
    share.report(task.info, 0);
}

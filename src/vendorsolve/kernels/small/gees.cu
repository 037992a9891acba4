// The Schur form, whole, in shared memory: scale, isolate eigenvalues (see balance.cuh), reduce to Hessenberg form (see
// reduction.cuh), and iterate (see schur.cuh).
#include "common/balance.cuh"
#include "small/schur.cuh"
#include "small/sizes.cuh"

static_assert(TEAM == 1 || TEAMS == 1, "each matrix takes its own branches, so teams that synchronise cannot share a wavefront");

struct Task { Sizes sizes; View<T> a, source, z; View<Complex> w; View<int> info; i64 not_finite; };

struct Shared {
    Tile<T, N, N> h, z;
    Tile<T, N> tau, v;
    Tile<Complex, N> w;
    Tile<R, N> max_abs;
    Tile<int, N> origins;
};

KERNEL(gees) {
    Shared &shared = shared_as<Shared>();
    const auto h = matrix_in(shared.h), z = matrix_in(shared.z);
    const i64 matrix = share.first + team();

    shared.h.fetch(share, task.source, n, n);
    await_tiles();
    if (!share.has(team())) return;
    const Bits peak = normalise(h, n.own, n.own, &shared.max_abs(0));
    const Scale scale = scale_into_range(peak);
    isolate(h, n.own, &shared.origins(0), reinterpret_cast<int *>(&shared.max_abs(0)));
    const int unconverged = to_schur<true>(h, z, n.own, &shared.tau(0), &shared.v(0), &shared.w(0), from_bits(peak) * scale.down);

    const bool is_finite = peak < INFINITE_BITS;
    const R factor = is_finite ? 1 : not_a_number();
    EACH_OWN(i, 0, n.own) {
        task.w(matrix, i) = shared.w(i) * (factor * scale.up);
        UNROLL_BY(AHEAD) for (int j = 0; j < n.own; j++) {
            task.a(matrix, i, j) = h(i, j) * (factor * scale.up);
            if (task.z.data) task.z(matrix, shared.origins(i), j) = z(i, j) * factor;
        }
    }
    share.report(task.info, is_finite ? unconverged : int(task.not_finite));
}

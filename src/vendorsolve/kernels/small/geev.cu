// A general eigenproblem, whole, in shared memory: scale, balance (see balance.cuh), reduce to Hessenberg form (see
// reduction.cuh), iterate to the Schur form (see schur.cuh), and solve for its vectors (see eigenvectors.cuh).
#include "common/balance.cuh"
#include "small/eigenvectors.cuh"
#include "small/schur.cuh"
#include "small/sizes.cuh"
#include "common/unit_length.cuh"

static_assert(TEAM == 1 || TEAMS == 1, "each matrix takes its own branches, so teams that synchronise cannot share a wavefront");

struct Task { Sizes sizes; View<T> source; View<Complex> w, vl, vr; View<int> info; i64 not_finite; };

struct Shared {
    Tile<T, N, N> h;
    Tile<T, N, VECTORS ? N : 1> z;
    Tile<T, N> tau, v;
    Tile<Complex, N> w;
    Tile<R, N> max_abs, scales;
    Tile<int, N> origins;
};

// Takes the Schur form's vectors back through z and the balancing. `factor` is 1 or NaN.
INLINE void write_vectors(Shared &shared, int n, View<Complex> to, i64 matrix, bool are_left, R factor) {
    const auto h = matrix_in(shared.h), z = matrix_in(shared.z);
    const Schur<decltype(h)> t = {h, n, &shared.w(0), are_left};
    EACH_OWN(last, 0, n) if (!t.starts_pair(last)) {
        const Eigenvector<decltype(t)> x(t, last);
        auto at = [&](i64 i) -> Complex & { return to(matrix, i, t.place(last)); };
        UNROLL_BY(1) for (int i = 0; i < n; i++) {
            Complex sum = 0;
            UNROLL_BY(1) for (int k = 0; k <= last; k++) sum = plus_product(sum, are_left ? conjugate(x[k]) : x[k], z(i, t.place(k)));
            at(shared.origins(i)) = sum * (are_left ? factor / shared.scales(i) : factor * shared.scales(i));
        }
        to_unit_length<1>(at, n);
        if (x.top < last) UNROLL_BY(1) for (int i = 0; i < n; i++) to(matrix, i, t.place(x.top)) = conjugate(at(i));
    }
    team_sync();
}

KERNEL(geev) {
    Shared &shared = shared_as<Shared>();
    const auto h = matrix_in(shared.h), z = matrix_in(shared.z);
    const i64 matrix = share.first + team();

    shared.h.fetch(share, task.source, n, n);
    await_tiles();
    if (!share.has(team())) return;
    // Scaling down waits until after the balancing, which may make a small entry large.
    const Bits peak = normalise(h, n.own, n.own, &shared.max_abs(0), EXPONENT_BIAS);
    even_out(h, n.own, isolate(h, n.own, &shared.origins(0), reinterpret_cast<int *>(&shared.max_abs(0))), &shared.scales(0));
    const Bits balanced_peak = normalise(h, n.own, n.own, &shared.max_abs(0));

    to_hessenberg(h, n.own, &shared.tau(0), &shared.v(0));
    if (VECTORS) form_product(z, n.own, n.own, 1, n.own, h, &shared.tau(0), &shared.v(0));
    EACH_OWN(i, 2, n.own) UNROLL_BY(1) for (int j = 0; j < i - 1; j++) h(i, j) = 0;
    team_sync();
    const int unconverged = iterate(h, z, n.own, &shared.w(0), from_bits(balanced_peak) * scale_into_range(balanced_peak).down);

    const bool is_finite = peak < INFINITE_BITS;
    const R factor = is_finite ? 1 : not_a_number();
    EACH_OWN(i, 0, n.own) task.w(matrix, i) = shared.w(i) * (factor * scale_into_range(balanced_peak).up) * scale_into_range(peak, EXPONENT_BIAS).up;
    if (VECTORS) UNROLL_BY(1) for (int are_left = 0; are_left < 2; are_left++)
        if (const View<Complex> to = are_left ? task.vl : task.vr; to.data) write_vectors(shared, n.own, to, matrix, are_left, factor);
    share.report(task.info, is_finite ? unconverged : int(task.not_finite));
}

// A general eigenproblem, whole, in shared memory: scale, balance (see balance.cuh), reduce to Hessenberg form (see
// reduction.cuh), iterate to the Schur form (see schur.cuh), and solve for its vectors (see eigenvectors.cuh). Where
// the balancing has ruined those, it starts again without its scaling.
#include "common/balance.cuh"
#include "common/residual.cuh"
#include "small/eigenvectors.cuh"
#include "small/schur.cuh"
#include "small/sizes.cuh"
#include "common/unit_length.cuh"

static_assert(TEAM == 1 || TEAMS == 1, "each matrix takes its own branches, so teams that synchronise cannot share a wavefront");

constexpr R HARMLESS_SCALING = 4;  // a residual grows at most by the ratio of two scales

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

// Whether the scaling has left a vector with a large residual against the caller's matrix, whose peak is given.
INLINE bool has_ruined_vectors(const Task &task, Shared &shared, int n, i64 matrix, Bits peak) {
    R least = 1, most = 1;
    UNROLL_BY(AHEAD) for (int i = 0; i < n; i++) {
        least = smaller(least, shared.scales(i));
        most = larger(most, shared.scales(i));
    }
    if (most <= HARMLESS_SCALING * least) return false;

    const R down = Scale(peak).down;
    EACH_OWN(j, 0, n) {
        R worst = 0, norm = 0;
        UNROLL_BY(1) for (int are_left = 0; are_left < 2; are_left++) if (const View<Complex> x = are_left ? task.vl : task.vr; x.data) {
            const View<T> a = are_left ? transposed(task.source) : task.source;
            auto element = [&](int k) { return are_left ? conjugate(x(matrix, k, j)) : x(matrix, k, j); };
            R residual = norm = 0;
            UNROLL_BY(1) for (int i = 0; i < n; i++) {
                Complex sum = element(i) * (task.w(matrix, j) * -down);
                UNROLL_BY(AHEAD) for (int k = 0; k < n; k++) {
                    const T entry = a(matrix, i, k) * down;
                    sum = plus_product(sum, element(k), entry);
                    norm += squared(entry);
                }
                residual += squared(sum);
            }
            worst += residual;
        }
        shared.max_abs(j) = !(worst <= squared(MOST_RESIDUAL * 2 * EPSILON) * norm);
    }
    team_sync();
    unsigned has_any = 0;
    EACH_LANE(j, 0, n) has_any |= shared.max_abs(j) != 0;
    return lanes_max<LANES>(has_any);
}

KERNEL(geev) {
    Shared &shared = shared_as<Shared>();
    const auto h = matrix_in(shared.h), z = matrix_in(shared.z);
    const i64 matrix = share.first + team();

    shared.h.fetch(share, task.source, n, n);
    await_tiles();
    if (!share.has(team())) return;
    UNROLL_BY(1) for (bool is_scaled = true;; is_scaled = false) {
        // Scaling down waits until after the balancing, which may make a small entry large.
        const Bits peak = normalise(h, n.own, n.own, &shared.max_abs(0), EXPONENT_BIAS);
        const Core core = isolate(h, n.own, &shared.origins(0), reinterpret_cast<int *>(&shared.max_abs(0)));
        even_out(h, n.own, is_scaled ? core : Core{}, &shared.scales(0));
        const Bits balanced_peak = normalise(h, n.own, n.own, &shared.max_abs(0));
        const Scale scale = scale_into_range(balanced_peak);
        const int unconverged = to_schur<false>(h, z, n.own, &shared.tau(0), &shared.v(0), &shared.w(0), from_bits(balanced_peak) * scale.down);

        const bool is_finite = peak < INFINITE_BITS;
        const R factor = is_finite ? 1 : not_a_number();
        EACH_OWN(i, 0, n.own) task.w(matrix, i) = shared.w(i) * (factor * scale.up) * scale_into_range(peak, EXPONENT_BIAS).up;
        if (VECTORS) UNROLL_BY(1) for (int are_left = 0; are_left < 2; are_left++)
            if (const View<Complex> to = are_left ? task.vl : task.vr; to.data) write_vectors(shared, n.own, to, matrix, are_left, factor);
        share.report(task.info, is_finite ? unconverged : int(task.not_finite));
        if (!VECTORS || !has_ruined_vectors(task, shared, n.own, matrix, peak)) return;
        EACH_OWN(i, 0, n.own) UNROLL_BY(1) for (int j = 0; j < n.own; j++) h(i, j) = task.source(matrix, i, j);
        team_sync();
    }
}

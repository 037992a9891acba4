// A Hermitian eigenproblem, whole, in shared memory: scale, order, reduce to tridiagonal form (see reduction.cuh), run
// the implicit QR iteration (see iteration.cuh), and sort. With VECTORS the matrix's tile becomes the eigenvectors.
#include "small/diagonalise.cuh"
#include "small/jacobi.cuh"
#include "small/ordering.cuh"

// For a tiny matrix Jacobi's method is quicker, and needs no ordering to be accurate.
constexpr bool IN_REGISTERS = TEAM == 1 && N <= 4;
constexpr bool REFINES = N > 2 && !IN_REGISTERS;  // by jacobi.cuh; order 2 needs no reduction

struct Task { Sizes sizes; View<T> a, source; View<R> w; View<int> info; i64 lower, not_finite; };

struct Shared {
    Tile<T, N, N> a;
    Tile<T, N> tau, v, w;
    Tile<R, N> d, e, values, refined;
    Tile<Rotation, N> rotations;
    Tile<int, N> order;
    Tile<R, 1> vector_factor;
};

// One step with Wilkinson's shift, which chases a bulge from low to high.
INLINE void sweep(R *d, R *e, Rotation *rotations, int low, int high) {
    if (low) e[low - 1] = 0;
    const R half_gap = (d[high - 1] - d[high]) / 2, last = e[high - 1];
    const R shift = d[high] - last * (last / (half_gap + copysign(length_of(half_gap, last), half_gap)));
    Rotation by = {1, 1};
    R diagonal = d[low], lead = diagonal - shift, coupling = e[low], below = d[low + 1];
    UNROLL_BY(1) for (int i = low; i < high; i++) {
        // Loads for the next turn go first, so that the chain does not wait for them.
        const R next_coupling = e[i + 1], next_below = d[smaller(i + 2, high)];
        const R kept = by.c * coupling;
        R length;
        rotations[i] = by = rotation(lead, by.s * coupling, length);
        if (i > low) e[i - 1] = length;
        const R mixed = (below - diagonal) * by.s + 2 * by.c * kept, moved = by.s * mixed;
        d[i] = diagonal + moved;
        diagonal = below - moved;
        lead = by.c * mixed - kept;
        coupling = next_coupling;
        below = next_below;
    }
    d[high] = diagonal;
    e[high - 1] = lead;
}

KERNEL(syevd) {
    Shared &shared = shared_as<Shared>();
    const auto a = matrix_in(shared.a);
    R *d = &shared.d(0), *e = &shared.e(0);

    auto load = [&] {
        shared.a.fetch(share, task.source, n, n, [&](int i, int j) { return task.lower ? i >= j : i <= j; });
        await_tiles();
        mirror(a, n.own, task.lower);
        return normalise(a, n.own, n.own, d);
    };
    const Bits peak = load();
    const bool is_finite = peak < INFINITE_BITS;
    bool is_steep = false;
    int unconverged;
    if constexpr (IN_REGISTERS) {
        unconverged = !diagonalise(a, n.own, d);
    } else {
        const R down = scale_into_range(peak).down, norm = from_bits(peak) * down;
        R &flag = shared.vector_factor(0);  // these tiles' own use comes at the end
        int *const swaps = &shared.order(0);
        EACH_OWN(i, 0, n.own) d[i] = larger(fabs(real_part(a(i, i))), squared(d[i] * down) * quick_reciprocal(norm));
        team_sync();
        if (member() == 0) flag = choose_swaps<true>(d, n.own, n.own, norm, swaps) && is_finite && share.has(team());
        team_sync();
        is_steep = REFINES && flag != 0;
        if (REFINES && wave_ballot(is_steep)) {
            find_values<true>(a, n.own, n.own, &shared.refined(0), &shared.v(0), flag);
            load();
        }
        swap_lines(a, n.own, n.own, swaps, swaps);
        tridiagonalise(a, n.own, d, e, &shared.tau(0), &shared.v(0), &shared.w(0));
        if (VECTORS) {
            form_product(a, n.own, n.own, 1, n.own, a, &shared.tau(0), &shared.v(0));
            unswap_rows(a, n.own, swaps, n.own);
        }

        Progress progress(n.own, is_finite && share.has(team()) ? norm : 1 / SMALLEST_NORMAL);
        while (progress.advance(d, e)) {
            team_sync();
            if (progress.is_active() && member() == 0) sweep(d, e, &shared.rotations(0), progress.low, progress.high);
            team_sync();
            if (VECTORS && progress.is_active()) EACH_OWN(i, 0, n.own) rotate(a.row(i), &shared.rotations(0), progress.low, progress.high);
        }
        unconverged = progress.high;
    }

    auto sort = [&](const R *values) { sort_indices(&shared.order(0), n.own, [&](int j) { return values[j]; }); };
    const R *const best = is_steep ? &shared.refined(0) : d;
    sort(best);
    EACH_OWN(j, 0, n.own) shared.values(j) = is_finite ? best[shared.order(j)] * scale_into_range(peak).up : not_a_number();
    if (REFINES && VECTORS && wave_ballot(is_steep)) {
        team_sync();
        sort(d);
    }
    if (member() == 0) shared.vector_factor(0) = is_finite ? 1 : not_a_number();
    block_sync();
    shared.values.flush(share, task.w, n);
    if (VECTORS) each_element<N, N>(share, task.a, n, n, [&](int t, int i, int j, T &x) {
        x = shared.a.of(t, i, shared.order.of(t, j)) * shared.vector_factor.of(t, 0);
    });
    report_info(task.sizes, share, task.info, is_finite ? unconverged : int(task.not_finite));
}

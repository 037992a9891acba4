// The SVD of a matrix with m >= n, whole, in shared memory: scale, order, reduce to bidiagonal form (see
// reduction.cuh), run the implicit QR iteration (see iteration.cuh), and sort. The matrix's tile becomes U, which has
// `depth` columns; with K = 0, no vectors are made.
#include "small/jacobi.cuh"
#include "small/ordering.cuh"

constexpr bool VECTORS = K > 0;

constexpr bool REFINES = N > 4;  // by jacobi.cuh; a reduction in fewer steps mixes too little

struct Task { Sizes sizes; View<T> source; View<R> s; View<T> u, vh; View<int> info; i64 not_finite, refines; };

struct Shared {
    Tile<T, M, larger(N, K)> a;
    Tile<T, VECTORS ? N : 1, VECTORS ? N : 1> right;
    Tile<T, M> v;
    Tile<T, N> tau_left, tau_right;
    Tile<R, N> d, e, values, refined;
    Tile<Rotation, N> left_rotations, right_rotations;
    Tile<int, N> order;
    Tile<R, 1> vector_factor;
};

// Demmel and Kahan's step without a shift. It keeps small values accurate, and deflates a zero in one go.
INLINE void plain_sweep(R *d, R *e, Rotation *lefts, Rotation *rights, int low, int high, R negligible) {
    auto diagonal = [&](int i) { return fabs(d[i]) <= negligible ? 0 : d[i]; };
    Rotation right = {1, 0}, left = {1, 0};
    UNROLL_BY(1) for (int i = low; i < high; i++) {
        R length;
        rights[i] = right = rotation(diagonal(i) * right.c, e[i], length);
        if (i > low) e[i - 1] = left.s * length;
        lefts[i] = left = rotation(left.c * length, diagonal(i + 1) * right.s, d[i]);
    }
    const R corner = diagonal(high) * right.c;
    d[high] = corner * left.c;
    e[high - 1] = corner * left.s;
}

// Golub and Kahan's step, which chases a bulge from low to high.
INLINE void shifted_sweep(R *d, R *e, Rotation *lefts, Rotation *rights, int low, int high, R shift) {
    R diagonal = d[low], coupling = e[low], bulge = coupling;
    R lead = (fabs(diagonal) - shift) * (copysign(R(1), diagonal) + shift / diagonal);
    UNROLL_BY(1) for (int i = low; i < high; i++) {
        const R below = d[i + 1], next_coupling = e[i + 1];
        R length;
        const Rotation right = rights[i] = rotation(lead, bulge, length);
        if (i > low) e[i - 1] = length;
        const R turned_coupling = right.c * coupling - right.s * diagonal, turned_below = right.c * below;
        const Rotation left = lefts[i] = rotation(right.c * diagonal + right.s * coupling, right.s * below, d[i]);
        lead = left.c * turned_coupling + left.s * turned_below;
        diagonal = left.c * turned_below - left.s * turned_coupling;
        bulge = left.s * next_coupling;
        coupling = left.c * next_coupling;
    }
    d[high] = diagonal;
    e[high - 1] = lead;
}

INLINE void sweep(R *d, R *e, Rotation *lefts, Rotation *rights, const Progress &progress, bool has_zero) {
    const int low = progress.low, high = progress.high;
    if (low) e[low - 1] = 0;
    // The smaller singular value of the last 2 × 2 block.
    const R f = fabs(d[high - 1]), g = e[high - 1], h = fabs(d[high]);
    const R shift = 2 * f * (h / (length_of(f + h, g) + length_of(f - h, g)));
    if (has_zero || squared(shift) < EPSILON * squared(d[low]))
        plain_sweep(d, e, lefts, rights, low, high, progress.negligible());
    else shifted_sweep(d, e, lefts, rights, low, high, shift);
}

KERNEL(gesvd) {
    Shared &shared = shared_as<Shared>();
    const auto a = matrix_in(shared.a);
    const auto right = matrix_in(shared.right);
    R *d = &shared.d(0), *e = &shared.e(0);
    T *v = &shared.v(0);
    Rotation *lefts = &shared.left_rotations(0), *rights = &shared.right_rotations(0);

    auto load = [&] {
        each_element<M, N>(share, task.source, m, n, [&](int t, int i, int j, T &x) { copy_async(shared.a.of(t, i, j), x); });
        await_tiles();
        return normalise(a, m.own, n.own, reinterpret_cast<R *>(v));
    };
    const Bits peak = load();
    const bool is_finite = peak < INFINITE_BITS;
    const R norm = from_bits(peak) * scale_into_range(peak).down;
    R *const row_swaps = &shared.values(0), &flag = shared.vector_factor(0);  // these tiles' own use comes at the end
    int *const col_swaps = &shared.order(0);
    EACH_OWN(j, 0, n.own) d[j] = from_bits(peak_of_line(a.col(j), m.own));
    team_sync();
    if (member() == 0) {
        const bool has_steep_rows = choose_swaps<false>(reinterpret_cast<R *>(v), m.own, n.own, from_bits(peak), row_swaps);
        flag = (choose_swaps<false>(d, n.own, n.own, norm, col_swaps) || has_steep_rows) && is_finite && share.has(team());
    }
    team_sync();
    const bool is_steep = REFINES && task.refines && flag != 0;
    if (REFINES && wave_ballot(is_steep)) {
        find_values<false>(a, m.own, n.own, &shared.refined(0), v, flag);
        load();
    }
    swap_lines(a, m.own, n.own, row_swaps, col_swaps);
    bidiagonalise(a, m.own, n.own, d, e, &shared.tau_left(0), &shared.tau_right(0), v);
    if (VECTORS) {
        form_product(right, n.own, n.own, 1, n.own, [&](int j, int k) { return a(k, j); }, &shared.tau_right(0), v);
        form_product(a, m.own, depth.own, 0, n.own, a, &shared.tau_left(0), v);
        unswap_rows(right, n.own, col_swaps, n.own);
        unswap_rows(a, depth.own, row_swaps, n.own);
    }

    Progress progress(n.own, is_finite && share.has(team()) ? norm : 1 / SMALLEST_NORMAL);
    while (progress.advance(d, e)) {
        unsigned has_zero = 0;
        EACH_LANE(i, progress.low, progress.high + 1) has_zero |= fabs(d[i]) <= progress.negligible();
        has_zero = lanes_max<LANES>(has_zero);
        team_sync();
        if (progress.is_active() && member() == 0) sweep(d, e, lefts, rights, progress, has_zero);
        team_sync();
        if (VECTORS && progress.is_active()) EACH_OWN(i, 0, m.own + n.own) {
            if (i < m.own) rotate(a.row(i), lefts, progress.low, progress.high);
            else rotate(right.row(i - m.own), rights, progress.low, progress.high);
        }
    }

    auto sort = [&](const R *values) { sort_indices(&shared.order(0), n.own, [&](int j) { return -fabs(values[j]); }); };
    const R *const best = is_steep ? &shared.refined(0) : d;
    sort(best);
    EACH_OWN(j, 0, n.own) shared.values(j) = is_finite ? fabs(best[shared.order(j)]) * scale_into_range(peak).up : not_a_number();
    if (REFINES && VECTORS && wave_ballot(is_steep)) {
        team_sync();
        sort(d);
    }
    if (member() == 0) shared.vector_factor(0) = is_finite ? 1 : not_a_number();
    block_sync();
    shared.values.flush(share, task.s, n);
    each_element<M, K>(share, task.u, m, depth, [&](int t, int i, int j, T &x) {
        x = shared.a.of(t, i, n.has(t, j) ? shared.order.of(t, j) : j) * shared.vector_factor.of(t, 0);
    });
    if (VECTORS) each_element<N, N>(share, task.vh, n, n, [&](int t, int j, int i, T &x) {
        const int from = shared.order.of(t, j);
        x = conjugate(shared.right.of(t, i, from)) * copysign(shared.vector_factor.of(t, 0), shared.d.of(t, from));
    });
    report_info(task.sizes, share, task.info, is_finite ? progress.high : int(task.not_finite));
}

// The QR iteration on a Hessenberg matrix h whose peak is at least 1: single shifts if it is complex, else Francis's pairs.
//
// A real matrix keeps a 2 × 2 block for each conjugate pair. Without VECTORS, only what the eigenvalues depend on is
// updated, and z is not used. Every thread works out the shifts and reflectors for itself.
#pragma once
#include "common/bulge.cuh"
#include "common/reduction.cuh"
#include "common/square_root.cuh"

constexpr int UNUSUAL_EVERY = 10;                // sweeps, since the usual shifts can cycle
constexpr int PATIENCE = 30;                     // sweeps for one eigenvalue, before accuracy relative to the norm must do

// The eigenvalues of the 2 × 2 block that ends at (k, k). That of `far` has the vector (lead, h(k, k - 1)).
struct Corner {
    Complex far, near, lead;

    template <class Square> INLINE Corner(Square h, int k) {
        const T half_gap = (h(k - 1, k - 1) - h(k, k)) * R(0.5), above = h(k - 1, k), below = h(k, k - 1);
        const Scale scale(larger(peak_bits(half_gap), larger(peak_bits(above), peak_bits(below))));
        const T gap = half_gap * scale.down, product = (above * scale.down) * (below * scale.down);
        const Complex root = square_root(plus_product(product, gap, gap));
        const Complex sum = Complex(gap) + (real_part(conjugate(root) * gap) < 0 ? -root : root);
        lead = sum * scale.up;
        far = Complex(h(k, k)) + lead;
        near = Complex(h(k, k)) - (peak_bits(sum) ? divide_by(sum)(Complex(product)) * scale.up : sum);
    }
};

// Whether h(k, k - 1) may be taken as zero. The second test, of Ahues and Tisseur, protects small eigenvalues.
template <class Square> INLINE bool is_split(Square h, int k, R negligible) {
    const R below = magnitude(h(k, k - 1)), ulp = 2 * EPSILON;
    const T before = h(k - 1, k - 1), after = h(k, k);
    if (below <= negligible) return true;
    return below <= ulp * (magnitude(before) + magnitude(after)) &&
           below * magnitude(h(k - 1, k)) <= ulp * magnitude(after) * magnitude(before - after);
}

template <class Square> INLINE Complex choose_shift(Square h, int low, int high, int sweeps) {
    if (sweeps % UNUSUAL_EVERY) return Corner(h, high).near;
    const bool at_top = sweeps / UNUSUAL_EVERY % 2;
    const int end = at_top ? low : high, k = at_top ? low + 1 : high + 2 - BULGE;
    const R size = magnitude(h(k, k - 1)) + (COMPLEX ? 0 : magnitude(h(k + 1, k)));
    return Complex(h(end, end)) + Complex(R(0.75), R(0.66)) * size;
}

// The similarity by the reflector that folds x, on the rows and columns from k of the part low...high.
template <class Square> INLINE void chase(Square h, Square z, int n, const T (&x)[BULGE], int k, int low, int high) {
    const int right = VECTORS ? n : high + 1, top = VECTORS ? 0 : low, bottom = smaller(k + BULGE, high) + 1;
    T folded[BULGE] = {};
    if constexpr (TEAM == 1) {
        const Bulge bulge = fold_bulge(x, folded[0]);
        auto reflect_line = [&](auto line, bool is_column) {
            T elements[BULGE];
            read_span(elements, line, k, high);
            reflect(bulge, elements, is_column);
            write_span(elements, line, k, high);
        };
        EACH_OWN(j, k, right) reflect_line(h.col(j), true);
        if (k > low) write_span(folded, h.col(k - 1), k, high);
        EACH_OWN(i, top, bottom) reflect_line(h.row(i), false);
        if (VECTORS) EACH_OWN(i, 0, n) reflect_line(z.row(i), false);
    } else {
        // A team has a thread for each line. With no loop and no branch, the loads overlap the reflector's long latency.
        const int own = member();
        const bool has_column = own >= k && own < right, has_row = own >= top && own < bottom, has_z = VECTORS && own < n;
        T column[BULGE], row[BULGE], of_z[BULGE];
        read_span(column, h.col(own), k, high, has_column);
        read_span(of_z, z.row(own), k, high, has_z);
        const Bulge bulge = fold_bulge(x, folded[0]);
        reflect(bulge, column, true);
        write_span(column, h.col(own), k, high, has_column);
        team_sync();
        read_span(row, h.row(own), k, high, has_row);
        write_span(folded, h.col(k - 1), k, high, k > low && own == 0);
        reflect(bulge, of_z, false);
        reflect(bulge, row, false);
        write_span(row, h.row(own), k, high, has_row);
        write_span(of_z, z.row(own), k, high, has_z);
        team_sync();
    }
}

// Gives the real block that ends at (k, k) equal diagonal elements, which is LAPACK's standard form for a pair.
template <class Square> INLINE void standardise(Square h, Square z, int n, int k) {
    const R mean = real_part(h(k - 1, k - 1) + h(k, k)) / 2;
    R across = real_part(h(k - 1, k) + h(k, k - 1)), gap = real_part(h(k - 1, k - 1) - h(k, k));
    make_unit(across, gap);  // the cosine and sine of twice the angle, but for signs
    const T x[BULGE] = {1 + fabs(across), across < 0 ? gap : -gap};
    team_sync();
    chase(h, z, n, x, k - 1, k - 1, k);
    if (member() == 0) h(k - 1, k - 1) = h(k, k) = mean;
    team_sync();
}

// Solves the real block that ends at (k, k): it becomes triangular, or stays as a pair with the positive one first.
template <bool IS_STANDARD, class Square> INLINE void settle_pair(Square h, Square z, int n, int k, Complex *w) {
    if (IS_STANDARD && Corner(h, k).far.im != 0) standardise(h, z, n, k);
    const Corner corner(h, k);
    const T x[BULGE] = {corner.lead.re, h(k, k - 1)};
    const bool is_real = corner.far.im == 0;
    team_sync();
    if (is_real) chase(h, z, n, x, k - 1, k - 1, k);
    if (member() != 0) return;
    if (is_real) {
        h(k - 1, k - 1) = corner.far.re;
        h(k, k) = corner.near.re;
    }
    w[k - 1] = Complex(corner.far.re, fabs(corner.far.im));
    w[k] = is_real ? Complex(corner.near.re) : conjugate(w[k - 1]);
}

// Writes the eigenvalues to w. Returns how many of the first did not converge. With IS_STANDARD h becomes LAPACK's
// Schur form; without, negligible elements stay below the diagonal, and pairs' blocks stay as they come.
template <bool IS_STANDARD, class Square> INLINE int iterate(Square h, Square z, int n, Complex *w, R peak) {
    int high = n - 1, sweeps = 0;
    while (high >= 0 && sweeps <= 30 * larger(n, 10)) {  // LAPACK's limit for one eigenvalue
        const R negligible = sweeps < PATIENCE ? n * SMALLEST_NORMAL / EPSILON : EPSILON * peak;
        unsigned start = 0;
        EACH_LANE(k, 1, high + 1) if (is_split(h, k, negligible)) start = k;
        const int low = lanes_max<LANES>(start);
        if (high - low + 1 < BULGE) {
            if (!COMPLEX && low < high) settle_pair<IS_STANDARD>(h, z, n, high, w);
            else if (member() == 0) w[high] = h(high, high);
            high = low - 1;
            sweeps = 0;
            continue;
        }
        T x[BULGE];
        const Complex shift = choose_shift(h, low, high, ++sweeps);
        start_bulge(x, h, low, shift, conjugate(shift));
        team_sync();
        if (low && member() == 0) h(low, low - 1) = 0;
        UNROLL_BY(1) for (int k = low; k < high; k++) {
            chase(h, z, n, x, k, low, high);
            read_span(x, h.col(k), k + 1, high, k + 1 < high);
        }
    }
    EACH_OWN(i, 0, high + 1) w[i] = h(i, i);
    team_sync();
    if (IS_STANDARD) {
        EACH_OWN(i, larger(high + 1, 1), n) if (COMPLEX || w[i].im >= 0) h(i, i - 1) = 0;
        team_sync();
    }
    return high + 1;
}

// The same for any matrix, which is first reduced to Hessenberg form. tau and v are scratch.
template <bool IS_STANDARD, class Square> INLINE int to_schur(Square h, Square z, int n, T *tau, T *v, Complex *w, R peak) {
    to_hessenberg(h, n, tau, v);
    if (VECTORS) form_product(z, n, n, 1, n, h, tau, v);
    EACH_OWN(i, 2, n) UNROLL_BY(1) for (int j = 0; j < i - 1; j++) h(i, j) = 0;
    team_sync();
    return iterate<IS_STANDARD>(h, z, n, w, peak);
}

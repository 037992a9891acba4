// The QR iteration on a Hessenberg matrix h whose peak is at least 1: single shifts if it is complex, else Francis's pairs.
//
// A real matrix keeps a 2 × 2 block for each conjugate pair. Without VECTORS, only what the eigenvalues depend on is
// updated, and z is not used. Every thread works out the shifts and reflectors for itself.
#pragma once
#include "common/reduction.cuh"
#include "common/rotation.cuh"

constexpr int BULGE = COMPLEX ? 2 : 3;
constexpr int UNUSUAL_EVERY = 10;                // sweeps, since the usual shifts can cycle
constexpr int PATIENCE = 30;                     // sweeps for one eigenvalue, before accuracy relative to the norm must do

INLINE Complex square_root(R x) { return x < 0 ? Complex(0, sqrt(-x)) : Complex(sqrt(x)); }

INLINE Complex square_root(Complex x) {
    Complex direction = x;
    const R longer = sqrt((make_unit(direction.re, direction.im) + fabs(x.re)) / 2);
    const R shorter = longer > 0 ? x.im / (2 * longer) : 0;
    return x.re < 0 ? Complex(shorter, longer) : Complex(longer, shorter);
}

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

// A multiple of the first column of h - shift, or for a real matrix of (h - shift)(h - conj(shift)).
template <class Square> INLINE void start_bulge(T (&x)[BULGE], Square h, int low, Complex shift) {
    const T gap = h(low, low) - make(shift.re, shift.im), below = h(low + 1, low);
#if COMPLEX
    x[0] = gap;
    x[1] = below;
#else
    const R down = Scale(bits_of(fabs(gap) + fabs(shift.im) + fabs(below))).down;
    x[0] = below * down * h(low, low + 1) + gap * down * gap + shift.im * down * shift.im;
    x[1] = below * down * (gap + (h(low + 1, low + 1) - shift.re));
    x[2] = below * down * h(low + 2, low + 1);
#endif
}

// The similarity by the reflector that folds x, on the rows and columns from k of the part low...high.
template <class Square> INLINE void chase(Square h, Square z, int n, const T (&x)[BULGE], int k, int low, int high) {
    const Reflector folded = make_reflector<1>(x[0], [&](auto visit) { UNROLL for (int i = 1; i < BULGE; i++) visit(x[i]); });
    T v[BULGE] = {T(1)};
    UNROLL for (int i = 1; i < BULGE; i++) v[i] = folded(x[i]);
    auto reflect = [&](auto line, bool is_column) {
        T elements[BULGE], sum = 0;
        UNROLL for (int i = 0; i < BULGE; i++) {
            elements[i] = i < 2 || k + i <= high ? line[k + i] : T(0);
            sum = plus_product(sum, elements[i], conjugate_if(is_column, v[i]));
        }
        sum = -conjugate_if(is_column, folded.tau) * sum;
        UNROLL for (int i = 0; i < BULGE; i++)
            if (i < 2 || k + i <= high) line[k + i] = plus_product(elements[i], sum, conjugate_if(!is_column, v[i]));
    };
    EACH_OWN(j, k, VECTORS ? n : high + 1) reflect(h.col(j), true);
    if (VECTORS) EACH_OWN(i, 0, n) reflect(z.row(i), false);
    team_sync();
    if (k > low) EACH_OWN(i, k, smaller(k + BULGE, high + 1)) h(i, k - 1) = i == k ? folded.beta : 0;
    EACH_OWN(i, VECTORS ? 0 : low, smaller(k + BULGE, high) + 1) reflect(h.row(i), false);
    team_sync();
}

// Solves the real block that ends at (k, k): it becomes triangular, or stays as a pair with the positive one first.
template <class Square> INLINE void settle_pair(Square h, Square z, int n, int k, Complex *w) {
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

// Writes the eigenvalues to w. Returns how many of the first did not converge.
template <class Square> INLINE int iterate(Square h, Square z, int n, Complex *w, R peak) {
    int high = n - 1, sweeps = 0;
    while (high >= 0 && sweeps <= 30 * larger(n, 10)) {  // LAPACK's limit for one eigenvalue
        const R negligible = sweeps < PATIENCE ? n * SMALLEST_NORMAL / EPSILON : EPSILON * peak;
        unsigned start = 0;
        EACH_LANE(k, 1, high + 1) if (is_split(h, k, negligible)) start = k;
        const int low = lanes_max<LANES>(start);
        if (high - low + 1 < BULGE) {
            if (!COMPLEX && low < high) settle_pair(h, z, n, high, w);
            else if (member() == 0) w[high] = h(high, high);
            high = low - 1;
            sweeps = 0;
            continue;
        }
        T x[BULGE];
        start_bulge(x, h, low, choose_shift(h, low, high, ++sweeps));
        team_sync();
        if (low && member() == 0) h(low, low - 1) = 0;
        UNROLL_BY(1) for (int k = low; k < high; k++) {
            if (k > low) UNROLL for (int i = 0; i < BULGE; i++) x[i] = k + i <= high ? h(k + i, k - 1) : T(0);
            chase(h, z, n, x, k, low, high);
        }
    }
    EACH_OWN(i, 0, high + 1) w[i] = h(i, i);
    team_sync();
    return high + 1;
}

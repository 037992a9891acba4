// The short reflectors that chase a bulge down a Hessenberg matrix: I - tau v v', with v[0] = 1. Since tau is real, each
// is its own inverse.
#pragma once
#include "common/scalar.cuh"

constexpr int BULGE = COMPLEX ? 2 : 3;

struct alignas(16) Bulge {
    T tail[BULGE - 1];
    R tau, rest_of_two;  // 2 - tau, to its own precision
};

INLINE Bulge no_bulge() { return {{}, 0, 2}; }

// The reflector that folds x into its first element, which becomes `beta`. The QR iteration waits for one at every step,
// so it has no division and no branch.
INLINE Bulge fold_bulge(const T (&x)[BULGE], T &beta) {
    Bits peak = 0;
    UNROLL for (int i = 1; i < BULGE; i++) peak = larger(peak, peak_bits(x[i]));
    const Scale scale(larger(peak, peak_bits(x[0])));
    const T head = x[0] * scale.down;
    R rest = 0;
    UNROLL for (int i = 1; i < BULGE; i++) rest += squared(x[i] * scale.down);
    const R sum = rest + squared(head), inverse = quick_inverse_root(sum), length = sum * inverse;
#if COMPLEX
    const bool has_phase = squared(head) > SMALLEST_NORMAL / EPSILON;
    const T rough = has_phase ? head * quick_inverse_root(squared(head)) : T(1);
    // For a real head that is never above 1, and the bias would add up over the sweeps. Newton's step removes it.
    const T phase = rough + rough * (fma(-rough.im, rough.im, fma(-rough.re, rough.re, R(1))) / 2);
#else
    const T phase = copysign(R(1), head);
#endif
    const R factor = quick_reciprocal(real_part(conjugate(phase) * head) + length);
    Bulge bulge;
    UNROLL for (int i = 1; i < BULGE; i++) bulge.tail[i - 1] = peak ? x[i] * scale.down * conjugate(phase) * factor : T(0);
    bulge.rest_of_two = peak ? rest * inverse * factor : 2;
    bulge.tau = 2 - bulge.rest_of_two;
    beta = peak ? -phase * (length * scale.up) : x[0];
    return bulge;
}

// BULGE elements of a row become themselves times the reflector; those of a column, the reflector times them.
//
// Most reflectors of a converging iteration do little but negate x[0]. That is done apart from the small change, since
// a product with a tau just under 2 rounds with a bias, which would add up over the sweeps.
INLINE void reflect(const Bulge &bulge, T *x, bool is_column) {
    T others = x[1] * conjugate_if(is_column, bulge.tail[0]);
    UNROLL for (int i = 2; i < BULGE; i++) others = plus_product(others, x[i], conjugate_if(is_column, bulge.tail[i - 1]));
    const T sum = (x[0] + others) * -bulge.tau;
    x[0] = (x[0] * bulge.rest_of_two - others * bulge.tau) - x[0];
    UNROLL for (int i = 1; i < BULGE; i++) x[i] = plus_product(x[i], sum, conjugate_if(!is_column, bulge.tail[i - 1]));
}

// The elements of a line from k on. Those past `high` count as zeros, and so do all if the line is not wanted.
template <class Line> INLINE void read_span(T (&x)[BULGE], Line line, int k, int high, bool is_wanted = true) {
    UNROLL for (int i = 0; i < BULGE; i++) x[i] = is_wanted && (i < 2 || k + i <= high) ? line[k + i] : T(0);
}

template <class Line> INLINE void write_span(const T (&x)[BULGE], Line line, int k, int high, bool is_wanted = true) {
    UNROLL for (int i = 0; i < BULGE; i++) if (is_wanted && (i < 2 || k + i <= high)) line[k + i] = x[i];
}

// A multiple of the first column of h - first, or for a real matrix of (h - first)(h - second). Those two are both
// real, or conjugates.
template <class Square> INLINE void start_bulge(T (&x)[BULGE], Square h, int low, Complex first, Complex second) {
    const T gap = h(low, low) - make(first.re, first.im), below = h(low + 1, low);
#if COMPLEX
    x[0] = gap;
    x[1] = below;
#else
    const R down = Scale(bits_of(fabs(gap) + fabs(first.im) + fabs(below))).down;
    x[0] = below * down * h(low, low + 1) + gap * down * (h(low, low) - second.re) - first.im * down * second.im;
    x[1] = below * down * (gap + (h(low + 1, low + 1) - second.re));
    x[2] = below * down * h(low + 2, low + 1);
#endif
}

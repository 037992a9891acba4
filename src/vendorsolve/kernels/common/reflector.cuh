// A Householder reflector H = I - tau v v', with H' (head, tail) = (beta, 0), v[0] = 1 and beta real, as in LAPACK.
#pragma once
#include "common/scalar.cuh"

struct Reflector {
    T tau, factor;
    R beta, scale;

    // v's element, from the tail's.
    INLINE T operator()(T x) const { return x * scale * factor; }
};

// LANES lanes share the tail; each_own(visit) visits this lane's elements. It is scaled before it is squared.
template <int LANES, class EachOwn> INLINE Reflector make_reflector(T head, EachOwn each_own) {
    Bits peak = 0;
    each_own([&](T x) { peak = larger(peak, peak_bits(x)); });
    peak = lanes_max<LANES>(peak);
    const Scale scale(larger(peak, peak_bits(head)));
    R sum = 0;
    each_own([&](T x) { sum += squared(x * scale.down); });
    sum = lanes_sum<LANES>(sum);

    const T alpha = head * scale.down;
    const R beta = -copysign(sqrt(sum + squared(alpha)), real_part(alpha));
    const T gap = alpha - T(beta);
    if (!peak && imaginary_part(head) == 0) return {T(0), T(0), real_part(head), 0};
    const T tau = make(-real_part(gap) / beta, COMPLEX ? -imaginary_part(gap) / beta : 0);
    const T factor = COMPLEX ? conjugate(gap) * (1 / squared(gap)) : T(1 / real_part(gap));
    return {tau, factor, beta * scale.up, scale.down};
}

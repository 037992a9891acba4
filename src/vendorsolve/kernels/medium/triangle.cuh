// A lower triangle to solve with.
#pragma once
#include "common/factor.cuh"

// What stands on its diagonal: its own elements, ones, or the reciprocals of the elements of `tau`.
enum { OWN_DIAGONAL, UNIT_DIAGONAL, RECIPROCAL_TAU };

// A conjugated triangle is solved with as it is, between conjugating the right-hand side and the solution.
struct Triangle { View<T> a, tau; i64 diagonal, conjugated, conjugated_tau; };

// One panel of a left-looking solve. `product` is read unless `depth`, the length of its sums, is 0.
struct Substitution { i64 width, count, depth; Triangle triangle; View<T> b, source, product; Factor alpha; };

INLINE Divisor<T> divisor_of(const Triangle &triangle, i64 b, i64 k) {
    if (triangle.diagonal == OWN_DIAGONAL) return divide_by(triangle.a(b, k, k));
    return {triangle.diagonal == UNIT_DIAGONAL ? T(1) : conjugate_if(triangle.conjugated_tau, triangle.tau(b, k)), 1};
}

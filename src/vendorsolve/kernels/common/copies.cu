// The helper loops that move elements.
// planning/recorder.py and planning/launches.py say what each does. They are compiled for the CPU too.
#include "common/regions.cuh"

struct Copy { Region region; View<T> to, source; i64 conjugated; };
HELPER(copy, Copy) {
    assign_often(t.region, t.to, [&](i64 b, i64 i, i64 j) { return conjugate_if(t.conjugated, t.source(b, i, j)); });
}

struct Extract { Region region; View<T> to, source; i64 lowest, highest; };
HELPER(extract, Extract) {
    assign_often(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.lowest <= i - j && i - j <= t.highest ? t.source(b, i, j) : T(0); });
}

// LAPACK's packed reflectors, written in full.
struct Unpack { Region region; View<T> to, source; i64 conjugated; };
HELPER(unpack_reflectors, Unpack) {
    assign_often(t.region, t.to, [&](i64 b, i64 i, i64 j) { return i > j ? conjugate_if(t.conjugated, t.source(b, i, j)) : T(i == j); });
}

// A real matrix of order n, in the top left corner of the identity.
struct Embed { Region region; View<T> to; View<R> source; i64 n; };
HELPER(embed, Embed) {
    assign_often(t.region, t.to, [&](i64 b, i64 i, i64 j) { return T(i < t.n && j < t.n ? t.source(b, i, j) : R(i == j)); });
}

// Copies, and multiplies each element by the real part of the same element of `factors`.
struct Multiply { Region region; View<T> to, source, factors; };
HELPER(multiply, Multiply) {
    assign_often(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.source(b, i, j) * real_part(t.factors(b, i, j)); });
}

struct Fill { Region region; View<T> to; double diagonal, imaginary; };
HELPER(fill, Fill) {
    assign_often(t.region, t.to, [&](i64, i64 i, i64 j) { return i == j ? make(t.diagonal, t.imaginary) : T(0); });
}

// NaN, in each matrix that has failed.
struct Spoil { Region region; View<T> to; View<int> failed; };
HELPER(spoil, Spoil) {
    each(t.region, [&](i64 b, i64 i, i64 j) { if (t.failed(b)) t.to(b, i, j) = make(not_a_number(), 0); });
}

struct Renumber { Region region; View<unsigned> to, source; i64 by; };
HELPER(renumber, Renumber) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.source(b, i, j) + unsigned(t.by); });
}

// The array of pointers that a batched routine takes.
struct Point { Region region; View<T *> pointers; View<T> at; };
HELPER(point, Point) {
    assign(t.region, t.pointers, [&](i64 b, i64, i64) { return &t.at(b); });
}

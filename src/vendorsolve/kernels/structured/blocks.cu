// The helper loops of block-tridiagonal systems, as algorithms/structured/blocks.py describes them. They are compiled for
// the CPU too.
#include "common/regions.cuh"

// Each of the three has its blocks one below the other. Without `upper` the matrix is Hermitian, and only its lower triangle is
// read. Past its last block it is the identity.
struct BlockMatrix { i64 blocks, size; View<T> lower, diagonal, upper; };

INLINE T element_of(const BlockMatrix &a, i64 b, unsigned i, unsigned j) {
    const unsigned m = a.size, n = a.blocks * m;
    if (larger(i, j) >= n) return T(i == j);
    const bool is_mirrored = !a.upper.data && i < j;
    const unsigned row = is_mirrored ? j : i, col = is_mirrored ? i : j, left = col / m * m;
    if (row + m < left || row >= left + 2 * m) return 0;
    const T x = row < left ? a.upper(b, row, col - left) : row < left + m ? a.diagonal(b, row, col - left) : a.lower(b, row - m, col - left);
    return !a.upper.data && i == j ? T(real_part(x)) : conjugate_if(is_mirrored, x);
}

// LAPACK's band storage, whose first row is `above` over the diagonal.
struct BlocksToBand { Region region; View<T> band; BlockMatrix a; i64 above; };
HELPER(blocks_to_band, BlocksToBand) {
    assign(t.region, t.band, [&](i64 b, i64 d, i64 j) { return j + d >= t.above ? element_of(t.a, b, j + d - t.above, j) : T(0); });
}

// The power of two that brings each row's peak near 1. Reflections would let a huge row drown its neighbours.
struct MeasureRows { Region region; View<R> scales; BlockMatrix a; };
HELPER(measure_rows, MeasureRows) {
    each(t.region, [&](i64 b, i64 i, i64) {
        const i64 m = t.a.size, own = i / m * m;
        Bits peak = 0;
        for (i64 j = larger<i64>(own - m, 0); j < own + 2 * m; j++) peak = larger(peak, peak_bits(element_of(t.a, b, i, j)));
        t.scales(b, i) = Scale(peak).down;
    });
}

// A level's matrices are its pairs of groups of equations, system by system. A group has `width` equations in its own
// unknowns and the next group's. The columns are those of the unknowns between the two, before them, after them, and the
// right-hand sides. A group with no partner gets one which says that its next unknowns are the ones after.
struct Pairs { View<T> at; i64 groups, width; };
enum { BETWEEN, BEFORE, AFTER, SIDES };

// `equation(system, group, row, part, column)` has the parts BEFORE, AFTER and SIDES.
template <class Equation> INLINE void write_pairs(const Region &region, const Pairs &to, Equation equation) {
    const unsigned width = to.width, count = (to.groups + 1) / 2;
    assign(region, to.at, [&](i64 member, unsigned i, unsigned j) {
        const unsigned is_second = i >= width, row = i - is_second * width, group = unsigned(member) % count * 2 + is_second;
        const int part = smaller<int>(j / width, SIDES);
        const unsigned column = j - part * width;
        if (part == (is_second ? BEFORE : AFTER)) return T(0);
        if (group == to.groups) return T(part == SIDES || row != column ? 0 : part == BETWEEN ? 1 : -1);
        return equation(unsigned(member) / count, group, row, part != BETWEEN ? part : is_second ? BEFORE : AFTER, column);
    });
}

// Group g has block rows 2g + 1 and 2g + 2, and the last one ends with block row 0.
struct FirstPairs { Region region; Pairs to; BlockMatrix a; View<T> source; View<R> scales; };
HELPER(first_pairs, FirstPairs) {
    write_pairs(t.region, t.to, [&](i64 b, unsigned group, unsigned row, int part, unsigned column) {
        const unsigned width = t.to.width, n = t.to.groups * width, unwrapped = group * width + t.a.size + row, i = unwrapped % n;
        if (part == SIDES) return i < t.a.blocks * t.a.size ? t.source(b, i, column) * t.scales(b, i) : T(0);
        const unsigned j = (group + (part == AFTER)) * width + column;
        return (unwrapped < n) == (j < n) ? element_of(t.a, b, i, j % n) * t.scales(b, i) : T(0);
    });
}

// The lower half of each pair that has been reflected is a group of the next level.
struct NextPairs { Region region; Pairs to; View<T> reflected; };
HELPER(next_pairs, NextPairs) {
    write_pairs(t.region, t.to, [&](i64 b, unsigned group, unsigned row, int part, unsigned column) {
        return t.reflected(b * t.to.groups + group, t.to.width + row, part * t.to.width + column);
    });
}

// In the last group of all, the unknowns before and after are the same.
struct CloseCycle { Region region; View<T> to, before, after; };
HELPER(close_cycle, CloseCycle) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.before(b, i, j) + t.after(b, i, j); });
}

// Subtracts the known unknowns of `y` from the upper half of each pair's right-hand sides. Groups start `stride` rows apart.
struct SubtractKnown { Region region; Pairs pairs; View<T> y; i64 stride; };
HELPER(subtract_known, SubtractKnown) {
    const unsigned width = t.pairs.width, count = (t.pairs.groups + 1) / 2;
    each(t.region, [&](i64 member, i64 i, i64 j) {
        const i64 b = unsigned(member) / count, pair = unsigned(member) % count, before = 2 * pair * t.stride;
        const i64 after = pair + 1 < count ? before + 2 * t.stride : 0;
        T sum = t.pairs.at(member, i, SIDES * width + j);
        UNROLL_BY(4) for (unsigned k = 0; k < width; k++) {
            sum = plus_product(sum, -t.pairs.at(member, i, BEFORE * width + k), t.y(b, before + k, j));
            sum = plus_product(sum, -t.pairs.at(member, i, AFTER * width + k), t.y(b, after + k, j));
        }
        t.pairs.at(member, i, SIDES * width + j) = sum;
    });
}

// And once those are solved, they join `y`.
struct KeepSolved { Region region; Pairs pairs; View<T> y; i64 stride; };
HELPER(keep_solved, KeepSolved) {
    const unsigned count = (t.pairs.groups + 1) / 2;
    each(t.region, [&](i64 member, i64 i, i64 j) {
        const i64 group = unsigned(member) % count * 2 + 1;
        if (group < t.pairs.groups) t.y(unsigned(member) / count, group * t.stride + i, j) = t.pairs.at(member, i, SIDES * t.pairs.width + j);
    });
}

// `info` starts at 0.
struct FlagNotFinite { Region region; View<int> info; View<T> x; };
HELPER(flag_not_finite, FlagNotFinite) {
    each(t.region, [&](i64 b, i64 i, i64 j) { if (peak_bits(t.x(b, i, j)) >= INFINITE_BITS) t.info(b) = 1; });
}

// One merge of divide and conquer: for the eigenvalues of a real tridiagonal matrix, or with SINGULAR for the singular
// values of an upper bidiagonal one.
//
// Each value has a slot, and is never moved from it. Two solved halves make a diagonal matrix of their values, the
// poles, and a vector z from the last row of the first half's vectors and the first row of the second's. The merge
// finds the new values, and the matrix that the halves' vectors must be multiplied by. Nothing in it is sequential:
//
// - A slot whose z is negligible beside its own value keeps that value and its vector. Judged beside the norm, the small
//   values of a graded matrix would be lost.
// - The other poles are rounded to a fine grid, and those that then coincide form a cluster. Its leader takes a root of the
//   secular equation. The other members keep their values, and take the columns of the reflector that gathers the
//   cluster's z into the leader's.
// - The roots are exact for a slightly different z, and vectors from that are orthogonal (Gu and Eisenstat).
//
// With SINGULAR, the halves leave out the row between them. So the first half's last slot has the value 0 and a null
// vector; that row becomes z, and that slot leads the cluster at 0.
#pragma once
#include "medium/secular.cuh"

// Slots from n on are padding, which nothing couples to the rest.
struct Diagonals { i64 n; View<R> d, e; };

// What a solved part leaves in each slot, and then what the stages of a merge pass on.
enum { VALUE, FIRST_ROW, LAST_ROW, POLE, Z, OUTER_ROW, SCALE, LEADER, CLUSTER_SQUARES, ORIGIN, OFFSET, EXACT_Z, PLACE, FIELDS };

struct Slots {
    R *fields;
    int count;

    INLINE R &operator()(int field, int slot = 0) const { return fields[field * count + slot]; }
};

// An element of the right vectors' factor, which are the eigenvectors, and with SINGULAR of the left vectors' too.
constexpr int SIDES = 1 + SINGULAR;
struct Sides { R right, left; };

// Tearing a tridiagonal matrix at a coupling takes two numbers, whose product is its square, off the diagonal beside it.
// This is the one for `own`. They are in the ratio of those elements, so that neither swamps a small one.
INLINE R torn_off(R coupling, R own, R other) {
    const R size = fabs(coupling), large = larger(fabs(own), fabs(other)), small = smaller(fabs(own), fabs(other));
    if (size == 0 || size >= large || small == large) return size;
    const R most = smaller(size * (sqrt(large) / sqrt(small)), large);
    return fabs(own) == large ? most : size * (size / most);
}

// A part of order 1. Returns its vectors.
INLINE Sides start_slot(const Slots &slots, int slot, const Diagonals &matrix, i64 b, int row) {
    const R d = row < matrix.n ? matrix.d(b, row) : 0;
    auto towards = [&](int other) {
        return other >= 0 && larger(row, other) < matrix.n ? torn_off(matrix.e(b, smaller(row, other)), d, matrix.d(b, other)) : 0;
    };
    const bool is_square = row + 1 == matrix.n;
    slots(VALUE, slot) = !SINGULAR ? d - towards(row - 1) - towards(row + 1) : is_square ? fabs(d) : 0;
    const R sign = SINGULAR && is_square && d < 0 ? -1 : 1;
    slots(FIRST_ROW, slot) = slots(LAST_ROW, slot) = sign;
    return {sign, 1};
}

// The work on one slot, in stages. All slots of the part must finish each stage before any starts the next.
// Lanes that have no slot get an empty part, and only take part in the wavefront's exchanges.
struct Merge {
    Slots slots;
    Lanes lanes;
    int slot, middle;
    R of_first = 0, of_second = 0;  // what couples the halves
    bool is_coupled;

    // `row` is the matrix's row for slot 0.
    INLINE Merge(Slots slots, Lanes lanes, int slot, int middle, const Diagonals &matrix, i64 b, int row)
        : slots(slots), lanes(lanes), slot(slot), middle(middle), is_coupled(middle < lanes.end && row + middle < matrix.n) {
        if (!is_coupled) return;
        const R e = matrix.e(b, row + middle - 1), above = matrix.d(b, row + middle - 1), below = matrix.d(b, row + middle);
        of_first = SINGULAR ? above : torn_off(e, above, below);
        of_second = SINGULAR ? e : copysign(torn_off(e, below, above), e);
    }

    INLINE bool writes() const { return lanes.own() == 0 && lanes.begin < lanes.end; }
    INLINE bool is_null(int j) const { return SINGULAR && is_coupled && j == middle - 1; }

    INLINE void place_poles() const {
        Bits peak = larger(peak_bits(of_first), peak_bits(of_second));
        lanes.each([&](int j) { peak = larger(peak, peak_bits(slots(VALUE, j))); });
        lanes.reduce([](Bits a, Bits b) { return larger(a, b); }, peak);
        if (!writes()) return;
        const Scale scale(peak);
        const bool is_first = slot < middle;
        const R coupling = (is_first ? of_first : of_second) * scale.down * UNIT, pole = slots(VALUE, slot) * scale.down * UNIT;
        const R z = (SINGULAR ? coupling : copysign(sqrt(fabs(coupling)), coupling)) * slots(is_first ? LAST_ROW : FIRST_ROW, slot);
        const bool is_negligible = fabs(z) < larger(LEAST_Z, EPSILON * (SINGULAR ? pole : sqrt(fabs(pole))));
        slots(Z, slot) = !is_negligible ? z : is_null(slot) ? copysign(LEAST_Z, z) : 0;
        slots(POLE, slot) = is_negligible && !is_null(slot) ? NO_POLE : rint(pole / GRID) * GRID;
        slots(OUTER_ROW, slot) = slots(is_first ? FIRST_ROW : LAST_ROW, slot);
        slots(SCALE, slot) = scale.up;
    }

    INLINE void find_value() const {
        const R pole = lanes.begin < lanes.end ? slots(POLE, slot) : NO_POLE;
        R cluster = 0, total = 0, next = NO_POLE, leader = lanes.end;
        lanes.each([&](int j) {
            const R other = slots(POLE, j), square = squared(slots(Z, j));
            total += square;
            if (other == pole) {
                cluster += square;
                leader = smaller(leader, R(j));
            }
            if (other > pole) next = smaller(next, other);
        });
        lanes.sum(cluster, total);
        lanes.reduce([](R a, R b) { return smaller(a, b); }, next, leader);
        if (SINGULAR && pole == 0) leader = middle - 1;
        const bool leads = pole != NO_POLE && leader == slot;
        const Root root = find_root(lanes, &slots(POLE), &slots(Z), pole, next, total, leads);
        if (!writes()) return;
        slots(LEADER, slot) = leader;
        slots(CLUSTER_SQUARES, slot) = cluster;
        slots(ORIGIN, slot) = root.origin;
        slots(OFFSET, slot) = leads ? root.offset : 0;
        if (!leads) return;
        R value = (SINGULAR ? sqrt(squared(root.origin) + root.offset) : root.origin + root.offset) / UNIT * slots(SCALE, slot);
        // A null vector's z may have been raised. The smallest value is at most what it was, which keeps zeros exact.
        if (is_null(slot) && cluster == squared(slots(Z, slot))) value = smaller(value, fabs(of_first * slots(LAST_ROW, slot)));
        slots(VALUE, slot) = value;
    }

    // Löwner's formula. Each root is paired with the pole below it, which keeps every partial product in range.
    INLINE void correct_z() const {
        const R pole = lanes.begin < lanes.end ? slots(POLE, slot) : NO_POLE;
        R product = 1;
        if (pole != NO_POLE) lanes.each([&](int j) {
            const R offset = slots(OFFSET, j), gap = difference(slots(POLE, j), pole);
            if (offset != 0) product *= (difference(slots(ORIGIN, j), pole) + offset) / (gap == 0 ? 1 : gap);
        });
        lanes.reduce([](R a, R b) { return a * b; }, product);
        if (writes()) slots(EXACT_Z, slot) = pole == NO_POLE ? 0 : slots(Z, slot) * sqrt(product / slots(CLUSTER_SQUARES, slot));
    }

    // Finds the first and last rows of the new vectors. If `is_wanted`, it also calls store(j, sides) for the slot's column.
    template <class Store> INLINE void find_column(bool is_wanted, Store store) const {
        const bool has_slot = lanes.begin < lanes.end;
        const R pole = has_slot ? slots(POLE, slot) : NO_POLE, origin = has_slot ? slots(ORIGIN, slot) : 0, offset = has_slot ? slots(OFFSET, slot) : 0;
        R norm = 0, of_reflector = 0;
        int leader = -1;
        if (offset == 0 && pole != NO_POLE) {
            leader = slots(LEADER, slot);
            norm = sqrt(slots(CLUSTER_SQUARES, slot));
            of_reflector = -slots(Z, slot) / (norm * (norm + fabs(slots(Z, leader))));
        }
        // These keep the squares of both sides in range: the left side's norm is the right's times the singular value.
        const R for_right = fabs(offset), for_left = SINGULAR ? for_right * rsqrt(squared(origin) + offset) : 0;
        auto each_element = [&](auto visit) {
            if (offset != 0) lanes.each([&](int j) {
                const R other = slots(POLE, j), ratio = slots(EXACT_Z, j) * quick_reciprocal(difference(other, origin) - offset);
                visit(j, Sides{ratio * for_right, (is_null(j) ? -1 : ratio * other) * for_left});
            });
            else lanes.each([&](int j) {
                const R z = slots(POLE, j) == pole ? slots(Z, j) : 0, unit = j == slot;
                const R element = unit + of_reflector * (j == leader ? z + copysign(norm, z) : z);
                visit(j, Sides{element, pole == 0 ? unit : element});
            });
        };
        R right = 0, left = 0, first = 0, last = 0;
        each_element([&](int j, Sides x) {
            right += squared(x.right);
            left += squared(x.left);
            (j < middle ? first : last) += slots(OUTER_ROW, j) * x.right;
        });
        lanes.sum(right, left, first, last);
        right = 1 / sqrt(right);
        left = 1 / sqrt(left);
        if (writes() && middle < lanes.end) {
            slots(FIRST_ROW, slot) = first * right;
            slots(LAST_ROW, slot) = last * right;
        }
        if (is_wanted) each_element([&](int j, Sides x) { store(j, Sides{x.right * right, x.left * left}); });
    }
};

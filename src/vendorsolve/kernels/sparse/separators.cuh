// Solves for the unknowns that separate runs of a tridiagonal system's rows.
//
// Once its inner unknowns are eliminated, a run is two equations in the pairs at its ends. Each lane has a run, and
// a tree of shuffles joins neighbours. Where a system has several groups of lanes, a first launch stores each
// group's two equations, and a later one, given the group's ends, works its joins out again.
#pragma once
#include "common/rotation.cuh"

// An equation in three pairs of unknowns. A pair is the last unknown of one lane and the first of the next.
enum { MIDDLE = 0, RIGHT = 2, LEFT = 4, SIDE = 6, TERMS };
struct Equation { T at[TERMS]; };
struct Pair { T first, second; };

// Moves all of one term into `keeper`. `unused` is a term that is zero in both.
INLINE void rotate(Equation &keeper, Equation &other, int term, int unused = -1) {
    T f = keeper.at[term], g = other.at[term];
    keeper.at[term] = make_unit(f, g);
    other.at[term] = 0;
    UNROLL for (int j = 0; j < TERMS; j++) if (j > term && j != unused) {
        const T kept = keeper.at[j];
        keeper.at[j] = plus_product(conjugate(f) * kept, conjugate(g), other.at[j]);
        other.at[j] = f * other.at[j] - g * kept;
    }
}

INLINE T less_pair(T x, const Equation &e, int terms, Pair known) {
    return plus_product(plus_product(x, -e.at[terms], known.first), -e.at[terms + 1], known.second);
}

// The middle pair, from two equations of which the second lacks its first unknown.
INLINE Pair middle_pair(const Equation (&e)[2], Pair left, Pair right) {
    auto rest = [&](int i) { return less_pair(less_pair(e[i].at[SIDE], e[i], LEFT, left), e[i], RIGHT, right); };
    const T second = divide_by(real_part(e[1].at[MIDDLE + 1]))(rest(1));
    return {divide_by(real_part(e[0].at[MIDDLE]))(plus_product(rest(0), -e[0].at[MIDDLE + 1], second)), second};
}

// Joins this group of lanes and the one `span` away. Both work it out; `between` gives the pair that they share.
INLINE void join(Equation (&e)[2], int span, bool is_right, Equation (&between)[2]) {
    const T zero = 0;
    Equation right[2];
    UNROLL for (int i = 0; i < 2; i++) {
        T l[TERMS], r[TERMS];
        UNROLL for (int j = 0; j < TERMS; j++) if (j != RIGHT && j != RIGHT + 1) {
            const T theirs = shuffle_xor(e[i].at[j], span);
            l[j] = is_right ? theirs : e[i].at[j];
            r[j] = is_right ? e[i].at[j] : theirs;
        }
        between[i] = {{l[MIDDLE], l[MIDDLE + 1], zero, zero, l[LEFT], l[LEFT + 1], l[SIDE]}};
        right[i] = {{r[LEFT], r[LEFT + 1], r[MIDDLE], r[MIDDLE + 1], zero, zero, r[SIDE]}};
    }
    rotate(between[0], between[1], MIDDLE);
    rotate(right[0], right[1], MIDDLE);
    rotate(between[0], right[0], MIDDLE);
    rotate(between[1], right[1], MIDDLE + 1);
    rotate(between[1], right[0], MIDDLE + 1);
    UNROLL for (int i = 0; i < 2; i++) {
        const T *at = right[i].at;
        e[i] = {{at[RIGHT], at[RIGHT + 1], zero, zero, at[LEFT], at[LEFT + 1], at[SIDE]}};
    }
}

// A level of the tree has `groups` groups in each system. With neither array, a group is a whole system.
struct Level {
    i64 groups;
    Equation (*reduced)[2];  // going up: where each group's equations go
    const Pair *ends;        // going down: the groups + 1 pairs of each system
};

INLINE void solve_outermost(Equation (&e)[2], Pair &left, Pair &right) {
    const T zero = 0;
    UNROLL for (int i = 0; i < 2; i++) e[i] = {{e[i].at[LEFT + 1], e[i].at[MIDDLE], zero, zero, zero, zero, e[i].at[SIDE]}};
    rotate(e[0], e[1], MIDDLE);
    right = {divide_by(e[1].at[MIDDLE + 1])(e[1].at[SIDE]), zero};
    left = {zero, divide_by(real_part(e[0].at[MIDDLE]))(plus_product(e[0].at[SIDE], -e[0].at[MIDDLE + 1], right.first))};
}

// Finds the pairs at the ends of this lane's run. Going up, it returns false instead.
INLINE bool find_ends(Equation (&e)[2], int lanes, const Level &level, Pair &left, Pair &right) {
    const int lane = threadIdx.x & (lanes - 1);
    Equation own_left[2] = {};
    UNROLL_BY(1) for (int span = 1; span < lanes; span *= 2) {
        Equation between[2];
        join(e, span, lane & span, between);
        if ((lane & (2 * span - 1)) == span) {
            own_left[0] = between[0];
            own_left[1] = between[1];
        }
    }
    if (level.reduced) {
        if (lane == 0) {
            level.reduced[blockIdx.x][0] = e[0];
            level.reduced[blockIdx.x][1] = e[1];
        }
        return false;
    }
    if (level.ends) {
        const Pair *ends = level.ends + blockIdx.x + blockIdx.x / level.groups;
        left = ends[0];
        right = ends[1];
    } else solve_outermost(e, left, right);
    UNROLL_BY(1) for (int span = lanes / 2; span; span /= 2) {
        const Pair own = middle_pair(own_left, left, right);
        const Pair middle = {shuffle(own.first, span, 2 * span), shuffle(own.second, span, 2 * span)};
        if (lane & span) left = middle;
        else right = middle;
    }
    return true;
}

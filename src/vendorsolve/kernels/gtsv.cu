// Tridiagonal solves in shared memory. A system is one matrix with one of its right-hand sides.
//
// A block is one wavefront. All its lanes copy WAVE / lanes systems in, `lanes` lanes solve each, and all copy the
// solutions out; they synchronise between those phases. A lane has `length` consecutive rows.
//
// One lane alone eliminates with partial pivoting, as LAPACK does. Several first eliminate the unknowns inside their
// own rows, then those between neighbours, in a tree of shuffles. In that order pivoting lets elements grow
// exponentially, so they use rotations, which do not.
#include "rotation.cuh"

struct Task { i64 systems, m, nrhs, lanes, length; View<T> dl, d, du, b, source; };

// A row as given, and once eliminated: its unknown is RHS less multiples of the next two and of the lane's first pair.
enum { BELOW, DIAGONAL, ABOVE, RHS, FIRST, SLOTS };
enum { BEFORE = BELOW, NEXT = DIAGONAL, AFTER_NEXT = ABOVE };
typedef T Row[SLOTS];

extern __shared__ __align__(16) char shared_memory[];

INLINE void solve_alone(Row *rows, int m) {
    T held[4] = {rows[0][DIAGONAL], rows[0][ABOVE], T(0), rows[0][RHS]};
    UNROLL_BY(2) for (int i = 0; i + 1 < m; i++) {
        const bool swaps = magnitude(rows[i + 1][BELOW]) > magnitude(held[0]);
        T pivot[4], other[4];
        UNROLL for (int j = 0; j < 4; j++) {
            const T fresh = rows[i + 1][j];
            pivot[j] = swaps ? fresh : held[j], other[j] = swaps ? held[j] : fresh;
        }
        const auto divided = divide_by(pivot[0]);
        UNROLL for (int j = 1; j < 4; j++) {
            rows[i][j] = pivot[j] = divided(pivot[j]);
            held[j == RHS ? j : j - 1] = plus_product(other[j], -other[0], pivot[j]);
        }
    }
    T x = rows[m - 1][RHS] = divide_by(held[0])(held[RHS]), after = 0;
    UNROLL_BY(4) for (int i = m - 2; i >= 0; i--) {
        const T solved = plus_product(plus_product(rows[i][RHS], -rows[i][AFTER_NEXT], after), -rows[i][NEXT], x);
        after = x;
        rows[i][RHS] = x = solved;
    }
}

// An equation in three pairs of unknowns. A pair is the last unknown of one lane and the first of the next.
enum { MIDDLE = 0, RIGHT = 2, LEFT = 4, SIDE = 6, TERMS };
struct Equation { T at[TERMS]; };
struct Pair { T first, second; };

// Moves all of one term into `keeper`. `unused` is a term that is zero in both.
INLINE void rotate(Equation &keeper, Equation &other, int term, int unused = -1) {
    T f = keeper.at[term], g = other.at[term];
    keeper.at[term] = make_unit(f, g), other.at[term] = 0;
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

struct Given { T below, diagonal, above, rhs; };

// Scaled to a peak near 1, or rotations would let a huge row drown its neighbours.
INLINE Given equilibrated(const Row &row) {
    const R scale = Scale(larger(peak_bits(row[DIAGONAL]), larger(peak_bits(row[BELOW]), peak_bits(row[ABOVE])))).down;
    return {row[BELOW] * scale, row[DIAGONAL] * scale, row[ABOVE] * scale, row[RHS] * scale};
}

// Leaves two equations in the lane's own pairs, with its right pair as MIDDLE.
INLINE void eliminate_inside(Row *rows, int length, Equation (&e)[2]) {
    const T zero = 0;
    const Given top = equilibrated(rows[0]), second = equilibrated(rows[1]);
    e[0] = {{top.above, zero, zero, zero, top.below, top.diagonal, top.rhs}};
    e[1] = {{second.diagonal, second.above, zero, zero, zero, second.below, second.rhs}};
    UNROLL_BY(1) for (int i = 1; i + 1 < length; i++) {
        const Given next = equilibrated(rows[i + 1]);
        Equation fresh = {{next.below, next.diagonal, next.above, zero, zero, zero, next.rhs}}, pivot = e[0];
        rotate(pivot, e[1], MIDDLE, RIGHT + 1);
        rotate(pivot, fresh, MIDDLE, RIGHT + 1);
        const auto divided = divide_by(real_part(pivot.at[MIDDLE]));
        rows[i][NEXT] = divided(pivot.at[1]), rows[i][AFTER_NEXT] = divided(pivot.at[2]), rows[i][RHS] = divided(pivot.at[SIDE]);
        rows[i][BEFORE] = divided(pivot.at[LEFT]), rows[i][FIRST] = divided(pivot.at[LEFT + 1]);
        e[0] = {{e[1].at[1], zero, zero, zero, e[1].at[LEFT], e[1].at[LEFT + 1], e[1].at[SIDE]}};
        e[1] = {{fresh.at[1], fresh.at[2], zero, zero, fresh.at[LEFT], fresh.at[LEFT + 1], fresh.at[SIDE]}};
    }
}

// Joins this group of lanes and the one `span` away. Both work it out; `between` gives the pair that they share.
INLINE void join(Equation (&e)[2], int span, bool is_right, Equation (&between)[2]) {
    const T zero = 0;
    Equation right[2];
    UNROLL for (int i = 0; i < 2; i++) {
        T l[TERMS], r[TERMS];
        UNROLL for (int j = 0; j < TERMS; j++) if (j != RIGHT && j != RIGHT + 1) {
            const T theirs = shuffle_xor(e[i].at[j], span);
            l[j] = is_right ? theirs : e[i].at[j], r[j] = is_right ? e[i].at[j] : theirs;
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

INLINE void solve_together(Row *rows, int length, int lanes) {
    const int lane = threadIdx.x & (lanes - 1);
    const T zero = 0;
    Equation e[2], own_left[2] = {};
    eliminate_inside(rows, length, e);
    UNROLL_BY(1) for (int span = 1; span < lanes; span *= 2) {
        Equation between[2];
        join(e, span, lane & span, between);
        if ((lane & (2 * span - 1)) == span) own_left[0] = between[0], own_left[1] = between[1];
    }

    // What is left is in the system's first and last unknowns.
    UNROLL for (int i = 0; i < 2; i++) e[i] = {{e[i].at[LEFT + 1], e[i].at[MIDDLE], zero, zero, zero, zero, e[i].at[SIDE]}};
    rotate(e[0], e[1], MIDDLE);
    const T last = divide_by(e[1].at[MIDDLE + 1])(e[1].at[SIDE]);
    const T first = divide_by(real_part(e[0].at[MIDDLE]))(plus_product(e[0].at[SIDE], -e[0].at[MIDDLE + 1], last));
    Pair left = {zero, first}, right = {last, zero};
    UNROLL_BY(1) for (int span = lanes / 2; span; span /= 2) {
        const Pair own = middle_pair(own_left, left, right);
        const Pair middle = {shuffle(own.first, span, 2 * span), shuffle(own.second, span, 2 * span)};
        if (lane & span) left = middle;
        else right = middle;
    }

    rows[0][RHS] = left.second, rows[length - 1][RHS] = right.first;
    UNROLL_BY(4) for (int i = length - 2; i > 0; i--) {
        Row &row = rows[i];
        const T known = plus_product(plus_product(row[RHS], -row[BEFORE], left.first), -row[FIRST], left.second);
        row[RHS] = plus_product(plus_product(known, -row[AFTER_NEXT], right.second), -row[NEXT], right.first);
        right = {row[RHS], right.first};
    }
}

extern "C" __global__ void __launch_bounds__(WAVE) vs_gtsv(const Task t) {
    const int m = t.m, lanes = t.lanes, length = t.length, padded = lanes * length, per_block = WAVE / lanes;
    const i64 first = i64(blockIdx.x) * per_block;
    const int count = smaller<i64>(per_block, t.systems - first);
    Row *const rows = reinterpret_cast<Row *>(shared_memory);
    // Short systems go side by side in the wavefront.
    const int along = smaller(m, WAVE), abreast = WAVE / along;
    auto each_row = [&](auto visit) {
        if (threadIdx.x / along >= abreast) return;
        for (int system = threadIdx.x / along; system < count; system += abreast) {
            const i64 b = t.nrhs == 1 ? first + system : (first + system) / t.nrhs, column = first + system - b * t.nrhs;
            UNROLL_BY(4) for (int i = threadIdx.x % along; i < m; i += WAVE) visit(rows[system * padded + i], b, i, column);
        }
    };

    // The diagonals are vectors, so their step is 1.
    each_row([&](Row &row, i64 b, int i, i64 column) {
        if (i) copy_async(row[BELOW], (&t.dl(b))[i]);
        else row[BELOW] = 0;
        if (i + 1 < m) copy_async(row[ABOVE], (&t.du(b))[i]);
        else row[ABOVE] = 0;
        copy_async(row[DIAGONAL], (&t.d(b))[i]), copy_async(row[RHS], t.source(b, i, column));
    });
    // Rows of the identity fill the lanes up.
    Row *const own = rows + threadIdx.x * length;
    const int real_rows = threadIdx.x / lanes < count ? m - threadIdx.x % lanes * length : 0;
    for (int i = larger(real_rows, 0); i < length; i++) own[i][BELOW] = own[i][ABOVE] = own[i][RHS] = 0, own[i][DIAGONAL] = 1;
    await_copies();
    wave_sync();
    if (lanes == 1) solve_alone(own, m);
    else solve_together(own, length, lanes);
    wave_sync();
    each_row([&](Row &row, i64 b, int i, i64 column) { t.b(b, i, column) = row[RHS]; });
}

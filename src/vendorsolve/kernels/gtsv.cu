// Tridiagonal solves. A system is one matrix with one of its right-hand sides.
//
// A block is one wavefront. All its lanes copy WAVE / lanes systems, or one segment of a long system, to shared
// memory, each works on `length` consecutive rows, and all copy the solution out; they synchronise between those phases.
//
// One lane alone eliminates with partial pivoting, as LAPACK does. Several first eliminate the unknowns inside their
// own rows, and then those between them (see separators.cuh). In that order pivoting does not bound the growth of
// elements, so they use rotations.
#include "separators.cuh"

struct Task { i64 systems, m, nrhs, lanes, length; View<T> dl, d, du, b, source; Level level; };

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

INLINE void substitute_inside(Row *rows, int length, Pair left, Pair right) {
    rows[0][RHS] = left.second, rows[length - 1][RHS] = right.first;
    UNROLL_BY(4) for (int i = length - 2; i > 0; i--) {
        Row &row = rows[i];
        const T known = plus_product(plus_product(row[RHS], -row[BEFORE], left.first), -row[FIRST], left.second);
        row[RHS] = plus_product(plus_product(known, -row[AFTER_NEXT], right.second), -row[NEXT], right.first);
        right = {row[RHS], right.first};
    }
}

extern "C" __global__ void __launch_bounds__(WAVE) vs_gtsv(const Task t) {
    const int lanes = t.lanes, length = t.length, padded = lanes * length, per_block = WAVE / lanes;
    const unsigned segments = t.level.groups;
    const i64 first = i64(blockIdx.x / segments) * per_block, top = i64(blockIdx.x % segments) * padded;
    const int count = smaller<i64>(per_block, t.systems - first), m = smaller<i64>(padded, t.m - top);
    const int first_below = top == 0, end_above = m - (top + m == t.m);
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
        if (i >= first_below) copy_async(row[BELOW], (&t.dl(b))[top + i]);
        else row[BELOW] = 0;
        if (i < end_above) copy_async(row[ABOVE], (&t.du(b))[top + i]);
        else row[ABOVE] = 0;
        copy_async(row[DIAGONAL], (&t.d(b))[top + i]), copy_async(row[RHS], t.source(b, top + i, column));
    });
    // Rows of the identity fill the lanes up.
    Row *const own = rows + threadIdx.x * length;
    const int real_rows = threadIdx.x / lanes < count ? m - threadIdx.x % lanes * length : 0;
    for (int i = larger(real_rows, 0); i < length; i++) own[i][BELOW] = own[i][ABOVE] = own[i][RHS] = 0, own[i][DIAGONAL] = 1;
    await_copies();
    wave_sync();

    if (lanes == 1) solve_alone(own, m);
    else {
        Equation e[2];
        Pair left, right;
        eliminate_inside(own, length, e);
        if (!find_ends(e, lanes, t.level, left, right)) return;
        substitute_inside(own, length, left, right);
    }
    wave_sync();
    each_row([&](Row &row, i64 b, int i, i64 column) { t.b(b, top + i, column) = row[RHS]; });
}

// A higher level: a lane has one of the `runs` groups of the level below, and finds its ends.
struct Join { i64 runs; const Equation (*equations)[2]; Pair *ends; Level level; };

extern "C" __global__ void __launch_bounds__(WAVE) vs_join(const Join t) {
    const i64 system = blockIdx.x / t.level.groups, run = blockIdx.x % t.level.groups * WAVE + threadIdx.x;
    Equation e[2] = {};
    if (run < t.runs) e[0] = t.equations[system * t.runs + run][0], e[1] = t.equations[system * t.runs + run][1];
    else e[0].at[LEFT + 1] = e[1].at[MIDDLE] = 1;
    Pair left, right, *ends = t.ends + system * (t.runs + 1) + run;
    if (!find_ends(e, WAVE, t.level, left, right)) return;
    if (run < t.runs) ends[0] = left;
    if (run == t.runs - 1) ends[1] = right;
}

// Tridiagonal solves. A system is one matrix with one of its right-hand sides.
//
// A block is one wavefront. All its lanes copy WAVE / lanes systems, or one segment of a long system, to shared
// memory, each works on `length` consecutive rows, and all copy the solution out; they synchronise between those phases.
//
// One lane alone eliminates with partial pivoting, as LAPACK does. Several first eliminate the unknowns inside their
// own rows, and then those between them (see separators.cuh). In that order pivoting does not bound the growth of
// elements, so they use rotations. Those are not indifferent to the scale of the columns, as pivoting is, so their
// solution is judged by its residual. A system that fails is solved again by one lane.
#include "common/shared.cuh"
#include "sparse/separators.cuh"

struct Systems { i64 count, m, nrhs; View<T> dl, d, du, b, source; };

// The largest elements of |b - A x| and of |A| |x|, and whether any row's sum is not zero.
struct Verdict {
    Bits residual, size, has_sum;

    static constexpr R TOLERANCE = 256 * EPSILON;  // rotations on evenly scaled columns leave a tenth of it
    INLINE bool is_sound() const { return has_sum && size < INFINITE_BITS && from_bits(residual) <= TOLERANCE * from_bits(size); }
};

// `verdicts` is for systems longer than a block, and starts at zero.
struct Task { Systems systems; i64 lanes, length; Level level; Verdict *verdicts; };

// A row as given, and once eliminated: its unknown is RHS less multiples of the next two and of the lane's first pair.
enum { BELOW, DIAGONAL, ABOVE, RHS, FIRST, SLOTS };
enum { BEFORE = BELOW, NEXT = DIAGONAL, AFTER_NEXT = ABOVE };
typedef T Row[SLOTS];
// A matrix whose rows all sum to zero, as with Neumann conditions, is singular, though rounding may hide its zero pivot.
// If the last equation holds to the rounding of its `terms`, the last unknown is free, and becomes 0.
INLINE void solve_alone(Row *rows, i64 m) {
    bool has_sum = !is_zero(rows[0][ABOVE] + rows[0][DIAGONAL]);
    T held[4] = {rows[0][DIAGONAL], rows[0][ABOVE], T(0), rows[0][RHS]};
    R terms = magnitude(held[RHS]);
    UNROLL_BY(2) for (i64 i = 0; i + 1 < m; i++) {
        has_sum |= !is_zero(rows[i + 1][BELOW] + rows[i + 1][ABOVE] + rows[i + 1][DIAGONAL]);
        const bool swaps = magnitude(rows[i + 1][BELOW]) > magnitude(held[0]);
        T pivot[4], other[4];
        UNROLL for (int j = 0; j < 4; j++) {
            const T fresh = rows[i + 1][j];
            pivot[j] = swaps ? fresh : held[j];
            other[j] = swaps ? held[j] : fresh;
        }
        const auto divided = divide_by(pivot[0]);
        UNROLL for (int j = 1; j < 4; j++) {
            rows[i][j] = pivot[j] = divided(pivot[j]);
            held[j == RHS ? j : j - 1] = plus_product(other[j], -other[0], pivot[j]);
        }
        terms = terms * (swaps ? 1 : magnitude(divided(other[0]))) + magnitude(other[RHS]) + magnitude(held[RHS]);
    }
    const bool is_consistent = magnitude(held[RHS]) <= (8 + sqrt(R(m))) * 2 * EPSILON * terms;
    T x = rows[m - 1][RHS] = has_sum ? divide_by(held[0])(held[RHS]) : T(is_consistent ? 0 : not_a_number()), after = 0;
    UNROLL_BY(4) for (i64 i = m - 2; i >= 0; i--) {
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
        rows[i][NEXT] = divided(pivot.at[1]);
        rows[i][AFTER_NEXT] = divided(pivot.at[2]);
        rows[i][RHS] = divided(pivot.at[SIDE]);
        rows[i][BEFORE] = divided(pivot.at[LEFT]);
        rows[i][FIRST] = divided(pivot.at[LEFT + 1]);
        e[0] = {{e[1].at[1], zero, zero, zero, e[1].at[LEFT], e[1].at[LEFT + 1], e[1].at[SIDE]}};
        e[1] = {{fresh.at[1], fresh.at[2], zero, zero, fresh.at[LEFT], fresh.at[LEFT + 1], fresh.at[SIDE]}};
    }
}

INLINE void substitute_inside(Row *rows, int length, Pair left, Pair right) {
    rows[0][RHS] = left.second;
    rows[length - 1][RHS] = right.first;
    UNROLL_BY(4) for (int i = length - 2; i > 0; i--) {
        Row &row = rows[i];
        const T known = plus_product(plus_product(row[RHS], -row[BEFORE], left.first), -row[FIRST], left.second);
        row[RHS] = plus_product(plus_product(known, -row[AFTER_NEXT], right.second), -row[NEXT], right.first);
        right = {row[RHS], right.first};
    }
}

// One matrix, and one of its right-hand sides. The diagonals are vectors, so their step is 1.
struct System {
    const Systems &all;
    i64 matrix, column;

    INLINE System(const Systems &all, i64 number) : all(all), matrix(all.nrhs == 1 ? number : number / all.nrhs), column(number - matrix * all.nrhs) {}
    INLINE T &solution(i64 i) const { return all.b(matrix, i, column); }

    INLINE Given operator[](i64 i) const {
        return {i ? (&all.dl(matrix))[i] : T(0), (&all.d(matrix))[i], i + 1 < all.m ? (&all.du(matrix))[i] : T(0), all.source(matrix, i, column)};
    }

    // Into shared memory. The row is there after await_copies().
    INLINE void fetch(Row &row, i64 i) const {
        if (i) copy_async(row[BELOW], (&all.dl(matrix))[i]);
        else row[BELOW] = 0;
        if (i + 1 < all.m) copy_async(row[ABOVE], (&all.du(matrix))[i]);
        else row[ABOVE] = 0;
        copy_async(row[DIAGONAL], (&all.d(matrix))[i]);
        copy_async(row[RHS], all.source(matrix, i, column));
    }
};

// Judges rows 0 <= i < count of a part of a system that starts in row `top`. x(i) is its solution, and from -1 to count.
template <class X> INLINE Verdict judge(System system, i64 top, int count, X x) {
    Verdict v = {};
    UNROLL_BY(sizeof(T) == 4 ? 8 : 4) for (int i = threadIdx.x; i < count; i += WAVE) {
        const Given row = system[top + i];
        const T left = row.below * x(i - 1), middle = row.diagonal * x(i), right = row.above * x(i + 1);
        v.residual = larger(v.residual, peak_bits(row.rhs - left - middle - right));
        v.size = larger(v.size, peak_bits(magnitude(left) + magnitude(middle) + magnitude(right)));
        v.has_sum |= !is_zero(row.below + row.above + row.diagonal);
    }
    return {lanes_max<WAVE>(v.residual), lanes_max<WAVE>(v.size), wave_ballot(v.has_sum) != 0};
}

INLINE void add_verdict(Verdict &total, Verdict part) {
    if (threadIdx.x) return;
    if (part.residual > total.residual) atomicMax(&total.residual, part.residual);
    if (part.size > total.size) atomicMax(&total.size, part.size);
    if (part.has_sum > total.has_sum) atomicMax(&total.has_sum, part.has_sum);
}

extern "C" __global__ void __launch_bounds__(WAVE) vs_gtsv(const Task t) {
    const int lanes = t.lanes, length = t.length, padded = lanes * length, per_block = WAVE / lanes;
    const unsigned segments = t.level.groups;
    const i64 first = i64(blockIdx.x / segments) * per_block, top = i64(blockIdx.x % segments) * padded;
    const int count = smaller<i64>(per_block, t.systems.count - first), m = smaller<i64>(padded, t.systems.m - top);
    Row *const rows = reinterpret_cast<Row *>(shared_memory);
    // Short systems go side by side in the wavefront.
    const int along = smaller(m, WAVE), abreast = WAVE / along;
    auto each_row = [&](auto visit) {
        if (threadIdx.x / along >= abreast) return;
        for (int number = threadIdx.x / along; number < count; number += abreast) {
            const System system(t.systems, first + number);
            UNROLL_BY(4) for (int i = threadIdx.x % along; i < m; i += WAVE) visit(rows[number * padded + i], system, top + i);
        }
    };

    each_row([](Row &row, System system, i64 i) { system.fetch(row, i); });
    // Rows of the identity fill the lanes up.
    Row *const own = rows + threadIdx.x * length;
    const int real_rows = threadIdx.x / lanes < count ? m - threadIdx.x % lanes * length : 0;
    for (int i = larger(real_rows, 0); i < length; i++) {
        own[i][BELOW] = own[i][ABOVE] = own[i][RHS] = 0;
        own[i][DIAGONAL] = 1;
    }
    await_copies();
    wave_sync();

    if (lanes == 1) solve_alone(own, m);
    else {
        Equation e[2];
        Pair left, right;
        eliminate_inside(own, length, e);
        if (!find_ends(e, lanes, t.level, left, right)) return;
        substitute_inside(own, length, left, right);
        const T before = top ? shuffle(left.first, 0, WAVE) : T(0), after = top + m < t.systems.m ? shuffle(right.second, WAVE - 1, WAVE) : T(0);
        wave_sync();
        UNROLL_BY(1) for (int number = 0; number < count; number++) {
            const System system(t.systems, first + number);
            Row *const solved = rows + number * padded;
            const Verdict verdict = judge(system, top, m, [&](int i) { return i < 0 ? before : i < m ? solved[i][RHS] : after; });
            if (t.verdicts) add_verdict(t.verdicts[first], verdict);
            else if (!verdict.is_sound()) {
                wave_sync();
                for (int i = threadIdx.x; i < m; i += WAVE) system.fetch(solved[i], i);
                await_copies();
                wave_sync();
                if (threadIdx.x == 0) solve_alone(solved, m);
            }
        }
    }
    wave_sync();
    each_row([](Row &row, System system, i64 i) { system.solution(i) = row[RHS]; });
}

// Judges a vendor's solution. A block has `length` rows of one system.
struct Judging { Systems systems; i64 length, segments; Verdict *verdicts; };

extern "C" __global__ void __launch_bounds__(WAVE) vs_judge(const Judging t) {
    const i64 number = blockIdx.x / t.segments, top = blockIdx.x % t.segments * t.length, m = t.systems.m;
    const System system(t.systems, number);
    auto x = [&](int i) { return top + i >= 0 && top + i < m ? system.solution(top + i) : T(0); };
    add_verdict(t.verdicts[number], judge(system, top, smaller(t.length, m - top), x));
}

// Solves the systems again whose verdicts are bad. Blocks stride over them, each with room for one in `rows`.
struct Rescue { Systems systems; const Verdict *verdicts; Row *rows; };

extern "C" __global__ void __launch_bounds__(WAVE) vs_rescue(const Rescue t) {
    const i64 m = t.systems.m;
    Row *const rows = t.rows + blockIdx.x * m;
    for (i64 number = blockIdx.x; number < t.systems.count; number += gridDim.x) {
        if (t.verdicts[number].is_sound()) continue;
        const System system(t.systems, number);
        UNROLL_BY(4) for (i64 i = threadIdx.x; i < m; i += WAVE) {
            const Given given = system[i];
            rows[i][BELOW] = given.below;
            rows[i][DIAGONAL] = given.diagonal;
            rows[i][ABOVE] = given.above;
            rows[i][RHS] = given.rhs;
        }
        __syncthreads();
        if (threadIdx.x == 0) solve_alone(rows, m);
        __syncthreads();
        UNROLL_BY(4) for (i64 i = threadIdx.x; i < m; i += WAVE) system.solution(i) = rows[i][RHS];
    }
}

// A higher level: a lane has one of the `runs` groups of the level below, and finds its ends.
struct Join { i64 runs; const Equation (*equations)[2]; Pair *ends; Level level; };

extern "C" __global__ void __launch_bounds__(WAVE) vs_join(const Join t) {
    const i64 system = blockIdx.x / t.level.groups, run = blockIdx.x % t.level.groups * WAVE + threadIdx.x;
    Equation e[2] = {};
    if (run < t.runs) {
        e[0] = t.equations[system * t.runs + run][0];
        e[1] = t.equations[system * t.runs + run][1];
    } else {
        e[0].at[LEFT + 1] = e[1].at[MIDDLE] = 1;
    }
    Pair left, right, *ends = t.ends + system * (t.runs + 1) + run;
    if (!find_ends(e, WAVE, t.level, left, right)) return;
    if (run < t.runs) ends[0] = left;
    if (run == t.runs - 1) ends[1] = right;
}

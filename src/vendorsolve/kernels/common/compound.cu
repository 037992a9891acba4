// The helper loops that join the parts of a compound problem. algorithms/composite says what each is for, and
// backends/cpu/compound.c has their twins.
#include "common/exponential.cuh"
#include "common/rank.cuh"
#include "common/regions.cuh"

// Copies each matrix whose count is above `least`.
struct CopyWhere { Region region; View<T> to, source; View<int> counts; i64 least; };
HELPER(copy_where, CopyWhere) {
    each(t.region, [&](i64 b, i64 i, i64 j) { if (t.counts(b) > t.least) t.to(b, i, j) = t.source(b, i, j); });
}

// Copies each matrix's leading block, or all of it without `orders`. A `side` of 1 or -1 makes it Hermitian, from the
// lower or the upper triangle.
struct CopyBlocks { Region region; View<T> to, source; View<int> orders; i64 side; };
HELPER(copy_blocks, CopyBlocks) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (t.orders.data && (larger(i, j) >= t.orders(b) || t.orders(b) > t.region.rows)) return;
        const T x = (i - j) * t.side < 0 ? conjugate(t.source(b, j, i)) : t.source(b, i, j);
        t.to(b, i, j) = t.side && i == j ? T(real_part(x)) : x;
    });
}

// `info` is the eigenproblem's, and `minor` that of the Cholesky factorisation.
struct MergeInfo { Region region; View<int> info, minor, orders; i64 n, not_finite; };
HELPER(merge_info, MergeInfo) {
    each(t.region, [&](i64 b, i64, i64) {
        const int n = t.orders.data ? t.orders(b) : int(t.n), minor = t.minor(b);
        if (minor) t.info(b) = minor > 0 ? n + minor : minor;
        else if (t.info(b) != t.not_finite) t.info(b) = smaller(t.info(b), n);
    });
}

// The place to which `count` swaps take each row.
struct FollowSwaps { Region region; View<int> places, ipiv; i64 count; };
HELPER(follow_swaps, FollowSwaps) {
    each(t.region, [&](i64 b, i64 row, i64) {
        int i = row;
        UNROLL_BY(8) for (int k = 0; k < t.count; k++) {
            const int other = t.ipiv(b, k);
            i = i == k ? other : i == other ? k : i;
        }
        t.places(b, row) = i;
    });
}

// Row i is row places(i), or else row i, of the unit lower triangle of `source`, or else of the identity.
struct UnpackLower { Region region; View<T> to, source; View<int> places; };
HELPER(unpack_lower, UnpackLower) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        const i64 row = t.places.data ? t.places(b, i) : i;
        return row > j && t.source.data ? t.source(b, row, j) : T(row == j);
    });
}

// `squares` has the sums for k columns of a matrix, and then for k of its inverse. The doubt is 0 if they prove
// full rank, and else k.
struct DoubtRank { Region region; View<int> doubts; View<R> squares; i64 k; double rcond; };
HELPER(doubt_rank, DoubtRank) {
    each(t.region, [&](i64 b, i64, i64) {
        R own = 0, inverse = 0;
        UNROLL_BY(8) for (i64 j = 0; j < t.k; j++) own += t.squares(b, j), inverse += t.squares(b, t.k + j);
        t.doubts(b) = proves_full_rank(own, inverse, t.rcond) ? 0 : int(t.k);
    });
}

// The values descend. A matrix without doubt has none, and has full rank.
struct CountRank { Region region; View<int> rank, info, doubts; View<R> s; i64 k; double rcond; };
HELPER(count_rank, CountRank) {
    each(t.region, [&](i64 b, i64, i64) {
        int least = 0, most = t.k;
        if (t.doubts.data && !t.doubts(b)) least = most, t.info(b) = 0;
        while (least < most) {
            const int middle = (least + most) / 2;
            if (t.s(b, middle) > t.rcond * t.s(b, 0)) least = middle + 1;
            else most = middle;
        }
        t.rank(b) = least;
    });
}

INLINE T divided_or_dropped(T x, R value, bool is_kept) { return is_kept ? divide_by(value)(x) : x * R(0); }

// Divides the rows by their singular values, as far as the rank.
struct DivideRows { Region region; View<T> z; View<R> s; View<int> rank; };
HELPER(divide_rows, DivideRows) {
    assign(t.region, t.z, [&](i64 b, i64 i, i64 j) { return divided_or_dropped(t.z(b, i, j), t.s(b, i), i < t.rank(b)); });
}

// x = V S⁺ Uᴴ b, each element by itself, for the matrices in doubt. U is m × k.
struct SolveBySvd { Region region; View<T> x, u, vh, b; View<R> s; View<int> rank, doubts; i64 m, k; };
HELPER(solve_by_svd, SolveBySvd) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (t.doubts.data && !t.doubts(b)) return;
        T sum = 0;
        UNROLL_BY(1) for (int value = 0; value < t.k; value++) {
            T along = 0;
            UNROLL_BY(4) for (int row = 0; row < t.m; row++) along = plus_product(along, conjugate(t.u(b, row, value)), t.b(b, row, j));
            sum = plus_product(sum, conjugate(t.vh(b, value, i)), divided_or_dropped(along, t.s(b, value), value < t.rank(b)));
        }
        t.x(b, i, j) = sum;
    });
}

// From the peaks of A, A³ and A⁴. Element r of `gates`, which start at 0, becomes 1 if any matrix needs squaring r.
// A matrix that needs more than `most` gets -1.
struct CountSquarings { Region region; View<int> counts, info; View<R> peaks[3]; View<T> gates; i64 n, most, not_finite; };
HELPER(count_squarings, CountSquarings) {
    each(t.region, [&](i64 b, i64, i64) {
        const R widening = R((1 + COMPLEX) * t.n);
        const int count = squarings_for(widening * t.peaks[1](b), widening * t.peaks[2](b));
        const bool is_finite = bits_of(t.peaks[0](b)) < INFINITE_BITS, fails = !is_finite || count < 0 || count > t.most;
        t.counts(b) = fails ? -1 : count;
        t.info(b) = is_finite ? int(fails) : int(t.not_finite);
        if (!fails) for (int round = 0; round < count; round++) t.gates(0, round) = 1;
    });
}

// The sum of weights[p] (A / 2^count)^p, for p from 0 to 4.
struct SumPowers { Region region; View<T> to, powers[4]; View<int> counts; double weights[5]; };
HELPER(sum_powers, SumPowers) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        const int count = t.counts(b);
        if (count < 0) return make(not_a_number(), not_a_number());
        const R scale = scalbn(R(1), -count);
        T sum = 0;
        UNROLL for (int p = 4; p; p--) sum = (t.weights[p] ? plus_product(sum, t.powers[p - 1](b, i, j), R(t.weights[p])) : sum) * scale;
        return i == j ? sum + T(R(t.weights[0])) : sum;
    });
}

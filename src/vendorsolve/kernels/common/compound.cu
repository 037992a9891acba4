// The helper loops that join the parts of a compound problem. algorithms/composite says what each is for. They
// are compiled for the CPU too.
#include "common/exponential.cuh"
#include "common/regions.cuh"
#include "common/residual.cuh"

// Copies each matrix whose count is above 0.
struct CopyWhere { Region region; View<T> to, source; View<int> counts; };
HELPER(copy_where, CopyWhere) {
    auto load = [&](i64 b, i64 i, i64 j) { return t.counts(b) > 0 ? t.source(b, i, j) : T(0); };
    each(t.region, load, [&](i64 b, i64 i, i64 j, T x) { if (t.counts(b) > 0) t.to(b, i, j) = x; });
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

// Writes the identity, if it is wanted, and reports the first zero on the diagonal of a factor of order n. If `info` has
// been cleared, only a thread whose own row has a zero looks for the first.
struct BeginInverse { Region region; View<T> identity, factor; View<int> info; i64 n, is_cleared; };
HELPER(begin_inverse, BeginInverse) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (t.identity.data) t.identity(b, i, j) = T(i == j);
        if (j || (t.is_cleared ? !is_zero(t.factor(b, i, i)) : i > 0)) return;
        int info = 0;
        UNROLL_BY(16) for (int k = t.n; k; k--) info = peak_bits(t.factor(b, k - 1, k - 1)) ? info : k;
        t.info(b) = info;
    });
}

// The place to which `count` swaps take each row; or, backwards, the row that they bring to each place. A swap with a row
// that does not exist is skipped.
struct FollowSwaps { Region region; View<int> places, ipiv; i64 count, is_backwards; };
HELPER(follow_swaps, FollowSwaps) {
    each_box(t.region, [&](const Element *at) {
        // A thread's elements go in step, so that their loads overlap.
        int places[PER_THREAD];
        UNROLL for (int q = 0; q < PER_THREAD; q++) places[q] = at[q].i;
        const int count = t.count, step = t.is_backwards ? -1 : 1;
        UNROLL_BY(16) for (int done = 0, k = t.is_backwards ? count - 1 : 0; done < count; done++, k += step)
            UNROLL for (int q = 0; q < PER_THREAD; q++) {
                const int given = t.ipiv(at[q].inside ? at[q].b : 0, k), other = unsigned(given) < unsigned(t.region.rows) ? given : k;
                places[q] = places[q] == k ? other : places[q] == other ? k : places[q];
            }
        UNROLL for (int q = 0; q < PER_THREAD; q++) if (at[q].inside) t.places(at[q].b, at[q].i) = places[q];
    });
}

// Column j is column places(j) of `source`.
struct PickColumns { Region region; View<T> to, source; View<int> places; };
HELPER(pick_columns, PickColumns) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.source(b, i, t.places(b, j)); });
}

// Row i is row places(i), or else row i, of the unit lower triangle of `source`, or else of the identity.
struct UnpackLower { Region region; View<T> to, source; View<int> places; };
HELPER(unpack_lower, UnpackLower) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        const i64 row = t.places.data ? t.places(b, i) : i;
        return row > j && t.source.data ? t.source(b, row, j) : T(row == j);
    });
}

// The values descend. A matrix whose `needs_svd` is 0 has none, and has full rank. Given the `pivots` of its QR
// factorisation, `needs_svd` is cleared if the rank is full. It is a failure if the largest value has overflowed.
struct CountRank { Region region; View<int> rank, info, needs_svd; View<R> s; View<T> pivots; i64 k; double rcond; };
HELPER(count_rank, CountRank) {
    each(t.region, [&](i64 b, i64, i64) {
        if (t.needs_svd.data && !t.needs_svd(b)) {
            t.rank(b) = t.k;
            t.info(b) = 0;
            return;
        }
        int least = 0, most = t.k;
        while (least < most) {
            const int middle = (least + most) / 2;
            if (t.s(b, middle) > t.rcond * t.s(b, 0)) least = middle + 1;
            else most = middle;
        }
        t.rank(b) = least;
        if (bits_of(t.s(b, 0)) == INFINITE_BITS) t.info(b) = 1;
        if (!t.pivots.data || least < t.k) return;
        const bool may_be_singular = !(t.s(b, t.k - 1) > 64 * t.k * EPSILON * t.s(b, 0));
        int zeros = 0;
        if (may_be_singular) UNROLL_BY(16) for (int i = 0; i < t.k; i++) zeros += is_zero(t.pivots(b, i));
        if (!zeros) t.needs_svd(b) = 0;
    });
}

// A value is dropped if it is 0, or past the rank if there is one. Each column of `s` serves `nrhs` columns of the result.
template <class Task> INLINE T divided_or_dropped(const Task &t, T x, i64 b, i64 i, i64 j) {
    const R value = t.s(b, i, unsigned(j) / unsigned(t.nrhs));
    return value != 0 && (!t.rank.data || i < t.rank(b)) ? divide_by(value)(x) : x * R(0);
}

// Divides the rows by their singular values.
struct DivideRows { Region region; View<T> to, source; View<R> s; View<int> rank; i64 nrhs; };
HELPER(divide_rows, DivideRows) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return divided_or_dropped(t, t.source(b, i, unsigned(j) % unsigned(t.nrhs)), b, i, j); });
}

// The elements of z = S⁺ Uᴴ b, where U has m rows. Both helpers skip the matrices that need no SVD.
struct Projection { View<T> u, b; View<R> s; View<int> rank; i64 m, nrhs; };
INLINE T projected(const Projection &t, i64 b, i64 i, i64 j) {
    const unsigned side = unsigned(j) % unsigned(t.nrhs);
    T along = 0;
    UNROLL_BY(4) for (int row = 0; row < t.m; row++) along = plus_product(along, conjugate(t.u(b, row, i)), t.b(b, row, side));
    return divided_or_dropped(t, along, b, i, j);
}

struct Project { Region region; Projection projection; View<T> z; View<int> needs_svd; };
HELPER(project, Project) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (!t.needs_svd.data || t.needs_svd(b)) t.z(b, i, j) = projected(t.projection, b, i, j);
    });
}

// x = V z, where z has k rows. If it is not given, each element of x finds it anew.
struct SolveBySvd { Region region; Projection projection; View<T> x, vh, z; View<int> needs_svd; i64 k; };
HELPER(solve_by_svd, SolveBySvd) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (t.needs_svd.data && !t.needs_svd(b)) return;
        T sum = 0;
        UNROLL_BY(1) for (int row = 0; row < t.k; row++)
            sum = plus_product(sum, conjugate(t.vh(b, row, i)), t.z.data ? t.z(b, row, j) : projected(t.projection, b, row, j));
        t.x(b, i, j) = sum;
    });
}

// Cuts the Taylor polynomial of X = A / 2^count into a polynomial in X⁴, whose coefficients are the `parts`. `powers` has
// A to A⁴, the last of which becomes X⁴. A part may lie where a power did. The identity is left out.
struct SumPowers { Region region; View<T> parts[5], powers[4]; View<int> counts; };
HELPER(sum_powers, SumPowers) {
    struct Powers { T of[4]; };
    auto scaled = [&](i64 b, i64 i, i64 j) {
        const R scale = t.counts(b) < 0 ? not_a_number() : scalbn(R(1), -t.counts(b));
        Powers x;
        UNROLL for (int p = 0; p < 4; p++) {
            x.of[p] = t.powers[p](b, i, j);
            UNROLL for (int turn = 0; turn < 4; turn++) if (turn <= p) x.of[p] = x.of[p] * scale;
        }
        return x;
    };
    each(t.region, scaled, [&](i64 b, i64 i, i64 j, const Powers &x) {
        constexpr Series series;
        UNROLL for (int first = 0; first < DEGREE; first += 4) {
            T sum = first + 4 == DEGREE ? x.of[3] * series.weights[DEGREE] : T(0);
            UNROLL for (int p = 3; p; p--) sum = plus_product(sum, x.of[p - 1], series.weights[first + p]);
            t.parts[first / 4](b, i, j) = i == j && first ? sum + T(series.weights[first]) : sum;
        }
        t.powers[3](b, i, j) = x.of[3];
    });
}

// Turns X and its square into the next X, where the count is past this round. `folded` is as in common/exponential.cuh.
struct FinishSquare { Region region; View<T> x, square; View<unsigned> folded; View<int> counts; i64 round; };
HELPER(finish_square, FinishSquare) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (t.counts(b) > t.round) t.x(b, i, j) = next_square(t.x(b, i, j), t.square(b, i, j), &t.folded(b), i, j, t.round, false);
    });
}

// Copies X, and gives the diagonal the ones that are still apart.
struct AddOnes { Region region; View<T> to, x; View<unsigned> folded; };
HELPER(add_ones, AddOnes) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return i == j && !t.folded(b, i) ? t.x(b, i, j) + T(1) : t.x(b, i, j); });
}

// Multiplies each eigenvector by its value, or by that's conjugate.
struct WeighVectors { Region region; View<T> to, vectors, w; i64 conjugated; };
HELPER(weigh_vectors, WeighVectors) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.vectors(b, i, j) * conjugate_if(t.conjugated, t.w(b, j)); });
}

// Sets the flag of a finite matrix if one of its eigenvectors has a long residual.
struct FlagResiduals { Region region; View<int> flags, info; View<R> lengths, norm; i64 not_finite; };
HELPER(flag_residuals, FlagResiduals) {
    each(t.region, [&](i64 b, i64 j, i64) {
        if (t.info(b) != t.not_finite && !(t.lengths(b, j) <= MOST_RESIDUAL * 2 * EPSILON * t.norm(b))) t.flags(b) = 1;
    });
}

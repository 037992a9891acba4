// The helper loops that scale, screen and combine elements.
// planning/scaling.py and planning/recorder.py say what each does. They are compiled for the CPU too.
#include "common/regions.cuh"

INLINE bool is_finite(R peak) { return bits_of(peak) < INFINITE_BITS; }

// Reports a NaN on a Cholesky factor's diagonal, as LAPACK does and some vendors' routines do not.
struct FlagNanPivots { Region region; View<T> a; View<unsigned> info; };
HELPER(flag_nan_pivots, FlagNanPivots) {
    each(t.region, [&](i64 b, i64, i64 j) {
        if (peak_bits(real_part(t.a(b, j, j))) <= INFINITE_BITS) return;
        atomicCAS(&t.info(b), 0u, unsigned(j + 1));
        atomicMin(&t.info(b), unsigned(j + 1));
    });
}

// The peaks must start at 0.
struct Measure { Region region; View<Bits> max_abs; View<T> source; i64 hermitian; };
HELPER(measure, Measure) {
    const int lanes = smaller(WAVE, 1 << (t.region.log_rows + t.region.log_cols));  // that share a matrix
    each_box(t.region, [&](const Element *at) {
        Bits max_abs[PER_THREAD];
        UNROLL for (int q = 0; q < PER_THREAD; q++) {
            T x = at[q].inside ? t.source(at[q].b, at[q].i, at[q].j) : T(0);
            max_abs[q] = t.hermitian && at[q].i == at[q].j ? peak_bits(real_part(x)) : peak_bits(x);
        }
        UNROLL for (int q = 0; q < PER_THREAD; q++) {
            Bits peak = max_abs[q];
            for (int mask = lanes / 2; mask; mask /= 2) peak = larger(peak, shuffle_xor(peak, mask));
            if (peak && threadIdx.x % lanes == 0 && peak > t.max_abs(at[q].b)) atomicMax(&t.max_abs(at[q].b), peak);
        }
    });
}

struct Normalise { Region region; View<T> to, source; View<R> max_abs; View<int> row_places, col_places; i64 ceiling, hermitian; };
HELPER(normalise, Normalise) {
    auto load = [&](i64 b, i64 i, i64 j) { return t.source(b, i, j); };
    each(t.region, load, [&](i64 b, i64 i, i64 j, T x) {
        R peak = t.max_abs(b);
        x = peak > 0 && is_finite(peak) ? shifted(x, -excess_exponent(peak, t.ceiling)) : T(i == j);
        if (t.row_places.data) {
            i = t.row_places(b, i);
            j = t.col_places(b, j);
        }
        if (t.hermitian && i == j) x = real_part(x);
        if (t.hermitian && i != j) t.to(b, j, i) = conjugate(x);
        t.to(b, i, j) = x;
    });
}

struct Rescale { Region region; View<T> to, source; View<R> up, down; i64 ceiling; };
HELPER(rescale, Rescale) {
    auto of = [&](const View<R> &max_abs, i64 b) { return max_abs.data ? excess_exponent(max_abs(b), t.ceiling) : 0; };
    each(t.region, [&](i64 b, i64, i64) { return of(t.up, b) - of(t.down, b); }, [&](i64 b, i64 i, i64 j, int exponent) {
        if (exponent || t.to.data != t.source.data) t.to(b, i, j) = shifted(t.source(b, i, j), exponent);
    });
}

// Moves the elements off the diagonal by an ulp or two, and by `least`. Zeros stay unless `moves_zeros`.
struct Dither { Region region; View<T> to, source; double least; i64 moves_zeros, hermitian; };
HELPER(dither, Dither) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        const T x = t.source(b, i, j);
        const R by = t.hermitian && i < j ? noise(j, i) : noise(i, j);
        return i == j || (is_zero(x) && !t.moves_zeros) ? x : x + T(by * (4 * EPSILON * from_bits(peak_bits(x)) + R(t.least)));
    });
}

// Columns of vectors. Those of a graded matrix have their rows sorted, and come back to `at` by way of `unsorted`.
struct Vectors { View<T> at, unsorted; i64 rows, cols; };
struct Unsort { Region region; Vectors vectors[2]; View<int> places[2], graded; };
HELPER(unsort, Unsort) {
    auto load = [&](i64 b, i64, i64) { return t.graded(b); };
    each(t.region, load, [&](i64 b, i64 i, i64 j, int is_graded) {
        if (is_graded) UNROLL for (int side = 0; side < 2; side++) {
            const Vectors &vectors = t.vectors[side];
            if (i < vectors.rows && j < vectors.cols) vectors.unsorted(b, i, j) = vectors.at(b, t.places[side](b, i), j);
        }
    });
}

// A value's real and imaginary parts are the columns of `values`.
struct Values { View<R> at; i64 rows, cols; };
struct Restore { Region region; Values values; Vectors vectors[2]; View<R> max_abs; View<int> graded, info; i64 ceiling, code; };
HELPER(restore, Restore) {
    struct Found { R peak; bool is_graded; };
    auto load = [&](i64 b, i64, i64) { return Found{t.max_abs(b), t.graded.data && t.graded(b)}; };
    each(t.region, load, [&](i64 b, i64 i, i64 j, Found found) {
        const R peak = found.peak;
        if (j == 0 && i < t.values.rows)
            for (int part = 0; part < t.values.cols; part++) {
                R &value = t.values.at(b, i, part);
                value = !is_finite(peak) ? not_a_number() : peak == 0 ? R(0) : scalbn(value, excess_exponent(peak, t.ceiling));
            }
        if (is_finite(peak) && !found.is_graded) return;
        UNROLL for (const Vectors &vectors : t.vectors)
            if (i < vectors.rows && j < vectors.cols)
                vectors.at(b, i, j) = is_finite(peak) ? vectors.unsorted(b, i, j) : make(not_a_number(), not_a_number());
        if (!is_finite(peak) && i == 0 && j == 0) t.info(b) = t.code;
    });
}

// Gives a normalised matrix's Schur form its scale back.
struct RestoreForm { Region region; View<T> to, source; View<R> max_abs; };
HELPER(restore_form, RestoreForm) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        const R peak = t.max_abs(b);
        return !is_finite(peak) ? T(not_a_number()) : peak == 0 ? T(0) : shifted(t.source(b, i, j), excess_exponent(peak));
    });
}

// Gives the diagonals of a normalised matrix their scale back, and writes them beside and into LAPACK's packed form.
struct PackTridiagonal { Region region; View<T> a; View<R> to_d, to_e, d, e, max_abs; };
HELPER(pack_tridiagonal, PackTridiagonal) {
    each(t.region, [&](i64 b, i64 i, i64) {
        const R peak = t.max_abs(b);
        auto restored = [&](R x) { return !is_finite(peak) ? not_a_number() : peak == 0 ? R(0) : scalbn(x, excess_exponent(peak)); };
        t.a(b, i, i) = t.to_d(b, i) = restored(t.d(b, i));
        if (i + 1 < t.region.rows) t.a(b, i + 1, i) = t.to_e(b, i) = restored(t.e(b, i));
    });
}

struct UnpackPairs { Region region; View<T> to; View<R> source; View<T> w; };
HELPER(unpack_pairs, UnpackPairs) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        R imaginary = imaginary_part(t.w(b, j)), x = t.source(b, i, j);
        if (imaginary > 0 && j + 1 < t.region.cols) return make(x, t.source(b, i, j + 1));
        return imaginary < 0 && j > 0 ? make(t.source(b, i, j - 1), -x) : T(x);
    });
}

struct Update { Region region; View<T> c, product; Factor alpha, beta; i64 hermitian; };
HELPER(update, Update) {
    auto value = [&](Factor factor) { return t.hermitian && factor.at ? T(*(const R *)factor.at) : value_of(factor); };
    const T alpha = value(t.alpha), beta = value(t.beta);
    assign(t.region, t.c, [&](i64 b, i64 i, i64 j) {
        bool real_only = t.hermitian && i == j;
        T x = is_zero(beta) ? T(0) : beta * (real_only ? T(real_part(t.c(b, i, j))) : t.c(b, i, j));
        if (t.product.data && !is_zero(alpha)) x = x + alpha * t.product(b, i, j);
        return real_only ? T(real_part(x)) : x;
    });
}

// Copies m rows of a tridiagonal system, each scaled to a peak near 1. Any further rows are the identity's.
struct Equilibrate { Region region; View<T> to[4], dl, d, du, source; i64 m; };
HELPER(equilibrate, Equilibrate) {
    struct Row { T at[4]; };
    auto load = [&](i64 b, i64 i, i64 j) {
        if (i >= t.m) return Row{{T(0), T(1), T(0), T(0)}};
        return Row{{i ? t.dl(b, i) : T(0), t.d(b, i), i + 1 < t.m ? t.du(b, i) : T(0), t.source(b, i, j)}};
    };
    each(t.region, load, [&](i64 b, i64 i, i64 j, Row row) {
        const R scale = Scale(larger(peak_bits(row.at[0]), larger(peak_bits(row.at[1]), peak_bits(row.at[2])))).down;
        UNROLL for (int part = 0; part < 4; part++) if (part == 3 || j == 0) t.to[part](b, i, j) = row.at[part] * scale;
    });
}

// b becomes b - A x, for a tridiagonal A.
struct Remainder { Region region; View<T> dl, d, du, x, b; };
HELPER(take_remainder, Remainder) {
    auto load = [&](i64 b, i64 i, i64 j) {
        T sum = plus_product(t.b(b, i, j), -t.d(b, i), t.x(b, i, j));
        if (i) sum = plus_product(sum, -t.dl(b, i), t.x(b, i - 1, j));
        return i + 1 < t.region.rows ? plus_product(sum, -t.du(b, i), t.x(b, i + 1, j)) : sum;
    };
    each(t.region, load, [&](i64 b, i64 i, i64 j, T sum) { t.b(b, i, j) = sum; });
}

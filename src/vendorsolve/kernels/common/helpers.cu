// The loops around vendor routines. planning/recorder.py and planning/launches.py say what each does; most have a twin in
// backends/cpu/host.c.
//
// A block visits a box of 1024 elements, 2^log_rows × 2^log_cols × as many matrices as then fit. A thread has
// four of them, and loads all four before it stores one. Threads do not synchronise.
#include "common/factor.cuh"

constexpr int THREADS = 256, BOX_LOG = 10, PER_THREAD = (1 << BOX_LOG) / THREADS;

// The elements to visit are those with lowest <= row - col <= highest.
struct Region {
    i64 batch, rows, cols, lowest, highest, log_rows, log_cols;
};

struct Element {
    i64 b, i, j;
    bool inside;
};

template <class Visit> INLINE void each_box(const Region &r, Visit visit) {
    const int log_rows = r.log_rows, log_cols = r.log_cols, log_batch = BOX_LOG - log_rows - log_cols;
    // 32 lanes take 8 rows of 4 columns, which uses whole memory sectors in either order.
    const bool in_patches = log_rows > 3 && log_cols >= 2;
    for (i64 z = blockIdx.z; z << log_batch < r.batch; z += gridDim.z)
        for (i64 y = blockIdx.y; y << log_cols < r.cols; y += gridDim.y) {
            Element elements[PER_THREAD];
            UNROLL for (int q = 0; q < PER_THREAD; q++) {
                int e = q * THREADS + threadIdx.x, row = e, col = e >> log_rows;
                if (in_patches) row = (e & 7) | (e >> 5 << 3), col = (e >> 3 & 3) | (col & ~3);
                i64 b = (z << log_batch) + (e >> (log_rows + log_cols));
                i64 i = (i64(blockIdx.x) << log_rows) + (row & ((1 << log_rows) - 1));
                i64 j = (y << log_cols) + (col & ((1 << log_cols) - 1));
                elements[q] = {b, i, j, b < r.batch && i < r.rows && j < r.cols && r.lowest <= i - j && i - j <= r.highest};
            }
            visit(elements);
        }
}

template <class Load, class Store> INLINE void each(const Region &r, Load load, Store store) {
    each_box(r, [&](const Element *at) {
        decltype(load(0, 0, 0)) values[PER_THREAD];
        UNROLL for (int q = 0; q < PER_THREAD; q++)
            if (at[q].inside) values[q] = load(at[q].b, at[q].i, at[q].j);
        UNROLL for (int q = 0; q < PER_THREAD; q++)
            if (at[q].inside) store(at[q].b, at[q].i, at[q].j, values[q]);
    });
}

template <class Visit> INLINE void each(const Region &r, Visit visit) {
    each(r, [](i64, i64, i64) { return 0; }, [&](i64 b, i64 i, i64 j, int) { visit(b, i, j); });
}

template <class E, class Value> INLINE void assign(const Region &r, const View<E> &to, Value value) {
    each(r, value, [&](i64 b, i64 i, i64 j, E x) { to(b, i, j) = x; });
}

INLINE bool is_finite(R peak) { return bits_of(peak) < INFINITE_BITS; }

#define HELPER(name, Task) extern "C" __global__ void __launch_bounds__(THREADS) vs_##name(const Task t)

struct Copy { Region region; View<T> to, source; i64 conjugated; };
HELPER(copy, Copy) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return conjugate_if(t.conjugated, t.source(b, i, j)); });
}

struct Extract { Region region; View<T> to, source; i64 lowest, highest; };
HELPER(extract, Extract) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.lowest <= i - j && i - j <= t.highest ? t.source(b, i, j) : T(0); });
}

// LAPACK's packed reflectors, written in full.
struct Unpack { Region region; View<T> to, source; i64 conjugated; };
HELPER(unpack_reflectors, Unpack) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return i > j ? conjugate_if(t.conjugated, t.source(b, i, j)) : T(i == j); });
}

// Copies, and multiplies each element by the real part of the same element of `factors`.
struct Multiply { Region region; View<T> to, source, factors; };
HELPER(multiply, Multiply) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return t.source(b, i, j) * real_part(t.factors(b, i, j)); });
}

struct Fill { Region region; View<T> to; double diagonal, imaginary; };
HELPER(fill, Fill) {
    assign(t.region, t.to, [&](i64, i64 i, i64 j) { return i == j ? make(t.diagonal, t.imaginary) : T(0); });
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

struct FlagNanPivots { Region region; View<T> a; View<unsigned> info; };
HELPER(flag_nan_pivots, FlagNanPivots) {
    each(t.region, [&](i64 b, i64, i64 j) {
        if (peak_bits(real_part(t.a(b, j, j))) <= INFINITE_BITS) return;
        atomicCAS(&t.info(b), 0u, unsigned(j + 1));
        atomicMin(&t.info(b), unsigned(j + 1));
    });
}

// The peaks must start at 0.
struct Measure { Region region; View<Bits> peaks; View<T> source; i64 hermitian; };
HELPER(measure, Measure) {
    const int lanes = smaller(WAVE, 1 << (t.region.log_rows + t.region.log_cols));  // that share a matrix
    each_box(t.region, [&](const Element *at) {
        Bits peaks[PER_THREAD];
        UNROLL for (int q = 0; q < PER_THREAD; q++) {
            T x = at[q].inside ? t.source(at[q].b, at[q].i, at[q].j) : T(0);
            peaks[q] = t.hermitian && at[q].i == at[q].j ? peak_bits(real_part(x)) : peak_bits(x);
        }
        UNROLL for (int q = 0; q < PER_THREAD; q++) {
            Bits peak = peaks[q];
            for (int mask = lanes / 2; mask; mask /= 2) peak = larger(peak, shuffle_xor(peak, mask));
            if (peak && threadIdx.x % lanes == 0 && peak > t.peaks(at[q].b)) atomicMax(&t.peaks(at[q].b), peak);
        }
    });
}

struct Normalise { Region region; View<T> to, source; View<R> peaks; i64 ceiling, hermitian; };
HELPER(normalise, Normalise) {
    auto load = [&](i64 b, i64 i, i64 j) { return t.source(b, i, j); };
    each(t.region, load, [&](i64 b, i64 i, i64 j, T x) {
        R peak = t.peaks(b);
        x = peak > 0 && is_finite(peak) ? shifted(x, -excess_exponent(peak, t.ceiling)) : T(i == j);
        if (t.hermitian && i == j) x = real_part(x);
        if (t.hermitian && i != j) t.to(b, j, i) = conjugate(x);
        t.to(b, i, j) = x;
    });
}

struct Rescale { Region region; View<T> a; View<R> peaks; i64 ceiling, power; };
HELPER(rescale, Rescale) {
    auto load = [&](i64 b, i64, i64) { return t.peaks(b); };
    each(t.region, load, [&](i64 b, i64 i, i64 j, R peak) {
        if (int exponent = t.power * excess_exponent(peak, t.ceiling)) t.a(b, i, j) = shifted(t.a(b, i, j), exponent);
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

// A value's real and imaginary parts are the columns of `values`.
template <class E> struct Result { View<E> at; i64 rows, cols; };
struct Restore { Region region; Result<R> values; Result<T> vectors[2]; View<R> peaks; View<int> info; i64 ceiling, code; };
HELPER(restore, Restore) {
    auto load = [&](i64 b, i64, i64) { return t.peaks(b); };
    each(t.region, load, [&](i64 b, i64 i, i64 j, R peak) {
        if (j == 0 && i < t.values.rows)
            for (int part = 0; part < t.values.cols; part++) {
                R &value = t.values.at(b, i, part);
                value = !is_finite(peak) ? not_a_number() : peak == 0 ? R(0) : scalbn(value, excess_exponent(peak, t.ceiling));
            }
        if (is_finite(peak)) return;
        UNROLL for (const Result<T> &vectors : t.vectors)
            if (i < vectors.rows && j < vectors.cols) vectors.at(b, i, j) = make(not_a_number(), not_a_number());
        if (i == 0 && j == 0) t.info(b) = t.code;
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

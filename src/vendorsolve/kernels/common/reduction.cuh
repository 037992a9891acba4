// Householder reductions of a matrix that stays in memory, where a thread may take its rows or its columns.
//
// A team is TEAM_ROWS threads, and member t has lines t, t + TEAM, and so on. Each wavefront of a large team works
// out every norm for itself, by shuffles, which saves a synchronisation. Each function ends with one.
#pragma once
#include "common/reflector.cuh"
#include "common/team.cuh"

constexpr int LANES = smaller(TEAM, WAVE);

// Ownership shifts with `first`, so that the lines that are left fill whole wavefronts.
#define EACH_OWN(i, first, end) UNROLL_BY(1) for (int i = (first) + member(); i < (end); i += TEAM)
#define EACH_LANE(i, first, end) UNROLL_BY(1) for (int i = (first) + threadIdx.x % LANES; i < (end); i += LANES)

template <int STEP> struct Strip {
    T *data;

    INLINE T &operator[](int i) const { return data[i * STEP]; }
};

template <int LD> struct Matrix {
    T *data;

    INLINE T &operator()(int i, int j) const { return data[i + j * LD]; }
    INLINE Strip<LD> row(int i) const { return {data + i}; }
    INLINE Strip<1> col(int j) const { return {data + j * LD}; }
};

template <int ROWS, int COLS> INLINE auto matrix_in(Tile<T, ROWS, COLS> &tile) {
    return Matrix<Tile<T, ROWS, COLS>::LD>{&tile(0, 0)};
}

template <class Line, class Weight> INLINE T weighted_sum(Line line, int first, int end, Weight weight) {
    T sum = 0;
    UNROLL_BY(AHEAD) for (int i = first; i < end; i++) sum = plus_product(sum, line[i], weight(i));
    return sum;
}

template <class Line> INLINE Bits peak_of_line(Line line, int length) {
    Bits peak = 0;
    UNROLL_BY(AHEAD) for (int i = 0; i < length; i++) peak = larger(peak, peak_bits(line[i]));
    return peak;
}

// line[i] = change(line[i], i), AHEAD at a time: the compiler cannot tell that loads may pass earlier stores.
template <class Line, class Change> INLINE void update(Line line, int first, int end, Change change) {
    int i = first;
    UNROLL_BY(1) for (; AHEAD > 1 && i + AHEAD <= end; i += AHEAD) {
        T values[AHEAD];
        UNROLL for (int ahead = 0; ahead < AHEAD; ahead++) values[ahead] = change(line[i + ahead], i + ahead);
        UNROLL for (int ahead = 0; ahead < AHEAD; ahead++) line[i + ahead] = values[ahead];
    }
    UNROLL_BY(1) for (; i < end; i++) line[i] = change(line[i], i);
}

// Makes the reflector that folds line[first...end), or its conjugate, into its first element. Its vector goes to v,
// and its tail also to the line; the line's first element becomes beta.
template <class Line> INLINE Reflector fold(Line line, int first, int end, bool conjugated, T *v) {
    const Reflector h = make_reflector<LANES>(conjugate_if(conjugated, line[first]), [&](auto visit) {
        EACH_LANE(i, first + 1, end) visit(line[i]);
    });
    EACH_OWN(i, first, end) v[i] = i == first ? T(1) : h(conjugate_if(conjugated, line[i]));
    team_sync();
    EACH_OWN(i, first, end) line[i] = i == first ? T(h.beta) : v[i];
    return h;
}

// With H = I - tau v v', a column becomes H' times it, and a row itself times H.
template <class Line> INLINE void reflect_column(Line column, int first, int end, T tau, const T *v) {
    const T factor = -conjugate(tau) * weighted_sum(column, first, end, [&](int i) { return conjugate(v[i]); });
    update(column, first, end, [&](T x, int i) { return plus_product(x, factor, v[i]); });
}

template <class Line> INLINE void reflect_row(Line row, int first, int end, T tau, const T *v) {
    const T factor = -tau * weighted_sum(row, first, end, [&](int j) { return v[j]; });
    update(row, first, end, [&](T x, int j) { return plus_product(x, factor, conjugate(v[j])); });
}

// Completes a Hermitian matrix from one triangle.
template <class Square> INLINE void mirror(Square a, int n, bool from_lower) {
    EACH_OWN(i, 0, n) {
        a(i, i) = real_part(a(i, i));
        UNROLL_BY(1) for (int j = 0; j < i; j++) (from_lower ? a(j, i) : a(i, j)) = conjugate(from_lower ? a(i, j) : a(j, i));
    }
    team_sync();
}

// Applies scale_into_range to a matrix, and returns its peak's bits from before. One that is not finite becomes zero.
template <class Any> INLINE Bits normalise(Any a, int rows, int cols, R *row_peaks, int ceiling = CEILING) {
    EACH_OWN(i, 0, rows) row_peaks[i] = from_bits(peak_of_line(a.row(i), cols));
    team_sync();
    Bits peak = 0;
    EACH_LANE(i, 0, rows) peak = larger(peak, bits_of(row_peaks[i]));
    peak = lanes_max<LANES>(peak);
    const R factor = scale_into_range(peak, ceiling).down;
    EACH_OWN(i, 0, rows) update(a.row(i), 0, cols, [&](T x, int) { return peak < INFINITE_BITS ? x * factor : T(0); });
    team_sync();
    return peak;
}

// LAPACK's sytd2 for the lower triangle, on a matrix that has both. v and w are scratch.
template <class Square> INLINE void tridiagonalise(Square a, int n, R *d, R *e, T *tau, T *v, T *w) {
    UNROLL_BY(1) for (int k = 0; k + 1 < n; k++) {
        const Reflector h = fold(a.col(k), k + 1, n, false, v);
        if (member() == 0) {
            e[k] = h.beta;
            tau[k] = h.tau;
        }
        EACH_OWN(i, k + 1, n) w[i] = h.tau * weighted_sum(a.row(i), k + 1, n, [&](int j) { return v[j]; });
        team_sync();
        T overlap = 0;
        EACH_LANE(i, k + 1, n) overlap = plus_product(overlap, conjugate(w[i]), v[i]);
        const R shared_part = lanes_sum<LANES>(real_part(h.tau * overlap));
        EACH_OWN(i, k + 1, n) {
            const T by_w = -v[i], by_v = v[i] * shared_part - w[i];
            update(a.row(i), k + 1, n, [&](T x, int j) {
                return plus_product(plus_product(x, by_w, conjugate(w[j])), by_v, conjugate(v[j]));
            });
        }
        team_sync();
    }
    EACH_OWN(i, 0, n) d[i] = real_part(a(i, i));
    team_sync();
}

// LAPACK's gebd2 for m >= n, but the right reflectors are stored unconjugated. v is scratch.
template <class Tall> INLINE void bidiagonalise(Tall a, int m, int n, R *d, R *e, T *tau_left, T *tau_right, T *v) {
    UNROLL_BY(1) for (int k = 0; k < n; k++) {
        const Reflector left = fold(a.col(k), k, m, false, v);
        if (member() == 0) {
            d[k] = left.beta;
            tau_left[k] = left.tau;
        }
        EACH_OWN(j, k + 1, n) reflect_column(a.col(j), k, m, left.tau, v);
        team_sync();
        if (k + 1 == n) break;

        const Reflector right = fold(a.row(k), k + 1, n, true, v);
        if (member() == 0) {
            e[k] = right.beta;
            tau_right[k] = right.tau;
        }
        EACH_OWN(i, k + 1, m) reflect_row(a.row(i), k + 1, n, right.tau, v);
        team_sync();
    }
}

// LAPACK's gehd2. v is scratch.
template <class Square> INLINE void to_hessenberg(Square a, int n, T *tau, T *v) {
    UNROLL_BY(1) for (int k = 0; k + 1 < n; k++) {
        const Reflector h = fold(a.col(k), k + 1, n, false, v);
        if (member() == 0) tau[k] = h.tau;
        EACH_OWN(j, k + 1, n) reflect_column(a.col(j), k + 1, n, h.tau, v);
        team_sync();
        EACH_OWN(i, 0, n) reflect_row(a.row(i), k + 1, n, h.tau, v);
        team_sync();
    }
}

// Multiplies reflectors out into q, which may be where they are stored. Reflector k starts in row k + skip, and
// tail(i, k) is its element in row i. The last of them starts in row end - 1.
template <class Any, class Tail>
INLINE void form_product(Any q, int rows, int cols, int skip, int end, Tail tail, const T *tau, T *v) {
    EACH_OWN(j, end, cols) UNROLL_BY(1) for (int i = end; i < rows; i++) q(i, j) = T(i == j);
    UNROLL_BY(1) for (int top = end - 1; top >= skip; top--) {
        EACH_OWN(i, top + 1, rows) {
            v[i] = tail(i, top - skip);
            q(i, top) = 0;
        }
        team_sync();
        EACH_OWN(j, top, cols) {
            const T head = T(j == top);
            const T sum = head + weighted_sum(q.col(j), top + 1, rows, [&](int i) { return conjugate(v[i]); });
            const T factor = -tau[top - skip] * sum;
            q(top, j) = head + factor;
            update(q.col(j), top + 1, rows, [&](T x, int i) { return plus_product(x, factor, v[i]); });
        }
        team_sync();
    }
    if (skip) EACH_OWN(i, 0, rows) q(i, 0) = q(0, i) = T(i == 0);
    team_sync();
}

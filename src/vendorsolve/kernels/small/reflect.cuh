// Applies a reflector to a matrix in registers. Sums run down columns, so only shuffles are needed.
#pragma once
#include "small/registers.cuh"

// Steps in which both a row's and a column's register stay the same.
constexpr int STEP = smaller(TEAM_ROWS, TEAM_COLS);

// a = (I - tau v v') a, for a reflector that starts in row k, on the columns from first_col.
INLINE void reflect(Registers &a, const T (&v)[P], T tau, Span rows, int k, Span cols, int first_col) {
    T sums[Q];
    EACH_Q(q, cols.first) {
        sums[q] = 0;
        EACH_P(p, rows.first) if (p > rows.last || row_of(p) >= k) sums[q] = plus_product(sums[q], conjugate(v[p]), a[p][q]);
    }
    EACH_Q(q, cols.first) sums[q] = lanes_sum<TEAM_ROWS>(sums[q]) * -tau;
    EACH_Q(q, cols.first) if (q > cols.last || col_of(q) >= first_col)
        EACH_P(p, rows.first) if (p > rows.last || row_of(p) >= k) a[p][q] = plus_product(a[p][q], v[p], sums[q]);
}

// Reflector k of those that geqrf left below a tile's diagonal.
template <class Reflectors> INLINE void read_reflector(T (&v)[P], Reflectors &tile, Length m, int p0, int k) {
    EACH_P(p, p0) v[p] = holds_row(m, p) && (p > p0 || row_of(p) > k) ? tile(row_of(p), k) : T(row_of(p) == k);
}

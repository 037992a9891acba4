// The forms in which a helper visits its elements. A GPU and the CPU each have a common/regions.cuh, which sets
// PER_THREAD, includes this, and defines `each_box`.
#pragma once
#include "common/factor.cuh"

// The elements to visit are those with lowest <= row - col <= highest.
struct Region {
    i64 batch, rows, cols, lowest, highest, log_rows, log_cols;
};

struct Element {
    i64 b, i, j;
    bool inside;
};

// Calls visit(elements) for PER_THREAD at a time.
template <class Visit> INLINE void each_box(const Region &r, Visit visit);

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

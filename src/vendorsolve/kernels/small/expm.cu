// The matrix exponential: a Taylor polynomial of A / 2^s, squared s times.
//
// Each thread of a team has one row of the product so far. A and that product are in shared memory, padded with zeros.
// The team synchronises only around a squaring, where a thread reads the others' rows.
#include "common/exponential.cuh"
#include "small/sizes.cuh"

struct Task { Sizes sizes; View<T> a, source; View<int> info; i64 not_finite; };

typedef Tile<T, M, M> Matrix;
struct Shared {
    Matrix a, x;
    Tile<R, M> ones;
};

#define EACH_COLUMN(j) UNROLL for (int j = 0; j < M; j++)

// This thread's row of left times right.
INLINE void multiply(T (&row)[M], Matrix &left, Matrix &right, Length m) {
    EACH_COLUMN(j) row[j] = 0;
    UNROLL_BY(M <= 4 ? M : 2) for (int k = 0; k < m.own; k++) {
        const T factor = member() < M ? left(member(), k) : T(0);
        EACH_COLUMN(j) row[j] = plus_product(row[j], factor, right(k, j));
    }
}

INLINE void store(Matrix &to, const T (&row)[M]) {
    if (member() < M) EACH_COLUMN(j) to(member(), j) = row[j];
}

// The largest sum along a row.
INLINE R norm_of(const T (&row)[M]) {
    R sum = 0;
    EACH_COLUMN(j) sum += magnitude(row[j]);
    return from_bits(lanes_max<TEAM>(peak_bits(sum)));
}

KERNEL(expm) {
    Shared &s = shared_as<Shared>();
    T row[M];
    EACH_COLUMN(j) row[j] = 0;
    store(s.a, row);
    block_sync();
    s.a.fetch(share, task.source, m, m);
    await_tiles();

    Bits peak = 0;
    if (member() < M) EACH_COLUMN(j) peak = larger(peak, peak_bits(row[j] = s.a(member(), j)));
    const bool is_finite = lanes_max<TEAM>(peak) < INFINITE_BITS;
    R cube = 0, fourth = 0;
    UNROLL_BY(1) for (int power = 2; power <= 4; power++) {
        store(s.x, row);
        multiply(row, s.x, s.a, m);
        cube = fourth;
        fourth = norm_of(row);
    }
    const int squarings = squarings_for(cube, fourth);

    const R scale = scalbn(R(1), -larger(squarings, 0));
    EACH_COLUMN(j) row[j] = T(j == member());
    UNROLL_BY(1) for (int degree = DEGREE; degree; degree--) {
        store(s.x, row);
        multiply(row, s.x, s.a, m);
        const R by = scale / R(degree);
        EACH_COLUMN(j) row[j] = plus_product(T(j == member() && degree > 1), row[j], by);
    }
    // The diagonal's ones are kept apart, as algorithms/composite/exponential.py explains. This row's is `one`.
    R one = 1;
    auto fold = [&](bool is_last) {
        EACH_COLUMN(j) if (j == member() && (is_last || real_part(row[j]) < R(-0.5))) {
            row[j] = row[j] + T(one);
            one = 0;
        }
    };
    const int most = lanes_max<WAVE>(unsigned(larger(squarings, 0)));
    UNROLL_BY(1) for (int done = 0; done < most; done++) {
        fold(false);
        store(s.x, row);
        if (member() < M) s.ones(member()) = one;
        team_sync();
        if (done < squarings) {
            multiply(row, s.x, s.x, m);
            if (member() < M) EACH_COLUMN(j) row[j] = plus_product(row[j], s.x(member(), j), one + s.ones(j));
        }
        team_sync();
    }
    fold(true);
    if (squarings < 0) EACH_COLUMN(j) row[j] = make(not_a_number(), not_a_number());
    store(s.x, row);
    block_sync();
    s.x.flush(share, task.a, m, m);
    report_info(task.sizes, share, task.info, is_finite ? int(squarings < 0) : int(task.not_finite));
}

// Finishes geev's vectors. A block is one wavefront and has one column, whose rows its lanes share.
#include "scalar.cuh"

#define EACH_ROW(i, n) for (i64 i = threadIdx.x; i < (n); i += WAVE)

struct Normalise { i64 n; View<T> vectors; };

// Norm 1, and the largest component real, as LAPACK leaves them.
extern "C" __global__ void __launch_bounds__(WAVE) vs_normalise_columns(const Normalise t) {
    auto at = [&](i64 i) -> T & { return t.vectors(blockIdx.y, i, blockIdx.x); };
    Bits peak = 0;
    EACH_ROW(i, t.n) peak = larger(peak, peak_bits(at(i)));
    const R scale = Scale(lanes_max<WAVE>(peak)).down;

    R sum = 0, largest = 0;
    unsigned row = 0;
    EACH_ROW(i, t.n) {
        R size = squared(at(i) * scale);
        sum += size;
        if (size > largest) largest = size, row = i;
    }
    sum = lanes_sum<WAVE>(sum);
    const Bits winner = lanes_max<WAVE>(bits_of(largest));
    row = lanes_max<WAVE>(bits_of(largest) == winner ? row : 0u);
    const T turn = conjugate(at(row) * scale) * (1 / sqrt(sum * from_bits(winner)));
    wave_sync();
    EACH_ROW(i, t.n) {
        T x = at(i) * scale * turn;
        at(i) = i == row ? T(real_part(x)) : x;
    }
}

struct Check { i64 n; View<T> a, w, vl; View<int> info; i64 code; double slack; };

// Flags a matrix if |vl' A - w vl'| is more than slack * n * epsilon * |A|, in the Frobenius norm.
extern "C" __global__ void __launch_bounds__(WAVE) vs_check_left_vectors(const Check t) {
    const i64 b = blockIdx.y, column = blockIdx.x;
    R residual = 0, norm = 0;
    for (i64 j = 0; j < t.n; j++) {
        T sum = 0;
        EACH_ROW(i, t.n) {
            T entry = t.a(b, i, j);
            sum = plus_product(sum, conjugate(t.vl(b, i, column)), entry);
            norm += squared(entry);
        }
        residual += squared(lanes_sum<WAVE>(sum) - t.w(b, column) * conjugate(t.vl(b, j, column)));
    }
    const R limit = R(t.slack) * t.n * EPSILON * sqrt(lanes_sum<WAVE>(norm));
    if (threadIdx.x == 0 && !(sqrt(residual) <= limit)) atomicCAS(&t.info(b), 0, int(t.code));
}

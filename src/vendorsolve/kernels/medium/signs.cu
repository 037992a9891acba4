// Finds the Householder reflectors of a matrix Q with orthonormal columns (Ballard and others, 2014).
//
// With signs S that move each pivot away from zero, Q - S = V U needs no pivoting. V holds the reflectors of Q S.
#include "medium/lines.cuh"

// Factors a diagonal block. A thread has one row; at each step one publishes its own, and all synchronise once.
struct Block { i64 width; View<T> a, signs, tau; };

struct Shared {
    Line rows[WIDTH];  // of U, each from just right of the diagonal
    T pivots[WIDTH];
};

extern "C" __global__ void __launch_bounds__(THREADS) vs_factor_signed(const Block t) {
    Shared &s = shared_as<Shared>();
    const i64 b = blockIdx.x;
    const int own = threadIdx.x, width = t.width;
    T x[WIDTH];
    UNROLL for (int j = 0; j < WIDTH; j++) x[j] = own < width && j < width ? t.a(b, own, j) : T(0);
    EACH_STEP(k, live, width) {
        if (own == k) {
            const R sign = -copysign(R(1), real_part(x[0]));
            s.pivots[k] = x[0] - T(sign);
            t.signs(b, k) = sign;
            t.tau(b, k) = (x[0] - T(sign)) * -sign;
            UNROLL for (int j = 1; j < WIDTH; j++) if (j < live) s.rows[k].at[j - 1] = x[j];
        }
        __syncthreads();
        if (own <= k || own >= width) continue;
        const T multiplier = t.a(b, own, k) = divide_by(s.pivots[k])(x[0]);
        eliminate(x, live, -multiplier, s.rows[k]);
    }
    if (own < width) for (int i = 0; i <= own; i++) t.a(b, i, own) = i == own ? s.pivots[i] : s.rows[i].at[own - i - 1];
}

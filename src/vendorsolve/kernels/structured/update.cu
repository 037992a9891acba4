// Turns the upper Cholesky factor of A into that of A + w wᵀ, by rotating w into its rows. One block has a real matrix.
// A wavefront finds a panel's rotations on the diagonal, and then all threads apply them. The CPU compiles this too.
#include "common/crew.cuh"
#include "common/rotation.cuh"

struct Shared { T cosines[WAVE], sines[WAVE]; };

INLINE void rotate_pair(T &above, T &below, T cosine, T sine) {
    const T sum = cosine * above + sine * below;
    below = cosine * below - sine * above;
    above = sum;
}

// `w` is used up.
struct Update { View<T> a, w; View<unsigned> arrivals; i64 n; };
CREW_KERNEL(update_cholesky, Update) {
    const int b = crew.matrix, n = t.n, own = threadIdx.x;
    T column[WAVE];
    UNROLL_BY(1) for (int top = 0; top < n; top += WAVE) {
        if (own < WAVE) {
            const int j = top + own;
            T w = j < n ? t.w(b, j) : T(0);
            UNROLL for (int k = 0; k < WAVE; k++) column[k] = k <= own && j < n ? t.a(b, top + k, j) : T(0);
            UNROLL for (int k = 0; k < WAVE; k++) {
                if (top + k >= n) break;
                if (own == k) {
                    T cosine = T(1), sine = T(0);
                    if (!is_zero(w)) column[k] = T(make_unit(cosine = column[k], sine = w));
                    shared.cosines[k] = cosine;
                    shared.sines[k] = sine;
                }
                wave_sync();
                if (own > k) rotate_pair(column[k], w, shared.cosines[k], shared.sines[k]);
                if (own >= k && j < n) t.a(b, top + k, j) = column[k];
            }
        }
        __syncthreads();
        UNROLL_BY(1) for (int j = top + WAVE + own; j < n; j += THREADS) {
            T w = t.w(b, j);
            UNROLL for (int k = 0; k < WAVE; k++) column[k] = t.a(b, top + k, j);
            UNROLL for (int k = 0; k < WAVE; k++) {
                rotate_pair(column[k], w, shared.cosines[k], shared.sines[k]);
                t.a(b, top + k, j) = column[k];
            }
            t.w(b, j) = w;
        }
        __syncthreads();
    }
}

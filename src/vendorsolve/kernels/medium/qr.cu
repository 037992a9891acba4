// Householder QR of one panel, which a block holds in its registers, EACH rows to a thread.
//
// A step needs its column's norm and that column's product with every other, and gets them all from one reduction,
// with one synchronisation. Each step rotates the columns by one register, so that its own is always the first.
#include "medium/householder.cuh"
#include "medium/lines.cuh"

constexpr int WAVES = THREADS / WAVE;

// Beside LAPACK's packed result, it writes the reflectors V in full, with `above` more rows of zeros over them, and
// Y, for which their product is I - Y V'. `a`, `v` and `y` are column-major; `y` may be null.
struct Task { i64 rows, width, above; View<T> a, tau, v, y; };

struct Shared {
    Line partial[2][WAVES], heads[2], factors[WAVES];
    Line overlaps[WIDTH];  // the rows of V'V, each from just right of the diagonal
    T tau[WIDTH];
    Bits max_abs[WAVES][WIDTH];
    R down[WIDTH], up[WIDTH];
};

#define EACH_OWN(p) UNROLL for (int p = 0; p < EACH; p++)
#define EACH_COLUMN(j) UNROLL for (int j = 0; j < WIDTH; j++)

extern "C" __global__ void __launch_bounds__(THREADS) vs_factor_qr(const Task t) {
    Shared &s = shared_as<Shared>();
    const i64 b = blockIdx.x;
    const int own = threadIdx.x, wave = own / WAVE, lane = own % WAVE, column = own % WIDTH, rows = t.rows, width = t.width;
    auto has_row = [&](int p) { return p * THREADS + own < rows; };
    auto peak_of = [&](int j) {
        Bits peak = 0;
        UNROLL for (int w = 0; w < WAVES; w++) peak = larger(peak, s.max_abs[w][j]);
        return peak;
    };

    T a[EACH][WIDTH];
    const T *given = &t.a(b) + own;
    EACH_COLUMN(j) {
        EACH_OWN(p) a[p][j] = j < width && has_row(p) ? given[p * THREADS] : T(0);
        given += t.a.col_step;
    }
    EACH_COLUMN(j) {
        Bits peak = 0;
        EACH_OWN(p) peak = larger(peak, peak_bits(a[p][j]));
        peak = lanes_max<WAVE>(peak);
        if (lane == 0) s.max_abs[wave][j] = peak;
    }
    __syncthreads();
    if (own < WIDTH) {
        const Scale scale = scale_into_range(peak_of(own));
        s.down[own] = scale.down;
        s.up[own] = scale.up;
    }
    __syncthreads();
    EACH_OWN(p) {
        const unsigned moved = noise_bits(p * THREADS + own, rows);
        EACH_COLUMN(j) a[p][j] = a[p][j] * nudged(s.down[j], moved >> j & 1 && (p || own > j));
    }

    UNROLL_BY(1) for (int k = 0; k < WIDTH; k++) {
        if (own == k) EACH_COLUMN(j) s.heads[k % 2].at[j] = a[0][j];
        T tail[EACH], product;
        EACH_OWN(p) tail[p] = p || own > k ? a[p][0] : T(0);
        R sum, down = 1, up = 1;
        bool has_tail = true;
        // The loop runs again, with the column scaled, only if little is left of it.
        UNROLL_BY(1) for (bool is_scaled = false;; is_scaled = true) {
            T terms[WIDTH];
            EACH_COLUMN(j) {
                terms[j] = 0;
                EACH_OWN(p) terms[j] = plus_product(terms[j], conjugate(tail[p]), j ? a[p][j] : tail[p]);
            }
            product = sum_by_lane(terms);
            if (lane < WIDTH) s.partial[k % 2][wave].at[lane] = product;
            __syncthreads();
            product = 0;
            UNROLL for (int w = 0; w < WAVES; w++) product = product + s.partial[k % 2][w].at[column];
            sum = shuffle(real_part(product), 0, WAVE);
            if (is_scaled || !(sum < SMALLEST_SAFE_SUM)) break;

            Bits peak = 0;
            EACH_OWN(p) peak = larger(peak, peak_bits(tail[p]));
            peak = lanes_max<WAVE>(peak);
            if (lane == 0) s.max_abs[wave][0] = peak;
            __syncthreads();
            peak = peak_of(0);
            has_tail = peak;
            const Scale scale(larger(peak, peak_bits(s.heads[k % 2].at[0])));
            down = scale.down;
            up = scale.up;
            EACH_OWN(p) tail[p] = tail[p] * down;
        }

        const T head = s.heads[k % 2].at[0], alpha = head * down;
        const bool is_identity = !has_tail && imaginary_part(head) == 0;
        // A step of Newton's method each for the norm and its reciprocal is quicker than a root and a division.
        const R square = sum + squared(alpha), rough = rsqrt(square);
        const R norm = fma(fma(-square * rough, square * rough, square), rough / 2, square * rough);
        const R beta = -copysign(norm, real_part(alpha)), over_beta = copysign(fma(fma(-norm, rough, R(1)), rough, rough), beta);
        const T gap = alpha - T(beta);
        const T tau = is_identity ? T(0) : gap * -over_beta;
        const T factor = is_identity ? T(0) : COMPLEX ? conjugate(gap) * (1 / squared(gap)) : T(1 / real_part(gap));
        // The new reflector times this lane's column, which is either still to be factored or an earlier reflector.
        const T overlap = plus_product(s.heads[k % 2].at[column], conjugate(factor), product);
        const int earlier = column + k - WIDTH;
        if (lane < WIDTH) s.factors[wave].at[lane] = earlier < 0 ? -conjugate(tau) * overlap : T(0);
        if (own < WIDTH && earlier >= 0) s.overlaps[earlier].at[k - earlier - 1] = conjugate(overlap);
        if (own == 0) s.tau[k] = tau;
        wave_sync();
        EACH_OWN(p) {
            const T element = p || own != k ? tail[p] * factor : T(1);
            const T kept = p || own > k ? element : own < k || is_identity ? a[p][0] : T(beta * up);
            EACH_COLUMN(j) a[p][j] = j + 1 < WIDTH ? plus_product(a[p][(j + 1) % WIDTH], element, s.factors[wave].at[(j + 1) % WIDTH]) : kept;
        }
    }
    __syncthreads();

    if (own < width) t.tau(b, own) = s.tau[own];
    UNROLL_BY(1) for (int j = wave; j < width; j += WAVES) {
        T *const top = &t.v(b, 0, j);
        UNROLL_BY(1) for (int i = lane; i < int(t.above); i += WAVE) top[-1 - i] = 0;
    }
    T *packed = &t.a(b) + own, *v = &t.v(b) + own, *y = &t.y(b) + own;
    EACH_COLUMN(j) {
        const T in_r = a[0][j] * s.up[j];
        if (own <= j) a[0][j] = T(own == j);
        EACH_OWN(p) {
            const T element = !p && own <= j ? in_r : a[p][j];
            if (j < width && has_row(p)) {
                packed[p * THREADS] = element;
                v[p * THREADS] = a[p][j];
            }
        }
        packed += t.a.col_step;
        v += t.v.col_step;
    }
    if (t.y.data) EACH_STEP(k, live, width) {
        EACH_OWN(p) {
            const T element = s.tau[k] * a[p][0];
            if (has_row(p)) y[p * THREADS] = element;
            eliminate(a[p], live, -element, s.overlaps[k]);
        }
        y += t.y.col_step;
    }
}

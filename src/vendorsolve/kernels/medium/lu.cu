// LU factorisation with partial pivoting, a panel of WIDTH columns at a time, for matrices too large for the chip.
//
// `factor_panel`: a block has one matrix's panel in registers, EACH rows to a thread. Rows never move; each thread tracks
// where LAPACK's swaps would have put its own. At each step every wavefront publishes its best row, and after one
// synchronisation all pick the same winner.
// `apply_panel`: a block has WIDTH other columns. A thread swaps and solves for one element of their top square, and
// after synchronising updates whole rows below it.
#include "common/scalar.cuh"
#include "common/shared.cuh"

constexpr int WAVES = THREADS / WAVE;

// `a` starts at row and column `start` of the matrix, and the panel at row and column `corner` of `a`. `moves` has,
// counted from the corner, the row that ends in each of the top WIDTH places, and then where each top row ends.
struct Task { i64 m, n, start, corner; View<T> a; View<int> ipiv, info, moves; };

struct Candidate {
    alignas(16) T row[WIDTH];
    Bits size;
    unsigned key;  // larger for an earlier place; the wavefront is its remainder
};

typedef Candidate FactoringShared[2 * WAVES];
typedef T ApplyingShared[WIDTH][WIDTH];

#define EACH_OWN(p) UNROLL for (int p = 0; p < EACH; p++)
#define FROM_COLUMN(q, first) UNROLL for (int q = 0; q < WIDTH; q++) if (q >= (first))

extern "C" __global__ void __launch_bounds__(THREADS) vs_factor_panel(const Task t) {
    const i64 b = blockIdx.x;
    const int rows = t.m - t.corner, cols = smaller<i64>(t.n - t.corner, WIDTH), wave = threadIdx.x / WAVE, lane = threadIdx.x % WAVE;
    T *const panel = &t.a(b, t.corner, t.corner);
    const int before = t.start + t.corner;
    T a[EACH][WIDTH];
    int places[EACH], info = 0;
    EACH_OWN(p) {
        const int i = p * THREADS + threadIdx.x;
        places[p] = i < rows ? i : -1;
        FROM_COLUMN(q, 0) a[p][q] = i < rows && q < cols ? panel[i + q * t.a.col_step] : T(0);
    }

    UNROLL for (int k = 0; k < WIDTH; k++) if (k < smaller(rows, cols)) {
        Candidate *const candidates = shared_as<FactoringShared>() + k % 2 * WAVES;
        Bits sizes[EACH], largest = 0;
        EACH_OWN(p) {
            sizes[p] = peak_bits(magnitude(a[p][k]));
            if (places[p] >= k) largest = larger(largest, sizes[p]);
        }
        largest = lanes_max<WAVE>(largest);
        unsigned from_end = 0;
        EACH_OWN(p) if (places[p] >= k && sizes[p] == largest) from_end = larger<unsigned>(from_end, rows - places[p]);
        from_end = lanes_max<WAVE>(from_end);
        EACH_OWN(p) if (places[p] == rows - int(from_end)) FROM_COLUMN(q, k) candidates[wave].row[q] = a[p][q];
        if (lane == 0) {
            candidates[wave].size = largest;
            candidates[wave].key = from_end * WAVES + wave;
        }
        __syncthreads();

        const Candidate &seen = candidates[lane % WAVES];
        const Bits size = seen.size;
        const unsigned key = lanes_max<WAVE>(size == lanes_max<WAVE>(size) ? seen.key : 0u);
        const int place = rows - key / WAVES;
        const T *const above = candidates[key % WAVES].row, pivot = above[k];
        if (threadIdx.x == 0) t.ipiv(b, before + k) = before + place + 1;
        if (is_zero(pivot) && !info) info = before + k + 1;
        const auto divided = divide_by(is_zero(pivot) ? T(1) : pivot);
        EACH_OWN(p) {
            places[p] = places[p] == place ? k : places[p] == k ? place : places[p];
            if (places[p] > k) {
                a[p][k] = divided(a[p][k]);
                FROM_COLUMN(q, k + 1) a[p][q] = plus_product(a[p][q], -a[p][k], above[q]);
            }
        }
    }

    EACH_OWN(p) if (places[p] >= 0) {
        FROM_COLUMN(q, 0) if (q < cols) panel[places[p] + q * t.a.col_step] = a[p][q];
        if (places[p] < WIDTH) t.moves(b, places[p]) = p * THREADS + threadIdx.x;
    }
    if (threadIdx.x < WIDTH) t.moves(b, WIDTH + threadIdx.x) = places[0];
    if (threadIdx.x == 0 && (!before || !t.info(b))) t.info(b) = info;
}

extern "C" __global__ void __launch_bounds__(APPLYING) vs_apply_panel(const Task t) {
    const i64 b = blockIdx.y, first = i64(blockIdx.x) * WIDTH, step = t.a.col_step;
    if (first == t.corner) return;
    const int rows = t.m - t.corner, cols = smaller<i64>(t.n - first, WIDTH);
    const T *const panel = &t.a(b, t.corner, t.corner);
    T *const tile = &t.a(b, t.corner, first);
    ApplyingShared &solved = shared_as<ApplyingShared>();

    const int i = threadIdx.x % WIDTH, j = threadIdx.x / WIDTH;
    const bool has_element = i < rows && j < cols, is_right = first > t.corner;
    const int place = has_element ? t.moves(b, WIDTH + i) : 0;
    T x = has_element ? tile[t.moves(b, i) + j * step] : T(0), multipliers[WIDTH];
    const T displaced = place >= WIDTH ? tile[i + j * step] : T(0);
    if (is_right) {
        FROM_COLUMN(k, 0) multipliers[k] = k < i && i < rows ? panel[i + k * step] : T(0);
        FROM_COLUMN(k, 0) {
            const T known = shuffle(x, k, WIDTH);
            if (k < i) x = plus_product(x, -multipliers[k], known);
        }
        if (j < WIDTH) solved[j][i] = -x;
    }
    __syncthreads();
    if (has_element) tile[i + j * step] = x;
    if (place >= WIDTH) tile[place + j * step] = displaced;
    if (!is_right) return;
    __syncthreads();

    for (int row = WIDTH + threadIdx.x; row < rows; row += APPLYING) {
        T c[WIDTH];
        FROM_COLUMN(k, 0) multipliers[k] = panel[row + k * step];
        FROM_COLUMN(q, 0) if (q < cols) c[q] = tile[row + q * step];
        FROM_COLUMN(q, 0) if (q < cols) {
            FROM_COLUMN(k, 0) c[q] = plus_product(c[q], multipliers[k], solved[q][k]);
            tile[row + q * step] = c[q];
        }
    }
}

// Factors one panel of a Cholesky factorisation: its diagonal block, and the rows below that.
//
// A thread has one row. The first WIDTH threads of every block have the diagonal block, which each block factors for
// itself, and the rest have their own rows below it. At each step the first publish a column, and all synchronise once.
// That leaves memory idle, so a second layer of blocks meanwhile writes the panel's mirror image in the other triangle.
#include "medium/lines.cuh"

constexpr int BELOW = THREADS - WIDTH;

// The views are transposed, so that a row of the panel is a line. `product` is what the `first` columns before the
// panel take from it. `arrivals` counts the blocks that have read the diagonal block, and starts and ends at 0.
struct Task { i64 width, rows, first, clean; View<T> a, source, product; View<int> info; View<unsigned> arrivals; };

struct Shared {
    Line columns[2];
    int is_last;
    Tile tile;
};

INLINE void write_other_triangle(const Task &t, Tile &tile, i64 b, int end, i64 shift) {
    const int first = blockIdx.x ? WIDTH : 0;
    if (!t.clean) each_element(transposed(t.source), b, t.width, first, end, shift, [&](int k, int line, T &element) {
        copy_async(tile[k][line], element);
    });
    await_copies();
    __syncthreads();
    each_element(transposed(t.a), b, t.width, first, end, shift, [&](int k, int line, T &element) {
        if (k < line) element = t.clean ? T(0) : tile[k][line];
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_factor_cholesky(const Task t) {
    const i64 b = blockIdx.y, shift = i64(blockIdx.x) * BELOW;
    const unsigned blocks = larger<i64>((t.rows - WIDTH + BELOW - 1) / BELOW, 1);
    if (blockIdx.x >= blocks) return;
    Shared &s = shared_as<Shared>();
    const int line = threadIdx.x, width = t.width, end = smaller<i64>(t.rows - shift, THREADS);
    if (blockIdx.z) return write_other_triangle(t, s.tile, b, end, shift);

    auto fetch = [&](int k, int line, T &element) { copy_async(s.tile[k][line], element); };
    each_element(t.source, b, width, 0, width, 0, fetch);
    each_element(t.source, b, width, WIDTH, end, shift, fetch);
    T x[WIDTH];
    load_line(x, &t.product(b, 0, line < WIDTH ? line : line + shift), t.product.row_step, t.first && line < end ? width : 0);
    await_copies();
    __syncthreads();
    // In place, the diagonal block may be overwritten only by the last block to read it.
    if (line == THREADS - 1) __threadfence(), s.is_last = atomicInc(&t.arrivals(b), blocks - 1) == blocks - 1;
    UNROLL for (int k = 0; k < WIDTH; k++) x[k] = s.tile[k][line] - x[k];

    int info = 0;
    EACH_STEP(k, live, width) {
        // The pivot goes in the last place, which no element below it needs.
        if (k <= line && line < WIDTH) s.columns[k % 2].at[(line - k - 1) & (WIDTH - 1)] = conjugate(x[0]);
        __syncthreads();
        if (line < k || line >= end) continue;
        const R pivot = real_part(s.columns[k % 2].at[WIDTH - 1]), reciprocal_root = rsqrt(pivot);
        if (!(pivot > 0) && !info) info = t.first + k + 1;
        const T element = x[0] * reciprocal_root;
        s.tile[k][line] = line == k ? T(pivot) : element;
        eliminate(x, live, element * -reciprocal_root, s.columns[k % 2]);
    }
    if (line < width) s.tile[line][line] = sqrt(real_part(s.tile[line][line]));
    __syncthreads();

    each_element(t.a, b, width, WIDTH, end, shift, [&](int k, int line, T &element) { element = s.tile[k][line]; });
    if (!s.is_last) return;
    each_element(t.a, b, width, 0, width, 0, [&](int k, int line, T &element) { if (k <= line) element = s.tile[k][line]; });
    if (line == width - 1 && (!t.first || !t.info(b))) t.info(b) = info;
}

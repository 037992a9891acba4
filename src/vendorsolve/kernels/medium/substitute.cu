// Forward substitution with a triangle of order at most WIDTH: b becomes the solution for alpha source - product.
//
// A thread has one right-hand side. The triangle is in shared memory, and threads synchronise only to load and store.
#include "medium/lines.cuh"
#include "medium/triangle.cuh"

struct Shared {
    Line columns[WIDTH];  // each from just below the diagonal
    Divisor<T> divisors[WIDTH];
    Tile tile;
};

extern "C" __global__ void __launch_bounds__(THREADS) vs_substitute(const Substitution t) {
    const i64 b = blockIdx.y, shift = i64(blockIdx.x) * THREADS;
    if (shift >= t.count) return;
    Shared &s = shared_as<Shared>();
    const int line = threadIdx.x, width = t.width, end = smaller<i64>(t.count - shift, THREADS);
    const bool conjugated = t.triangle.conjugated;
    const T alpha = value_of(t.alpha);

    each_element(t.source, b, width, end, shift, [&](int k, int line, T &element) { copy_async(s.tile[k][line], element); });
    each_element(t.triangle.a, b, width, width, 0, [&](int i, int k, T &element) {
        if (k < i) copy_async(s.columns[k].at[i - k - 1], element);
    });
    T x[WIDTH];
    load_line(x, &t.product(b, 0, line + shift), t.product.row_step, t.depth && line < end ? width : 0);
    if (line < width) s.divisors[line] = divisor_of(t.triangle, b, line);
    await_copies();
    __syncthreads();

    if (line < end) {
        UNROLL for (int k = 0; k < WIDTH; k++) x[k] = conjugate_if(conjugated, plus_product(-x[k], alpha, s.tile[k][line]));
        EACH_STEP(k, live, width) {
            const T known = s.divisors[k](x[0]);
            s.tile[k][line] = is_zero(alpha) ? T(0) : conjugate_if(conjugated, known);
            eliminate(x, live, -known, s.columns[k]);
        }
    }
    __syncthreads();
    each_element(t.b, b, width, end, shift, [&](int k, int line, T &element) { element = s.tile[k][line]; });
}

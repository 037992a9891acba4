// A thread holds one line, of at most WIDTH elements, in its registers, and eliminates one element at each step.
//
// Registers cannot be indexed by a variable, and unrolling every step would overflow the instruction cache. So each
// step moves the line down by one register, and its next element is always x[0].
#pragma once
#include "common/scalar.cuh"
#include "common/shared.cuh"

constexpr int PHASE = smaller(sizeof(T) == 4 ? 16 : 8, WIDTH);  // steps that share their code; each phase works on a shorter line

struct alignas(16) Line { T at[WIDTH]; };

// The block's lines, as tile[element][line]. The odd pitch spreads both directions over the banks.
typedef T Tile[WIDTH][THREADS + 1];

// At step k, only the first `live` registers still hold elements.
#define EACH_STEP(k, live, width)                       \
    UNROLL for (int live = WIDTH; live > 0; live -= PHASE) \
        UNROLL_BY(1) for (int k = WIDTH - live; k < smaller<int>(width, WIDTH - live + PHASE); k++)

// Drops x[0], and adds a multiple of `other` to the rest.
INLINE void eliminate(T (&x)[WIDTH], int live, T factor, const Line &other) {
    UNROLL for (int j = 1; j < WIDTH; j++) if (j < live) x[j - 1] = plus_product(x[j], factor, other.at[j - 1]);
}

// The first `width` elements of a line, straight from global memory, and zeros after them.
INLINE void load_line(T (&x)[WIDTH], const T *element, i64 step, int width) {
    if (width == WIDTH) UNROLL for (int k = 0; k < WIDTH; k++, element += step) x[k] = *element;
    else UNROLL for (int k = 0; k < WIDTH; k++, element += step) x[k] = k < width ? *element : T(0);
}

// Calls visit(k, line, view(b, k, line + shift)) for k < width and line < end, in an order that coalesces.
template <class Visit> INLINE void each_element(const View<T> &view, i64 b, int width, int end, i64 shift, Visit visit) {
    const bool down = runs_down(view);
    const int k_step = !down, line_step = down ? THREADS / WIDTH : 0;
    int k = down ? threadIdx.x % WIDTH : 0, line = down ? threadIdx.x / WIDTH : threadIdx.x;
    if (k >= width || line >= end) return;
    const int count = down ? ceil_div(end - line, THREADS / WIDTH) : width;
    const i64 step = down ? line_step * view.col_step : view.row_step;
    T *element = &view(b, k, line + shift);
    UNROLL_BY(8) for (int turn = 0; turn < count; turn++, k += k_step, line += line_step, element += step) visit(k, line, *element);
}

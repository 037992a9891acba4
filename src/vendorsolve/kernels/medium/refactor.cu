// LU with partial pivoting, of the rare matrix on which a vendor's routine has failed, in one launch that ends at once
// for any other. It divides by its pivots.
//
// Blocks draw tickets for strips of columns. A strip takes the update of each panel before it as that is published,
// and is then factored. Those panels' tickets are held by running blocks, so the blocks need not all run at once. A
// second ticket for each strip gives it the swaps of the panels after it.
#include "common/sync.cuh"
#include "medium/tile.cuh"

constexpr int WIDTH = 32, WAVES = THREADS / WAVE;

// `state` has these for each matrix; the counts start at 0. `a` is column-major.
enum { IS_WANTED, TICKETS, STRIPS_DONE };
struct Task { i64 m, n; View<T> a, original; View<int> ipiv, info; View<unsigned> state; };

struct PanelShared {
    T square[WIDTH][WIDTH + 1], other[WIDTH][WIDTH + 1];
    Bits sizes[WAVES];
    unsigned rows[WAVES], ticket;
};
typedef char Shared[larger(sizeof(PanelShared), sizeof(ProductShared))];  // used in turn

struct Columns {
    const Task &t;
    PanelShared &s;
    i64 b;
    int left, width;

    INLINE T &operator()(int i, int j) const { return t.a(b, i, left + j); }

    INLINE void await(unsigned strips) const {
        if (threadIdx.x == 0) await_count(t.state(b, STRIPS_DONE), strips);
        __syncthreads();
    }

    INLINE void swap_rows(int first, int end) const {
        if (threadIdx.x < width) UNROLL_BY(4) for (int i = first; i < end; i++) {
            T &own = (*this)(i, threadIdx.x), &other = (*this)(t.ipiv(b, i) - 1, threadIdx.x);
            const T kept = own;
            own = other;
            other = kept;
        }
        __syncthreads();
    }

    // The panel has `count` pivots, from row and column `top` on.
    INLINE void update(int top, int count) const {
        swap_rows(top, top + count);
        for (int e = threadIdx.x; e < count * WIDTH; e += THREADS) {
            const int i = e % count, j = e / count;
            s.square[i][j] = j < count ? t.a(b, top + i, top + j) : T(0);
            s.other[i][j] = j < width ? (*this)(top + i, j) : T(0);
        }
        __syncthreads();
        if (threadIdx.x < width) UNROLL_BY(1) for (int i = 1; i < count; i++) {
            T sum = s.other[i][threadIdx.x];
            UNROLL_BY(8) for (int k = 0; k < i; k++) sum = plus_product(sum, -s.square[i][k], s.other[k][threadIdx.x]);
            (*this)(top + i, threadIdx.x) = s.other[i][threadIdx.x] = sum;
        }
        __syncthreads();
        const int below = top + count;
        auto from = [&](int i, int j) { return Operand{{&t.a(0, i, j), t.a.row_step, t.a.col_step, t.a.stride}, false}; };
        UNROLL_BY(1) for (int tile = 0; below + tile * SIDE < t.m; tile++)
            multiply_tile(from(below, top), from(top, left), b, tile, t.m - below, width, count, [&](i64 i, i64 j, T sum) {
                (*this)(below + i, j) = (*this)(below + i, j) - sum;
            });
        __syncthreads();
    }

    // The first row of the largest size, for all threads.
    INLINE int best_row(Bits size, int row) const {
        const Bits most = lanes_max<WAVE>(size);
        const unsigned first = lanes_max<WAVE>(size == most ? ~unsigned(row) : 0u);
        if (threadIdx.x % WAVE == 0) {
            s.sizes[threadIdx.x / WAVE] = most;
            s.rows[threadIdx.x / WAVE] = ~first;
        }
        __syncthreads();
        int best = 0;
        UNROLL for (int w = 1; w < WAVES; w++)
            if (s.sizes[w] > s.sizes[best] || (s.sizes[w] == s.sizes[best] && s.rows[w] < s.rows[best])) best = w;
        return s.rows[best];
    }

    // Crout's order, which reads the panel at each step and writes two columns. `square` gathers the rows of U.
    INLINE void factor(int count) const {
        UNROLL_BY(1) for (int j = 0; j <= count; j++) {
            const int top = left + j;
            const auto divided = divide_by(j && !is_zero(s.square[j - 1][j - 1]) ? s.square[j - 1][j - 1] : T(1));
            Bits largest = 0;
            int row = t.m;
            UNROLL_BY(1) for (int i = top + threadIdx.x; i < t.m; i += THREADS) {
                const T multiplier = j ? divided((*this)(i, j - 1)) : T(0);
                if (j < count) {
                    T x = j ? plus_product((*this)(i, j), -multiplier, s.square[j - 1][j]) : (*this)(i, j);
                    UNROLL_BY(16) for (int k = 0; k + 1 < j; k++) x = plus_product(x, -(*this)(i, k), s.square[k][j]);
                    (*this)(i, j) = x;
                    if (const Bits size = peak_bits(magnitude(x)); size > largest || row == t.m) {
                        largest = size;
                        row = i;
                    }
                }
                if (j) (*this)(i, j - 1) = multiplier;
            }
            if (j == count) return;
            row = best_row(largest, row);
            const int own = threadIdx.x;
            if (own < width) {
                s.other[0][own] = (*this)(row, own);
                (*this)(row, own) = (*this)(top, own);
            }
            __syncthreads();
            if (own < width) {
                T x = s.other[0][own];
                if (own > j) UNROLL_BY(8) for (int k = 0; k < j; k++) x = plus_product(x, -s.other[0][k], s.square[k][own]);
                (*this)(top, own) = s.square[j][own] = x;
                if (own == j) t.ipiv(b, top) = row + 1;
                if (own == j && is_zero(x) && !t.info(b)) t.info(b) = top + 1;
            }
            __syncthreads();
        }
    }
};

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, sizeof(T) < 16 ? 2 : 1) vs_refactor(const Task t) {
    const i64 b = blockIdx.y;
    if (!t.state(b, IS_WANTED)) return;
    PanelShared &s = shared_as<PanelShared>();
    const int strips = ceil_div(t.n, WIDTH), steps = smaller(t.m, t.n);
    for (;;) {
        __syncthreads();
        if (threadIdx.x == 0) s.ticket = draw_ticket(t.state(b, TICKETS));
        __syncthreads();
        const int ticket = s.ticket, strip = ticket % strips, left = strip * WIDTH;
        if (ticket >= 2 * strips) return;
        const Columns own = {t, s, b, left, smaller<int>(WIDTH, t.n - left)};
        if (ticket >= strips) {
            own.await(strips);
            own.swap_rows(left + WIDTH, steps);
            continue;
        }
        UNROLL_BY(1) for (int j = 0; j < own.width; j++)
            UNROLL_BY(4) for (int i = threadIdx.x; i < t.m; i += THREADS) own(i, j) = t.original(b, i, left + j);
        UNROLL_BY(1) for (int top = 0; top < smaller(left, steps); top += WIDTH) {
            own.await(top / WIDTH + 1);
            own.update(top, smaller(WIDTH, steps - top));
        }
        __syncthreads();
        if (left < steps) own.factor(smaller(own.width, steps - left));
        __syncthreads();
        if (threadIdx.x == 0) count_finished(t.state(b, STRIPS_DONE));
    }
}

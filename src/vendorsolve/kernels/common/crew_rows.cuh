// Products with a vector, for a crew whose blocks each have some rows of a column-major matrix.
#pragma once
#include "common/crew.cuh"

constexpr int LOADS_AHEAD = 128 / larger(int(sizeof(T)), 8);

// This block's rows. `span` threads take one each, and the groups of so many share out the columns.
struct Rows {
    T *sums;  // in shared memory, one for each thread
    int matrix, first, end, span;

    INLINE Rows(const Crew &crew, int n, T *sums) : sums(sums), matrix(crew.matrix), span(WAVE) {
        const int each = ceil_div(ceil_div(n, crew.size), WAVE) * WAVE;
        first = smaller(crew.rank * each, n);
        end = smaller(first + each, n);
        while (span < smaller<int>(each, blockDim.x)) span *= 2;
    }

    // Calls use(i, sum) with the product of each row's columns from...to and those elements of x.
    template <class Use> INLINE void multiply(const View<T> &a, int from, int to, const T *x, Use use) const {
        const int groups = blockDim.x / span;
        const i64 step = groups * a.col_step;
        UNROLL_BY(1) for (int top = first; top < end; top += span) {
            const int i = top + threadIdx.x % span;
            T sum = 0;
            int j = from + threadIdx.x / span;
            UNROLL_BY(1) for (const T *at = &a(matrix, i, j); i < end && j < to; j += LOADS_AHEAD * groups, at += LOADS_AHEAD * step) {
                T loaded[LOADS_AHEAD];
                UNROLL for (int q = 0; q < LOADS_AHEAD; q++) if (j + q * groups < to) loaded[q] = at[q * step];
                UNROLL for (int q = 0; q < LOADS_AHEAD; q++) if (j + q * groups < to) sum = plus_product(sum, loaded[q], x[j + q * groups]);
            }
            sums[threadIdx.x] = sum;
            __syncthreads();
            if (threadIdx.x < span && i < end) {
                for (int group = 1; group < groups; group++) sum = sum + sums[threadIdx.x + group * span];
                use(i, sum);
            }
            __syncthreads();
        }
    }
};

// Sorts a graded matrix's rows or columns by falling size, as common/ordering.cu does for larger ones.
#pragma once
#include "common/grading.cuh"
#include "common/reduction.cuh"

// For one thread. Line k is to be swapped with line swaps[k], for each k below `count` in turn; `sizes` is destroyed.
// Returns whether the lines are steeply graded.
template <bool HERMITIAN, class Index> INLINE bool choose_swaps(R *sizes, int lines, int count, R largest, Index *swaps) {
    constexpr R GRADED = 1 << graded_octaves(HERMITIAN), STEEP = 1 << steep_octaves(HERMITIAN);
    int large = 0, near = 0;
    UNROLL_BY(AHEAD) for (int i = 0; i < lines; i++) {
        large += !(sizes[i] * GRADED < largest);
        near += !(sizes[i] * STEEP < largest && sizes[i] > 0);
    }
    UNROLL_BY(1) for (int k = 0; k < count; k++) {
        int best = k;
        if (large < count) {
            R most = sizes[k];
            UNROLL_BY(AHEAD) for (int i = k + 1; i < lines; i++) if (sizes[i] > most) most = sizes[best = i];
            sizes[best] = sizes[k];
        }
        swaps[k] = best;
    }
    return near < count;
}

// Swaps elements within each of the lines `line(0)` to `line(lines - 1)`.
template <bool UNDOES, class Line, class Index> INLINE void swap_in(Line line, int lines, const Index *swaps, int count) {
    UNROLL_BY(AHEAD) for (int turn = 0; turn < count; turn++) {
        const int k = UNDOES ? count - 1 - turn : turn, other = swaps[k];
        if (other != k) EACH_OWN(i, 0, lines) {
            const T kept = line(i)[k];
            line(i)[k] = line(i)[other];
            line(i)[other] = kept;
        }
    }
    team_sync();
}

template <class Any, class Index> INLINE void swap_lines(Any a, int m, int n, const Index *of_rows, const int *of_cols) {
    swap_in<false>([&](int i) { return a.row(i); }, m, of_cols, n);
    swap_in<false>([&](int j) { return a.col(j); }, n, of_rows, n);
}

// Takes the rows of a matrix of vectors back to the caller's order.
template <class Any, class Index> INLINE void unswap_rows(Any vectors, int cols, const Index *swaps, int count) {
    swap_in<true>([&](int j) { return vectors.col(j); }, cols, swaps, count);
}

/* The `cpu` backend's own loops: those that no kernel has, or that work otherwise than a kernel, such as by summing in
 * double precision. helpers/ has the rest. Each takes a structure of 64-bit words, which the runner packs. */
#pragma once
#include <stdint.h>

typedef struct {
    char *data;
    int64_t row_step, col_step, stride;  /* in elements */
} vs_view;

/* The elements to visit: those with lowest <= row - col <= highest. */
typedef struct {
    int64_t batch, rows, cols, lowest, highest;
    int64_t real_bytes, is_complex;
} vs_region;

typedef struct { vs_region region; vs_view vectors; } vs_normalise_columns;
typedef struct { vs_region region; vs_view a, of_rows, of_cols, row_places, col_places, max_abs, graded, steep; int64_t hermitian; } vs_order_lines;
typedef struct { const int32_t *given; int64_t most; int64_t *order; int32_t *info; int64_t code; } vs_take_order;
typedef struct { vs_region region; vs_view to, source; int64_t source_bytes; } vs_convert;

/* Calls one of helpers/, whose structure only its kernel's source declares. */
void vs_host_call_helper(void (*helper)(const void *), const void *task);

void vs_host_convert(const vs_convert *task);
void vs_host_normalise_columns(const vs_normalise_columns *task);
void vs_host_order_lines(const vs_order_lines *task);
void vs_host_take_order(const vs_take_order *task);

/* Those of compound.c */
typedef struct { vs_region region; vs_view counts, info, max_abs, lengths, is_active; int64_t most, not_finite; } vs_count_squarings;
typedef struct { vs_region region; vs_view needs_svd, lengths; int64_t order; double rcond; } vs_flag_low_rank;
typedef struct { vs_region region; vs_view places, ipiv; int64_t count, is_backwards; } vs_follow_swaps;
typedef struct { vs_region region; vs_view value, diagonal, logarithm, ipiv; } vs_multiply_pivots;
typedef struct { vs_region region; vs_view sums, a; int64_t takes_root; } vs_sum_squares;

void vs_host_count_squarings(const vs_count_squarings *task);
void vs_host_flag_low_rank(const vs_flag_low_rank *task);
void vs_host_follow_swaps(const vs_follow_swaps *task);
void vs_host_multiply_pivots(const vs_multiply_pivots *task);
void vs_host_sum_squares(const vs_sum_squares *task);

/* Those of trials.c */
typedef struct { vs_region region; vs_view a, b, x, trials, kept, needs_svd, rank; int64_t nrhs; double coarse; } vs_choose_solution;
typedef struct { vs_region region; vs_view kept, s, lengths, vectors, needs_svd, rank, info; double coarse, fine; } vs_cut_noise;
typedef struct { vs_region region; vs_view to, source, lengths; } vs_scale_triangle;

void vs_host_choose_solution(const vs_choose_solution *task);
void vs_host_cut_noise(const vs_cut_noise *task);
void vs_host_scale_triangle(const vs_scale_triangle *task);

/* Those of singular.c */
typedef struct { vs_region region; vs_view dl, d, du, b, pivot_rows, has_sum; } vs_solve_balanced;
typedef struct { vs_region region; vs_view diagonal, is_tiny, is_usual; } vs_flag_tiny_pivots;
typedef struct { vs_region region; vs_view a, b; int64_t lower, conjugated; } vs_substitute;

void vs_host_flag_tiny_pivots(const vs_flag_tiny_pivots *task);
void vs_host_solve_balanced(const vs_solve_balanced *task);
void vs_host_substitute(const vs_substitute *task);

/* OpenBLAS's thread count is process-wide. It is 1 while any run has strands, and is then restored. */
void vs_host_count_blas_threads(int (*get_threads)(void), int *count);  /* the user's setting, even meanwhile */
void vs_host_begin_serial_blas(int (*get_threads)(void), void (*set_threads)(int));
void vs_host_end_serial_blas(void (*set_threads)(int));

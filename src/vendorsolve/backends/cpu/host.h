/* The `cpu` backend's helper loops: the twins of kernels/common/helpers.cu. planning/recorder.py says what each does.
 * Each takes a structure of 64-bit words, which the runner packs from the step's arguments. */
#pragma once
#include <stdint.h>

typedef struct { const char *at; double re, im; } Factor;  /* the number at an address, or else a constant */

typedef struct {
    char *data;
    int64_t row_step, col_step, stride;  /* in elements */
} vs_view;

/* The elements to visit: those with lowest <= row - col <= highest. */
typedef struct {
    int64_t batch, rows, cols, lowest, highest;
    int64_t real_bytes, is_complex;
} vs_region;

typedef struct { vs_view at; int64_t rows, cols; } vs_result;

typedef struct { vs_region region; vs_view to, source; int64_t conjugated; } vs_copy;
typedef struct { vs_region region; vs_view to, source; int64_t lowest, highest; } vs_extract;
typedef struct { vs_region region; vs_view to; double diagonal, imaginary; } vs_fill;
typedef struct { vs_region region; vs_view a, info; } vs_flag_nan_pivots;
typedef struct { vs_region region; vs_view peaks, source; int64_t hermitian; } vs_measure;
typedef struct { vs_region region; vs_view to, source, peaks, row_places, col_places; int64_t ceiling, hermitian; } vs_normalise;
typedef struct { vs_region region; vs_view vectors; } vs_normalise_columns;
typedef struct { vs_region region; vs_view a, of_rows, of_cols, row_places, col_places, peaks, graded, steep; int64_t hermitian; } vs_order_lines;
typedef struct { vs_region region; vs_view to, source; int64_t by; } vs_renumber;
typedef struct { vs_region region; vs_view to, source, up, down; int64_t ceiling; } vs_rescale;
typedef struct { vs_region region; vs_result values, vectors[2]; vs_view peaks, info; int64_t ceiling, code; } vs_restore;
typedef struct { const int32_t *given; int64_t most; int64_t *order; int32_t *info; int64_t code; } vs_take_order;
typedef struct { vs_region region; vs_view to, source, w; } vs_unpack_pairs;
typedef struct { vs_region region; vs_view to, source; int64_t source_bytes; } vs_convert;
typedef struct { vs_region region; vs_view c, product; Factor alpha, beta; int64_t hermitian; } vs_update;

void vs_host_convert(const vs_convert *task);
void vs_host_copy(const vs_copy *task);
void vs_host_extract(const vs_extract *task);
void vs_host_fill(const vs_fill *task);
void vs_host_flag_nan_pivots(const vs_flag_nan_pivots *task);
void vs_host_measure(const vs_measure *task);
void vs_host_normalise(const vs_normalise *task);
void vs_host_normalise_columns(const vs_normalise_columns *task);
void vs_host_order_lines(const vs_order_lines *task);
void vs_host_renumber(const vs_renumber *task);
void vs_host_rescale(const vs_rescale *task);
void vs_host_restore(const vs_restore *task);
void vs_host_take_order(const vs_take_order *task);
void vs_host_unpack_pairs(const vs_unpack_pairs *task);
void vs_host_update(const vs_update *task);

/* Those of compound.c */
typedef struct { vs_region region; vs_view to, source, orders; int64_t side; } vs_copy_blocks;
typedef struct { vs_region region; vs_view to, source, counts, places; int64_t least; } vs_copy_where;
typedef struct { vs_region region; vs_view rank, info, doubts, s, pivots; int64_t k; double rcond; } vs_count_rank;
typedef struct { vs_region region; vs_view counts, info, peaks, lengths, gates; int64_t most, not_finite; } vs_count_squarings;
typedef struct { vs_region region; vs_view to, source, s, rank; } vs_divide_rows;
typedef struct { vs_region region; vs_view doubts, lengths; double rcond; } vs_doubt_rank;
typedef struct { vs_region region; vs_view x, square, folded, counts; int64_t round; } vs_finish_square;
typedef struct { vs_region region; vs_view diagonal, folded; } vs_fold_diagonal;
typedef struct { vs_region region; vs_view places, ipiv; int64_t count; } vs_follow_swaps;
typedef struct { vs_region region; vs_view info, minor, orders; int64_t n, not_finite; } vs_merge_info;
typedef struct { vs_region region; vs_view value, diagonal, logarithm, ipiv; } vs_multiply_pivots;
typedef struct { vs_region region; vs_view x, u, vh, b, s, rank, doubts; int64_t m, k; } vs_solve_by_svd;
typedef struct { vs_region region; vs_view parts[5], powers[4], counts; } vs_sum_powers;
typedef struct { vs_region region; vs_view sums, a; int64_t takes_root; } vs_sum_squares;
typedef struct { vs_region region; vs_view to, source, places; } vs_unpack_lower;

void vs_host_copy_blocks(const vs_copy_blocks *task);
void vs_host_copy_where(const vs_copy_where *task);
void vs_host_count_rank(const vs_count_rank *task);
void vs_host_count_squarings(const vs_count_squarings *task);
void vs_host_divide_rows(const vs_divide_rows *task);
void vs_host_doubt_rank(const vs_doubt_rank *task);
void vs_host_finish_square(const vs_finish_square *task);
void vs_host_fold_diagonal(const vs_fold_diagonal *task);
void vs_host_follow_swaps(const vs_follow_swaps *task);
void vs_host_merge_info(const vs_merge_info *task);
void vs_host_multiply_pivots(const vs_multiply_pivots *task);
void vs_host_solve_by_svd(const vs_solve_by_svd *task);
void vs_host_sum_powers(const vs_sum_powers *task);
void vs_host_sum_squares(const vs_sum_squares *task);
void vs_host_unpack_lower(const vs_unpack_lower *task);

/* Those of trials.c */
typedef struct { vs_region region; vs_view a, b, x, trials, kept, doubts, rank; int64_t sides; double coarse; } vs_choose_solution;
typedef struct { vs_region region; vs_view kept, s, lengths, vectors, doubts; double coarse, fine; } vs_cut_noise;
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

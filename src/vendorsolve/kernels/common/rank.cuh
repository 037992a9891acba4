// The proof of full rank.
#pragma once
#include "common/scalar.cuh"

// From the sums of squares of a matrix and of its inverse: whether its condition number is surely below 1 / rcond.
INLINE bool proves_full_rank(double own, double inverse, double rcond) { return 2 * sqrt(own) * sqrt(inverse) * rcond < 1; }

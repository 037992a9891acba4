// The proof of full rank.
#pragma once
#include "common/scalar.cuh"

// From the sums of squares of a matrix and of its inverse: whether its condition number is surely below 1 / rcond.
INLINE bool proves_full_rank(R own, R inverse, double rcond) { return 2 * sqrt(double(own)) * sqrt(double(inverse)) * rcond < 1; }

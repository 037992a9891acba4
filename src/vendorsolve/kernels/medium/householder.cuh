// How the QR kernels keep their reflectors accurate. Each first scales its columns to a peak of at least 1.
#pragma once
#include "common/scalar.cuh"

// Below this, a sum of squares may have lost terms to underflow.
constexpr R SMALLEST_SAFE_SUM = REAL_BYTES == 4 ? 0x1p-60 : 0x1p-600;

// Rounding leaves the rest of a constant matrix constant, so all its reflectors would be nearly parallel, and a block
// of those loses orthogonality. Moving half of the elements below the diagonal by an ulp or two prevents that.
INLINE R nudged(R scale, bool is_moved) { return is_moved ? scale * (1 + 2 * EPSILON) : scale; }

// When balancing has ruined an eigenvector: the length of its residual, in ulps of the matrix's Frobenius norm.
#pragma once

constexpr int MOST_RESIDUAL = 20;  // LAPACK's tests allow 30

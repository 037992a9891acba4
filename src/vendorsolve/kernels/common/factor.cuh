// A scalar such as alpha, which is a constant or lies in device memory.
#pragma once
#include "common/scalar.cuh"

#include "common/elements.cuh"

INLINE T value_of(Factor factor) { return factor.at ? *(const T *)factor.at : make(factor.re, factor.im); }

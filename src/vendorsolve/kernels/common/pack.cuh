// As many elements as one instruction loads.
#pragma once
#include "common/scalar.cuh"

constexpr int PACK_BYTES = sizeof(Words), PACK = PACK_BYTES / sizeof(T);
struct alignas(Words) Pack { T at[PACK]; };

#define EACH_OF_PACK(e) UNROLL for (int e = 0; e < PACK; e++)

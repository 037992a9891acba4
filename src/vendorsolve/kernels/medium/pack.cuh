// As many elements as one instruction loads.
#pragma once
#include "common/scalar.cuh"

constexpr int PACK = sizeof(Words) / sizeof(T);
struct alignas(Words) Pack { T at[PACK]; };

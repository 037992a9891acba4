// A block's shared memory, of SHARED_BYTES, as the structure that a kernel keeps there.
#pragma once
#include "common/platform.cuh"

extern __shared__ __align__(16) char shared_memory[];

template <class Layout> INLINE Layout &shared_as() {
    static_assert(sizeof(Layout) <= SHARED_BYTES, "the launch must ask for the shared memory that is used here");
    return *reinterpret_cast<Layout *>(shared_memory);
}

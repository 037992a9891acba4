// A block's shared memory, as the type that a kernel keeps there. That type's name ends in "Shared", and the planner
// reads its size from the source.
#pragma once
#include "common/platform.cuh"

extern __shared__ __align__(16) char shared_memory[];

template <class Layout> INLINE Layout &shared_as() { return *reinterpret_cast<Layout *>(shared_memory); }

// What follows it, with a length that only the launch knows.
template <class Layout, class E> INLINE E *shared_after() { return reinterpret_cast<E *>(&shared_as<Layout>() + 1); }

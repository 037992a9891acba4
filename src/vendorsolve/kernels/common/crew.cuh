// A crew is the blocks that share a matrix: those along x of a cooperative launch, or one block of any other.
#pragma once
#include "common/shared.cuh"
#include "common/sync.cuh"

struct Crew {
    const int rank = blockIdx.x, size = gridDim.x, matrix = blockIdx.y;
    unsigned *const arrivals;
    int turn = 0;

    // Each matrix's counter starts at 0. A crew of one needs none.
    INLINE explicit Crew(const View<unsigned> &counters) : arrivals(counters.data + matrix * counters.stride) {}

    INLINE void sync() {
        if (size > 1) blocks_sync(*arrivals, turn++);
        else __syncthreads();
    }
};

// A kernel that the CPU compiles too, with a common/crew.cuh of its own. Its body has `t`, `crew` and `shared`.
#define CREW_KERNEL(name, Task)                                                  \
    INLINE void body_of_##name(const Task &, Crew &, Shared &);                      \
    extern "C" __global__ void __launch_bounds__(THREADS) vs_##name(const Task t) { \
        Crew crew(t.arrivals);                                                   \
        body_of_##name(t, crew, shared_as<Shared>());                                \
    }                                                                            \
    INLINE void body_of_##name(const Task &t, Crew &crew, Shared &shared)

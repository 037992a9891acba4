// A crew's search for a pivot.
#pragma once
#include "common/crew.cuh"

// The larger size wins, NaN above all, and then the lower index. Nothing at all has an index of NONE. The `tag`
// comes along, and is by default the rank of the block.
struct alignas(16) Best {
    Bits size;
    int index, tag;
};

constexpr int NONE = 0x7FFFFFFF;

INLINE void consider(Best &best, const Best &other) {
    if (other.size > best.size || (other.size == best.size && other.index < best.index)) best = other;
}

INLINE void consider(Best &best, R size, int index) { consider(best, {peak_bits(size), index, int(blockIdx.x)}); }

INLINE Best wave_best(Best own) {
    const Bits size = lanes_max<WAVE>(own.size);
    const int index = NONE - lanes_max<WAVE>(own.size == size ? unsigned(NONE - own.index) : 0u);
    return {size, index, int(lanes_max<WAVE>(own.size == size && own.index == index ? unsigned(own.tag) : 0u))};
}

INLINE Best best_among(const Best *candidates, int count) {
    Best best = {0, NONE, 0};
    UNROLL_BY(4) for (int i = threadIdx.x % WAVE; i < count; i += WAVE) consider(best, candidates[i]);
    return wave_best(best);
}

// Searches use two boards in turn, so that one meeting each is enough.
struct Search {
    Best *of_waves, *of_blocks;  // with room for two of each: in shared memory, and in global
    int parity = 0;

    // The best of the block's threads. They synchronise.
    INLINE Best in_block(Best own) {
        const int waves = blockDim.x / WAVE;
        Best *const board = of_waves + (parity ^= 1) * waves;
        own = wave_best(own);
        if (threadIdx.x % WAVE == 0) board[threadIdx.x / WAVE] = own;
        __syncthreads();
        return waves == 1 ? own : best_among(board, waves);
    }

    // The best of those of all its blocks. With more than one, the crew synchronises.
    INLINE Best in_crew(Crew &crew, Best of_block) const {
        if (crew.size == 1) return of_block;
        Best *const board = of_blocks + (2 * crew.matrix + parity) * crew.size;
        if (threadIdx.x == 0) board[crew.rank] = of_block;
        crew.sync();
        return best_among(board, crew.size);
    }

    INLINE Best operator()(Crew &crew, Best own) { return in_crew(crew, in_block(own)); }
};

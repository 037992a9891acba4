// Squares each matrix as often as its count says, in one launch.
//
// Blocks draw tickets for tiles, round after round. A tile waits for its matrix's tiles of the round before, whose
// tickets running blocks hold, so the blocks need not all run at once. Rounds go to and fro between `x` and `y`.
#include "common/exponential.cuh"
#include "common/sync.cuh"
#include "medium/tile.cuh"

// Element r of `is_active` is 0 if no matrix needs round r. `tickets` and `folded` start at 0. The latter is as in
// common/exponential.cuh, and then has the count of tiles done.
struct Task { i64 n, batch, tiles; View<T> to, x, y, is_active; View<int> counts; View<unsigned> folded; unsigned *tickets; };

struct Shared {
    ProductShared product;
    unsigned ticket;
};

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, sizeof(T) < 16 ? 2 : 1) vs_square(const Task t) {
    unsigned &drawn = shared_as<Shared>().ticket;
    for (;;) {
        if (threadIdx.x == 0) drawn = draw_ticket(*t.tickets);
        __syncthreads();
        const i64 tile = drawn % t.tiles, b = drawn / t.tiles % t.batch, round = drawn / t.tiles / t.batch;
        if (round && (round >= MOST_SQUARINGS || is_zero(t.is_active(0, round)))) return;
        const i64 to_go = t.counts(b) - round;
        unsigned &done = t.folded(b, t.n);
        if (threadIdx.x == 0 && round && to_go > 0) await_count(done, round * t.tiles);
        __syncthreads();
        if (round && to_go <= 0) continue;

        const Operand from = {round % 2 ? t.y : t.x, false};
        const View<T> to = to_go <= 1 ? t.to : round % 2 ? t.x : t.y;
        multiply_tile(from, from, b, tile, t.n, t.n, to_go > 0 ? t.n : 0, [&](i64 i, i64 j, T sum) {
            const T x = from.view(b, i, j);
            if (to_go > 0) to(b, i, j) = next_square(x, sum, &t.folded(b), i, j, round, to_go == 1);
            else to(b, i, j) = i == j ? x + T(1) : x;
        });
        if (to_go <= 1) continue;
        __syncthreads();
        if (threadIdx.x == 0) count_finished(done);
    }
}

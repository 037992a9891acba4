// Cyclic reduction of a positive definite block-tridiagonal system, which is Cholesky in the order of nested dissection.
//
// At each level, a block of threads eliminates one block of unknowns: an odd multiple of `stride`, whose neighbours are
// a stride away. Block 0 goes last. Each thread has a row of its front in registers: of the diagonal block, of either
// coupling, or the adjoint of a right-hand side. The identity pads the blocks to M rows. What a front subtracts from a
// neighbour is summed in a place for that side, so no two blocks meet.
#include "common/pack.cuh"
#include "common/shared.cuh"

constexpr int MOST_THREADS = 256, LD = M + PACK, GROUP = M <= 8 ? 8 : M <= 16 ? 16 : 32;

// The blocks of a matrix lie one below the other. For each block of unknowns, `fronts` has a row-major front. `updates` has
// M columns of what came from the left and from the right, each a diagonal block and its right-hand sides, and then of
// the coupling with the left neighbour.
struct Task { i64 blocks, size, nrhs, stride; View<T> lower, diagonal, x, source, fronts, updates; View<int> info; };

enum { FROM_LEFT, FROM_RIGHT, COUPLING };
enum { DIAGONAL, LEFT, RIGHT, SIDES };

struct Node {
    int own, left, right;  // a neighbour that is not there is -1

    INLINE Node(const Task &t, int number) {
        own = t.stride < t.blocks ? (2 * number + 1) * t.stride : 0;
        left = own ? own - t.stride : -1;
        right = own && own + t.stride < t.blocks ? own + t.stride : -1;
    }
};

#define EACH_COLUMN(j) UNROLL for (int j = 0; j < M; j++)

// Of a row with the conjugate of the first `count` elements of one in shared memory.
INLINE T inner_product(const T (&row)[M], const T *other, int count) {
    T sums[2] = {};
    UNROLL for (int p = 0; p < M; p += PACK) if (p < count) {
        const Pack pack = *reinterpret_cast<const Pack *>(other + p);
        EACH_OF_PACK(e) if (p + e < count) sums[(p + e) % 2] = plus_product(sums[(p + e) % 2], row[p + e], conjugate(pack.at[e]));
    }
    return sums[0] + sums[1];
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS) vs_eliminate(const Task t) {
    const Node node(t, blockIdx.x);
    const int b = blockIdx.y, m = t.size, nrhs = t.nrhs, rows = 3 * M + nrhs, ld = t.updates.col_step;
    const int part = smaller<int>(threadIdx.x / M, SIDES), i = threadIdx.x - part * M, place = part == SIDES ? M + i : i;
    const bool is_first = t.stride == 1, is_inside = i < (part == SIDES ? nrhs : m);
    T *const front = &shared_as<T>();
    auto updates_of = [&](int block, int kind) { return &t.updates(b, kind * (M + nrhs), i64(block) * M); };

    // The row is a line of one matrix, less up to two updates.
    const T *given = nullptr, *from_left = nullptr, *from_right = nullptr;
    i64 step = 0;
    if (is_inside && (part == DIAGONAL || part == SIDES)) {
        given = part == SIDES ? &t.source(b, node.own * m, i) : &t.diagonal(b, node.own * m + i, 0);
        step = part == SIDES ? t.source.row_step : t.diagonal.col_step;
        if (!is_first && node.own) from_left = updates_of(node.own, FROM_LEFT) + place;
        if (!is_first && node.own + 1 < t.blocks) from_right = updates_of(node.own, FROM_RIGHT) + place;
    } else if (const int lower = part == LEFT ? node.own : node.right; is_inside && lower > 0) {
        const T *const corner = is_first ? &t.lower(b, (lower - 1) * m, 0) : updates_of(lower, COUPLING);
        const i64 down = is_first ? t.lower.row_step : 1, across = is_first ? t.lower.col_step : ld;
        given = corner + i * (part == LEFT ? across : down);
        step = part == LEFT ? down : across;
    }
    const int length = part == DIAGONAL ? i + 1 : m;
    T row[M];
    EACH_COLUMN(j) row[j] = given && j < length ? conjugate_if(part == LEFT || part == SIDES, given[j * step]) : T(part == DIAGONAL && i == j);
    EACH_COLUMN(j) if (from_left && j < length) row[j] = row[j] - from_left[j * ld];
    EACH_COLUMN(j) if (from_right && j < length) row[j] = row[j] - from_right[j * ld];

    // Left-looking. Row j is published when it is complete, with the inverse of its pivot's root for the diagonal.
    T *const own = front + threadIdx.x * LD;
    R pivot = 0;
    EACH_COLUMN(j) if (threadIdx.x == j) pivot = real_part(row[j]);
    EACH_COLUMN(j) {
        if (threadIdx.x == j) {
            own[j] = rsqrt(pivot);
            if (!(pivot > 0)) t.info(b) = 1;
        }
        __syncthreads();
        if (threadIdx.x > j && threadIdx.x < rows) {
            own[j] = row[j] = (row[j] - inner_product(row, front + j * LD, j)) * real_part(front[j * LD + j]);
            pivot -= squared(row[j]);
        }
    }
    __syncthreads();
    for (unsigned e = threadIdx.x; e < rows * M; e += blockDim.x) if (e / M >= e % M) t.fronts(b, e, node.own) = front[e / M * LD + e % M];

    if (part == DIAGONAL || !is_inside || !node.own || (part == RIGHT && node.right < 0)) return;
    UNROLL_BY(1) for (int side = LEFT; side <= (part == LEFT || node.right < 0 ? LEFT : RIGHT); side++) {
        const bool is_coupling = part == RIGHT && side == LEFT, is_added = !is_first && !is_coupling;
        T *const to = (is_coupling ? updates_of(node.right, COUPLING) : side == LEFT ? updates_of(node.left, FROM_RIGHT) : updates_of(node.right, FROM_LEFT)) + place;
        const int count = part == side ? i + 1 : m;
        UNROLL_BY(1) for (int first = 0; first < count; first += 4) {
            T before[4];
            UNROLL for (int q = 0; q < 4; q++) before[q] = is_added && first + q < count ? to[(first + q) * ld] : T(0);
            UNROLL for (int q = 0; q < 4; q++) {
                const T sum = inner_product(row, front + (side * M + first + q) * LD, M);
                if (first + q < count) to[(first + q) * ld] = is_coupling ? -sum : before[q] + sum;
            }
        }
    }
}

// The levels in reverse. GROUP lanes have one right-hand side of one front, and each finds the conjugate of an unknown.
// `count` is the number of those for each matrix.
struct Substitution { Task system; i64 count; };

extern "C" __global__ void __launch_bounds__(WAVE) vs_substitute(const Substitution all) {
    const Task &t = all.system;
    const unsigned number = blockIdx.x * (WAVE / GROUP) + threadIdx.x / GROUP, own = smaller<unsigned>(number, all.count - 1);
    const int b = blockIdx.y, m = t.size, side = own % unsigned(t.nrhs), j = threadIdx.x % GROUP;
    const Node node(t, own / unsigned(t.nrhs));
    const T *const column = &t.fronts(b, j, node.own);
    const bool is_inside = j < m;
    T sum = is_inside ? column[(SIDES * M + side) * M] : T(0), factors[M];
    UNROLL for (int part = LEFT; part <= RIGHT; part++) {
        const int other = part == LEFT ? node.left : node.right;
        const T known = other >= 0 && is_inside ? conjugate(t.x(b, other * m + j, side)) : T(0);
        EACH_COLUMN(i) factors[i] = other >= 0 && is_inside ? column[(part * M + i) * M] : T(0);
        EACH_COLUMN(i) sum = plus_product(sum, -factors[i], shuffle(known, i, GROUP));
    }
    EACH_COLUMN(k) factors[k] = is_inside && k >= j ? column[k * M] : T(0);
    UNROLL for (int k = M - 1; k >= 0; k--) {
        const T found = shuffle(sum * real_part(factors[k]), k, GROUP);
        sum = j == k ? found : j < k ? plus_product(sum, -found, factors[k]) : sum;
    }
    if (is_inside && number < all.count) t.x(b, node.own * m + j, side) = conjugate(sum);
}

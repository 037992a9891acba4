// What the reductions to tridiagonal and bidiagonal form share: a matrix that stays on the chip for many steps.
//
// The gridDim.x blocks of a matrix have its columns in groups, dealt out cyclically. A block keeps its last groups in
// shared memory, as many as fit, and leaves the others in global memory. Each block has its own copy of the step's
// vectors, and works them out for itself. A step passes over the matrix once to make the last step's update and to
// multiply by the next reflector. That is before the reflector is scaled, so that no pass waits for a norm.
#pragma once
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "medium/normalised.cuh"

constexpr int MOST_THREADS = 512, MOST_WAVES = MOST_THREADS / WAVE;
constexpr int GROUP = sizeof(T) < 16 ? 4 : 2, GROUP_PACKS = GROUP / PACK;

struct alignas(Pack) Group { T at[GROUP]; };
#define EACH_OF_GROUP(j) UNROLL for (int j = 0; j < GROUP; j++)

// One launch takes `count` steps on `a`, which has zeros to a whole group past its last row and column. A block holds
// at most `held` groups, and 2^log_slices wavefronts share the rows of a group. Its vectors take `room` packs, in
// `spill` if SPILLED. algorithms/medium/reduction.py works these out.
struct Phase { i64 batch, rows, cols, count, held, log_slices, room; View<T> a; Words *mail; Pack *spill; };

// A sum over the block: each thread posts its term, and reads the total after a synchronisation.
struct alignas(Pack) Sum {
    R terms[MOST_WAVES];

    INLINE void clear() { if (threadIdx.x < MOST_WAVES) terms[threadIdx.x] = 0; }
    INLINE void post(R term) {
        term = lanes_sum<WAVE>(term);
        if (threadIdx.x % WAVE == 0) terms[threadIdx.x / WAVE] = term;
    }
    INLINE R total() const {
        Sum sum = *this;
        UNROLL for (int half = MOST_WAVES / 2; half; half /= 2)
            UNROLL for (int w = 0; w < MOST_WAVES / 2; w++) if (w < half) sum.terms[w] += sum.terms[w + half];
        return sum.terms[0];
    }
};

struct alignas(Pack) Shared {
    Sum squares, products;
    T head, lead;
    R row_squares;
};

INLINE void add(Pack &sum, const Pack &term) { EACH_OF_PACK(e) sum.at[e] = sum.at[e] + term.at[e]; }

// A block's columns. Its own groups are numbered from 0, and those from `first` on are still to be reduced.
struct Columns {
    int packs, pitch, groups, streamed, log_slices, first = 0, top = 0;
    Pack *held, *matrix, *room;
    i64 matrix_pitch;

    INLINE Columns(const Phase &phase, i64 b) : log_slices(phase.log_slices), matrix_pitch(phase.a.col_step / PACK) {
        packs = ceil_div(phase.rows, GROUP) * GROUP_PACKS;
        pitch = packs | 1;  // odd, for the banks along a row
        groups = (ceil_div(phase.cols, GROUP) + gridDim.x - 1 - blockIdx.x) / gridDim.x;
        streamed = larger<int>(groups - phase.held, 0);
        matrix = reinterpret_cast<Pack *>(&phase.a(b));
        Pack *const unused = shared_after<Shared, Pack>();
        room = SPILLED ? phase.spill + (blockIdx.y * gridDim.x + blockIdx.x) * phase.room : unused;
        held = SPILLED ? unused : unused + phase.room;
    }

    template <class E = Pack> INLINE E *take_room(int count) {
        E *const taken = reinterpret_cast<E *>(room);
        room += count * (sizeof(E) / sizeof(Pack));
        return taken;
    }

    INLINE int in_matrix(int group) const { return group * gridDim.x + blockIdx.x; }
    INLINE Pack *in_global(int group) const { return matrix + in_matrix(group) * GROUP * matrix_pitch; }
    INLINE Pack *in_shared(int group) const { return held + (group - streamed) * GROUP * pitch; }

    // Rows and columns before this one are done with. It grows by at most one at each call.
    INLINE void start_at(int index) {
        top = index / GROUP * GROUP_PACKS;
        if (in_matrix(first) < index / GROUP) first++;
    }

    // For a column of the first group.
    INLINE bool has(int column) const { return in_matrix(first) == column / GROUP; }

    INLINE const Pack *column(int group, int j) const {
        return group < streamed ? in_global(group) + j * matrix_pitch : in_shared(group) + j * pitch;
    }
    INLINE T element(int group, int j, int row) const { return reinterpret_cast<const T *>(column(group, j))[row]; }

    // Calls visit(group, its first column, the pitch of its columns), for every `step`-th group.
    template <class Visit> INLINE void each_group(int skipped, int step, Visit visit) const {
        int group = first + skipped;
        UNROLL_BY(1) for (; group < streamed; group += step) visit(group, in_global(group), matrix_pitch);
        UNROLL_BY(1) for (; group < groups; group += step) visit(group, in_shared(group), pitch);
    }

    // Calls visit(pack in shared memory, pack in global memory).
    template <class Visit> INLINE void each_held(Visit visit) const {
        for (int c = larger(first, streamed) * GROUP + threadIdx.x / WAVE; c < groups * GROUP; c += blockDim.x / WAVE) {
            Pack *const here = in_shared(c / GROUP) + c % GROUP * pitch, *const there = in_global(c / GROUP) + c % GROUP * matrix_pitch;
            UNROLL_BY(2) for (int i = top + threadIdx.x % WAVE; i < packs; i += WAVE) visit(here[i], there[i]);
        }
    }
    INLINE void load() const {
        each_held([](Pack &here, const Pack &there) { copy_async(here, there); });
        await_copies();
    }
    INLINE void store() const { each_held([](const Pack &here, Pack &there) { there = here; }); }

    // Column j loses v * of_v[j] + w * of_w[j], where weigh(group, of_v, of_w) gives those. Then its conjugate's product
    // with x goes to `partial`, in a term for each slice of its rows. A pass that goes `upwards` after one that went down
    // starts on what is still in the cache.
    template <class Weigh> INLINE void update_and_multiply(const Pack *v, const Pack *w, const Pack *x, Group *partial, bool upwards, Weigh weigh) const {
        const int wave = threadIdx.x / WAVE, lane = threadIdx.x % WAVE, slice = wave & ((1 << log_slices) - 1);
        each_group(wave >> log_slices, blockDim.x / WAVE >> log_slices, [&](int group, Pack *columns, auto step) {
            Group of_v, of_w;
            weigh(group, of_v, of_w);
            T sums[GROUP] = {};
            UNROLL_BY(1) for (int place = top + slice * WAVE + lane; place < packs; place += WAVE << log_slices) {
                const int i = upwards ? top + packs - 1 - place : place;
                Pack a[GROUP];
                EACH_OF_GROUP(j) a[j] = columns[j * step + i];
                const Pack own_v = v[i], own_w = w[i], own_x = x[i];
                EACH_OF_GROUP(j) {
                    EACH_OF_PACK(e) {
                        a[j].at[e] = plus_product(plus_product(a[j].at[e], -own_v.at[e], of_v.at[j]), -own_w.at[e], of_w.at[j]);
                        sums[j] = plus_product(sums[j], conjugate(a[j].at[e]), own_x.at[e]);
                    }
                    columns[j * step + i] = a[j];
                }
            }
            const T sum = sum_by_lane(sums);
            if (lane < GROUP) partial[(group << log_slices) + slice].at[lane] = sum;
        });
    }
};

#define EACH_OWN_PACK(i, columns) UNROLL_BY(1) for (int i = columns.top + threadIdx.x; i < columns.packs; i += blockDim.x)

// Keeps the column that the next reflector is made from: its `head` row, the rest in `x`, and the sum of those squares.
template <class Column> INLINE void keep_tail(const Columns &own, Pack *x, int head, Column column) {
    Shared &s = shared_as<Shared>();
    R sum = 0;
    EACH_OWN_PACK(i, own) {
        Pack pack = column(i);
        EACH_OF_PACK(e) {
            if (i * PACK + e == head) s.head = pack.at[e];
            if (i * PACK + e <= head) pack.at[e] = 0;
            sum += squared(pack.at[e]);
        }
        x[i] = pack;
    }
    s.squares.post(sum);
    __syncthreads();
}

// Part of the reflector for that column.
INLINE Pack reflector_from(Pack tail, int i, int head, const Householder &h) {
    EACH_OF_PACK(e) tail.at[e] = i * PACK + e == head ? T(1) : tail.at[e] * h.factor;
    return tail;
}

#define KERNEL(name) extern "C" __global__ void LAUNCH_BOUNDS(MOST_THREADS, 1) vs_##name(const Task t)

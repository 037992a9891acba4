// What the parts of the multishift QR iteration share. The first block of a crew works on a window of the diagonal, in
// shared memory, and notes the transform. Then all the blocks apply that to the rest of the matrix, and to Z.
#pragma once
#include "common/bulge.cuh"
#include "common/crew.cuh"
#include "common/reduction.cuh"

static_assert(TEAM == WAVE, "the team of reduction.cuh is the block's first wavefront");

constexpr int BLOCK = 256;
constexpr int MOST_BULGES = 16;
constexpr int CHASED = BULGE * MOST_BULGES + STEPS + 1;  // the window in which a chain of bulges makes STEPS steps
constexpr int DEFLATED = 32;                             // the largest window of early deflation

enum { CHAIN, SQUARE, FINISHED };

// The window is first...last, and the active block low...high. A chain has made `time` steps before this window.
struct alignas(16) Transform {
    int kind, first, last, low, high, bulges, time, steps;
};

constexpr int FACTOR_BYTES = larger(STEPS * MOST_BULGES * sizeof(Bulge), (DEFLATED + 1) * DEFLATED * sizeof(T));

// The factors are a CHAIN's reflectors, step by step, or the unitary matrix of a SQUARE.
struct Notes {
    Transform transform;
    Words factors[FACTOR_BYTES / sizeof(Words)];
};

struct Shared {
    Notes notes;
    Complex values[DEFLATED], shifts[2 * MOST_BULGES];
    T window[(CHASED | 1) * CHASED], reflector[DEFLATED];
    int kept, bulges, low;
};

typedef Matrix<DEFLATED + 1> DeflationTile;
INLINE DeflationTile unitary_in(Notes &notes) { return {reinterpret_cast<T *>(notes.factors)}; }
INLINE Bulge *reflectors_in(Notes &notes) { return reinterpret_cast<Bulge *>(notes.factors); }

// A column-major matrix in global memory.
struct Whole {
    T *data;
    i64 ld;

    INLINE T &operator()(int i, int j) const { return data[i + j * ld]; }
};

// Calls visit(i, j) for each element of a square, with the block's threads along its columns.
template <class Visit> INLINE void each_in_square(int size, Visit visit) {
    UNROLL_BY(1) for (int i = threadIdx.x % WAVE; i < size; i += WAVE)
        UNROLL_BY(4) for (int j = threadIdx.x / WAVE; j < size; j += BLOCK / WAVE) visit(i, j);
}

// The lines outside the window that its transform changes: the rows of z, those of h from `top` to the window, and the
// columns of h from the window to `end`. A column is conjugated, and so takes the transform as a row does.
struct Outside {
    Whole h, z;
    int z_rows, top, above, right, count;

    struct Line {
        T *data;
        i64 step;
        bool is_column;

        INLINE T get(int k) const { return conjugate_if(is_column, data[k * step]); }
        INLINE void set(int k, T x) const { data[k * step] = conjugate_if(is_column, x); }
    };

    INLINE Outside(Whole h, Whole z, int n, const Transform &by, int top, int end)
        : h(h), z(z), z_rows(z.data ? n : 0), top(top), above(by.first - top), right(by.last + 1), count(z_rows + above + end - right) {}

    INLINE Line operator[](int number) const {
        if (number < z_rows) return {&z(number, 0), z.ld, false};
        number -= z_rows;
        if (number < above) return {&h(top + number, 0), h.ld, false};
        return {&h(0, right + number - above), 1, true};
    }
};

// Wavefronts are numbered across the crew's blocks first, so that few lines still spread over all of them.
INLINE int wave_in(const Crew &crew) { return threadIdx.x / WAVE * crew.size + crew.rank; }
INLINE int waves_of(const Crew &crew) { return BLOCK / WAVE * crew.size; }

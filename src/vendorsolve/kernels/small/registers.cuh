// A matrix of at most M × N in a team's registers, dealt out like cards.
//
// The thread in row r and column c of its team holds element (p * TEAM_ROWS + r, q * TEAM_COLS + c) as a[p][q].
// The TEAM_ROWS threads that share a column are neighbouring lanes of one wavefront. Registers take only constant
// indices, so loops over p and q unroll, while those over a team's rows or columns do not.
#pragma once
#include "small/sizes.cuh"

constexpr int P = ceil_div(M, TEAM_ROWS), Q = ceil_div(N, TEAM_COLS);
typedef T Registers[P][Q];

INLINE int team_row() { return unsigned(member()) % TEAM_ROWS; }
INLINE int team_col() { return TEAM_COLS == 1 ? 0 : unsigned(member()) / TEAM_ROWS; }
INLINE int row_of(int p) { return p * TEAM_ROWS + team_row(); }
INLINE int col_of(int q) { return q * TEAM_COLS + team_col(); }
INLINE bool has_row(int p) { return (p + 1) * TEAM_ROWS <= M || row_of(p) < M; }
INLINE bool has_col(int q) { return (q + 1) * TEAM_COLS <= N || col_of(q) < N; }
INLINE bool holds_row(Length m, int p) { return has_row(p) && m.has(row_of(p)); }
INLINE bool holds_col(Length n, int q) { return has_col(q) && n.has(col_of(q)); }

// Whether this wavefront has a thread that holds column k.
INLINE bool wave_holds_col(int k) { return THREADS == WAVE || k % TEAM_COLS * TEAM_ROWS / WAVE == int(threadIdx.x / WAVE); }

#define EACH_P(p, first) UNROLL for (int p = 0; p < P; p++) if (p >= (first))
#define EACH_Q(q, first) UNROLL for (int q = 0; q < Q; q++) if (q >= (first))

// The rows or columns of registers that a run of steps starts in: all that come after are wholly its to update.
struct Span {
    int first, last;
};
template <int HOLDERS> INLINE Span span_of(int base, int steps = 1) { return {base / HOLDERS, (base + steps - 1) / HOLDERS}; }

// A step's code is repeated for each register that the step may start in. Unrolling more updates than this makes a
// compile take over 3 s, so in a large matrix a group of neighbouring registers shares one copy of the code.
constexpr int MOST_UNROLLED_UPDATES = 1100;
constexpr int group_for(int copies) { return TEAM == 1 ? 1 : ceil_div(P * Q * copies * (1 + COMPLEX), MOST_UNROLLED_UPDATES); }

// Runs over the 0 <= k < COUNT that any team of the wavefront has in its `length`. `base` is k rounded down to a multiple
// of `step`, and a constant.
#define EACH_STEP(k, base, COUNT, length, step)               \
    UNROLL for (int base = 0; base < (COUNT); base += (step)) \
        UNROLL_BY(1) for (int k = base; k < smaller<int>(base + (step), COUNT) && (length.is_whole || k < length.most); k++)
#define EACH_STEP_BACK(k, base, COUNT, length, step)                                   \
    UNROLL for (int base = ((COUNT) - 1) / (step) * (step); base >= 0; base -= (step)) \
        UNROLL_BY(1) for (int k = smaller<int>(base + (step), COUNT) - 1; k >= base; k--) if (length.is_whole || k < length.most)

// A row or column that its holders publish to the team, laid out so that each reads its own 16 bytes at a time.
template <int HOLDERS, int EACH> struct alignas(16) Line {
    static constexpr int RUN = smaller<int>(16 / sizeof(T), EACH >= 4 ? 4 : EACH >= 2 ? 2 : 1);
    T elements[ceil_div(EACH, RUN)][HOLDERS][RUN];

    INLINE T &operator()(int holder, int index) { return elements[index / RUN][holder][index % RUN]; }
};
typedef Line<TEAM_ROWS, P> Column;
typedef Line<TEAM_COLS, Q> Row;

// What a team's threads tell each other. A team of one keeps it in registers.
template <class Notes> struct PerTeam {
    static constexpr int PITCH = (sizeof(Notes) / 16 | 1) * 16;
    alignas(16) char bytes[TEAM == 1 ? 16 : TEAMS * PITCH];

    INLINE Notes &pick(Notes &own) {
        if constexpr (TEAM == 1) return own;
        else return *reinterpret_cast<Notes *>(bytes + team() * PITCH);
    }
};

// The way between global memory and registers: through a tile if STAGED, else direct.
struct Stage {
    Tile<T, STAGED ? M : 1, STAGED ? N : 1> tile;
    static_assert(STAGED || TEAMS == 1, "only a tile keeps teams past the batch's end out of global memory");

    template <class Keep = Everything> INLINE void fetch(Share share, const View<T> &from, Length m, Length n, Keep keep = {}) {
        if (STAGED) tile.fetch(share, from, m, n, keep);
    }

    INLINE T &at(Share share, const View<T> &view, int i, int j) { return STAGED ? tile(i, j) : view(share.first, i, j); }

    // Zeros pad the matrix.
    INLINE void load(Registers &a, Share share, const View<T> &from, Length m, Length n) {
        EACH_Q(q, 0) EACH_P(p, 0) a[p][q] = holds_row(m, p) && holds_col(n, q) ? at(share, from, row_of(p), col_of(q)) : T(0);
    }

    template <class Keep = Everything> INLINE void flush(Share share, const View<T> &to, Length m, Length n, Keep keep = {}) {
        block_sync();
        if (STAGED) tile.flush(share, to, m, n, keep);
    }
};

// A block's part of matrices that have any number of columns: N of them, or what is left.
struct Slab {
    i64 first;
    Length width;

    INLINE Slab(const Sizes &sizes, i64 cols) : first(i64(blockIdx.x % unsigned(sizes.slabs)) * N), width(part(smaller<i64>(cols - first, N))) {}

    INLINE View<T> of(View<T> view) const {
        view.data += first * view.col_step;
        return view;
    }
};

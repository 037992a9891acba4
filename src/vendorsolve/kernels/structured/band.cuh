// What the kernels for band matrices share. A team (see team.cuh) goes along one matrix, column by column. The columns
// that it is near lie in a ring in shared memory, and the next `chunk` of them are in flight meanwhile.
#pragma once
#include "common/team.cuh"

#define EACH_OWN(i, first, end) UNROLL_BY(1) for (int i = (first) + member(); i < (end); i += TEAM)

// A team past the end of the batch repeats its last member, and stores nothing.
struct Own {
    i64 number;
    bool is_stored;

    INLINE explicit Own(i64 count) : number(smaller(i64(blockIdx.x) * TEAMS + team(), count - 1)), is_stored(i64(blockIdx.x) * TEAMS + team() < count) {}
};

// Each team's share of the block's shared memory has `bytes`.
INLINE T *own_memory(i64 bytes) { return reinterpret_cast<T *>(shared_memory + team() * bytes); }

// Element (i, j) of `a` and `source` is i rows below the diagonal in column j. The factors reach from `above` to
// `below`, and the matrix only from `given_above`. A step changes the `reach` columns after its own.
struct Band { i64 batch, n, below, above, given_above, reach, chunk, pitch, bytes; View<T> a, source; };

// Without IS_STAGED the columns stay in `a`, which is column-major, and has zeros outside the matrix and in the fill.
struct Columns {
    T *data;
    int pitch, slots, slot = 0;

    INLINE Columns(const Band &band, i64 b)
        : data(IS_STAGED ? own_memory(band.bytes) + band.above : &band.a(b)), pitch(IS_STAGED ? band.pitch : band.a.col_step),
          slots(2 * band.chunk + band.reach) {}

    // The diagonal element of a column so many after the step's.
    INLINE T *operator[](int ahead) const {
        if (!IS_STAGED) return data + i64(slot + ahead) * pitch;
        return data + (slot + ahead < slots ? slot + ahead : slot + ahead - slots) * pitch;
    }

    INLINE void advance() { slot = IS_STAGED && slot + 1 == slots ? 0 : slot + 1; }
};

// Calls step(columns, j) for each column in turn. A step ends with a synchronisation, and may then write its own column.
template <class Step> INLINE void along_band(const Band &band, Own own, Step step) {
    const int n = band.n, chunk = IS_STAGED ? band.chunk : n, reach = band.reach, below = band.below, above = band.above;
    Columns columns(band, own.number);
    auto fetch = [&](int j, int first, int end) {
        if (IS_STAGED) EACH_OWN(i, -above, below + 1) {
            const T *from = &band.source(own.number, i, j + first);
            // The matrix has this diagonal in the columns from `least` to `most`.
            const int least = -i - j, most = i < -band.given_above ? -1 : n - j - larger(i, 0);
            UNROLL_BY(4) for (int c = first; c < end; c++, from += band.source.col_step) {
                if (c >= least && c < most) copy_async(columns[c][i], *from);
                else columns[c][i] = 0;
            }
        }
    };
    fetch(0, 0, chunk + reach);
    UNROLL_BY(1) for (int first = 0; first < n; first += chunk) {
        const int count = smaller(chunk, n - first);
        const Columns done = columns;
        await_tiles();
        if (first + chunk < n) fetch(first, chunk + reach, 2 * chunk + reach);
        UNROLL_BY(1) for (int j = first; j < first + count; j++, columns.advance()) step(columns, j);
        block_sync();
        if (IS_STAGED && own.is_stored) EACH_OWN(i, -above, below + 1) {
            const int least = larger(-i - first, 0), most = smaller(count, n - first - i);
            T *to = &band.a(own.number, i, first + least);
            UNROLL_BY(4) for (int c = least; c < most; c++, to += band.a.col_step) *to = done[c][i];
        }
    }
}

// Calls x = change(x, i, c) for rows 1...rows of columns 1...cols after the step's, where row 0 is the step's own. With
// IS_LOWER it keeps to i >= c. Neighbouring threads have neighbouring rows.
template <bool IS_LOWER, class Change> INLINE void change_block(const Columns &columns, int rows, int cols, Change change) {
    constexpr int ACROSS = TEAM / SHARERS, TOGETHER = 4;
    UNROLL_BY(1) for (int i = 1 + member() % SHARERS; i <= rows; i += SHARERS) {
        const int last = IS_LOWER ? smaller(cols, i) : cols;
        UNROLL_BY(1) for (int c = 1 + member() / SHARERS; c <= last; c += TOGETHER * ACROSS) {
            T changed[TOGETHER];
            UNROLL for (int q = 0; q < TOGETHER; q++) if (const int at = c + q * ACROSS; at <= last) changed[q] = change(columns[at][i - at], i, at);
            UNROLL for (int q = 0; q < TOGETHER; q++) if (const int at = c + q * ACROSS; at <= last) columns[at][i - at] = changed[q];
        }
    }
}

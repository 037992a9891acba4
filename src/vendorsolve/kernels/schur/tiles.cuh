// The equations of cells.cuh for whole matrices, by a crew. The CPU compiles this too, as a block of one thread.
//
// A tile of X needs those below it and to its left, so the crew solves one antidiagonal of tiles at a time. A block takes
// a tile's share of the solved ones by products, and then goes through its cells in the same order, a thread to a row.
#pragma once
#include "common/crew.cuh"
#include "schur/cells.cuh"

constexpr int ACROSS = 4;  // columns of a tile that a thread has, in one row
constexpr int THREADS = WAVE == 1 ? 1 : larger(SIDE * SIDE / ACROSS, WAVE);

#define EACH_OWN(i, end) UNROLL_BY(1) for (int i = threadIdx.x; i < (end); i += THREADS)

struct Square {
    T at[SIDE][SIDE + 1];
};

// `x` starts as the tile's right-hand side. For STEIN, `w` becomes X B.
struct Shared {
    Square a, b, x, w;
    Bits peak;
    int opens_rows[SIDE], opens_cols[SIDE], info;
};

// One matrix of a batch.
struct Member {
    T *data;
    i64 row_step, col_step;
    bool conjugated;

    INLINE Member(const View<T> &view, int b, bool conjugated = false)
        : data(view.data + b * view.stride), row_step(view.row_step), col_step(view.col_step), conjugated(conjugated) {}
    INLINE T &operator()(int i, int j) const { return data[i * row_step + j * col_step]; }
};

struct Range {
    int first, size;

    INLINE int end() const { return first + size; }
};

// The diagonal blocks of a Schur form. Tiles are cut between them.
struct Blocks {
    Member form;
    int n;

    INLINE bool opens_pair(int i) const { return !COMPLEX && i >= 0 && i + 1 < n && !is_zero(form(i + 1, i)); }
    INLINE int tiles() const { return n <= SIDE ? 1 : ceil_div(n, SIDE + 1 - PAIR); }

    INLINE int cut(int tile) const {
        const int at = tile * (SIDE + 1 - PAIR);
        return tile == tiles() ? n : at + opens_pair(at - 1);
    }

    INLINE Range range(int tile) const { return {cut(tile), cut(tile + 1) - cut(tile)}; }
};

// The largest of the bits that `each(take)` gives the block's threads.
template <class Each> INLINE R block_max(Shared &shared, Each each) {
    __syncthreads();
    if (threadIdx.x == 0) shared.peak = 0;
    __syncthreads();
    Bits peak = 0;
    each([&](Bits bits) { peak = larger(peak, bits); });
    atomicMax(&shared.peak, peak);
    __syncthreads();
    return from_bits(shared.peak);
}

// Of the part of a form that is read.
INLINE R peak_of(Shared &shared, const Blocks &of) {
    return block_max(shared, [&](auto take) {
        EACH_OWN(i, of.n) UNROLL_BY(8) for (int j = larger(i + 1 - PAIR, 0); j < of.n; j++) take(peak_bits(of.form(i, j)));
    });
}

// With zeros past the ranges. Of a tile on the diagonal, `is_form` reads only what a Schur form has.
INLINE void load(Square &to, Member from, Range rows, Range cols, bool is_form = false) {
    UNROLL for (int e = 0; e < SIDE * SIDE; e += THREADS) {
        const int i = (e + threadIdx.x) % SIDE, j = (e + threadIdx.x) / SIDE;
        const bool is_inside = i < rows.size && j < cols.size && (!is_form || i < j + PAIR);
        to.at[i][j] = is_inside ? conjugate_if(from.conjugated, from(rows.first + i, cols.first + j)) : T(0);
    }
}

// Adds factor × left(rows, first...end) right(first...end, cols).
INLINE void add_product(Shared &shared, Square &to, R factor, Member left, Member right, Range rows, Range cols, int first, int end) {
    UNROLL_BY(1) for (; first < end; first += SIDE) {
        const Range inner = {first, smaller(end - first, SIDE)};
        load(shared.a, left, rows, inner);
        load(shared.b, right, inner, cols);
        __syncthreads();
        EACH_OWN(own, SIDE * SIDE / ACROSS) {
            const int i = own % SIDE, j = own / SIDE * ACROSS;
            T sums[ACROSS] = {};
            UNROLL_BY(8) for (int k = 0; k < SIDE; k++)
                UNROLL for (int c = 0; c < ACROSS; c++) sums[c] = plus_product(sums[c], shared.a.at[i][k], shared.b.at[k][j + c]);
            UNROLL for (int c = 0; c < ACROSS; c++) to.at[i][j + c] = plus_product(to.at[i][j + c], sums[c], factor);
        }
        __syncthreads();
    }
}

// A cell's first row and column in its tile, and how many it has.
struct Place {
    int i, j, rows, cols;

    INLINE Cell read(const Square &from) const {
        Cell cell;
        EACH_OF_CELL(r, c) cell.at[r][c] = r < rows && c < cols ? from.at[i + r][j + c] : T(0);
        return cell;
    }

    INLINE void write(Square &to, const Cell &cell) const {
        EACH_OF_CELL(r, c) if (r < rows && c < cols) to.at[i + r][j + c] = cell.at[r][c];
    }

    // Adds factor × the cell's part of left(:, first...end) right(first...end, :). Past its sizes it gets copies.
    INLINE void add(Cell &to, R factor, const Square &left, const Square &right, int first, int end) const {
        Cell sum = {};
        UNROLL_BY(4) for (int k = first; k < end; k++)
            EACH_OF_CELL(r, c) sum.at[r][c] = plus_product(sum.at[r][c], left.at[i + r * (rows - 1)][k], right.at[k][j + c * (cols - 1)]);
        EACH_OF_CELL(r, c) to.at[r][c] = plus_product(to.at[r][c], sum.at[r][c], factor);
    }
};

INLINE void add_cell_product(Cell &to, R factor, const Cell &left, const Cell &right) {
    EACH_OF_CELL(r, c) UNROLL for (int k = 0; k < PAIR; k++) to.at[r][c] = plus_product(to.at[r][c], left.at[r][k] * right.at[k][c], factor);
}

// `w` is scratch, for STEIN. `c` may be `x`.
template <int KIND> struct Equation {
    Member a, b, c, x, w;
    Blocks down, across;
    R sign;
    Tolerances small;

    static constexpr bool IS_TRIANGULAR = KIND == ROOT || KIND == QUOTIENT;

    INLINE int solve_at(Shared &s, Place at, int rows, bool is_diagonal) const {
        const bool is_own_factor = KIND == ROOT && is_diagonal;
        const Square &of_a = is_own_factor ? s.x : s.a, &of_b = is_own_factor ? s.x : s.b;
        Cell cell = at.read(s.x), so_far = {};
        if (is_own_factor && at.i == at.j) {
            const int info = take_root(cell, small.noise);
            at.write(s.x, cell);
            return info;
        }
        const Cell left = Place{at.i, at.i, at.rows, at.rows}.read(of_a), right = Place{at.j, at.j, at.cols, at.cols}.read(of_b);
        const int end = is_own_factor ? at.j : is_diagonal ? at.j + at.cols : rows;
        at.add(cell, KIND == QUOTIENT ? -sign : -1, of_a, KIND == STEIN ? s.w : s.x, at.i + at.rows, end);
        if (KIND == STEIN) {
            so_far = at.read(s.w);
            at.add(so_far, 1, s.x, of_b, 0, at.j);
            add_cell_product(cell, -1, left, so_far);
        } else if (KIND != QUOTIENT && !is_own_factor) {
            at.add(cell, -sign, s.x, of_b, 0, at.j);
        }
        const int info = solve_cell<KIND>(left, right, sign, at.rows, at.cols, small, cell);
        at.write(s.x, cell);
        if (KIND == STEIN) {
            add_cell_product(so_far, 1, cell, right);
            at.write(s.w, so_far);
        }
        return info;
    }

    INLINE void solve_tile(Shared &s, Range rows, Range cols) const {
        const bool is_diagonal = IS_TRIANGULAR && rows.first == cols.first;
        load(s.x, c, rows, cols, is_diagonal);
        if (KIND == STEIN) load(s.w, w, {}, {});
        const int end = KIND == ROOT ? cols.first : KIND == QUOTIENT ? cols.end() : down.n;
        add_product(s, s.x, KIND == QUOTIENT ? -sign : -1, a, KIND == STEIN ? w : x, rows, cols, rows.end(), end);
        if (!IS_TRIANGULAR) add_product(s, KIND == STEIN ? s.w : s.x, KIND == STEIN ? 1 : -sign, x, b, rows, cols, 0, cols.first);
        load(s.a, a, rows, rows, true);
        load(s.b, b, cols, cols, true);
        EACH_OWN(i, SIDE) {
            s.opens_rows[i] = i + 1 < rows.size && down.opens_pair(rows.first + i);
            s.opens_cols[i] = i + 1 < cols.size && across.opens_pair(cols.first + i);
        }
        __syncthreads();

        int info = 0;
        UNROLL_BY(1) for (int step = is_diagonal ? rows.size - 1 : 0; step < rows.size + cols.size - 1; step++) {
            EACH_OWN(i, rows.size) {
                const int last = step - (rows.size - 1 - i);
                if (last < 0 || last >= cols.size || s.opens_cols[last] || (i && s.opens_rows[i - 1])) continue;
                const int j = last - (last && s.opens_cols[last - 1]);
                info = larger(info, solve_at(s, {i, j, 1 + s.opens_rows[i], last + 1 - j}, rows.size, is_diagonal));
            }
            __syncthreads();
        }
        EACH_OWN(e, SIDE * SIDE) if (const int i = e % SIDE, j = e / SIDE; i < rows.size && j < cols.size) {
            x(rows.first + i, cols.first + j) = s.x.at[i][j];
            if (KIND == STEIN) w(rows.first + i, cols.first + j) = s.w.at[i][j];
            if (peak_bits(s.x.at[i][j]) >= INFINITE_BITS) info = larger<int>(info, UNSOLVED);
        }
        if (info) atomicMax(&s.info, info);
        __syncthreads();
    }

    // What this block finds wrong goes to `shared.info`. Below the diagonal tiles, a triangular X is not written.
    INLINE void solve(Crew &crew, Shared &shared) const {
        const int last = down.tiles() - 1;
        UNROLL_BY(1) for (int diagonal = IS_TRIANGULAR ? last : 0; diagonal < last + across.tiles(); diagonal++) {
            UNROLL_BY(1) for (int j = larger(diagonal - last, 0) + crew.rank; j <= diagonal && j < across.tiles(); j += crew.size)
                solve_tile(shared, down.range(last - diagonal + j), across.range(j));
            crew.sync();
        }
    }
};

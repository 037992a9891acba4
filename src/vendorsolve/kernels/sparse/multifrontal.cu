// A multifrontal factorisation in one launch, whose blocks draw the fronts' tiles by ticket.
//
// A block gathers its tile from the matrix and the front's children into registers, subtracts the columns before it as
// those are done, and then eliminates the pivots that it has columns of. A tile of U is one of L in the transposed
// front. A level of the tree starts when the one before it is done, since it reuses the updates' memory.
#include "common/sync.cuh"
#include "medium/tile.cuh"
#include "sparse/fronts.cuh"

struct Place { Placements placements; View<T> values, factors; };
extern "C" __global__ void __launch_bounds__(THREADS) vs_place_entries(const Place t) {
    const i64 at = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (at < t.placements.count) place_entry(t.placements, at, &t.values(blockIdx.y), &t.factors(blockIdx.y));
}

struct Tile { int front, row, col, transposed; };

// A system's `counters` are its finished tiles, and then two for each row of tiles: those of L and of Uᵀ that are done.
struct Factor { i64 batch, count, is_definite; Tree tree; const Tile *tiles; View<T> factors, updates; View<unsigned> counters; View<int> info; unsigned *tickets; };

struct Shared {
    Strip left, right;
    T reciprocals[DEPTH];
    unsigned ticket, ready;
};

typedef T Sums[EACH][EACH];

// A block's tile, and what it is part of.
struct Work {
    const Tree &tree;
    Front f;
    Tile tile;
    T *factors, *updates;
    unsigned *counters;

    INLINE bool is_symmetric() const { return !tree.upper; }
    INLINE int row(int p) const { return tile.row * SIDE + own_line(threadIdx.x % ALONG, p); }
    INLINE int col(int q) const { return tile.col * SIDE + own_line(threadIdx.x / ALONG, q); }
    INLINE unsigned &done(int tile_row, bool transposed) const { return counters[1 + f.counters + 2 * tile_row + (transposed && tree.upper)]; }

    template <class Visit> INLINE void each_element(Visit visit) const {
        EACH_OWN(p, q) if (const int i = row(p), j = col(q); i < f.order && j < f.order && (i >= j || tree.upper))
            visit(p, q, tile.transposed || i < j, larger(i, j), smaller(i, j));
    }

    // Reads the columns of L or Uᵀ from `first` on, in a row of tiles.
    INLINE Feed feed(int tile_row, bool transposed, int first) const {
        const View<T> panel = {factors + f.panel + transposed * tree.upper + i64(first) * f.order, 1, larger(f.order, 2), 0};
        return Feed({panel, transposed && is_symmetric()}, 0, f.order, tile_row * SIDE);
    }
};

// The factor that a tile's columns are multiplied by, divided by minus the pivots.
struct Multipliers {
    Feed feed;
    const T *reciprocals;
    T scales[SHARE];

    INLINE Multipliers(const Work &w, int first) : feed(w.feed(w.tile.col, !w.tile.transposed, first)), reciprocals(w.factors + w.f.first + first) {}

    INLINE void fetch(int cols_left) {
        feed.fetch(cols_left);
        UNROLL for (int e = 0; e < SHARE; e++) scales[e] = feed.k + e * feed.more_k < cols_left ? reciprocals[feed.k + e * feed.more_k] : T(0);
        reciprocals += DEPTH;
    }

    // The strip's first column has its pivot in that line, up to which a column is taken for zero.
    INLINE void put(Strip &strip, int diagonal = -SIDE) {
        UNROLL for (int e = 0; e < SHARE; e++)
            feed.share[e] = feed.i > diagonal + feed.k + e * feed.more_k ? -(feed.share[e] * scales[e]) : T(0);
        feed.put(strip);
    }
};

INLINE void assemble(const Work &w, Sums &sums) {
    EACH_OWN(p, q) sums[p][q] = 0;
    w.each_element([&](int p, int q, bool transposed, int i, int j) {
        if (j < w.f.pivots) sums[p][q] = element_of(w.tree, w.f, w.factors, w.updates, transposed, i, j);
    });
    if (threadIdx.x == 0) await_count(w.counters[0], unsigned(w.f.earlier));
    __syncthreads();
    UNROLL_BY(1) for (int number = 0; number < w.f.children; number++) {
        const Child child = w.tree.children[w.f.child + number];
        int rows[EACH], cols[EACH];
        UNROLL for (int p = 0; p < EACH; p++) {
            rows[p] = w.row(p) < w.f.order ? w.tree.maps[child.map + w.row(p)] : -1;
            cols[p] = w.col(p) < w.f.order ? w.tree.maps[child.map + w.col(p)] : -1;
        }
        EACH_OWN(p, q) if (const int i = rows[p], j = cols[q]; i >= 0 && j >= 0 && (i >= j || w.tree.upper))
            sums[p][q] = sums[p][q] + w.updates[child.update + in_update(child.size, w.tile.transposed || i < j, larger(i, j), smaller(i, j))];
    }
}

INLINE void subtract_earlier_columns(const Work &w, Sums &sums, Shared &s) {
    const int depth = smaller(w.tile.col * SIDE, w.f.pivots);
    UNROLL_BY(1) for (int first = 0, end; first < depth; first = end) {
        if (threadIdx.x == 0) {
            const unsigned needed = first / SIDE + 1, own = await_count(w.done(w.tile.row, w.tile.transposed), needed);
            s.ready = smaller(own, await_count(w.done(w.tile.col, !w.tile.transposed), needed));
        }
        __syncthreads();
        end = smaller<int>(s.ready * SIDE, depth);
        Feed columns = w.feed(w.tile.row, w.tile.transposed, first);
        Multipliers multipliers(w, first);
        columns.fetch(end - first);
        multipliers.fetch(end - first);
        UNROLL_BY(1) for (int to_go = end - first; to_go > 0; to_go -= DEPTH) {
            columns.put(s.left);
            multipliers.put(s.right);
            __syncthreads();
            columns.fetch(to_go - DEPTH);
            multipliers.fetch(to_go - DEPTH);
            UNROLL_BY(4 * PACK) for (int k = 0; k < DEPTH; k++) add_outer_product(sums, s.left, s.right, k);
            __syncthreads();
        }
    }
}

// Calls step(k, owner, own) for each line k below `width`. It is the line `own` of the threads in place `owner`.
template <class Step> INLINE void each_pivot(int width, Step step) {
    UNROLL for (int group = 0; group < EACH; group += PACK) UNROLL_BY(1) for (int owner = 0; owner < ALONG && own_line(owner, group) < width; owner++)
        UNROLL for (int own = group; own < group + PACK; own++) if (own_line(owner, own) < width) step(own_line(owner, own), owner, own);
}

INLINE T &in_strip(Strip &strip, int k, int line) { return strip[k % DEPTH][line / PACK].at[line % PACK]; }

INLINE void eliminate_on_diagonal(const Factor &t, const Work &w, int width, Sums &sums, Shared &s, int &info) {
    const int row = threadIdx.x % ALONG, col = threadIdx.x / ALONG, first = w.f.first + w.tile.col * SIDE;
    each_pivot(width, [&](int k, int owner, int own) {
        if (col == owner) UNROLL for (int p = 0; p < EACH; p++) {
            const T x = own_line(row, p) > k ? sums[p][own] : T(0);
            in_strip(s.left, k, own_line(row, p)) = x;
            if (w.is_symmetric()) in_strip(s.right, k, own_line(row, p)) = conjugate(x);
        }
        if (row == owner && !w.is_symmetric()) UNROLL for (int q = 0; q < EACH; q++)
            in_strip(s.right, k, own_line(col, q)) = own_line(col, q) > k ? sums[own][q] : T(0);
        if (row == owner && col == owner) {
            const T reciprocal = reciprocal_of(sums[own][own], w.is_symmetric());
            s.reciprocals[k % DEPTH] = w.factors[first + k] = reciprocal;
            if (has_failed(reciprocal, t.is_definite)) report(info, first + k + 1);
        }
        __syncthreads();
        add_outer_product(sums, s.left, s.right, k % DEPTH, [&](T x) { return -(x * s.reciprocals[k % DEPTH]); });
    });
}

INLINE void eliminate_below_diagonal(const Work &w, int width, Sums &sums, Shared &s) {
    if (threadIdx.x == 0) await_count(w.done(w.tile.col, false), unsigned(w.tile.col + 1));
    __syncthreads();
    Multipliers multipliers(w, w.tile.col * SIDE);
    multipliers.fetch(width);
    each_pivot(width, [&](int k, int owner, int own) {
        if (own % PACK == 0 && k % DEPTH == 0) {
            __syncthreads();
            multipliers.put(s.right, k);
            multipliers.fetch(width - k - DEPTH);
        }
        if (threadIdx.x / ALONG == owner) UNROLL for (int p = 0; p < EACH; p++) in_strip(s.left, k, own_line(threadIdx.x % ALONG, p)) = sums[p][own];
        __syncthreads();
        add_outer_product(sums, s.left, s.right, k % DEPTH);
    });
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, sizeof(T) < 16 ? 2 : 1) vs_factor_fronts(const Factor t) {
    Shared &s = shared_as<Shared>();
    if (threadIdx.x == 0) s.ticket = draw_ticket(*t.tickets);
    __syncthreads();
    UNROLL_BY(1) for (unsigned ticket; (ticket = s.ticket) < t.count * t.batch;) {
        const unsigned system = ticket % unsigned(t.batch);
        const Tile tile = t.tiles[ticket / unsigned(t.batch)];
        const Work w = {t.tree, t.tree.fronts[tile.front], tile, &t.factors(system), &t.updates(system), &t.counters(system)};
        const int width = smaller(w.f.pivots - tile.col * SIDE, SIDE);
        Sums sums;
        assemble(w, sums);
        subtract_earlier_columns(w, sums, s);
        if (width > 0 && tile.row == tile.col) eliminate_on_diagonal(t, w, width, sums, s, t.info(system));
        else if (width > 0) eliminate_below_diagonal(w, width, sums, s);
        if (threadIdx.x == 0) s.ticket = draw_ticket(*t.tickets);
        w.each_element([&](int p, int q, bool transposed, int i, int j) { element_of(w.tree, w.f, w.factors, w.updates, transposed, i, j) = sums[p][q]; });
        __syncthreads();
        if (threadIdx.x == 0 && width > 0 && w.f.order > SIDE) count_finished(w.done(tile.row, tile.transposed));
        if (threadIdx.x == 0) count_finished(w.counters[0]);
    }
}

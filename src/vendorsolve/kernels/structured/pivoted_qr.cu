// Householder QR with column pivoting. The blocks of a crew have the columns in turn, and SHARERS lanes share one.
//
// Columns stay where they are until the end, and only their places are swapped. Each step measures what is left of each
// column as it updates it, since norms that are only downdated cancel. The crew meets once in a step: each block offers its
// longest column, and all make the winner's reflector.
#include "common/reflector.cuh"
#include "structured/best.cuh"

constexpr int GROUPS = THREADS / SHARERS;

// A block has `each` columns at most. `work` has room for them all, or is absent if shared memory has. `offers` has two
// columns for each block. `lengths` and `places` are scratch. A launch makes the steps from `start` to `end`, and there
// can be several only with `work`.
struct Task {
    i64 m, n, each, start, end;
    View<T> a, source, tau, work, offers;
    View<R> lengths;
    View<int> places, jpvt;
    View<unsigned> arrivals;
    Best *boards;
};

// The reflector follows, and then the block's lengths, its places, and perhaps its columns.
struct Shared {
    Best boards[2 * THREADS / WAVE];
};

// The length of rows first...m of a column, once each has become change(x, i). It is about `before` at most.
template <class Change> INLINE R changed_length(T *column, int first, int m, R before, Change change) {
    constexpr R SAFE = REAL_BYTES == 4 ? 0x1p-80 : 0x1p-800;
    const int start = first + threadIdx.x % SHARERS;
    Scale scale(peak_bits(before));
    R sum = 0;
    UNROLL_BY(1) for (int i = start; i < m; i += AHEAD * SHARERS) {
        T x[AHEAD];
        UNROLL for (int q = 0; q < AHEAD; q++) x[q] = i + q * SHARERS < m ? change(column[i + q * SHARERS], i + q * SHARERS) : T(0);
        UNROLL for (int q = 0; q < AHEAD; q++) {
            if (i + q * SHARERS < m) column[i + q * SHARERS] = x[q];
            sum += squared(x[q] * scale.down);
        }
    }
    sum = lanes_sum<SHARERS>(sum);
    if (wave_ballot(first < m && !(sum > SAFE && sum < 1 / SAFE))) {
        Bits peak = 0;
        for (int i = start; i < m; i += SHARERS) peak = larger(peak, peak_bits(column[i]));
        scale = Scale(lanes_max<SHARERS>(peak));
        sum = 0;
        for (int i = start; i < m; i += SHARERS) sum += squared(column[i] * scale.down);
        sum = lanes_sum<SHARERS>(sum);
    }
    return sqrt(sum) * scale.up;
}

// That of rows k...m of a column, by each wavefront. Its length is known, which serves unless the tail is tiny.
INLINE Reflector reflector_of(const T *column, int k, int m, R length) {
    const T head = column[k];
    const Scale scale(bits_of(length));
    const R whole = squared(length * scale.down), rest = whole - squared(head * scale.down);
    if (length > SMALLEST_NORMAL / EPSILON && rest > whole / 1024) return make_reflector<1>(head, [&](auto visit) { visit(T(sqrt(rest) * scale.up)); });
    return make_reflector<WAVE>(head, [&](auto visit) {
        UNROLL_BY(8) for (int i = k + 1 + threadIdx.x % WAVE; i < m; i += WAVE) visit(column[i]);
    });
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_pivoted_qr(const Task t) {
    Crew crew(t.arrivals);
    Search search = {shared_as<Shared>().boards, t.boards};
    const int b = crew.matrix, m = t.m, count = ceil_div(larger<int>(t.n - crew.rank, 0), crew.size), lane = threadIdx.x % SHARERS;
    T *const v = shared_after<Shared, T>(), *const in_shared = v + m;
    R *const lengths = reinterpret_cast<R *>(in_shared + (IS_ON_CHIP ? t.each * m : 0));
    int *const places = reinterpret_cast<int *>(lengths + t.each);
    auto number = [&](int own) { return own * crew.size + crew.rank; };
    auto column = [&](int own) { return IS_ON_CHIP ? in_shared + own * m : &t.work(b, 0, number(own)); };
    // A group with no column goes through the motions, since its wavefront must shuffle as one.
    auto each_own = [&](auto visit) {
        UNROLL_BY(1) for (int round = 0; round < count; round += GROUPS) visit(smaller<int>(round + threadIdx.x / SHARERS, count - 1), round + threadIdx.x / SHARERS < count);
    };

    Best best = {0, NONE, 0};
    each_own([&](int own, bool is_real) {
        const R length = t.start ? t.lengths(b, number(own)) : changed_length(column(own), 0, is_real ? m : 0, 1, [&](T, int i) { return t.source(b, i, number(own)); });
        if (!is_real || lane) return;
        lengths[own] = length;
        places[own] = t.start ? t.places(b, number(own)) : number(own);
        if (places[own] >= t.start) consider(best, length, places[own]);
    });
    UNROLL_BY(1) for (int k = t.start; k < t.end; k++) {
        const Best offered = search.in_block(best);
        int chosen = 0;
        for (int own = threadIdx.x % WAVE; own < count; own += WAVE) if (places[own] == offered.index) chosen = own;
        chosen = lanes_max<WAVE>(unsigned(chosen));
        const int board = search.parity * crew.size;
        if (crew.size > 1 && offered.index != NONE) for (int i = k + threadIdx.x; i < m; i += THREADS) t.offers(b, i, board + crew.rank) = column(chosen)[i];
        const Best winner = search.in_crew(crew, offered);
        const T *const pivot = crew.size > 1 ? &t.offers(b, 0, board + winner.tag) : column(chosen);
        for (int i = k + threadIdx.x; i < m; i += THREADS) v[i] = pivot[i];
        const Reflector h = reflector_of(pivot, k, m, from_bits(winner.size));
        for (int i = k + threadIdx.x; i < m; i += THREADS) v[i] = i == k ? T(1) : h(v[i]);
        __syncthreads();
        if (crew.rank == winner.tag) for (int i = k + threadIdx.x; i < m; i += THREADS) column(chosen)[i] = i == k ? T(h.beta) : v[i];
        if (crew.rank == 0 && threadIdx.x == 0) t.tau(b, k) = h.tau;

        best = {0, NONE, 0};
        each_own([&](int own, bool is_real) {
            const int old = is_real ? places[own] : 0, place = old == winner.index ? k : old == k ? winner.index : old;
            const bool is_left = is_real && place > k;
            wave_sync();
            if (is_real && lane == 0) places[own] = place;
            if (!wave_ballot(is_left)) return;
            const int rows = is_left ? m : 0;
            const R before = is_left ? lengths[own] : 0;
            T *const x = column(own), sum = 0;
            UNROLL_BY(AHEAD) for (int i = k + lane; i < rows; i += SHARERS) sum = plus_product(sum, conjugate(v[i]), x[i]);
            const T factor = -conjugate(h.tau) * lanes_sum<SHARERS>(sum);
            wave_sync();
            const R length = changed_length(x, k + 1, rows, before, [&](T element, int i) { return plus_product(element, factor, v[i]); });
            if (!is_left || lane) return;
            x[k] = x[k] + factor;
            consider(best, lengths[own] = length, place);
        });
    }

    __syncthreads();
    each_own([&](int own, bool is_real) {
        if (is_real && t.end == smaller(t.m, t.n)) {
            UNROLL_BY(4) for (int i = lane; i < m; i += SHARERS) t.a(b, i, places[own]) = column(own)[i];
            if (lane == 0) t.jpvt(b, places[own]) = number(own) + 1;
        } else if (is_real && lane == 0) {
            t.lengths(b, number(own)) = lengths[own];
            t.places(b, number(own)) = places[own];
        }
    });
}

// Cholesky with the largest diagonal element for each pivot, which stops at a rank or a tolerance. It is left-looking,
// so it reads only the pivots' columns of the lower triangle. Each block of a crew has some rows, which never move.
#include "common/crew_rows.cuh"
#include "structured/best.cuh"

// `l` is column-major. `rest` is scratch for the diagonal that is left, and `places` for the rows' order. A negative
// `tol` stands for LAPACK's. A launch makes the steps from `start` to `end`. If `held` is not 0, it makes them all, and
// shared memory has room for a copy of so many rows of L.
struct Task {
    i64 n, most, held, start, end;
    double tol;
    View<T> a, l;
    View<R> rest, least;
    View<int> places, piv, rank;
    View<unsigned> arrivals;
    Best *boards;
};

// The pivot's row of L follows, and then the rows that are held.
struct Shared {
    Best boards[2 * THREADS / WAVE];
    T sums[THREADS];
};

struct Row { T given; R rest; int place; };

extern "C" __global__ void __launch_bounds__(THREADS) vs_pivoted_cholesky(const Task t) {
    Crew crew(t.arrivals);
    Shared &shared = shared_as<Shared>();
    Search search = {shared.boards, t.boards};
    const int b = crew.matrix, n = t.n;
    const Rows rows(crew, n, shared.sums);
    T *const weights = shared_after<Shared, T>();
    View<T> own = t.l;
    if (t.held) {
        own.data = weights + t.most - rows.first;
        own.stride = 0;
        own.col_step = t.held;
    }
    auto each_row = [&](auto visit) { for (int i = rows.first + threadIdx.x; i < rows.end; i += THREADS) visit(i); };
    if (t.start && t.rank(b) != t.start) return;

    // A row's tag is its place. What is negative counts as zero, unless it is infinite.
    Best best = {0, NONE, 0};
    auto offer = [&](int i, R rest, int place) { consider(best, {rest <= 0 && rest * 0 == 0 ? 0 : peak_bits(rest), i, place}); };
    each_row([&](int i) {
        if (!t.start) {
            t.rest(b, i) = real_part(t.a(b, i, i));
            t.places(b, i) = i;
        }
        if (t.places(b, i) >= t.start) offer(i, t.rest(b, i), t.places(b, i));
    });
    int k = t.start;
    R least = t.start ? t.least(b) : t.tol;
    bool is_finite = true;
    for (;; k++) {
        const Best pivot = search(crew, best);
        const R size = from_bits(pivot.size);
        if (k == 0 && t.tol < 0) least = n * EPSILON * size;
        is_finite = pivot.size < INFINITE_BITS;
        if (k == t.end || !is_finite || size <= least) break;

        auto given = [&](int i) { return i >= pivot.index ? t.a(b, i, pivot.index) : conjugate(t.a(b, pivot.index, i)); };
        auto state_of = [&](int i) { return Row{given(i), t.rest(b, i), t.places(b, i)}; };
        // A thread's first row is loaded ahead, since its column of A is far away.
        const int first = rows.first + threadIdx.x;
        const Row early = first < rows.end ? state_of(first) : Row{};
        for (int j = threadIdx.x; j < k; j += THREADS) weights[j] = conjugate(t.l(b, pivot.index, j));
        __syncthreads();
        const R root = sqrt(size), inverse = 1 / root;
        best = {0, NONE, 0};
        rows.multiply(own, 0, k, weights, [&](int i, T sum) {
            const Row row = i == first ? early : state_of(i);
            const int place = t.places(b, i) = i == pivot.index ? k : row.place == k ? pivot.tag : row.place;
            const T x = own(b, i, k) = t.l(b, i, k) = place > k ? (row.given - sum) * inverse : T(place == k ? root : 0);
            if (place > k) offer(i, t.rest(b, i) = row.rest - squared(x), place);
        });
    }

    each_row([&](int i) {
        if (k < t.end || !is_finite) for (int j = is_finite ? k : 0; j < t.most; j++) t.l(b, i, j) = is_finite ? 0 : not_a_number();
        t.piv(b, t.places(b, i)) = i + 1;
    });
    if (crew.rank == 0 && threadIdx.x == 0) {
        t.rank(b) = is_finite ? k : -1;
        t.least(b) = least;
    }
}

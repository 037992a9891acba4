// Cyclic reduction of a positive definite block-tridiagonal system, which is Cholesky in the order of nested dissection.
//
// At each level, a block of threads eliminates one block of unknowns: an odd multiple of `stride`, whose neighbours are
// a stride away. Block 0 goes last. Its front has a thread to a row: the diagonal block, the two couplings, and the adjoints of the
// right-hand sides. What a front subtracts from a neighbour is summed in a place for that side, so no two blocks meet.
#include "common/scalar.cuh"
#include "common/shared.cuh"

// The blocks of a matrix lie one below the other. For each block of unknowns, `fronts` has a front, and `updates` one too:
// what came from the left, from the right, and the coupling with the left neighbour.
struct Task { i64 blocks, size, nrhs, stride; View<T> lower, diagonal, x, source, fronts, updates; View<int> info; };

struct Node {
    int b, m, nrhs, rows, ld, own, left, right;  // a neighbour that is not there is -1
    T *front;

    INLINE explicit Node(const Task &t) : b(blockIdx.y), m(t.size), nrhs(t.nrhs), rows(3 * m + nrhs), ld(rows | 1), front(&shared_as<T>()) {
        own = t.stride < t.blocks ? (2 * blockIdx.x + 1) * t.stride : 0;
        left = own ? own - t.stride : -1;
        right = own && own + t.stride < t.blocks ? own + t.stride : -1;
    }

    INLINE T &operator()(int i, int j) const { return front[i + j * ld]; }

    // Calls visit(i, j) over a block, along its rows or down its columns.
    template <class Visit> INLINE void each(int height, bool goes_down, Visit visit) const {
        UNROLL_BY(4) for (unsigned e = threadIdx.x; e < height * m; e += THREADS) {
            if (goes_down) visit(e % height, e / height);
            else visit(e / m, e % m);
        }
    }
};

// The rows of `updates`: a diagonal block and its right-hand sides from either side, and then the coupling.
INLINE T &update(const Task &t, int node, int part, int i, int j) { return t.updates(blockIdx.y, part * (t.size + t.nrhs) + i, node * t.size + j); }
enum { FROM_LEFT, FROM_RIGHT, COUPLING };

extern "C" __global__ void __launch_bounds__(THREADS) vs_eliminate(const Task t) {
    const Node f(t);
    const int m = f.m, b = f.b;
    const bool is_first = t.stride == 1;
    auto updated = [&](T x, int i, int j) {
        if (!is_first && f.own) x = x - update(t, f.own, FROM_LEFT, i, j);
        return !is_first && f.own + 1 < t.blocks ? x - update(t, f.own, FROM_RIGHT, i, j) : x;
    };
    auto coupling = [&](int node, int i, int j) { return is_first ? t.lower(b, (node - 1) * m + i, j) : update(t, node, COUPLING, i, j); };
    f.each(m, !is_first || runs_down(t.diagonal), [&](int i, int j) {
        const T own = i >= j ? updated(t.diagonal(b, f.own * m + i, j), i, j) : T(0);
        const T left = f.left < 0 ? T(0) : conjugate(coupling(f.own, i, j)), right = f.right < 0 ? T(0) : coupling(f.right, i, j);
        f(i, j) = own;
        f(m + j, i) = left;
        f(2 * m + i, j) = right;
    });
    f.each(f.nrhs, false, [&](int side, int j) { f(3 * m + side, j) = updated(conjugate(t.source(b, f.own * m + j, side)), m + side, j); });
    __syncthreads();

    // Each thread works out the pivot for itself. So the diagonal stays as given, and the stored front gets its root.
    UNROLL_BY(1) for (int j = 0; j < m; j++) {
        UNROLL_BY(1) for (int i = j + threadIdx.x; i < f.rows; i += THREADS) {
            T x = f(i, j);
            R pivot = real_part(f(j, j));
            UNROLL_BY(4) for (int p = 0; p < j; p++) {
                const T across = f(j, p);
                x = plus_product(x, -f(i, p), conjugate(across));
                pivot -= squared(across);
            }
            const R inverse = rsqrt(pivot);
            x = i == j ? T(pivot * inverse) : x * inverse;
            t.fronts(b, i, f.own * m + j) = x;
            if (i > j) f(i, j) = x;
            else if (!(pivot > 0)) t.info(b) = 1;
        }
        __syncthreads();
    }

    auto product = [&](int i, int j) {
        T sum = 0;
        UNROLL_BY(4) for (int p = 0; p < m; p++) sum = plus_product(sum, f(i, p), conjugate(f(j, p)));
        return sum;
    };
    if (f.own) f.each(m + f.nrhs, true, [&](int i, int j) {
        auto add = [&](int node, int part, int top) {
            T &to = update(t, node, part, i, j);
            const T before = is_first ? T(0) : to;
            to = before + product(i < m ? top + i : 2 * m + i, top + j);
        };
        if (i >= j) add(f.left, FROM_RIGHT, m);
        if (f.right >= 0 && i >= j) add(f.right, FROM_LEFT, 2 * m);
        if (f.right >= 0 && i < m) update(t, f.right, COUPLING, i, j) = -product(2 * m + i, m + j);
    });
}

// The levels in reverse. The rows of the right-hand sides become the adjoint of the solution.
extern "C" __global__ void __launch_bounds__(THREADS) vs_substitute(const Task t) {
    const Node f(t);
    const int m = f.m, b = f.b;
    f.each(f.rows, true, [&](int i, int j) { if (i >= j) copy_async(f(i, j), t.fronts(b, i, f.own * m + j)); });
    await_copies();
    __syncthreads();
    f.each(f.nrhs, false, [&](int side, int j) {
        T sum = f(3 * m + side, j);
        if (f.left >= 0) UNROLL_BY(8) for (int i = 0; i < m; i++) sum = plus_product(sum, -f(m + i, j), conjugate(t.x(b, f.left * m + i, side)));
        if (f.right >= 0) UNROLL_BY(8) for (int i = 0; i < m; i++) sum = plus_product(sum, -f(2 * m + i, j), conjugate(t.x(b, f.right * m + i, side)));
        f(3 * m + side, j) = sum;
    });
    UNROLL_BY(1) for (int k = m - 1; k >= 0; k--) {
        const R inverse = 1 / real_part(f(k, k));
        __syncthreads();
        f.each(f.nrhs, false, [&](int side, int j) {
            if (j > k) return;
            const T found = f(3 * m + side, k) * inverse;
            if (j == k) t.x(b, f.own * m + k, side) = conjugate(found);
            else f(3 * m + side, j) = plus_product(f(3 * m + side, j), -found, f(k, j));
        });
    }
}

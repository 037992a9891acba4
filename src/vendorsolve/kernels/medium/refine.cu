// Both ends of finding a single-precision matrix's values in double precision; T and R are the wider types. A matrix
// whose `wanted` is 0 is left alone.
#include "common/regions.cuh"

struct Single { float parts[1 + COMPLEX]; };

// A `side` of 1 or -1 makes it Hermitian, from the lower or the upper triangle.
struct Widen { Region region; View<T> to; View<Single> source; View<int> wanted; i64 side; };
HELPER(widen, Widen) {
    each(t.region, [&](i64 b, i64 i, i64 j) {
        if (!t.wanted(b)) return;
        const bool is_mirrored = (i - j) * t.side < 0;
        const Single x = is_mirrored ? t.source(b, j, i) : t.source(b, i, j);
        t.to(b, i, j) = conjugate_if(is_mirrored, make(x.parts[0], t.side && i == j ? 0 : x.parts[COMPLEX]));
    });
}

// Floats in ascending order have ascending ranks.
constexpr unsigned SIGN = 1u << 31, INFINITE_RANK = SIGN | 0x7F800000u;
INLINE float of_rank(unsigned rank) { return __uint_as_float(rank & SIGN ? rank ^ SIGN : SIGN | (SIGN - rank)); }
INLINE R in_range(unsigned rank) { return larger(smaller(R(of_rank(rank)), 0x1p128), -0x1p128); }

// A thread finds the float that is nearest to one value, by bisection with Sturm's counts. A bidiagonal matrix's
// singular values are the larger half of the eigenvalues of a tridiagonal one, whose diagonal is 0.
struct Bisect { i64 n, is_singular; View<R> d, e; View<float> values; View<int> wanted; };
HELPER(bisect, Bisect) {
    const i64 b = blockIdx.y;
    const int n = t.n, own = blockIdx.x * blockDim.x + threadIdx.x;
    if (own >= n || !t.wanted(b)) return;
    const R *const d = &t.d(b), *const e = &t.e(b);
    unsigned low = t.is_singular ? SIGN : 0u - INFINITE_RANK, high = INFINITE_RANK;
    while (low < high) {
        const unsigned middle = low + (high - low) / 2;
        const R bound = (in_range(middle) + in_range(middle + 1)) / 2;
        R pivot = 1;
        int below = 0;
        auto eliminate = [&](R diagonal, R coupling) {
            pivot = diagonal - bound - squared(coupling) * quick_reciprocal(pivot);
            if (fabs(pivot) < 0x1p-700) pivot = -0x1p-700;
            below += pivot < 0;
        };
        UNROLL_BY(4) for (int i = 0; i < n; i++) {
            eliminate(t.is_singular ? 0 : d[i], i ? e[i - 1] : 0);
            if (t.is_singular) eliminate(0, d[i]);
        }
        if (below > (t.is_singular ? 2 * n - 1 - own : own)) high = middle;
        else low = middle + 1;
    }
    t.values(b, own) = of_rank(low);
}

// Checks A V = U diag(w), and that U and V are orthonormal, in O(n²) for each matrix.
//
// A defect D, such as U'U - I, is never formed. Multiplying D' by a vector of noise shows which column of D is the
// worst, and that column's 1-norm is then worked out exactly. So a sound result is never refused.
//
// `probe` is launched for three stages. blockIdx.y picks a product of a matrix and a vector, and a block has OUTPUTS
// of its elements, each summed by SLICES threads. In `judge`, a block has one matrix.
#include "common/scalar.cuh"
#include "common/shared.cuh"

constexpr int THREADS = 256, OUTPUTS = 32, SLICES = THREADS / OUTPUTS;

enum { MULTIPLY_PROBE, FINISH_PROBE, FORM_COLUMN, STAGES };
enum { HERMITIAN, SINGULAR, GENERAL };  // the kind of decomposition
enum { RESIDUAL, U_SKEW, V_SKEW, SUMS, SQUARES, U_PROBE, PRODUCTS };

// Numbers that may be real, though T is complex.
struct Parts {
    View<R> real, imaginary;

    INLINE T operator()(i64 i, i64 j = 0) const { return make(real(blockIdx.z, i, j), imaginary.data ? imaginary(blockIdx.z, i, j) : 0); }
    INLINE bool runs_down() const { return real.row_step < real.col_step; }
};

struct Vectors {
    View<T> view;
    i64 conjugated;

    INLINE T operator()(i64 i, i64 j) const { return conjugate_if(conjugated, view(blockIdx.z, i, j)); }
    INLINE bool runs_down() const { return view.row_step < view.col_step; }
};

// A is m × n with m >= n. Without vectors, only sums of w are checked. `notes` has a column for each stage and product.
struct Task { i64 stage, kind, m, n, u_cols; Parts a, w; Vectors u, v; View<T> notes; View<int> info; i64 code; double tolerance; };

typedef T Shared[OUTPUTS][SLICES + 1];

// Every thread gets the result.
template <class X, class Combine> INLINE X over_block(X x, Combine combine) {
    X *const posted = reinterpret_cast<X *>(shared_memory);
    UNROLL for (int mask = WAVE / 2; mask; mask /= 2) x = combine(x, shuffle_xor(x, mask));
    if (threadIdx.x % WAVE == 0) posted[threadIdx.x / WAVE] = x;
    __syncthreads();
    x = posted[0];
    UNROLL for (int wave = 1; wave < THREADS / WAVE; wave++) x = combine(x, posted[wave]);
    __syncthreads();
    return x;
}

template <class Term> INLINE auto sum_of(i64 count, Term term) {
    decltype(term(0)) sum = 0;
    for (i64 i = threadIdx.x; i < count; i += THREADS) sum = sum + term(i);
    return over_block(sum, [](auto x, auto y) { return x + y; });
}

// The index of the largest element, where NaN is larger than any.
INLINE i64 largest_of(const T *values, i64 count) {
    u64 best = 0;
    for (i64 i = threadIdx.x; i < count; i += THREADS) best = larger(best, u64(peak_bits(values[i])) >> (8 * REAL_BYTES - 32) << 32 | i);
    return unsigned(over_block(best, [](u64 x, u64 y) { return larger(x, y); }));
}

// to[i] = the sum of term(i, j) over j, less less(i). Neighbouring threads take neighbours in memory: along i, or along j.
template <class Term, class Less> INLINE void sum_terms(T *to, i64 count, i64 terms, bool is_along_i, Term term, Less less) {
    Shared &partial = shared_as<Shared>();
    if (i64(blockIdx.x) * OUTPUTS >= count) return;
    const int output = is_along_i ? threadIdx.x % OUTPUTS : threadIdx.x / SLICES, slice = is_along_i ? threadIdx.x / OUTPUTS : threadIdx.x % SLICES;
    const i64 i = i64(blockIdx.x) * OUTPUTS + output;
    T sum = 0;
    if (i < count) UNROLL_BY(8) for (i64 j = slice; j < terms; j += SLICES) sum = sum + term(i, j);
    partial[output][slice] = sum;
    __syncthreads();
    if (slice || i >= count) return;
    UNROLL for (int other = 1; other < SLICES; other++) sum = sum + partial[output][other];
    to[i] = sum - less(i);
}

template <class Matrix, class X, class Less> INLINE void multiply(T *to, const Matrix &a, i64 rows, i64 cols, X x, Less less) {
    sum_terms(to, rows, cols, a.runs_down(), [&](i64 i, i64 j) { return a(i, j) * x(j); }, less);
}

template <class Matrix, class X, class Less> INLINE void multiply_adjoint(T *to, const Matrix &a, i64 rows, i64 cols, X x, Less less) {
    sum_terms(to, cols, rows, !a.runs_down(), [&](i64 j, i64 i) { return conjugate(a(i, j)) * x(i); }, less);
}

INLINE T *note(const Task &t, int stage, int product) { return &t.notes(blockIdx.z, 0, stage * PRODUCTS + product); }
INLINE R size_of(T x) { return COMPLEX ? sqrt(squared(x)) : fabs(real_part(x)); }
INLINE R probe(i64 i) { return noise(i, 0); }

INLINE bool is_needed(const Task &t, int product) {
    if (product == SUMS || product == SQUARES) return t.stage == MULTIPLY_PROBE;
    if (!t.u.view.data) return false;
    if (product == U_PROBE) return t.stage == MULTIPLY_PROBE;
    return product == RESIDUAL || (product == U_SKEW ? t.kind != GENERAL : t.kind == SINGULAR);
}

INLINE void work_on_skew(const Task &t, int product, const Vectors &q, i64 rows, i64 cols) {
    T *const to = note(t, t.stage, product);
    if (t.stage == MULTIPLY_PROBE) return multiply(to, q, rows, cols, probe, [](i64) { return T(0); });
    const T *const before = note(t, t.stage - 1, product);
    if (t.stage == FINISH_PROBE) return multiply_adjoint(to, q, rows, cols, [&](i64 i) { return before[i]; }, [](i64 j) { return T(probe(j)); });
    const i64 worst = largest_of(before, cols);
    multiply_adjoint(to, q, rows, cols, [&](i64 i) { return q(i, worst); }, [&](i64 j) { return T(j == worst); });
}

INLINE void work_on_residual(const Task &t) {
    T *const to = note(t, t.stage, RESIDUAL);
    if (t.stage == MULTIPLY_PROBE) return multiply_adjoint(to, t.a, t.m, t.n, probe, [](i64) { return T(0); });
    const T *const before = note(t, t.stage - 1, RESIDUAL), *const by_u = note(t, MULTIPLY_PROBE, U_PROBE);
    if (t.stage == FINISH_PROBE)
        return multiply_adjoint(to, t.v, t.n, t.n, [&](i64 i) { return before[i]; }, [&](i64 j) { return conjugate(t.w(j)) * by_u[j]; });
    const i64 worst = largest_of(before, t.n);
    multiply(to, t.a, t.m, t.n, [&](i64 j) { return t.v(j, worst); }, [&](i64 i) { return t.u(i, worst) * t.w(worst); });
}

// Each comparison fails for NaN.
INLINE bool is_sound(const Task &t) {
    const R tolerance = t.tolerance;
    const T *const sums = note(t, MULTIPLY_PROBE, SUMS), *const squares = note(t, MULTIPLY_PROBE, SQUARES);
    const R norm = real_part(sums[largest_of(sums, t.n)]), square = sum_of(t.n, [&](i64 j) { return real_part(squares[j]); });
    bool holds = true;
    if (t.kind == SINGULAR) holds &= !sum_of(t.n, [&](i64 j) { return int(!(real_part(t.w(j)) >= (j + 1 < t.n ? real_part(t.w(j + 1)) : 0))); });
    else holds &= magnitude(sum_of(t.n, [&](i64 j) { return t.w(j) - t.a(j, j); })) <= tolerance * sqrt(R(t.n)) * sqrt(square);
    if (t.kind != GENERAL) holds &= fabs(sum_of(t.n, [&](i64 j) { return squared(t.w(j)); }) - square) <= 2 * tolerance * square;
    UNROLL_BY(1) for (int product = RESIDUAL; product <= V_SKEW; product++) if (is_needed(t, product)) {
        const T *const column = note(t, FORM_COLUMN, product);
        const i64 length = product == RESIDUAL ? t.m : product == U_SKEW ? t.u_cols : t.n;
        holds &= sum_of(length, [&](i64 i) { return size_of(column[i]); }) <= tolerance * (product == RESIDUAL ? norm : 1);
    }
    return holds;
}

// Sets `info` to `code` for a matrix that fails, unless it says something already.
extern "C" __global__ void __launch_bounds__(THREADS) vs_judge(const Task t) {
    if (!is_sound(t) && threadIdx.x == 0 && !t.info(blockIdx.z)) t.info(blockIdx.z) = t.code;
}

extern "C" __global__ void __launch_bounds__(THREADS) vs_probe(const Task t) {
    const int product = blockIdx.y;
    if (!is_needed(t, product)) return;
    T *const to = note(t, t.stage, product);
    auto nothing = [](i64) { return T(0); };
    if (product == RESIDUAL) work_on_residual(t);
    else if (product == U_PROBE) multiply_adjoint(to, t.u, t.m, t.n, probe, nothing);
    else if (product <= V_SKEW) work_on_skew(t, product, product == U_SKEW ? t.u : t.v, product == U_SKEW ? t.m : t.n, product == U_SKEW ? t.u_cols : t.n);
    else sum_terms(to, t.n, t.m, !t.a.runs_down(), [&](i64 j, i64 i) { return T(product == SUMS ? size_of(t.a(i, j)) : squared(t.a(i, j))); }, nothing);
}

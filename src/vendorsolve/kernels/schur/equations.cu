// What is solved on a Schur form: Sylvester's and Stein's equations, the square root and the logarithm. A crew has a
// matrix, and is one launch. The CPU compiles these too.
#include "schur/tiles.cuh"

// The `info` of the Schur forms, where they come from, and this kernel's, which starts at 0.
struct Reports { View<int> earlier[2], info; i64 not_finite; };

// Whether the forms can be used. If not, `shared.info` says why.
INLINE bool are_sound(Shared &shared, const Reports &reports, int b, const Blocks &down, const Blocks &across, R peak) {
    if (threadIdx.x == 0) {
        shared.info = peak_bits(peak) >= INFINITE_BITS ? reports.not_finite : 0;
        UNROLL for (const View<int> &earlier : reports.earlier) if (earlier.data && earlier(b))
            shared.info = larger<int>(shared.info, earlier(b) == reports.not_finite ? reports.not_finite : UNSOLVED);
    }
    __syncthreads();
    EACH_OWN(i, larger(down.n, across.n))
        if ((down.opens_pair(i) && down.opens_pair(i + 1)) || (across.opens_pair(i) && across.opens_pair(i + 1)))
            atomicMax(&shared.info, int(NOT_A_SCHUR_FORM));
    __syncthreads();
    return !shared.info;
}

// Calls visit(i, j) for the crew's share of a matrix's elements.
template <class Visit> INLINE void each_element(const Crew &crew, int rows, int cols, Visit visit) {
    const int span = smaller(THREADS, SIDE);
    UNROLL_BY(1) for (int j = crew.rank + threadIdx.x / span * crew.size; j < cols; j += THREADS / span * crew.size)
        UNROLL_BY(4) for (int i = threadIdx.x % span; i < rows; i += span) visit(i, j);
}

// Joins the blocks' findings. A result whose `info` is at least `least_fatal` becomes NaN.
INLINE void report(Crew &crew, Shared &shared, const Reports &reports, Member x, int rows, int cols, int least_fatal) {
    __syncthreads();
    int &info = reports.info(crew.matrix);
    if (threadIdx.x == 0 && shared.info) atomicMax(&info, shared.info);
    crew.sync();
    if (static_cast<volatile int &>(info) >= least_fatal) each_element(crew, rows, cols, [&](int i, int j) { x(i, j) = not_a_number(); });
}

// A pivot of at most `slack` ulps of the peak counts as zero. `w` is scratch for Stein's equation, and absent otherwise.
struct Sylvester { i64 m, n, conjugate_a, conjugate_b, sign, slack; View<T> a, b, c, x, w; Reports reports; View<unsigned> arrivals; };

template <int KIND> INLINE void solve_sylvester(const Sylvester &t, Crew &crew, Shared &shared) {
    const int b = crew.matrix, m = t.m, n = t.n;
    const Member c(t.c, b), x(t.x, b);
    const Blocks down = {{t.a, b, bool(t.conjugate_a)}, m}, across = {{t.b, b, bool(t.conjugate_b)}, n};
    const R peak = from_bits(larger(bits_of(peak_of(shared, down)), bits_of(peak_of(shared, across))));
    const R peak_of_all = block_max(shared, [&](auto take) {
        take(bits_of(peak));
        EACH_OWN(i, m) UNROLL_BY(8) for (int j = 0; j < n; j++) take(peak_bits(c(i, j)));
    });
    const bool is_sound = are_sound(shared, t.reports, b, down, across, peak_of_all);
    crew.sync();
    const R least_pivot = t.slack * 2 * EPSILON * (KIND == STEIN ? larger(peak, R(1)) : peak);
    if (is_sound) Equation<KIND>{down.form, across.form, c, x, {t.w, b}, down, across, R(t.sign), {least_pivot, 0}}.solve(crew, shared);
    report(crew, shared, t.reports, x, m, n, SINGULAR + 1);
}

// `form` is in LAPACK's standard form, with zeros below. `roots` and `term` are scratch, for the logarithm.
struct Function { i64 n; View<T> form, x, roots, term; Reports reports; View<unsigned> arrivals; };

// How far rounding has moved a well-conditioned eigenvalue.
INLINE R noise_of(R peak, int n) { return 8 * sqrt(R(n)) * EPSILON * peak; }

INLINE void take_root(Crew &crew, Shared &shared, const Blocks &blocks, Member x, R noise) {
    Equation<ROOT>{x, x, x, x, x, blocks, blocks, 1, {0, noise}}.solve(crew, shared);
}

// Calls visit(cell's first row, its size, its logarithm, an `info`) for each diagonal cell, in every block.
template <class Visit> INLINE void each_logarithm(const Blocks &blocks, R noise, Visit visit) {
    EACH_OWN(i, blocks.n) if (!blocks.opens_pair(i - 1)) {
        const int size = 1 + blocks.opens_pair(i);
        Cell cell;
        EACH_OF_CELL(r, c) cell.at[r][c] = r < size && c < size ? blocks.form(i + r, i + c) : T(0);
        const int info = take_logarithm(cell, noise);
        visit(i, size, cell, info);
    }
}

// Inverse scaling and squaring: log T = 2^s log(I + E), where I + E is T after s square roots. Gauss and Legendre's rule
// for the integral of (I + t E)⁻¹ E from 0 to 1 is the diagonal Padé approximant, and exact to an ulp for ‖E‖ ≤ 1/4.
INLINE void take_logarithm(const Function &t, Crew &crew, Shared &shared, const Blocks &blocks, R noise) {
    constexpr int NODES = 7, MOST_ROOTS = EXPONENT_BIAS;
    constexpr double OFFSETS[] = {0, 0.4058451513773971669, 0.7415311855993944399, 0.9491079123427585245};
    constexpr double WEIGHTS[] = {0.4179591836734693878, 0.3818300505051189450, 0.2797053914892766679, 0.1294849661688696933};
    const int b = crew.matrix, n = t.n;
    const Member x(t.x, b), e(t.roots, b), term(t.term, b);
    each_element(crew, n, n, [&](int i, int j) {
        e(i, j) = blocks.form(i, j);
        x(i, j) = term(i, j) = 0;
    });
    crew.sync();
    int roots = 0;
    for (;; roots++) {
        const R distance = block_max(shared, [&](auto take) {
            EACH_OWN(i, n) {
                R sum = 0;
                UNROLL_BY(8) for (int j = larger(i - 1, 0); j < n; j++) sum += magnitude(e(i, j) - T(i == j));
                take(peak_bits(sum));
            }
        });
        crew.sync();
        if (distance <= R(0.25)) break;
        if (roots == MOST_ROOTS || distance != distance) {
            if (threadIdx.x == 0) shared.info = UNSOLVED;
            return;
        }
        take_root(crew, shared, blocks, e, roots ? 0 : noise);
    }
    each_element(crew, n, n, [&](int i, int j) { if (i == j) e(i, i) = e(i, i) - T(1); });
    crew.sync();
    UNROLL_BY(1) for (int node = -NODES / 2; node <= NODES / 2; node++) {
        const R at = (1 + (node < 0 ? -OFFSETS[-node] : OFFSETS[node])) / 2, weight = scalbn(R(WEIGHTS[larger(node, -node)]), roots - 1);
        Equation<QUOTIENT>{e, e, e, term, term, blocks, blocks, at, {0, 0}}.solve(crew, shared);
        each_element(crew, n, n, [&](int i, int j) { x(i, j) = plus_product(x(i, j), term(i, j), weight); });
        crew.sync();
    }
    // Subtracting I has cancelled digits of the diagonal, on which the other elements hardly depend.
    if (crew.rank == 0) each_logarithm(blocks, noise, [&](int i, int size, const Cell &cell, int) {
        EACH_OF_CELL(r, c) if (r < size && c < size) x(i + r, i + c) = cell.at[r][c];
    });
}

template <bool IS_LOGARITHM> INLINE void apply_function(const Function &t, Crew &crew, Shared &shared) {
    const int b = crew.matrix, n = t.n;
    const Blocks blocks = {{t.form, b}, n};
    const Member x(t.x, b);
    const R peak = peak_of(shared, blocks), noise = noise_of(peak, n);
    const bool is_sound = are_sound(shared, t.reports, b, blocks, blocks, peak);
    if (is_sound && !IS_LOGARITHM) {
        each_element(crew, n, n, [&](int i, int j) { x(i, j) = blocks.form(i, j); });
        crew.sync();
        take_root(crew, shared, blocks, x, noise);
    } else if (is_sound) {
        const R obstacle = block_max(shared, [&](auto take) { each_logarithm(blocks, noise, [&](int, int, Cell, int info) { take(bits_of(R(info))); }); });
        if (!obstacle) take_logarithm(t, crew, shared, blocks, noise);
        else if (threadIdx.x == 0) shared.info = obstacle;
    }
    report(crew, shared, t.reports, x, n, n, SINGULAR);
}

CREW_KERNEL(sylvester, Sylvester) { solve_sylvester<SYLVESTER>(t, crew, shared); }
CREW_KERNEL(stein, Sylvester) { solve_sylvester<STEIN>(t, crew, shared); }
CREW_KERNEL(square_root, Function) { apply_function<false>(t, crew, shared); }
CREW_KERNEL(logarithm, Function) { apply_function<true>(t, crew, shared); }

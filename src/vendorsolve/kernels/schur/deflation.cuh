// Aggressive early deflation (Braman, Byers and Mathias, 2002). One wavefront finds the Schur form of the last rows.
// That turns the element to their left into a column, the spike, and eigenvalues are deflated from the bottom while their
// part of it is negligible. The others become shifts.
//
// LAPACK moves an eigenvalue that fails out of the way, and tries the rest. In windows this small that saves no sweeps.
#pragma once
#include "schur/window.cuh"
#include "small/schur.cuh"

// Column -1 is the spike.
INLINE DeflationTile form_in(Shared &shared) { return {shared.window + DEFLATED + 1}; }

INLINE int count_undeflated(DeflationTile t, const Complex *values, int size, int unconverged, R negligible) {
    unsigned kept = unconverged;
    EACH_LANE(i, unconverged, size) if (magnitude(t(i, -1)) > larger(negligible, 2 * EPSILON * magnitude(values[i])))
        kept = i + 1 + (!COMPLEX && values[i].im > 0);
    return lanes_max<LANES>(kept);
}

// The rows that were not deflated return to Hessenberg form, spike and all. Reflectors are left below it.
INLINE void fold_spike(DeflationTile t, DeflationTile z, int size, int kept, T *v) {
    UNROLL_BY(1) for (int k = 0; k + 1 < kept; k++) {
        const T tau = fold(t.col(k - 1), k, kept, false, v).tau;
        EACH_OWN(j, k, size) reflect_column(t.col(j), k, kept, tau, v);
        team_sync();
        EACH_OWN(i, 0, kept + size) reflect_row(i < kept ? t.row(i) : z.row(i - kept), k, kept, tau, v);
        team_sync();
    }
}

// Two shifts for each bulge, from the last values up. Returns the number of bulges.
INLINE int pair_shifts(Complex *shifts, const Complex *values, int count) {
    int bulges = 0, unpaired = -1;
    UNROLL_BY(1) for (int i = count - 1; i >= 0; i--) {
        const Complex value = values[i];
        if (!COMPLEX && value.im == 0 && unpaired >= 0) {
            shifts[2 * unpaired + 1] = value;
            unpaired = -1;
        } else if ((COMPLEX || value.im <= 0) && bulges < MOST_BULGES) {
            if (value.im == 0) unpaired = bulges;
            shifts[2 * bulges] = value;
            shifts[2 * bulges++ + 1] = conjugate(value);
        }
    }
    return bulges;
}

// Works on the rows first...high. It leaves how many of them are `kept`, the shifts, and the eigenvalues of the others.
// If it keeps all, h is unchanged.
INLINE void deflate(Shared &shared, Whole h, int first, int high, R negligible, R peak) {
    const DeflationTile t = form_in(shared), z = unitary_in(shared.notes);
    const int size = high + 1 - first;
    const T coupling = first ? h(first, first - 1) : T(0);
    each_in_square(size, [&](int i, int j) {
        copy_async(t(i, j), h(first + i, first + j));
        z(i, j) = T(i == j);
    });
    await_copies();
    __syncthreads();
    if (threadIdx.x < WAVE) {
        const int unconverged = iterate<true>(t, z, size, shared.values, peak);
        EACH_OWN(i, 0, size) t(i, -1) = coupling * conjugate(z(0, i));
        team_sync();
        const int kept = count_undeflated(t, shared.values, size, unconverged, negligible);
        if (member() == 0) {
            shared.kept = kept;
            shared.bulges = pair_shifts(shared.shifts, shared.values, kept);
        }
        team_sync();
        if (kept < size) fold_spike(t, z, size, kept, shared.reflector);
    }
    __syncthreads();
    if (shared.kept == size) return;
    each_in_square(size, [&](int i, int j) { if (i <= j + 1) h(first + i, first + j) = t(i, j); });
    if (first && threadIdx.x == 0) h(first, first - 1) = shared.kept ? t(0, -1) : T(0);
}

// A few lanes share a line, and each has some elements of its product with the window's unitary matrix.
INLINE void apply_square(const Crew &crew, const Outside &lines, Notes &notes) {
    constexpr int SHARERS = 4, LINES = WAVE / SHARERS, EACH = DEFLATED / SHARERS, LOADS = 8;
    const DeflationTile z = unitary_in(notes);
    const int first = notes.transform.first, size = notes.transform.last + 1 - first, part = threadIdx.x % WAVE / LINES;
    UNROLL_BY(1) for (int start = wave_in(crew) * LINES; start < lines.count; start += waves_of(crew) * LINES) {
        const int number = start + threadIdx.x % LINES;
        const Outside::Line line = lines[smaller(number, lines.count - 1)];
        T sums[EACH] = {};
        UNROLL_BY(1) for (int k = 0; k < size; k += LOADS) {
            T x[LOADS];
            UNROLL for (int q = 0; q < LOADS; q++) x[q] = line.get(first + smaller(k + q, size - 1));
            UNROLL for (int q = 0; q < LOADS; q++) if (k + q < size)
                UNROLL for (int e = 0; e < EACH; e++) if (e * SHARERS < size) sums[e] = plus_product(sums[e], x[q], z(k + q, e * SHARERS + part));
        }
        wave_sync();
        UNROLL for (int e = 0; e < EACH; e++) if (number < lines.count && e * SHARERS + part < size) line.set(first + e * SHARERS + part, sums[e]);
    }
}

// Finds a root of the secular equation 1 + sum of z[j]^2 / (pole[j] - root) = 0; with SINGULAR, poles and roots are squared.
//
// A root is kept as its offset from the nearer of the two poles round it, so that its distance from every pole has full
// relative accuracy. Some neighbouring lanes share each sum, and the whole wavefront must take part.
#pragma once
#include "common/scalar.cuh"

// Poles are below 2 UNIT and multiples of GRID, and each z is 0 or at least LEAST_Z. These reach as far below the norm,
// for the small values of a graded matrix, as they can while every offset is a normal number.
constexpr R UNIT = SINGULAR ? 0x1p25 : 0x1p50;
constexpr R GRID = UNIT * (REAL_BYTES == 8 ? 0x1p-110 : SINGULAR ? 0x1p-40 : 0x1p-52);
constexpr R LEAST_Z = SINGULAR ? GRID : 0x1p25 * (REAL_BYTES == 8 ? 0x1p-100 : 0x1p-32);
constexpr R LEAST_OFFSET = double(LEAST_Z) * LEAST_Z * GRID * (SINGULAR ? GRID : 1) / 0x1p57;
constexpr R NO_POLE = 16 * UNIT;  // beyond every root
constexpr int PATIENCE = 16;      // iterations, after which every other one bisects; about 4 are needed

INLINE R difference(R a, R b) { return SINGULAR ? (a - b) * (a + b) : a - b; }

// The lanes that share a slot, and the slots that they sum over.
struct Lanes {
    int count, begin, end;

    INLINE int own() const { return threadIdx.x & (count - 1); }
    template <class Visit> INLINE void each(Visit visit) const {
        UNROLL_BY(4) for (int j = begin + own(); j < end; j += count) visit(j);
    }
    template <class Combine, class... X> INLINE void reduce(Combine combine, X &...x) const {
        UNROLL_BY(1) for (int mask = count / 2; mask; mask /= 2) ((x = combine(x, shuffle_xor(x, mask))), ...);
    }
    template <class... X> INLINE void sum(X &...x) const { reduce([](auto a, auto b) { return a + b; }, x...); }
};

struct Root { R origin, offset; };

// The root between two poles. If `next` is NO_POLE, it is at most `total`, the sum of all z^2, beyond the first.
//
// Where the origin is the upper pole, the equation is mirrored. So x, the size of the offset, is positive, and the
// function rises with it. Each iteration is Gragg's: it fits a constant and the two poles to the value and two derivatives.
INLINE Root find_root(const Lanes &lanes, const R *poles, const R *z, R pole, R next, R total, bool is_wanted) {
    const bool is_last = next == NO_POLE;
    const R gap = difference(next, pole);
    R origin = pole, sign = 1, x = is_last ? total : gap / 2, low = LEAST_OFFSET, high = 2 * x;
    UNROLL_BY(1) for (int turn = 0; wave_ballot(is_wanted); turn++) {
        // `near` and `far` are the two poles' shares of the slope, times x.
        const R closeness = is_last ? 0 : x * quick_reciprocal(gap - x);
        R value = 0, size = 0, near = 0, far = 0;
        if (is_wanted) lanes.each([&](int j) {
            const R inverse = quick_reciprocal(sign * difference(poles[j], origin) - x);
            const R term = squared(z[j]) * inverse, ratio = x * inverse, slope = term * ratio;
            value += term;
            size += fabs(term);
            near += slope * (closeness - ratio);
            far += slope * (1 + ratio);
        });
        lanes.sum(value, size, near, far);
        if (!is_wanted) continue;
        value += sign;
        if (turn == 0 && !is_last && value < 0) {
            const R was_near = near;
            origin = next;
            sign = -1;
            value = -value;
            near = far;
            far = was_near;
        }
        (value > 0 ? high : low) = x;
        const R middle = from_bits(bits_of(low) + (bits_of(high) - bits_of(low)) / 2);
        const bool overflows = peak_bits(size) >= INFINITE_BITS;  // far below the root
        is_wanted = (overflows || fabs(value) > 6 * EPSILON * (1 + size)) && middle > low;
        if (!is_wanted) continue;

        // The model's root, as a multiple of x, solves a quadratic.
        const R reach = 1 + closeness, down = Scale(bits_of(1 + size)).down, share = quick_reciprocal(reach) * down;
        near = larger(near, R(0)) * share;
        far = larger(far, R(0)) * share;
        const R constant = value * down + near, a = far - constant * closeness, b = constant * reach + near * closeness - far;
        const R c = near * reach, radical = sqrt(fabs(b * b + 4 * a * c));
        const R proposal = x * ((b > 0 ? 2 * c : radical - b) * quick_reciprocal(b > 0 ? b + radical : 2 * a));
        is_wanted = proposal != x;
        if (is_wanted) x = proposal > low && proposal < high && (turn < PATIENCE || turn % 2) ? proposal : middle;
    }
    return {origin, sign * x};
}

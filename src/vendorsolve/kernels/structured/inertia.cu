// The helper loops of algorithms/structured/inertia.py, which are compiled for the CPU too.
#include "common/regions.cuh"

// Row and column i are to be multiplied by 2^shift(i). Each round takes out half of the exponent of each row's peak.
struct EvenRows { Region region; View<int> to, before; View<T> a; };
HELPER(even_rows, EvenRows) {
    constexpr int EMPTY = -(1 << 20);
    each(t.region, [&](i64 b, i64 i, i64) {
        int peak = EMPTY;
        UNROLL_BY(8) for (i64 j = 0; j < t.region.rows; j++) {
            const Bits bits = peak_bits(t.a(b, i, j));
            peak = larger(peak, bits ? int(bits >> FRACTION_BITS) - EXPONENT_BIAS + t.before(b, j) : EMPTY);
        }
        t.to(b, i) = t.before(b, i) - (peak == EMPTY ? 0 : (peak + t.before(b, i)) / 2);
    });
}

struct ShiftLines { Region region; View<T> a; View<int> shifts; };
HELPER(shift_lines, ShiftLines) {
    assign(t.region, t.a, [&](i64 b, i64 i, i64 j) { return shifted(t.a(b, i, j), t.shifts(b, i) + t.shifts(b, j)); });
}

// Of n ascending eigenvalues. One within 4 √n ulps of the largest counts as zero.
struct CountSigns { Region region; View<int> positive, negative, zero; View<R> w; i64 n; };
HELPER(count_signs, CountSigns) {
    each(t.region, [&](i64 b, i64, i64) {
        const R noise = 8 * sqrt(R(t.n)) * EPSILON * larger(-t.w(b, 0), t.w(b, t.n - 1));
        int positive = 0, negative = 0, zero = 0;
        UNROLL_BY(8) for (i64 i = 0; i < t.n; i++) {
            positive += t.w(b, i) > noise;
            negative += t.w(b, i) < -noise;
            zero += fabs(t.w(b, i)) <= noise;
        }
        t.positive(b) = positive;
        t.negative(b) = negative;
        t.zero(b) = zero;
    });
}

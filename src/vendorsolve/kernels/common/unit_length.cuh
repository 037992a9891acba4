#pragma once
#include "common/scalar.cuh"

// Gives an eigenvector norm 1 and makes its largest element real, as LAPACK does. LANES lanes share its elements at(i).
template <int LANES, class At> INLINE void to_unit_length(At at, i64 length) {
    auto each_own = [&](auto visit) { UNROLL_BY(LANES > 1 ? 8 : 1) for (i64 i = threadIdx.x % LANES; i < length; i += LANES) visit(i); };
    Bits peak = 0;
    each_own([&](i64 i) { peak = larger(peak, peak_bits(at(i))); });
    const R scale = Scale(lanes_max<LANES>(peak)).down;

    R sum = 0, largest = 0;
    unsigned row = 0;
    each_own([&](i64 i) {
        const R size = squared(at(i) * scale);
        sum += size;
        if (size > largest) {
            largest = size;
            row = i;
        }
    });
    sum = lanes_sum<LANES>(sum);
    const Bits winner = lanes_max<LANES>(bits_of(largest));
    row = lanes_max<LANES>(bits_of(largest) == winner ? row : 0u);
    const auto turn = conjugate(at(row) * scale) * (1 / sqrt(sum * from_bits(winner)));
    if (LANES > 1) wave_sync();
    each_own([&](i64 i) {
        at(i) = at(i) * scale * turn;
        if (i == row) at(i) = real_part(at(i));
    });
}

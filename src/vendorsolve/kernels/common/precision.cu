// Copies between single and double precision. T is the double type.
#include "common/regions.cuh"

constexpr int PARTS = 1 + COMPLEX;
struct Single { float parts[PARTS]; };

struct ToDouble { Region region; View<T> to; View<Single> source; };
HELPER(to_double, ToDouble) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) { return make(t.source(b, i, j).parts[0], t.source(b, i, j).parts[PARTS - 1]); });
}

struct ToSingle { Region region; View<Single> to; View<T> source; };
HELPER(to_single, ToSingle) {
    assign(t.region, t.to, [&](i64 b, i64 i, i64 j) {
        const R *const parts = reinterpret_cast<const R *>(&t.source(b, i, j));
        Single x;
        UNROLL for (int part = 0; part < PARTS; part++) x.parts[part] = parts[part];
        return x;
    });
}

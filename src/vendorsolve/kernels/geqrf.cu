// Householder QR factorisation, in registers (see registers.cuh).
//
// At step k the holders of column k make its reflector and publish it, the team synchronises once, and all apply it.
#include "reflect.cuh"
#include "reflector.cuh"

constexpr int K = smaller(M, N);

struct Task { i64 batch; View<T> a, source, tau; };

struct Notes {
    Column reflectors[2];  // in turn, so that the next can be written while this one is read
};

struct Shared {
    Stage stage;
    Tile<T, K> tau;
    PerTeam<Notes> notes;
};

KERNEL(geqrf) {
    Shared &shared = shared_as<Shared>();
    const Share share(task.batch, blockIdx.x);
    Notes own, &notes = shared.notes.pick(own);

    shared.stage.fetch(share, task.source);
    await_tiles();
    Registers a;
    shared.stage.load(a, share, task.source);

    EACH_STEP(k, base, K, STEP) {
        const int p0 = base / TEAM_ROWS, q0 = base / TEAM_COLS;
        Column &published = notes.reflectors[k & 1];
        auto in_tail = [&](int p) { return has_row(p) && (p > p0 || row_of(p) > k); };
        if (wave_holds_col(k)) {
            const T head = from_lane<TEAM_ROWS>(a[p0][q0], k - p0 * TEAM_ROWS);
            const Reflector h = make_reflector<TEAM_ROWS>(head, [&](auto visit) {
                EACH_P(p, p0) if (in_tail(p)) visit(a[p][q0]);
            });
            if (col_of(q0) == k) {
                EACH_P(p, p0) {
                    if (in_tail(p)) a[p][q0] = h(a[p][q0]);
                    published(team_row(), p) = in_tail(p) ? a[p][q0] : T(row_of(p) == k);
                }
                if (row_of(p0) == k) a[p0][q0] = h.beta, shared.tau(k) = h.tau;
            }
        }
        team_sync();
        T v[P];
        EACH_P(p, p0) v[p] = published(team_row(), p);
        reflect(a, v, conjugate(shared.tau(k)), p0, k, q0 + (TEAM_COLS == 1), k + 1);
    }

    EACH_Q(q, 0) EACH_P(p, 0) if (has_row(p) && has_col(q)) shared.stage.at(share, task.a, row_of(p), col_of(q)) = a[p][q];
    shared.stage.flush(share, task.a);
    shared.tau.flush(share, task.tau);
}

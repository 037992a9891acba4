// Householder QR factorisation, in registers (see registers.cuh).
//
// At step k the holders of column k make its reflector and publish it, the team synchronises once, and all apply it.
#include "small/reflect.cuh"
#include "common/reflector.cuh"

constexpr int GROUP = group_for(ceil_div(K, STEP));

struct Task { Sizes sizes; View<T> a, source, tau; };

struct Notes {
    Column reflectors[2];  // in turn, so that the next can be written while this one is read
};

struct Shared {
    Stage stage;
    Tile<T, K> tau;
    PerTeam<Notes> notes;
};

// A span's registers after its first.
#define EACH_LATER(index, span, count) \
    UNROLL for (int index = span.first + 1; index < span.first + GROUP; index++) if (index <= span.last && index < count)

// With no branch, which the compiler would turn into an index, and so move the matrix out of its registers.
INLINE void replace_if(bool wanted, T &x, T by) { x = make(wanted ? real_part(by) : real_part(x), wanted ? imaginary_part(by) : imaginary_part(x)); }

KERNEL(geqrf) {
    Shared &shared = shared_as<Shared>();
    Notes own, &notes = shared.notes.pick(own);

    shared.stage.fetch(share, task.source, m, n);
    await_tiles();
    Registers a;
    shared.stage.load(a, share, task.source, m, n);

    EACH_STEP(k, base, K, depth, GROUP * STEP) {
        const Span rows = span_of<TEAM_ROWS>(base, GROUP * STEP), cols = span_of<TEAM_COLS>(base, GROUP * STEP);
        const int p0 = rows.first, q0 = cols.first;
        Column &published = notes.reflectors[k & 1];
        auto in_tail = [&](int p) { return has_row(p) && (p > rows.last || row_of(p) > k); };
        if (wave_holds_col(k)) {
            T column[P];
            EACH_P(p, p0) column[p] = a[p][q0];
            EACH_LATER(q, cols, Q) EACH_P(p, p0) replace_if(col_of(q) == k, column[p], a[p][q]);
            T head = column[p0];
            EACH_LATER(p, rows, P) replace_if(row_of(p) == k, head, column[p]);
            const Reflector h = make_reflector<TEAM_ROWS>(from_lane<TEAM_ROWS>(head, k % TEAM_ROWS), [&](auto visit) {
                EACH_P(p, p0) if (in_tail(p)) visit(column[p]);
            });
            if (team_col() == k % TEAM_COLS) {
                EACH_P(p, p0) {
                    if (in_tail(p)) column[p] = h(column[p]);
                    published(team_row(), p) = in_tail(p) ? column[p] : T(row_of(p) == k);
                    if (p <= rows.last && row_of(p) == k) {
                        column[p] = h.beta;
                        shared.tau(k) = h.tau;
                    }
                    replace_if(GROUP == 1 || col_of(q0) == k, a[p][q0], column[p]);
                }
                EACH_LATER(q, cols, Q) EACH_P(p, p0) replace_if(col_of(q) == k, a[p][q], column[p]);
            }
        }
        team_sync();
        T v[P];
        EACH_P(p, p0) v[p] = published(team_row(), p);
        reflect(a, v, conjugate(shared.tau(k)), rows, k, {q0 + (TEAM_COLS == 1), cols.last}, k + 1);
    }

    EACH_Q(q, 0) EACH_P(p, 0) if (holds_row(m, p) && holds_col(n, q)) shared.stage.at(share, task.a, row_of(p), col_of(q)) = a[p][q];
    shared.stage.flush(share, task.a, m, n);
    shared.tau.flush(share, task.tau, depth);
}

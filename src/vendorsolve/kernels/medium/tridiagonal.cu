// Householder reduction of a Hermitian matrix, given in full, to tridiagonal form. resident.cuh says who has what.
//
// At each step the blocks exchange their parts of the product, and the next column. They synchronise three times.
#include "medium/resident.cuh"

// Step k's reflector goes to column k + 1 of `reflectors`, which is laid out like the matrix, and to tau(k + 1).
// A matrix whose `wanted` is 0 is left alone.
struct Task { Phase phase; View<T> reflectors, tau; View<R> d, e; View<int> wanted; };

INLINE void reduce(const Task &t, i64 b) {
    Shared &s = shared_as<Shared>();
    Columns own(t.phase, b);
    const int packs = own.packs, count = t.phase.count;
    Pack *const v = own.take_room(packs), *const w = own.take_room(packs), *const x = own.take_room(packs);
    Group *const partial = own.take_room<Group>(own.groups << own.log_slices);

    own.load();
    EACH_OWN_PACK(i, own) v[i] = w[i] = {};
    if (blockIdx.x == 0 && threadIdx.x == 0) t.d(b) = real_part(t.phase.a(b));
    keep_tail(own, x, 1, [&](int i) { return own.matrix[i]; });

    UNROLL_BY(1) for (int k = 0;; k++) {
        const int next = k + 1;
        if (k < count) own.start_at(next);
        own.update_and_multiply(v, w, x, partial, k % 2, [&](int group, Group &of_v, Group &of_w) {
            of_v = reinterpret_cast<const Group *>(w)[own.in_matrix(group)];
            of_w = reinterpret_cast<const Group *>(v)[own.in_matrix(group)];
            EACH_OF_GROUP(j) {
                of_v.at[j] = conjugate(of_v.at[j]);
                of_w.at[j] = conjugate(of_w.at[j]);
            }
        });
        __syncthreads();
        if (k == count) break;

        // Of the block's own columns, in packs.
        auto product = [&](int i) {
            const Pack *const terms = reinterpret_cast<const Pack *>(partial + (i / GROUP_PACKS << own.log_slices)) + i % GROUP_PACKS;
            Pack sum = terms[0];
            UNROLL_BY(1) for (int slice = 1; slice < 1 << own.log_slices; slice++) add(sum, terms[slice * GROUP_PACKS]);
            return sum;
        };
        const bool has_next = own.has(next);
        const Pack *const next_column = own.column(own.first, next % GROUP);
        const Mail mail(t.phase.mail + b * 4 * packs, 2 * packs, k);
        if (gridDim.x > 1) {
            // The last threads send the product, since the first may have the column to send.
            UNROLL_BY(1) for (int i = own.first * GROUP_PACKS + (blockDim.x - 1 - threadIdx.x); i < own.groups * GROUP_PACKS; i += blockDim.x)
                mail.send(own.in_matrix(i / GROUP_PACKS) * GROUP_PACKS + i % GROUP_PACKS, product(i));
            if (has_next) EACH_OWN_PACK(i, own) mail.send(packs + i, next_column[i]);
        }

        // With the reflector v, w becomes A v, and x the next column.
        const bool has_rows = own.top + threadIdx.x < packs;
        const Householder h = has_rows ? Householder(s.head, s.squares.total()) : Householder(0, 0);
        R overlap = 0;
        EACH_OWN_PACK(i, own) {
            const Pack reflector = reflector_from(x[i], i, next, h);
            Pack got[2];
            if (gridDim.x > 1) mail.receive({i, packs + i}, got);
            else {
                got[0] = product(i);
                got[1] = next_column[i];
            }
            EACH_OF_PACK(e) {
                got[0].at[e] = i * PACK + e < next ? T(0) : plus_product(got[1].at[e], got[0].at[e], h.factor);
                overlap += real_part(conjugate(reflector.at[e]) * got[0].at[e]);
                if (i * PACK + e == next) s.lead = got[0].at[e];
            }
            v[i] = reflector;
            w[i] = got[0];
            x[i] = got[1];
            if (has_next && t.reflectors.data) reinterpret_cast<Pack *>(&t.reflectors(b, 0, next))[i] = reflector;
        }
        s.products.post(overlap);
        __syncthreads();

        // The update is A - v w' - w v'. Only the next column gets it now.
        const R of_v = has_rows ? squared(h.tau) * s.products.total() / -2 : 0;
        const T lead = plus_product(T(of_v), h.tau, s.lead);
        if (has_next && threadIdx.x == 0) {
            t.d(b, next) = real_part(own.element(own.first, next % GROUP, next)) - 2 * real_part(lead);
            t.e(b, k) = h.beta;
            t.tau(b, next) = h.tau;
        }
        keep_tail(own, x, next + 1, [&](int i) {
            const Pack own_v = v[i];
            Pack own_w = w[i], column = x[i];
            EACH_OF_PACK(e) {
                own_w.at[e] = plus_product(own_v.at[e] * of_v, h.tau, own_w.at[e]);
                column.at[e] = plus_product(column.at[e], -own_v.at[e], conjugate(lead)) - own_w.at[e];
            }
            w[i] = own_w;
            return column;
        });
    }
    own.store();
}

KERNEL(tridiagonalise) {
    Shared &s = shared_as<Shared>();
    s.squares.clear();
    s.products.clear();
    UNROLL_BY(1) for (i64 b = blockIdx.y; b < t.phase.batch; b += gridDim.y) {
        __syncthreads();
        if (!t.wanted.data || t.wanted(b)) reduce(t, b);
    }
}

// Householder reduction of a matrix with no more columns than rows to upper bidiagonal form. resident.cuh says who has what.
//
// A block has whole columns, so it reflects them from the left by itself. The reflection from the right needs a sum
// over all columns, for which a second pass reads them. The blocks exchange that sum, and the next column.
#include "medium/resident.cuh"

// Step k's reflectors go to column k of `left`, which is laid out like the matrix, and conjugated to column k + 1 of
// `right`. In the second pass, 2^log_span threads share the rows of a group. A matrix whose `wanted` is 0 becomes the identity.
struct Task { Phase phase; i64 log_span; View<T> left, left_tau, right, right_tau; View<R> d, e; View<int> wanted; };

constexpr int AT_ONCE = 4;  // the blocks whose terms one thread waits for

// A mailbox has a vector from each block, then their sum, and then the next column. With few blocks each adds up all
// the vectors; with more, each adds up some of the rows, and sends those on.
struct Exchange {
    Mail mail;
    int packs;

    INLINE int sum_slot(int i) const { return gridDim.x * packs + i; }
    INLINE int column_slot(int i) const { return sum_slot(i) + packs; }

    // Adds the terms of AT_ONCE blocks from `block` on. With WITH_COLUMN it also returns the column's pack.
    template <bool WITH_COLUMN> INLINE Pack add_terms(Pack &sum, int i, int block) const {
        int slots[AT_ONCE + WITH_COLUMN];
        Pack got[AT_ONCE + WITH_COLUMN];
        UNROLL for (int c = 0; c < AT_ONCE + WITH_COLUMN; c++) slots[c] = c < AT_ONCE ? smaller(block + c, int(gridDim.x) - 1) * packs + i : column_slot(i);
        mail.receive(slots, got);
        UNROLL for (int c = 0; c < AT_ONCE; c++) if (block + c < gridDim.x) add(sum, got[c]);
        return got[AT_ONCE + WITH_COLUMN - 1];
    }

    // 2^log_lanes lanes add up each pack from `first` to `end`.
    INLINE void send_sums(int first, int end, int log_lanes) const {
        const int lanes = 1 << log_lanes, lane = threadIdx.x & (lanes - 1);
        UNROLL_BY(1) for (int i = first + (threadIdx.x >> log_lanes); wave_ballot(i < end); i += blockDim.x >> log_lanes) {
            Pack sum = {};
            UNROLL_BY(1) for (int block = lane * AT_ONCE; i < end && block < gridDim.x; block += lanes * AT_ONCE) add_terms<false>(sum, i, block);
            UNROLL_BY(1) for (int mask = lanes / 2; mask; mask /= 2) EACH_OF_PACK(e) sum.at[e] = sum.at[e] + shuffle_xor(sum.at[e], mask);
            if (i < end && lane == 0) mail.send(sum_slot(i), sum);
        }
    }

    INLINE void receive(int i, Pack &sum, Pack &column) const {
        if (gridDim.x <= AT_ONCE) {
            column = add_terms<true>(sum = {}, i, 0);
        } else {
            Pack got[2];
            mail.receive({sum_slot(i), column_slot(i)}, got);
            sum = got[0];
            column = got[1];
        }
    }
};

INLINE void reduce(const Task &t, i64 b) {
    Shared &s = shared_as<Shared>();
    Columns own(t.phase, b);
    const int packs = own.packs, count = t.phase.count, cols = t.phase.cols, log_span = t.log_span;
    Pack *const u = own.take_room(packs), *const x = own.take_room(packs), *const y = own.take_room(larger<int>(packs, blockDim.x));
    Group *const partial = own.take_room<Group>(own.groups << own.log_slices);
    // Column j still has to lose u * of_u[j] + y * of_y[j].
    T *const of_u = own.take_room<Group>(own.groups)->at, *const of_y = own.take_room<Group>(own.groups)->at;
    auto weigh = [&](int group, Group &first, Group &second) {
        first = reinterpret_cast<const Group *>(of_u)[group];
        second = reinterpret_cast<const Group *>(of_y)[group];
    };
    // Calls visit(the column's number in the block, and in the matrix).
    auto each_column = [&](auto visit) {
        UNROLL_BY(1) for (int c = own.first * GROUP + threadIdx.x; c < own.groups * GROUP; c += blockDim.x) visit(c, own.in_matrix(c / GROUP) * GROUP + c % GROUP);
    };
    const int summed = ceil_div(packs, gridDim.x);
    int log_lanes = 0;
    while (AT_ONCE << log_lanes < gridDim.x && 1 << log_lanes < WAVE) log_lanes++;

    own.load();
    EACH_OWN_PACK(i, own) u[i] = y[i] = {};
    each_column([&](int c, int) { of_u[c] = of_y[c] = 0; });
    keep_tail(own, x, 0, [&](int i) { return own.matrix[i]; });

    UNROLL_BY(1) for (int k = 0;; k++) {
        const int next = k + 1;
        own.start_at(k);
        own.update_and_multiply(u, y, x, partial, true, weigh);
        __syncthreads();
        if (k == count) break;

        // From the left. For now `of_y` gets the conjugate of row k, past the element beside the diagonal.
        const bool has_work = own.top + threadIdx.x < packs || own.first * GROUP + threadIdx.x < own.groups * GROUP;
        const Householder h = has_work ? Householder(s.head, s.squares.total()) : Householder(0, 0);
        each_column([&](int c, int j) {
            const Group *const terms = partial + (c / GROUP << own.log_slices);
            T product = 0;
            UNROLL_BY(1) for (int slice = 0; slice < 1 << own.log_slices; slice++) product = product + terms[slice].at[c % GROUP];
            const T in_row = own.element(c / GROUP, c % GROUP, k), lost = conjugate(h.tau) * (in_row + conjugate(product * h.factor));
            of_u[c] = j > k ? lost : T(0);
            of_y[c] = j > next ? conjugate(in_row - lost) : T(0);
            if (j != k) return;
            // The head may have been rounded in the mail, and a diagonal matrix should keep its exact answer.
            t.d(b, k) = is_zero(h.factor) ? copysign(Householder(in_row, 0).beta, h.beta) : h.beta;
            t.left_tau(b, k) = h.tau;
        });
        EACH_OWN_PACK(i, own) {
            const Pack reflector = u[i] = reflector_from(x[i], i, k, h);
            if (own.has(k) && t.left.data) reinterpret_cast<Pack *>(&t.left(b, 0, k))[i] = reflector;
        }
        if (next == cols) return;
        __syncthreads();

        // The reflected columns times that row. Row k of this product is the sum of the row's squares.
        const int slice = threadIdx.x >> log_span, slices = blockDim.x >> log_span;
        UNROLL_BY(1) for (int i = own.top + (threadIdx.x & ((1 << log_span) - 1)); i < packs; i += 1 << log_span) {
            const Pack own_u = u[i];
            Pack sum = {};
            own.each_group(slice, slices, [&](int group, const Pack *columns, auto step) {
                Group lost, row;
                weigh(group, lost, row);
                Pack a[GROUP];
                EACH_OF_GROUP(j) a[j] = columns[j * step + i];
                EACH_OF_GROUP(j) EACH_OF_PACK(e) sum.at[e] = plus_product(sum.at[e], plus_product(a[j].at[e], -own_u.at[e], lost.at[j]), row.at[j]);
            });
            y[(slice << log_span) + i] = sum;
        }
        __syncthreads();

        auto own_sum = [&](int i) {
            Pack sum = y[i];
            UNROLL_BY(1) for (int other = 1; other < slices; other++) add(sum, y[(other << log_span) + i]);
            return sum;
        };
        const int next_group = own.first + (own.in_matrix(own.first) < next / GROUP);
        auto next_column = [&](int i) {
            Pack column = own.column(next_group, next % GROUP)[i];
            const Pack own_u = u[i];
            EACH_OF_PACK(e) column.at[e] = plus_product(column.at[e], -own_u.at[e], of_u[next_group * GROUP + next % GROUP]);
            return column;
        };
        const int mailbox = (gridDim.x + 2) * packs;
        const Exchange exchange = {Mail(t.phase.mail + b * 2 * mailbox, mailbox, k), packs};
        if (gridDim.x > 1) EACH_OWN_PACK(i, own) {
            exchange.mail.send(blockIdx.x * packs + i, own_sum(i));
            if (own.in_matrix(next_group) == next / GROUP) exchange.mail.send(exchange.column_slot(i), next_column(i));
        }
        if (gridDim.x > AT_ONCE) exchange.send_sums(larger<int>(blockIdx.x * summed, own.top), smaller<int>((blockIdx.x + 1) * summed, packs), log_lanes);
        EACH_OWN_PACK(i, own) {
            Pack sum, column;
            if (gridDim.x > 1) exchange.receive(i, sum, column);
            else {
                sum = own_sum(i);
                column = next_column(i);
            }
            EACH_OF_PACK(e) if (i * PACK + e == k) {
                s.lead = column.at[e];
                s.row_squares = real_part(sum.at[e]);
            }
            y[i] = sum;
            x[i] = column;
        }
        __syncthreads();

        // From the right. Only the next column gets the update now.
        const Householder g = has_work ? Householder(conjugate(s.lead), s.row_squares) : Householder(0, 0);
        each_column([&](int c, int j) {
            const T element = of_y[c] = j == next ? T(1) : conjugate(of_y[c] * g.factor);
            if (t.right.data && j < cols) t.right(b, j, next) = element;
            if (j == next) {
                t.e(b, k) = g.beta;
                t.right_tau(b, next) = conjugate(g.tau);
            }
        });
        keep_tail(own, x, next, [&](int i) {
            Pack sum = y[i], column = x[i];
            EACH_OF_PACK(e) {
                sum.at[e] = i * PACK + e < next ? T(0) : g.tau * plus_product(column.at[e], sum.at[e], g.factor);
                column.at[e] = column.at[e] - sum.at[e];
            }
            y[i] = sum;
            return column;
        });
    }
    own.store();
}

KERNEL(bidiagonalise) {
    shared_as<Shared>().squares.clear();
    UNROLL_BY(1) for (i64 b = blockIdx.y; b < t.phase.batch; b += gridDim.y) {
        __syncthreads();
        if (!t.wanted.data || t.wanted(b)) reduce(t, b);
        else if (blockIdx.x == 0) UNROLL_BY(1) for (int k = threadIdx.x; k < t.phase.count; k += blockDim.x) {
            t.d(b, k) = 1;
            t.e(b, k) = 0;
        }
    }
}

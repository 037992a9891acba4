// Householder QR of a tall panel of at most WIDTH columns, over the blocks of a cooperative launch.
//
// A thread has HELD rows of one column in its registers, and a group of WIDTH threads has those rows of all. A step needs
// its column's product with every other, and gets them from one exchange. Those with earlier columns give V'V.
#include "common/reflector.cuh"
#include "common/shared.cuh"
#include "common/sync.cuh"
#include "medium/householder.cuh"

constexpr int GROUPS = THREADS / WIDTH, ROWS = GROUPS * HELD, PARTS = 1 + COMPLEX, IN_FLIGHT = 4;
// A tail whose squares may have underflowed is scaled by 2^LIFT, and summed again. One that stays small is all zeros.
constexpr int LIFT = REAL_BYTES == 4 ? 64 : 500, MOST_LIFTS = 2, TURNS = 1 + WIDTH * (1 + MOST_LIFTS);

struct alignas(16) Piece { T at[HELD]; };

struct Shared {
    T tile[WIDTH][ROWS + 1];
    Piece tails[2][GROUPS];
    T parts[GROUPS][WIDTH], joined[GROUPS][WIDTH], own_heads[WIDTH], heads[WIDTH];
};

// The panel is not wider than tall. Beside LAPACK's packed result, it writes the reflectors `v` in full,
// and the part of V'V below the diagonal. `mail` starts as zeros: for each matrix and turn, a row for each block and one more.
struct Task { i64 rows, cols; View<T> a, tau, v, overlaps; Bits *mail; };

INLINE int column() { return threadIdx.x % WIDTH; }
INLINE int group() { return threadIdx.x / WIDTH; }

template <class Join> INLINE T joined(const T (&parts)[GROUPS][WIDTH], int j, Join join) {
    T total = parts[0][j];
    UNROLL for (int g = 1; g < GROUPS; g++) total = join(total, parts[g][j]);
    return total;
}

// Gives every block the same `joined` from all threads' parts, and the first block's `own_heads` as its `heads`.
template <class Join> INLINE void exchange(const Task &t, Shared &s, int turn, T part, Join join) {
    const int blocks = gridDim.x;
    Bits *const mail = t.mail + ((i64(blockIdx.y) * TURNS + turn) * (blocks + 1) * WIDTH + column()) * PARTS;
    auto publish = [&](int row, T x) {
        publish_number(mail[row * WIDTH * PARTS], real_part(x));
        if (COMPLEX) publish_number(mail[row * WIDTH * PARTS + COMPLEX], imaginary_part(x));
    };
    s.parts[group()][column()] = part;
    __syncthreads();
    if (group() == 0) publish(blockIdx.x, joined(s.parts, column(), join));
    if (group() == 1 && blockIdx.x == 0) publish(blocks, s.own_heads[column()]);

    T total = 0;
    UNROLL_BY(1) for (int first = group(); first <= blocks; first += IN_FLIGHT * GROUPS) {
        R found[IN_FLIGHT][PARTS];
        for (bool has_all = false; !has_all; before_polling_again()) {
            has_all = true;
            UNROLL for (int c = 0; c < IN_FLIGHT; c++) if (first + c * GROUPS <= blocks)
                UNROLL for (int p = 0; p < PARTS; p++) has_all &= read_number(mail[(first + c * GROUPS) * WIDTH * PARTS + p], found[c][p]);
        }
        UNROLL for (int c = 0; c < IN_FLIGHT; c++) {
            if (first + c * GROUPS < blocks) total = join(total, make(found[c][0], found[c][COMPLEX]));
            if (first + c * GROUPS == blocks) s.heads[column()] = make(found[c][0], found[c][COMPLEX]);
        }
    }
    s.joined[group()][column()] = total;
    __syncthreads();
}

// For a tail that was lifted by 2^lifted, and whose squares then have this sum. The head is lifted as far as is safe.
INLINE Reflector reflector_of(T head, R sum, int lifted) {
    const int common = lifted && !is_zero(head) ? smaller(lifted, LIFT - excess_exponent(from_bits(peak_bits(head)), 0)) : lifted;
    // Beside a far larger head the tail may vanish, but only one of zeros goes unreflected.
    const R norm = sum == 0 ? R(0) : lifted ? larger(scalbn(sqrt(sum), common - lifted), SMALLEST_NORMAL) : sqrt(sum);
    Reflector h = make_reflector<1>(shifted(head, common), [&](auto visit) { visit(T(norm)); });
    if (lifted) h.beta = scalbn(h.beta, -common);
    if (lifted) h.scale = scalbn(h.scale, common - lifted);
    return h;
}

#define EACH_HELD(i) UNROLL for (int i = 0; i < HELD; i++)

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 1) vs_factor_tall_qr(const Task t) {
    Shared &s = shared_as<Shared>();
    const i64 b = blockIdx.y;
    const int cols = t.cols, top = blockIdx.x * ROWS, rows = smaller<int>(t.rows - top, ROWS), j = column();
    const int first = top + group() * HELD;
    auto each_element = [&](const View<T> &view, auto visit) {  // in an order that coalesces
        const bool down = runs_down(view);
        UNROLL_BY(8) for (int at = threadIdx.x; at < WIDTH * ROWS; at += THREADS) {
            const int row = down ? at % ROWS : at / WIDTH, col = down ? at / ROWS : at % WIDTH;
            if (row < rows && col < cols) visit(view(b, top + row, col), s.tile[col][row], top + row - col);
        }
    };
    each_element(t.a, [](T &element, T &kept, int) { copy_async(kept, element); });
    await_copies();
    __syncthreads();

    T x[HELD], *const own = &s.tile[j][group() * HELD];
    Bits peak = 0;
    EACH_HELD(i) {
        x[i] = j < cols && first + i < top + rows ? own[i] : T(0);
        peak = larger(peak, peak_bits(x[i]));
    }
    int turn = 0;
    auto larger_peak = [](T p, T q) { return peak_bits(p) > peak_bits(q) ? p : q; };
    exchange(t, s, turn++, T(from_bits(peak)), larger_peak);
    const Scale scale = scale_into_range(peak_bits(joined(s.joined, j, larger_peak)));
    EACH_HELD(i) x[i] = x[i] * nudged(scale.down, noise_bits(first + i / 32, t.rows + j) >> i % 32 & 1 && first + i > j);

    auto plus = [](T p, T q) { return p + q; };
    T own_factor = 0;  // the tail stays in the registers, and is this times its reflector's
    R own_beta = 0;
    UNROLL_BY(1) for (int k = 0; k < cols; k++) {
        Piece &tail = s.tails[k % 2][group()];
        const int head_at = k - first;
        const bool has_head = 0 <= head_at && head_at < HELD;
        R sum;
        int lifted = 0;
        UNROLL_BY(1) for (;; lifted += LIFT) {
            if (j == k && head_at < 0) EACH_HELD(i) tail.at[i] = x[i];
            else if (j == k) EACH_HELD(i) tail.at[i] = i > head_at ? x[i] : T(0);
            if (has_head) EACH_HELD(i) if (i == head_at) s.own_heads[j] = x[i];
            __syncthreads();
            T products[4] = {};
            EACH_HELD(i) products[i % 4] = plus_product(products[i % 4], conjugate(tail.at[i]), x[i]);
            exchange(t, s, turn++, (products[0] + products[1]) + (products[2] + products[3]), plus);
            sum = real_part(joined(s.joined, k, plus));
            if (!(sum < SMALLEST_SAFE_SUM) || lifted == MOST_LIFTS * LIFT) break;
            if (j == k) EACH_HELD(i) x[i] = x[i] * (i > head_at ? scalbn(R(1), LIFT) : R(1));
        }

        const Reflector h = reflector_of(s.heads[k], sum, lifted);
        const T factor = h(T(1)), overlap = plus_product(s.heads[j], conjugate(factor), joined(s.joined, j, plus));
        const T weight = -conjugate(h.tau) * overlap, of_tail = factor * weight;
        if (j > k) EACH_HELD(i) x[i] = plus_product(x[i], tail.at[i], of_tail);
        if (j > k && has_head) EACH_HELD(i) x[i] = i == head_at ? x[i] + weight : x[i];
        if (j == k) {
            own_factor = factor;
            own_beta = h.beta;
        }
        if (first == 0 && j < k) t.overlaps(b, k, j) = overlap * own_factor;
        if (first == 0 && j == k) t.tau(b, k) = h.tau;
    }

    EACH_HELD(i) own[i] = first + i > j ? x[i] * own_factor : (first + i == j ? T(own_beta) : x[i]) * scale.up;
    __syncthreads();
    each_element(t.a, [](T &element, T kept, int) { element = kept; });
    each_element(t.v, [](T &element, T kept, int below) { element = below > 0 ? kept : T(below == 0); });
}

// Factors a tall panel of at most WIDTH columns with partial pivoting, over the blocks of a cooperative launch.
//
// A thread has one row in its registers, and tracks where LAPACK's swaps would have put it. At each step every block
// publishes its best row, and all pick the same winner. Multipliers wait in shared memory until their rows' places are known.
#include "common/sync.cuh"
#include "medium/lines.cuh"

constexpr int WAVES = THREADS / WAVE, IN_FLIGHT = 2;

// `line` has the elements after the pivot, and in its last place the pivot. `from_end` is 0 if there is no row.
struct Candidate {
    Line line;
    u64 size, from_end;
};
constexpr int LETTER = sizeof(Candidate) / sizeof(Words);

// A candidate from each block follows it.
struct Shared {
    Tile tile;
    int places[THREADS];
    Candidate of_waves[WAVES];
};

// The panel starts at row and column `first` of the matrix, and is not wider than tall. `mail` has a letter for each
// matrix, step and block, and starts as zeros.
struct Task { i64 rows, cols, first; View<T> a; View<int> ipiv, info; Words *mail; };

// The largest, and of those the first in place. Every lane of the wavefront gets it.
INLINE const Candidate &best_of(const Candidate *candidates, int count) {
    Bits largest = 0;
    unsigned key = 0;
    UNROLL_BY(1) for (int at = threadIdx.x % WAVE; at < count; at += WAVE) {
        const Bits size = candidates[at].size;
        const unsigned own = unsigned(candidates[at].from_end) * MOST_BLOCKS + at;
        key = size > largest ? own : size == largest ? larger(key, own) : key;
        largest = larger(largest, size);
    }
    return candidates[lanes_max<WAVE>(largest == lanes_max<WAVE>(largest) ? key : 0u) % MOST_BLOCKS];
}

INLINE void nominate(Candidate &candidate, const T (&x)[WIDTH], int live, unsigned from_end) {
    const Bits size = from_end ? peak_bits(magnitude(x[0])) : 0, largest = lanes_max<WAVE>(size);
    const unsigned first = lanes_max<WAVE>(size == largest ? from_end : 0u);
    if (first ? from_end != first : threadIdx.x % WAVE) return;
    UNROLL for (int j = 1; j < WIDTH; j++) if (j < live) candidate.line.at[j - 1] = x[j];
    candidate.line.at[WIDTH - 1] = x[0];
    candidate.size = largest;
    candidate.from_end = first;
}

INLINE void exchange(Words *mail, const Candidate *of_waves, Candidate *of_blocks) {
    static_assert(LETTER <= WAVE, "a wavefront sends a letter at once");
    if (threadIdx.x < WAVE) {
        const Words *const best = reinterpret_cast<const Words *>(&best_of(of_waves, WAVES));
        if (threadIdx.x < LETTER) publish_words(mail[blockIdx.x * LETTER + threadIdx.x], best[threadIdx.x]);
    }
    const int total = gridDim.x * LETTER;
    UNROLL_BY(1) for (int first = threadIdx.x; first < total; first += IN_FLIGHT * THREADS) {
        Words words[IN_FLIGHT];
        for (bool has_all = false; !has_all; before_polling_again()) {
            has_all = true;
            UNROLL for (int c = 0; c < IN_FLIGHT; c++) if (first + c * THREADS < total) has_all &= read_words(mail[first + c * THREADS], words[c]);
        }
        UNROLL for (int c = 0; c < IN_FLIGHT; c++) if (first + c * THREADS < total) reinterpret_cast<Words *>(of_blocks)[first + c * THREADS] = words[c];
    }
}

extern "C" __global__ void LAUNCH_BOUNDS(THREADS, 1) vs_factor_tall_panel(const Task t) {
    Shared &s = shared_as<Shared>();
    Candidate *const of_blocks = shared_after<Shared, Candidate>();
    const i64 b = blockIdx.y;
    const int rows = t.rows, cols = t.cols, top = blockIdx.x * THREADS;
    each_element(transposed(t.a), b, cols, smaller(rows - top, THREADS), top, [&](int k, int line, T &element) {
        copy_async(s.tile[k][line], element);
    });
    await_copies();
    __syncthreads();
    const int own = top + threadIdx.x;
    int place = own < rows ? own : -1, info = 0;
    T x[WIDTH];
    UNROLL for (int k = 0; k < WIDTH; k++) x[k] = place >= 0 && k < cols ? s.tile[k][threadIdx.x] : T(0);

    EACH_STEP(k, live, cols) {
        nominate(s.of_waves[threadIdx.x / WAVE], x, live, place >= k ? rows - place : 0);
        __syncthreads();
        exchange(t.mail + (b * cols + k) * gridDim.x * LETTER, s.of_waves, of_blocks);
        __syncthreads();

        const Candidate &winner = best_of(of_blocks, gridDim.x);
        const int won = rows - int(winner.from_end);
        const T pivot = winner.line.at[WIDTH - 1], multiplier = divide_by(is_zero(pivot) ? T(1) : pivot)(x[0]);
        s.tile[k][threadIdx.x] = multiplier;
        eliminate(x, live, -multiplier, winner.line);
        place = place == won ? k : place == k ? won : place;
        if (is_zero(pivot) && !info) info = t.first + k + 1;
        // Every block has sent a letter, and so has loaded the row that this overwrites.
        if (blockIdx.x == 0 && threadIdx.x < cols - k) t.a(b, k, k + threadIdx.x) = winner.line.at[(threadIdx.x + WIDTH - 1) % WIDTH];
        if (blockIdx.x == 0 && threadIdx.x == 0) t.ipiv(b, t.first + k) = t.first + won + 1;
    }

    s.places[threadIdx.x] = place;
    __syncthreads();
    const int k = threadIdx.x % WIDTH;
    UNROLL_BY(8) for (int line = threadIdx.x / WIDTH; line < THREADS; line += THREADS / WIDTH)
        if (k < smaller(cols, s.places[line])) t.a(b, s.places[line], k) = s.tile[k][line];
    if (blockIdx.x == 0 && threadIdx.x == 0 && (!t.first || !t.info(b))) t.info(b) = info;
}

// Runs a CUDA kernel on the host. Each thread of a block is a fibre that runs until it must wait. Blocks take turns
// at running their threads forwards and backwards, so a missing barrier shows as a wrong result. A fence lets other
// threads run. The blocks of a kernel that includes common/sync.cuh are interleaved, so a missing wait shows too.
#pragma once
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__ inline  // so that only the kernels that are simulated are compiled
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// C++'s <math.h> would take longer to compile than most kernels.
#define FOR_REALS(Result, name, parameters, ...)                                          \
    namespace singles { typedef float X; inline Result name parameters { return __builtin_##name##f(__VA_ARGS__); } } \
    namespace doubles { typedef double X; inline Result name parameters { return __builtin_##name(__VA_ARGS__); } }   \
    using singles::name, doubles::name;
FOR_REALS(X, atan2, (X y, X x), y, x)
FOR_REALS(X, copysign, (X x, X y), x, y)
FOR_REALS(X, fabs, (X x), x)
FOR_REALS(X, fmax, (X x, X y), x, y)
FOR_REALS(X, fmin, (X x, X y), x, y)
FOR_REALS(X, fma, (X x, X y, X z), x, y, z)
FOR_REALS(int, ilogb, (X x), x)
#define nan __builtin_nan
FOR_REALS(X, rint, (X x), x)
FOR_REALS(X, scalbn, (X x, int by), x, by)
FOR_REALS(X, sqrt, (X x), x)
FOR_REALS(X, log, (X x), x)

struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, blockDim, gridDim;
__align__(16) char shared_memory[256 << 10];

namespace simulator {
constexpr int MOST_THREADS = 1024, GUARD = 1024;
constexpr int STACK = (128 << 10) + 320;  // not a power of two, or the tops of all stacks would share a few cache sets
constexpr int MOST_TOGETHER = 16;  // blocks along x, in a cooperative launch
constexpr int INTERLEAVED = 3;     // blocks, in any other launch whose blocks wait for each other
enum { LAUNCH_FAILED = 719, COOPERATIVE_LAUNCH_TOO_LARGE = 720 };  // as in CUresult
struct Barrier { unsigned arrived, round; };

// Every barrier and shuffle switches fibres, and on some processors the compiler's jumps are cheaper than the C library's.
#if defined(__clang__) && !defined(__x86_64__)  // where clang lacks them
typedef jmp_buf Place;
#define MARK _setjmp
static void jump(Place to) { _longjmp(to, 1); }
#else
typedef void *Place[5];
#define MARK __builtin_setjmp
static __attribute__((noinline)) void jump(Place to) { __builtin_longjmp(to, 1); }  // it may not share a function with MARK
#endif

struct Block {
    Place fibres[MOST_THREADS];
    bool finished[MOST_THREADS], has_fibre[MOST_THREADS];
    Index index;
    unsigned left;
    Barrier all, waves[MOST_THREADS / WAVE];
    unsigned long long posted[2][MOST_THREADS];
    char *stacks, kept[sizeof shared_memory];  // its shared memory, while another block runs
};

static Place scheduler;
static Block blocks[MOST_TOGETHER], *block;
static unsigned events, shared_bytes;
static void (*body)();

static void give_way() {
    if (!MARK(block->fibres[threadIdx.x])) jump(scheduler);
}

static void wait(Barrier &barrier, unsigned members) {
    const unsigned round = barrier.round;
    events++;
    if (++barrier.arrived == members) barrier = {0, round + 1};
    do give_way();
    while (barrier.round == round);
}

// A fibre outlives its block, since starting one costs system calls.
static void start() {
    for (;;) {
        body();
        block->finished[threadIdx.x] = true, block->left--, events++;
        give_way();
    }
}

static __attribute__((noinline)) void resume() {
    static ucontext_t context;
    if (MARK(scheduler)) return;
    if (block->has_fibre[threadIdx.x]) jump(block->fibres[threadIdx.x]);
    block->has_fibre[threadIdx.x] = true;
    if (!block->stacks) block->stacks = (char *)__builtin_malloc(size_t(MOST_THREADS) * STACK);
    getcontext(&context);
    context.uc_stack.ss_sp = block->stacks + size_t(threadIdx.x) * STACK, context.uc_stack.ss_size = STACK;
    makecontext(&context, start, 0);
    setcontext(&context);
}

// Runs a block until it ends, can only wait, or has had its rounds. Returns whether it stayed within its shared memory.
static bool advance(unsigned rounds) {
    blockIdx = block->index;
    for (unsigned before = ~events; block->left && events != before && rounds--;) {
        before = events;
        for (unsigned turn = 0; turn < blockDim.x; turn++) {
            threadIdx = {blockIdx.x % 2 ? blockDim.x - 1 - turn : turn, 0, 0};
            if (!block->finished[threadIdx.x]) resume();
        }
    }
    for (int i = 0; i < GUARD; i++) if (shared_memory[shared_bytes + i] != char(0xFF)) return false;
    return true;
}

// Runs `count` blocks by turns. Returns whether they all ended well. Unless they cooperate, each first gets one round,
// in which it draws its ticket. From then on the later ones go first, and so reach what they wait for before it is done.
static bool run_together(size_t first, unsigned count, bool cooperate) {
    constexpr int PATIENCE = 100;  // turns in which threads only poll and write, which is not counted as an event
    constexpr unsigned SHORT_TURN = 8, UNLIMITED = ~0u;
    for (unsigned at = 0; at < count; at++) {
        Block &each = blocks[at];
        const size_t number = first + at;
        each.index = {unsigned(number % gridDim.x), unsigned(number / gridDim.x % gridDim.y), unsigned(number / gridDim.x / gridDim.y)};
        memset(count > 1 ? each.kept : shared_memory, 0xFF, shared_bytes + GUARD);
        memset(each.finished, 0, sizeof each.finished);
        memset(each.waves, 0, sizeof each.waves);
        each.all = {};
        each.left = blockDim.x;
    }
    for (unsigned turn = 0, idle = 0, running = count; running; turn++) {
        const unsigned before = events;
        for (unsigned at = 0; at < count; at++) {
            block = blocks + (cooperate || !turn ? at : count - 1 - at);
            if (!block->left) continue;
            if (count > 1) memcpy(shared_memory, block->kept, shared_bytes + GUARD);
            if (!advance(cooperate || count == 1 ? UNLIMITED : !turn ? 1 : block == blocks ? SHORT_TURN * turn : UNLIMITED)) return false;
            if (count > 1) memcpy(block->kept, shared_memory, shared_bytes);
            running -= !block->left;
        }
        idle = events == before ? idle + 1 : 0;
        if (idle == PATIENCE) return false;
    }
    return true;
}

// `shape` is the grid's three sizes, the block's threads, its shared bytes, and whether the launch is cooperative.
template <class Task> int launch(void (*kernel)(Task), const unsigned *shape, void **parameters) {
    static Task task;
    static void (*chosen)(Task);
    memcpy((void *)&task, parameters[0], sizeof task);
    chosen = kernel;
    body = [] { chosen(task); };
    gridDim = {shape[0], shape[1], shape[2]};
    blockDim = {shape[3], 1, 1};
    shared_bytes = shape[4];
    const bool cooperate = shape[5];
    const size_t total = size_t(gridDim.x) * gridDim.y * gridDim.z, together = cooperate ? gridDim.x : BLOCKS_WAIT ? INTERLEAVED : 1;
    if (together > MOST_TOGETHER) return COOPERATIVE_LAUNCH_TOO_LARGE;
    for (size_t first = 0; first < total; first += together)
        if (!run_together(first, together < total - first ? together : total - first, cooperate)) {
            for (unsigned each = 0; each < together; each++) memset(blocks[each].has_fibre, 0, MOST_THREADS);
            return LAUNCH_FAILED;
        }
    return 0;
}

// Every lane's value, once all of the wavefront have posted theirs.
template <class X> const unsigned long long *exchange(X x) {
    Barrier &wave = block->waves[threadIdx.x / WAVE];
    unsigned long long *board = block->posted[wave.round % 2];
    board[threadIdx.x] = 0, memcpy(board + threadIdx.x, &x, sizeof x);
    wait(wave, WAVE);
    return board + threadIdx.x / WAVE * WAVE;
}

template <class To, class From> To as(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
}

inline void __syncthreads() { simulator::wait(simulator::block->all, blockDim.x); }
inline void __syncwarp() { simulator::exchange(0); }

template <class X> X __shfl_sync(unsigned, X x, int lane, int width) {
    return simulator::as<X>(simulator::exchange(x)[threadIdx.x % WAVE / width * width + lane % width]);
}
template <class X> X __shfl_xor_sync(unsigned, X x, int mask) {
    return simulator::as<X>(simulator::exchange(x)[threadIdx.x % WAVE ^ mask]);
}
inline unsigned long long __ballot_sync(unsigned, bool holds) {
    const unsigned long long *votes = simulator::exchange(holds);
    unsigned long long mask = 0;
    for (int lane = 0; lane < WAVE; lane++) mask |= votes[lane] << lane;
    return mask;
}

#define __popcll __builtin_popcountll
template <class X> X rsqrt(X x) { return 1 / sqrt(x); }
inline unsigned __float_as_uint(float x) { return simulator::as<unsigned>(x); }
inline float __uint_as_float(unsigned x) { return simulator::as<float>(x); }
inline long long __double_as_longlong(double x) { return simulator::as<long long>(x); }
inline double __longlong_as_double(long long x) { return simulator::as<double>(x); }
template <class X> X atomicCAS(X *at, X expected, X x) { X old = *at; if (old == expected) *at = x; return old; }
template <class X> X atomicAdd(X *at, X x) { X old = *at; *at += x; return old; }
inline unsigned atomicInc(unsigned *at, unsigned most) { unsigned old = *at; *at = old >= most ? 0 : old + 1; return old; }
inline void __threadfence() { simulator::give_way(); }
template <class X> void atomicMin(X *at, X x) { if (x < *at) *at = x; }
template <class X> void atomicMax(X *at, X x) { if (x > *at) *at = x; }

#define SIMULATE(name) \
    extern "C" int run_##name(const unsigned *shape, void **parameters) { return simulator::launch(name, shape, parameters); }

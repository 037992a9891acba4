// Runs a CUDA kernel on the host. Each thread of a block is a fibre that runs until it must wait. Blocks take turns
// at running their threads forwards and backwards, so a missing barrier shows as a wrong result.
#pragma once
#include <setjmp.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// C++'s <math.h> would take longer to compile than most kernels.
#define FOR_REALS(Result, name, parameters, ...)                                          \
    namespace singles { typedef float X; inline Result name parameters { return __builtin_##name##f(__VA_ARGS__); } } \
    namespace doubles { typedef double X; inline Result name parameters { return __builtin_##name(__VA_ARGS__); } }   \
    using singles::name, doubles::name;
FOR_REALS(X, copysign, (X x, X y), x, y)
FOR_REALS(X, fabs, (X x), x)
FOR_REALS(X, fma, (X x, X y, X z), x, y, z)
FOR_REALS(int, ilogb, (X x), x)
#define nan __builtin_nan
FOR_REALS(X, rint, (X x), x)
FOR_REALS(X, scalbn, (X x, int by), x, by)
FOR_REALS(X, sqrt, (X x), x)

struct Index { unsigned x, y, z; };
static Index threadIdx, blockIdx, gridDim;
__align__(16) char shared_memory[256 << 10];

namespace simulator {
constexpr int MOST_THREADS = 1024, STACK = 128 << 10;
struct Barrier { unsigned arrived, round; };

static jmp_buf scheduler, fibres[MOST_THREADS];
static bool finished[MOST_THREADS], is_between_blocks[MOST_THREADS];
static unsigned threads, events;
static Barrier block, waves[MOST_THREADS / WAVE];
static unsigned long long posted[2][MOST_THREADS];
static void (*body)();

static void wait(Barrier &barrier, unsigned members) {
    const unsigned round = barrier.round;
    events++;
    if (++barrier.arrived == members) barrier = {0, round + 1};
    do if (!_setjmp(fibres[threadIdx.x])) _longjmp(scheduler, 1);
    while (barrier.round == round);
}

// A fibre outlives its block, since starting one costs system calls.
static void start() {
    for (;;) {
        body();
        finished[threadIdx.x] = is_between_blocks[threadIdx.x] = true, events++;
        if (!_setjmp(fibres[threadIdx.x])) _longjmp(scheduler, 1);
    }
}

static __attribute__((noinline)) void resume(bool is_new) {
    static char *stacks = (char *)__builtin_malloc(size_t(MOST_THREADS) * STACK);
    static ucontext_t context;
    if (_setjmp(scheduler)) return;
    if (!is_new) _longjmp(fibres[threadIdx.x], 1);
    getcontext(&context);
    context.uc_stack.ss_sp = stacks + size_t(threadIdx.x) * STACK, context.uc_stack.ss_size = STACK;
    makecontext(&context, start, 0);
    setcontext(&context);
}

// Returns whether every thread ended, and none wrote past its shared memory.
static bool run_block(unsigned shared_bytes, bool backwards) {
    memset(shared_memory, 0xFF, shared_bytes + 1024), memset(finished, 0, sizeof finished);
    block = {}, memset(waves, 0, sizeof waves);
    for (unsigned pass = 0, left = threads; left; pass++) {
        const unsigned before = events;
        for (unsigned turn = 0; turn < threads; turn++) {
            threadIdx = {backwards ? threads - 1 - turn : turn, 0, 0};
            if (finished[threadIdx.x]) continue;
            const bool is_new = !pass && !is_between_blocks[threadIdx.x];
            is_between_blocks[threadIdx.x] = false;
            resume(is_new);
            left -= finished[threadIdx.x];
        }
        if (events == before) return false;
    }
    for (int i = 0; i < 1024; i++) if (shared_memory[shared_bytes + i] != char(0xFF)) return false;
    return true;
}

template <class Task> int launch(void (*kernel)(Task), const unsigned *shape, void **parameters) {
    static Task task;
    static void (*chosen)(Task);
    memcpy((void *)&task, parameters[0], sizeof task);
    chosen = kernel, body = [] { chosen(task); };
    gridDim = {shape[0], shape[1], shape[2]}, threads = shape[3];
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++)
                if (!run_block(shape[4], blockIdx.x % 2)) return 719;  // CUDA_ERROR_LAUNCH_FAILED
    return 0;
}

// Every lane's value, once all of the wavefront have posted theirs.
template <class X> const unsigned long long *exchange(X x) {
    Barrier &wave = waves[threadIdx.x / WAVE];
    unsigned long long *board = posted[wave.round % 2];
    board[threadIdx.x] = 0, memcpy(board + threadIdx.x, &x, sizeof x);
    wait(wave, WAVE);
    return board + threadIdx.x / WAVE * WAVE;
}

template <class To, class From> To as(From x) { To y; memcpy(&y, &x, sizeof y); return y; }
}

inline void __syncthreads() { simulator::wait(simulator::block, simulator::threads); }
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
inline void __threadfence() {}
template <class X> void atomicMin(X *at, X x) { if (x < *at) *at = x; }
template <class X> void atomicMax(X *at, X x) { if (x > *at) *at = x; }

#define SIMULATE(name) \
    extern "C" int run_##name(const unsigned *shape, void **parameters) { return simulator::launch(name, shape, parameters); }

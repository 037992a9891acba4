// Hopper's tensor cores and bulk copies. On any other target, plain loops with the same results stand in for them.
//
// Operands lie in shared memory as cores: 8 lines of 8 float16 each, line after line. A line is a row of A or a column of
// B. A warpgroup, which is four wavefronts of 32, holds a product of 64 rows and 128 columns in its registers.
#pragma once
#include "common/platform.cuh"

#include "common/elements.cuh"

constexpr int CORE = 8, WARPGROUP = 128, GROUP_ROWS = 64, GROUP_COLS = 128, SUMS = GROUP_ROWS * GROUP_COLS / WARPGROUP;

struct alignas(16) CoreLine { unsigned pairs[CORE / 2]; };
struct Core { CoreLine lines[CORE]; };

// Where a thread's sum lies in its warpgroup's product.
INLINE int row_of(int sum) { return threadIdx.x % WARPGROUP / 32 * 16 + threadIdx.x % 32 / 4 + sum / 2 % 2 * CORE; }
INLINE int col_of(int sum) { return sum / 4 * CORE + threadIdx.x % 4 * 2 + sum % 2; }

template <class X> struct Two { X first, second; };

// TF32 is a float32 whose last 13 bits are not read. The high piece is the nearest such number, and the low one the rest.
constexpr unsigned UNREAD_BITS = (1 << 13) - 1;
INLINE unsigned high_piece(float x) { return (__float_as_uint(x) + (UNREAD_BITS + 1) / 2) & ~UNREAD_BITS; }
INLINE unsigned low_piece(float x) { return __float_as_uint(x - __uint_as_float(high_piece(x))); }

// A barrier in shared memory, which passes from phase to phase. `await` takes the parity of the phase that is to end.
struct Gate { u64 state; };

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

INLINE unsigned shared_address(const void *at) { return __cvta_generic_to_shared(at); }

INLINE unsigned to_halves(Two<float> x) {
    unsigned pair;
    asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(x.first), "f"(x.second));
    return pair;
}

INLINE Two<float> from_halves(unsigned pair) {
    Two<float> x;
    asm("{ .reg .f16 low, high; mov.b32 {low, high}, %2; cvt.f32.f16 %0, low; cvt.f32.f16 %1, high; }"
        : "=f"(x.first), "=f"(x.second) : "r"(pair));
    return x;
}

INLINE void set_up(Gate &gate, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;"
                 :: "r"(shared_address(&gate)), "r"(arrivals) : "memory");
}

INLINE void arrive(Gate &gate) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" :: "r"(shared_address(&gate)) : "memory"); }

INLINE void await(Gate &gate, unsigned parity) {
    asm volatile("{ .reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1; @!ended bra again; }"
                 :: "r"(shared_address(&gate)), "r"(parity) : "memory");
}

// From global to shared memory. It arrives at the gate once the copy has landed.
template <class E> INLINE void copy_and_arrive(E &to, const E &from, Gate &gate) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%2], %3;"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %3, [%2];"
                 :: "r"(shared_address(&to)), "l"(&from), "r"(shared_address(&gate)), "n"(sizeof(E)) : "memory");
}

// A warpgroup that only copies hands its registers to those that multiply.
template <int COUNT> INLINE void give_up_registers() { asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(COUNT)); }
template <int COUNT> INLINE void take_registers() { asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(COUNT)); }

// Products run in the background, in groups. `await_products` leaves so many of the latest groups running.
INLINE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
INLINE void end_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int LEFT> INLINE void await_products() { asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(LEFT) : "memory"); }

// Keeps the compiler from reading the sums before this point.
INLINE void settle(float (&sums)[SUMS]) {
    UNROLL for (float &sum : sums) asm volatile("" : "+f"(sum) :: "memory");
}

// The address, the step to the next core in depth, and that to the next 8 lines, all in units of 16 bytes.
template <int DEEP> INLINE u64 descriptor(const Core *cores, const Core *next) {
    return shared_address(cores) / 16 | u64((next - cores) * (sizeof(Core) / 16)) << 16 | u64(DEEP * sizeof(Core) / 16) << 32;
}

#define FOUR_SUMS(kind, at) kind(sums[at]), kind(sums[at + 1]), kind(sums[at + 2]), kind(sums[at + 3])
#define SIXTEEN_SUMS(kind, at) FOUR_SUMS(kind, at), FOUR_SUMS(kind, at + 4), FOUR_SUMS(kind, at + 8), FOUR_SUMS(kind, at + 12)
#define SUM_OPERANDS                                                                                                \
    "{%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"                                        \
    " %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"                              \
    " %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"                              \
    " %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63},"
#define MULTIPLY_HALVES(kind) asm volatile("wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16"                    \
        SUM_OPERANDS "%64, %65, %66, 1, 1, 0, 0;"                                                                   \
        : SIXTEEN_SUMS(kind, 0), SIXTEEN_SUMS(kind, 16), SIXTEEN_SUMS(kind, 32), SIXTEEN_SUMS(kind, 48)             \
        : "l"(descriptor<DEEP>(a, a + 1)), "l"(descriptor<DEEP>(b, b + 1)), "n"(int(ADDS)))

// The product of two cores' depth, which replaces the sums unless it ADDS. Each 8 lines have DEEP cores in a row.
template <int DEEP, bool ADDS> INLINE void multiply_halves(float (&sums)[SUMS], const Core *a, const Core *b) {
    if constexpr (ADDS) MULTIPLY_HALVES("+f");
    else MULTIPLY_HALVES("=f");
}

// Adds a product of one core's depth, in double precision. `a(line, pair)` and `b(line, pair)` give two numbers.
template <class A, class B> INLINE void multiply_doubles(double (&sums)[SUMS], A a, B b) {
    const int pair = threadIdx.x % 4;
    const Two<double> upper = a(row_of(0), pair), lower = a(row_of(2), pair);
    UNROLL for (int at = 0; at < SUMS; at += 4) {
        const Two<double> y = b(at / 4 * CORE + threadIdx.x % 32 / 4, pair);
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : FOUR_SUMS("+d", at)
                     : "d"(upper.first), "d"(lower.first), "d"(upper.second), "d"(lower.second), "d"(y.first), "d"(y.second));
    }
}

// What a thread has stored in shared memory becomes visible to later products.
INLINE void publish_cores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#define MULTIPLY_TF32(kind) asm volatile("wgmma.mma_async.sync.aligned.m64n128k8.f32.tf32.tf32"                     \
        SUM_OPERANDS "{%64, %65, %66, %67}, %68, %69, 1, 1;"                                                        \
        : SIXTEEN_SUMS(kind, 0), SIXTEEN_SUMS(kind, 16), SIXTEEN_SUMS(kind, 32), SIXTEEN_SUMS(kind, 48)             \
        : "r"(a[0].first), "r"(a[1].first), "r"(a[0].second), "r"(a[1].second), "l"(descriptor<DEEP>(even, odd)), "n"(int(ADDS)))

// The product of one core's depth of TF32 numbers. A thread brings a pair of each of its two rows of A. B has the
// pairs' first numbers in the cores `even`, and their second in `odd`.
template <int DEEP, bool ADDS> INLINE void multiply_tf32(float (&sums)[SUMS], const Two<unsigned> (&a)[2], const Core *even, const Core *odd) {
    if constexpr (ADDS) MULTIPLY_TF32("+f");
    else MULTIPLY_TF32("=f");
}

#else

constexpr int HALF_FRACTION = 10;
INLINE unsigned to_halves(Two<float> x) { return narrowed(x.first, HALF_FRACTION) | unsigned(narrowed(x.second, HALF_FRACTION)) << 16; }
INLINE Two<float> from_halves(unsigned pair) { return {float(widened(pair & 0xFFFF, HALF_FRACTION)), float(widened(pair >> 16, HALF_FRACTION))}; }

// The state's upper half is the arrivals of a phase, and its lower half counts all so far.
INLINE void set_up(Gate &gate, int arrivals) { gate.state = u64(arrivals) << 32; }

INLINE void arrive(Gate &gate) {
    __threadfence();
    atomicAdd(&gate.state, u64(1));
}

INLINE void await(volatile Gate &gate, unsigned parity) {
    while (unsigned(gate.state) / unsigned(gate.state >> 32) % 2 == parity) before_polling_again();
}

template <class E> INLINE void copy_and_arrive(E &to, const E &from, Gate &gate) {
    to = from;
    arrive(gate);
}

template <int COUNT> INLINE void give_up_registers() {}
template <int COUNT> INLINE void take_registers() {}
INLINE void begin_products() {}
INLINE void end_products() {}
template <int LEFT> INLINE void await_products() {}
INLINE void settle(float (&)[SUMS]) {}
INLINE void publish_cores() {}

template <class A, class B> INLINE void multiply_doubles(double (&sums)[SUMS], A a, B b) {
    UNROLL_BY(1) for (int pair = 0; pair < CORE / 2; pair++) {
        const Two<double> x[2] = {a(row_of(0), pair), a(row_of(2), pair)};
        UNROLL_BY(1) for (int at = 0; at < SUMS; at++) if (at / 2 % 2 == 0) {
            const Two<double> y = b(col_of(at), pair);
            for (int half = 0; half < 2; half++) sums[at + 2 * half] += x[half].first * y.first + x[half].second * y.second;
        }
    }
}

// As tensor cores round their sums.
INLINE float towards_zero(double sum) {
    const float nearest = sum;
    return __uint_as_float(__float_as_uint(nearest) - (fabs(double(nearest)) > fabs(sum)));
}

template <int DEEP, bool ADDS> INLINE void multiply_tf32(float (&sums)[SUMS], const Two<unsigned> (&a)[2], const Core *even, const Core *odd) {
    double exact[SUMS] = {};
    auto read = [](unsigned first, unsigned second) { return Two<double>{__uint_as_float(first & ~UNREAD_BITS), __uint_as_float(second & ~UNREAD_BITS)}; };
    auto of_a = [&](int line, int pair) { return read(shuffle(a[line != row_of(0)].first, pair, 4), shuffle(a[line != row_of(0)].second, pair, 4)); };
    auto of_b = [&](int line, int pair) { return read(even[line / CORE * DEEP].lines[line % CORE].pairs[pair], odd[line / CORE * DEEP].lines[line % CORE].pairs[pair]); };
    multiply_doubles(exact, of_a, of_b);
    UNROLL_BY(1) for (int at = 0; at < SUMS; at++) sums[at] = towards_zero(exact[at] + (ADDS ? sums[at] : 0));
}

template <int DEEP, bool ADDS> INLINE void multiply_halves(float (&sums)[SUMS], const Core *a, const Core *b) {
    double exact[SUMS] = {};
    auto numbers = [](const Core *cores) {
        return [=](int line, int pair) {
            const Two<float> x = from_halves(cores[line / CORE * DEEP].lines[line % CORE].pairs[pair]);
            return Two<double>{x.first, x.second};
        };
    };
    UNROLL_BY(1) for (int core = 0; core < 2; core++) multiply_doubles(exact, numbers(a + core), numbers(b + core));
    UNROLL_BY(1) for (int at = 0; at < SUMS; at++) sums[at] = towards_zero(exact[at] + (ADDS ? sums[at] : 0));
}

#endif

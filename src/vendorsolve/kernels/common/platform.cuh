// All that differs between NVRTC and hipRTC. WAVE is the wavefront's width.
#pragma once

#define INLINE __device__ __forceinline__
#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#define UNROLL_BY(count) PRAGMA(unroll (count))

typedef long long i64;
typedef unsigned long long u64;

#ifdef __HIP__
#define LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads)  // a second number would count wavefronts, not blocks
template <class X> INLINE X shuffle(X x, int lane, int width) { return __shfl(x, lane, width); }
template <class X> INLINE X shuffle_xor(X x, int mask) { return __shfl_xor(x, mask); }
INLINE u64 wave_ballot(bool holds) { return __ballot(holds); }
INLINE void wave_sync() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}
#else
#define LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
template <class X> INLINE X shuffle(X x, int lane, int width) { return __shfl_sync(~0u, x, lane, width); }
template <class X> INLINE X shuffle_xor(X x, int mask) { return __shfl_xor_sync(~0u, x, mask); }
INLINE u64 wave_ballot(bool holds) { return __ballot_sync(~0u, holds); }
INLINE void wave_sync() { __syncwarp(); }
#endif

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
constexpr bool HAS_WAVE_MAX = true;
INLINE unsigned wave_max(unsigned x) { return __reduce_max_sync(~0u, x); }

// Global to shared memory, through no register, so that a whole matrix can be in flight.
template <class E> INLINE void copy_async(E &to, const E &from) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;"
                 :: "r"((unsigned)__cvta_generic_to_shared(&to)), "l"(&from), "n"(sizeof(E)) : "memory");
}
INLINE void await_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// The same for 16 bytes, past the nearest cache. Such copies end in groups, of which the latest may be left in flight.
template <class E> INLINE void stream_async(E &to, const E &from) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"((unsigned)__cvta_generic_to_shared(&to)), "l"(&from) : "memory");
}
INLINE void end_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int LEFT> INLINE void await_copies_but() { asm volatile("cp.async.wait_group %0;" :: "n"(LEFT) : "memory"); }
#else
constexpr bool HAS_WAVE_MAX = false;
INLINE unsigned wave_max(unsigned x) { return x; }
template <class E> INLINE void copy_async(E &to, const E &from) { to = from; }
INLINE void await_copies() {}
template <class E> INLINE void stream_async(E &to, const E &from) { to = from; }
INLINE void end_copies() {}
template <int LEFT> INLINE void await_copies_but() {}
#endif

// To an ulp or so, where both the number and its reciprocal are normal.
#ifdef __CUDA_ARCH__
INLINE float quick_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
INLINE double quick_reciprocal(double x) {
    double rough;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
    const double error = fma(-x, rough, 1.0);
    return fma(fma(error, error, error), rough, rough);
}
INLINE float quick_inverse_root(float x) {
    float rough;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(rough) : "f"(x));
    return fma(rough / 2, fma(-x * rough, rough, 1.0f), rough);
}
INLINE double quick_inverse_root(double x) {
    double rough;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(rough) : "d"(x));
    const double error = fma(-x, rough * rough, 1.0);
    return fma(fma(error, 0.375, 0.5), error * rough, rough);
}
#else
template <class X> INLINE X quick_inverse_root(X x) { return 1 / sqrt(x); }
template <class X> INLINE X quick_reciprocal(X x) { return 1 / x; }
#endif

// Global memory that another running block writes or reads. Each word of 64 bits arrives whole, in no fixed order.
struct alignas(16) Words { u64 low, high; };
#ifdef __CUDA_ARCH__
INLINE Words load_uncached(const Words *from) {
    Words x;
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(x.low), "=l"(x.high) : "l"(from) : "memory");
    return x;
}
INLINE void store_uncached(Words *to, Words x) {
    asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" :: "l"(to), "l"(x.low), "l"(x.high) : "memory");
}
INLINE void before_polling_again() {}
#else
INLINE Words load_uncached(const volatile Words *from) { return {from->low, from->high}; }
INLINE void store_uncached(volatile Words *to, Words x) {
    to->low = x.low;
    to->high = x.high;
}
INLINE void before_polling_again() { __threadfence(); }
#endif

// Not INLINE: hipRTC evaluates constants as host code.
template <class X> constexpr X larger(X a, X b) { return a > b ? a : b; }
template <class X> constexpr X smaller(X a, X b) { return a < b ? a : b; }
constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }

// Element (b, i, j) of a batch of matrices. Steps count elements, and may be negative.
template <class E> struct View {
    E *data;
    i64 row_step, col_step, stride;

    INLINE E &operator()(i64 b, i64 i = 0, i64 j = 0) const { return data[b * stride + i * row_step + j * col_step]; }
};

template <class E> INLINE View<E> transposed(const View<E> &view) { return {view.data, view.col_step, view.row_step, view.stride}; }

// Whether neighbours in a column are nearer in memory than neighbours in a row.
template <class E> INLINE bool runs_down(const View<E> &view) {
    return larger(view.row_step, -view.row_step) < larger(view.col_step, -view.col_step);
}

// Compiles the kernels that one thread can run for the CPU, as vs_host_<DTYPE>_<name>. build_ffi.py includes this once for
// each dtype. The headers in common/ beside it take the place of the kernels' own.
#include <math.h>
#include <string.h>

// Each dtype has its own T, and so its own meaning for every inline function.
namespace DTYPE {

// What common/platform.cuh expects of a GPU compiler, for one thread.
#define WAVE 1
#define __device__
#define alignas(bytes)  // as in NumPy, a complex number is aligned only as its parts are
#define __forceinline__ inline __attribute__((always_inline))

constexpr struct { unsigned x; } threadIdx = {0};

template <class X> X __shfl_sync(unsigned, X x, int, int) { return x; }
template <class X> X __shfl_xor_sync(unsigned, X x, int) { return x; }
inline unsigned __ballot_sync(unsigned, bool holds) { return holds; }
inline void __syncwarp() {}
inline void __syncthreads() {}
inline void __threadfence() {}
template <class X> X rsqrt(X x) { return 1 / sqrt(x); }

template <class X> void atomicCAS(X *at, X expected, X x) { *at = *at == expected ? x : *at; }
template <class X> void atomicMin(X *at, X x) { *at = x < *at ? x : *at; }
template <class X> void atomicMax(X *at, X x) { *at = x > *at ? x : *at; }

template <class To, class From> To with_bits(From x) {
    To y;
    memcpy(&y, &x, sizeof y);
    return y;
}
#define __float_as_uint with_bits<unsigned>
#define __uint_as_float with_bits<float>
#define __double_as_longlong with_bits<long long>
#define __longlong_as_double with_bits<double>

#include "common/compound.cu"
#include "common/copies.cu"
#include "common/crew.cuh"
#include "common/helpers.cu"
#include "common/rotation.cuh"
#include "common/square_root.cuh"
#include "multifrontal.hpp"
#include "structured/blocks.cu"
#include "structured/inertia.cu"
#include "structured/periodic.cu"
#include "structured/unpacking.cu"

namespace schur {
constexpr int SIDE = 32;
#include "schur/equations.cu"
}

namespace update {
constexpr int THREADS = 1;
#include "structured/update.cu"
}

}

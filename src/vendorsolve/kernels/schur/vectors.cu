// The eigenvectors of a Schur form, by back substitution: a vector to a block, which is one wavefront.
#include "common/shared.cuh"
#include "small/eigenvectors.cuh"

// The lanes read along the rows of `form` for right vectors, and along its columns for left ones. A real `x` gets a
// conjugate pair in two columns, as in LAPACK. A matrix whose `wanted` is 0 is left alone.
struct Task { i64 n, are_left; View<T> form, x; View<Complex> w; View<int> wanted; };

struct Member {
    T *data;
    i64 row_step, col_step;

    INLINE T &operator()(int i, int j) const { return data[i * row_step + j * col_step]; }
};

// The block's shared memory has room for n elements.
struct InSharedMemory {
    static constexpr int SHARERS = WAVE;

    template <class Vector> static INLINE Complex get(const Vector &, int k) { return (&shared_as<Complex>())[k]; }
    template <class Vector> static INLINE void put(const Vector &, int k, Complex x) { (&shared_as<Complex>())[k] = x; }
};

extern "C" __global__ void __launch_bounds__(WAVE) vs_back_substitute(const Task task) {
    const int b = blockIdx.y, n = task.n, last = n - 1 - blockIdx.x;  // the longest start first
    if (task.wanted.data && !task.wanted(b)) return;
    const Schur<Member> t = {{&task.form(b), task.form.row_step, task.form.col_step}, n, &task.w(b), bool(task.are_left)};
    if (t.starts_pair(last)) return;
    const Eigenvector<Schur<Member>, InSharedMemory> x(t, last);
    const int column = smaller(t.place(x.top), t.place(last));
    for (int k = threadIdx.x; k < n; k += WAVE) {
        const Complex element = k <= last ? x[k] : Complex(0);
        task.x(b, t.place(k), column) = make(element.re, task.are_left ? -element.im : element.im);
        if (x.top < last) task.x(b, t.place(k), column + 1) = -element.im;
    }
}

"""Solve a sparse A x = b on bound plans: by conjugate gradients, or on the normal equations if A is not definite.

The patterns are analysed once. Every product in the loop is then one call with no arguments.
"""

import argparse
import sys
import time

import numpy as np
import scipy.sparse
from common import memory_of, read_square

import vendorsolve as vs

BLAS = {"cpu": "cblas", "cuda": "cublas", "hip": "rocblas"}


class Vectors:
    """The level 1 BLAS of a device, on addresses."""

    def __init__(self, device: vs.Device, memory, dtype: np.dtype, n: int) -> None:
        self.memory, self.dtype, self.n = memory, dtype, n
        self.blas = getattr(vs.raw, BLAS[device.kind])
        self.handle = None if device.kind == "cpu" else memory.enter_context(device.handle(BLAS[device.kind]))

    def new(self, values: np.ndarray):
        return self.memory.put(values.astype(self.dtype).tobytes())

    def scalar(self, value: float):
        return np.array([value], self.dtype) if self.handle or self.dtype.kind == "c" else value

    def dot(self, x, y) -> float:
        """The real part of xᴴ y, which is the dot product of the vectors taken as real."""
        count, result = self.n * self.dtype.itemsize // 8, np.zeros(1)
        if not self.handle:
            return self.blas.dot(float, count, x, 1, y, 1)
        self.blas.dot(float, self.handle, count, x, 1, y, 1, result)
        return result[0]

    def combine(self, alpha: float, x, beta: float, y) -> None:
        """y = alpha x + beta y"""
        first = [self.dtype, self.handle] if self.handle else [self.dtype]
        if beta != 1:
            self.blas.scal(*first, self.n, self.scalar(beta), y, 1)
        self.blas.axpy(*first, self.n, self.scalar(alpha), x, 1, y, 1)


def bound_product(device: vs.Device, memory, a):
    """Returns the function that makes `y = A x` or `y = Aᴴ x` a plan with nothing left to pass."""
    pattern = vs.Csr(*a.shape, a.nnz, a.indices.dtype)
    arrays = {"values": a.data, "rows": a.indptr.astype(a.indices.dtype), "cols": a.indices}
    matrix = {name: memory.put(array.tobytes()) for name, array in arrays.items()}

    def product(x, y, trans: str = "N") -> vs.Plan:
        plan = vs.spmv(device, a.dtype, pattern, trans=trans).bind(**matrix, x=x, y=y)
        return plan.bind(workspace=memory.reserve(plan.workspace_bytes))

    return product


def iterate(vectors: Vectors, product, b: np.ndarray, is_definite: bool, tol: float, most: int):
    """The solution and the iterations taken; None if A turns out not to be definite."""
    x, r, p, q = (vectors.new(start) for start in (0 * b, b, 0 * b, 0 * b))
    z = r if is_definite else vectors.new(0 * b)
    forward, adjoint = product(p, q), None if is_definite else product(r, z, "C")
    goal, previous = tol**2 * vectors.dot(r, r), np.inf
    for iteration in range(most + 1):
        if vectors.dot(r, r) <= goal or iteration == most:
            break
        if adjoint:
            adjoint()
        size = vectors.dot(z, z)
        vectors.combine(1, z, size / previous, p)
        forward()
        curvature, previous = vectors.dot(p if is_definite else q, q), size
        if not curvature > 0:
            if is_definite:
                return None
            break
        vectors.combine(size / curvature, p, 1, x)
        vectors.combine(-size / curvature, q, 1, r)
    return vectors.memory.get(x, vectors.dtype, vectors.n), iteration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "file", nargs="?", help="a Matrix Market file (default: Poisson's equation on a 100 x 100 grid)"
    )
    parser.add_argument("--device", help='"cpu", "cuda:0" or "hip:0" (default: the first GPU, else the CPU)')
    parser.add_argument("--tol", type=float, default=1e-8, help="of |b - A x| / |b|")
    parser.add_argument("--iterations", type=int, default=20_000, help="at most")
    options = parser.parse_args()
    device, line = (
        vs.device(options.device),
        scipy.sparse.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(100, 100)),
    )
    a = read_square(options.file) if options.file else scipy.sparse.kronsum(line, line, "csr")
    n = a.shape[0]
    b = a @ np.random.default_rng(0).standard_normal(n)

    with memory_of(device) as memory:
        vectors, product = Vectors(device, memory, a.dtype, n), bound_product(device, memory, a)
        for is_definite in (False,) if (a != a.conj().T).nnz else (True, False):
            start = time.perf_counter()
            if found := iterate(vectors, product, b, is_definite, options.tol, max(options.iterations, 0)):
                break
        seconds = time.perf_counter() - start
    x, iterations = found
    residual = np.linalg.norm(b - a @ x) / (np.linalg.norm(b) or 1)
    print(f"device     {device.name}")
    print(f"matrix     {n} x {n}, {a.nnz} entries, {a.dtype}")
    print(f"algorithm  conjugate gradients{'' if is_definite else ' on the normal equations'}, {iterations} iterations")
    print(f"time       {1000 * seconds:.1f} ms")
    print(f"residual   {residual:.2e}")
    if not residual <= 2 * options.tol:  # the updated residual drifts a little from the true one
        sys.exit(f"it did not reach {options.tol:g}: the matrix needs a preconditioner, or solve.py")


if __name__ == "__main__":
    try:
        main()
    except vs.Error as error:
        sys.exit(str(error))

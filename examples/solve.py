"""Solve A x = b through raw device pointers: by Cholesky if A is positive definite, else by LU.

A sparse file is solved sparsely. No array library touches the GPU: its memory comes from the vendor's bindings, and
plans get bare addresses.
"""

import argparse
import sys
import time

import numpy as np
import scipy.io
import scipy.sparse
from common import memory_of, read_square

import vendorsolve as vs


def solve_densely(device: vs.Device, memory, a: np.ndarray, b: np.ndarray, cholesky: bool):
    """The solution, the factorisation's `info`, a description of the method, and the seconds that it took."""
    n = len(a)
    # With source="C" a plan reads row-major input and leaves it unchanged, so it can run twice.
    if cholesky:
        factor, solve = vs.potrf(device, a.dtype, n, source="C"), vs.potrs(device, a.dtype, n, 1, source="C")
    else:
        factor, solve = vs.getrf(device, a.dtype, n, n, source="C"), vs.getrs(device, a.dtype, n, 1, source="C")
    matrix, rhs = memory.put(a.tobytes()), memory.put(b.tobytes())
    factors = [memory.reserve(a.nbytes)] + ([] if cholesky else [memory.reserve(4 * n)])
    x, info = memory.reserve(b.nbytes), memory.reserve(4)
    work = memory.reserve(max(factor.workspace_bytes, solve.workspace_bytes))

    for _ in ("warm-up", "timed"):
        start = time.perf_counter()
        factor(matrix, *factors, info, workspace=work)
        solve(rhs, *factors, x, workspace=work)
        solution = memory.get(x, a.dtype, n)
        seconds = time.perf_counter() - start
    method = f"{'Cholesky' if cholesky else 'LU'} ({factor.algorithm}, then {solve.algorithm})"
    return solution, int(memory.get(info, np.dtype(np.int32), 1)[0]), method, seconds


def solve_sparsely(device: vs.Device, memory, a: scipy.sparse.csr_array, b: np.ndarray, cholesky: bool):
    """The same, after an analysis on the host, which would serve any other values on this pattern too."""
    start = time.perf_counter()
    analysis = vs.analyse(a.indptr, a.indices, a.data, kind="cholesky" if cholesky else "lu")
    method = f"{analysis.fill} entries, after {1000 * (time.perf_counter() - start):.0f} ms of analysis"
    plan = vs.spsolve(device, a.dtype, analysis, 1)
    values, rhs = memory.put(a.data.tobytes()), memory.put(b.tobytes())
    x, info, work = (memory.reserve(size) for size in (b.nbytes, 4, plan.workspace_bytes))

    for _ in ("warm-up", "timed"):
        start = time.perf_counter()
        plan(values, rhs, x, info, workspace=work)
        solution = memory.get(x, a.dtype, len(b))
        seconds = time.perf_counter() - start
    method = f"sparse {'Cholesky' if cholesky else 'LU'} ({plan.algorithm}; {method})"
    return solution, int(memory.get(info, np.dtype(np.int32), 1)[0]), method, seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a Matrix Market file (default: a random 1000 x 1000 matrix)")
    parser.add_argument("--device", help='"cpu", "cuda:0" or "hip:0" (default: the first GPU, else the CPU)')
    options = parser.parse_args()
    device = vs.device(options.device)
    a = read_square(options.file) if options.file else np.random.default_rng(0).standard_normal((1000, 1000))
    a, is_sparse = scipy.sparse.csr_array(a), options.file and scipy.io.mminfo(options.file)[3] == "coordinate"
    n, is_hermitian = a.shape[0], not (a != a.conj().T).nnz
    b = np.random.default_rng(1).standard_normal(n).astype(a.dtype)

    with memory_of(device) as memory:
        solve, stored = (solve_sparsely, a) if is_sparse else (solve_densely, a.toarray())
        for cholesky in (True, False) if is_hermitian and (a.diagonal().real > 0).all() else (False,):
            x, info, method, seconds = solve(device, memory, stored, b, cholesky)
            if not info:
                break
    if 0 < info <= n:
        sys.exit(f"the matrix is singular: pivot {info} of {n} is zero")
    if info:
        sys.exit("the matrix is singular, or needs other pivots, which vendorsolve.linalg.spsolve would look for")
    with np.errstate(over="ignore"):
        eps, size = np.finfo(a.dtype).eps, abs(a).sum(axis=1).max() * np.abs(x).max()
    # |A| |x| / |b| is a lower bound of the condition number. The scale of a row says nothing of it.
    rows = abs(a).max(axis=1).toarray()
    if not (abs(a) @ np.abs(x) / rows).max() * eps < (np.abs(b) / rows).max() / 4:
        sys.exit("the matrix is singular to working precision")

    note = " (no NVIDIA GPU was found)" if device.kind == "cpu" and not options.device else ""
    print(f"device     {device.name}{note}")
    print(f"matrix     {n} x {n}, {a.dtype}")
    print(f"algorithm  {method}")
    print(f"time       {1000 * seconds:.3f} ms")
    print(
        f"residual   {np.abs(a @ x - b).max() / (size + np.abs(b).max()):.2e} (backward error; n*eps is {n * eps:.2e})"
    )


if __name__ == "__main__":
    try:
        main()
    except (vs.Error, MemoryError) as error:
        sys.exit(str(error))

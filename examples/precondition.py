"""Solve a sparse A x = b by BiCGStab with an incomplete LU preconditioner, from cuSPARSE routines in `vs.raw`.

No plan uses those routines. The products with A are a plan's, as in iterate.py.
"""

import argparse
import ctypes
import sys

import numpy as np
import scipy.sparse
from common import memory_of, read_square
from iterate import Vectors, bound_product

import vendorsolve as vs
from vendorsolve.raw import cusparse

INDICES = cusparse.CUSPARSE_INDEX_32I, cusparse.CUSPARSE_INDEX_32I, cusparse.CUSPARSE_INDEX_BASE_ZERO


class IncompleteLu:
    def __init__(self, device: vs.Device, memory, a) -> None:
        self.memory, self.n, self.nnz, self.one = memory, a.shape[0], a.nnz, np.ones(1, a.dtype)
        self.handle = memory.enter_context(device.handle("cusparse"))
        self.type = cusparse.CUDA_C_64F if a.dtype.kind == "c" else cusparse.CUDA_R_64F
        arrays = a.indptr.astype(np.int32), a.indices.astype(np.int32), a.data
        self.rows, self.cols, self.values = (memory.put(array.tobytes()) for array in arrays)

        layout = self.made(cusparse.create_mat_descr, cusparse.destroy_mat_descr)
        info = self.made(cusparse.create_csrilu02_info, cusparse.destroy_csrilu02_info)
        matrix = a.dtype, self.handle, self.n, a.nnz, layout, self.values, self.rows, self.cols, info
        cusparse.csrilu02_buffer_size(*matrix, ctypes.byref(size := ctypes.c_int()))
        work, row = memory.reserve(size.value), ctypes.c_int()
        for stage in (cusparse.csrilu02_analysis, cusparse.csrilu02):
            stage(*matrix, cusparse.CUSPARSE_SOLVE_POLICY_USE_LEVEL, work)
            try:
                cusparse.xcsrilu02_zero_pivot(self.handle, info, ctypes.byref(row))
            except vs.VendorError:
                sys.exit(f"the incomplete LU has no pivot in row {row.value}; try solve.py")

    def made(self, create, destroy, *arguments) -> ctypes.c_void_p:
        create(ctypes.byref(descriptor := ctypes.c_void_p()), *arguments)
        self.memory.callback(destroy, descriptor)
        return descriptor

    def solver(self, x, y, lower: bool):
        """The function that makes y the solution for x, with L or with U."""
        sizes, arrays = (self.n, self.n, self.nnz), (self.rows, self.cols, self.values)
        factor = self.made(cusparse.create_csr, cusparse.destroy_sp_mat, *sizes, *arrays, *INDICES, self.type)
        fill = cusparse.CUSPARSE_FILL_MODE_LOWER if lower else cusparse.CUSPARSE_FILL_MODE_UPPER
        diagonal = cusparse.CUSPARSE_DIAG_TYPE_UNIT if lower else cusparse.CUSPARSE_DIAG_TYPE_NON_UNIT
        cusparse.sp_mat_set_attribute(factor, cusparse.CUSPARSE_SPMAT_FILL_MODE, np.int32([fill]), 4)
        cusparse.sp_mat_set_attribute(factor, cusparse.CUSPARSE_SPMAT_DIAG_TYPE, np.int32([diagonal]), 4)
        vectors = [self.made(cusparse.create_dn_vec, cusparse.destroy_dn_vec, self.n, at, self.type) for at in (x, y)]
        problem = (
            self.handle, cusparse.CUSPARSE_OPERATION_NON_TRANSPOSE, self.one, factor, *vectors, self.type,
            cusparse.CUSPARSE_SPSV_ALG_DEFAULT, self.made(cusparse.spsv_create_descr, cusparse.spsv_destroy_descr),
        )  # fmt: skip
        cusparse.spsv_buffer_size(*problem, ctypes.byref(size := ctypes.c_size_t()))
        cusparse.spsv_analysis(*problem, self.memory.reserve(size.value))
        return lambda: cusparse.spsv_solve(*problem)


def bicgstab(vectors: Vectors, product, ilu: IncompleteLu, b: np.ndarray, tol: float, most: int):
    """The solution, and the iterations taken."""
    r, shadow, x, p, v, t, half, z = (vectors.new(start) for start in (b, b, *[0 * b] * 6))
    upper = ilu.solver(half, z, lower=False)
    from_p, from_r = ([ilu.solver(given, half, lower=True), upper, product(z, to)] for given, to in ((p, v), (r, t)))
    goal, rho, alpha, omega = tol**2 * vectors.dot(r, r), 1.0, 1.0, 1.0

    def advance(by: float, image) -> bool:
        vectors.combine(by, z, 1, x)
        vectors.combine(-by, image, 1, r)
        return not vectors.dot(r, r) > goal

    iteration = 0
    while iteration < most and goal:
        iteration, previous, rho = iteration + 1, rho, vectors.dot(shadow, r)
        vectors.combine(-omega, v, 1, p)
        vectors.combine(1, r, rho / previous * alpha / omega, p)
        for step in from_p:
            step()
        if advance(alpha := rho / vectors.dot(shadow, v), v):
            break
        for step in from_r:
            step()
        if advance(omega := vectors.dot(t, r) / vectors.dot(t, t), t):
            break
    return vectors.memory.get(x, vectors.dtype, vectors.n), iteration


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a Matrix Market file (default: convection on a 100 x 100 grid)")
    parser.add_argument("--device", default="cuda:0")
    parser.add_argument("--tol", type=float, default=1e-8, help="of |b - A x| / |b|")
    parser.add_argument("--iterations", type=int, default=2000, help="at most")
    options = parser.parse_args()
    if (device := vs.device(options.device)).kind != "cuda":
        sys.exit(f"it calls cuSPARSE, so it needs an NVIDIA GPU, and not {device.name}")
    line = scipy.sparse.diags_array([-1.3, 2, -0.7], offsets=[-1, 0, 1], shape=(100, 100))
    a = read_square(options.file) if options.file else scipy.sparse.kronsum(line, line, "csr")
    a.sum_duplicates()  # which also sorts each row, as the factorisation needs
    b = a @ np.random.default_rng(0).standard_normal(n := a.shape[0])

    with memory_of(device) as memory:
        vectors, product = Vectors(device, memory, a.dtype, n), bound_product(device, memory, a)
        x, iterations = bicgstab(vectors, product, IncompleteLu(device, memory, a), b, options.tol, options.iterations)
    residual = np.linalg.norm(b - a @ x) / (np.linalg.norm(b) or 1)
    print(f"matrix     {n} x {n}, {a.nnz} entries, {a.dtype}")
    print(f"algorithm  BiCGStab with ILU(0), {iterations} iterations")
    print(f"residual   {residual:.2e}")
    if not residual <= 2 * options.tol:  # the updated residual drifts a little from the true one
        sys.exit(f"it did not reach {options.tol:g}; try solve.py")


if __name__ == "__main__":
    try:
        main()
    except vs.Error as error:
        sys.exit(str(error))

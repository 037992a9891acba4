"""cuBLAS, cuSOLVER and cuSPARSE's tridiagonal solves, computed by SciPy's LAPACK in the simulator's memory.

Each method has the name of a family in `vendorsolve.raw`, and takes the dtype and then that routine's parameters.
"""

import ctypes

import numpy as np
from scipy.linalg import blas, lapack

from vendorsolve.backends.cuda.recorder import DATA_TYPES
from vendorsolve.raw import cublas, cusolver
from vendorsolve.verify.staging import POISON

DTYPES = {code: dtype for dtype, code in DATA_TYPES.items()}
TRANS = {cublas.CUBLAS_OP_N: 0, cublas.CUBLAS_OP_T: 1, cublas.CUBLAS_OP_C: 2}
LONG_SUM = 1024  # terms


def real(dtype):
    return np.finfo(dtype).dtype


def by_lapack(dtype, *names):
    """The routine with the real name, or with the complex one."""
    return lapack.get_lapack_funcs(names[-1 if dtype.kind == "c" else 0], dtype=dtype)


def op(a, trans):
    return a if trans == 0 else a.swapaxes(-1, -2) if trans == 1 else a.swapaxes(-1, -2).conj()


def is_lower(uplo):
    return uplo == cublas.CUBLAS_FILL_MODE_LOWER


def wants_vectors(job):
    return job == cusolver.CUSOLVER_EIG_MODE_VECTOR


def summed_in_order(a, b):
    """As cuBLAS sums a batch's products, however long. For one matrix it splits a long sum."""
    total = a[..., :1] * b[:, :1]
    for term in range(1, a.shape[-1]):
        total += a[..., term, None] * b[:, None, term]
    return total


class Vendors:
    def __init__(self, memory):
        self.memory = memory
        self.scalars_on_device = set()  # handles

    def call(self, name, dtype, arguments):
        """A routine without a method computes nothing."""
        if not (method := getattr(self, name, None)):
            return
        dtype = dtype or DTYPES.get(arguments.get("dataTypeA"))
        for scalar in arguments.keys() & {"alpha", "beta"}:
            on_device = self.memory.holds(arguments[scalar])
            assert on_device == (arguments["handle"] in self.scalars_on_device), "the pointer mode is wrong"
            kind = real(dtype) if name.startswith("herk") else dtype
            arguments = arguments | {scalar: np.frombuffer(ctypes.string_at(arguments[scalar], kind.itemsize), kind)[0]}
        if arguments.get("bufferOnDevice"):
            self.vector(arguments["bufferOnDevice"], np.uint8, arguments["workspaceInBytesOnDevice"])[:] = POISON
        with np.errstate(all="ignore"):
            method(dtype, **arguments)

    def matrices(self, address, dtype, rows, cols, ld, stride=0, count=1):
        assert ld >= max(rows, 1), f"a leading dimension is {ld}, for {rows} rows"
        return self.memory.array(address, dtype, (count, rows, cols), (stride, 1, ld))

    def matrix(self, address, dtype, rows, cols, ld):
        return self.matrices(address, dtype, rows, cols, ld)[0]

    def vector(self, address, dtype, length=1):
        return self.memory.array(address, dtype, (length,), (1,))

    def pointers(self, address, count):
        return self.vector(address, np.int64, count).tolist()

    def report(self, info, value=0):
        self.vector(info, np.int32)[0] = value

    # cuBLAS

    def set_pointer_mode(self, _, handle, mode):
        (self.scalars_on_device.add if mode else self.scalars_on_device.discard)(handle)

    def set_workspace(self, _, handle, workspace, workspaceSizeInBytes):
        self.vector(workspace, np.uint8, workspaceSizeInBytes)

    def gemm_strided_batched(
        self, dtype, handle, transa, transb, m, n, k, alpha, A, lda, strideA, B, ldb, strideB, beta, C, ldc, strideC,
        batchCount,
    ):  # fmt: skip
        a = self.matrices(A, dtype, *((k, m) if transa else (m, k)), lda, strideA, batchCount)
        b = self.matrices(B, dtype, *((n, k) if transb else (k, n)), ldb, strideB, batchCount)
        c = self.matrices(C, dtype, m, n, ldc, strideC, batchCount)
        multiply = summed_in_order if batchCount > 1 and k > LONG_SUM else np.matmul
        product = alpha * multiply(op(a, TRANS[transa]), op(b, TRANS[transb])) if alpha else 0
        c[:] = product + (beta * c if beta else 0)

    def gemm(self, dtype, **arguments):
        self.gemm_strided_batched(dtype, strideA=0, strideB=0, strideC=0, batchCount=1, **arguments)

    def _rank_k(self, dtype, flip, uplo, trans, n, k, alpha, A, lda, beta, C, ldc, **_):
        a, c = self.matrix(A, dtype, *((k, n) if trans else (n, k)), lda), self.matrix(C, dtype, n, n, ldc)
        product = alpha * (op(a, flip) @ a if trans else a @ op(a, flip)) if alpha else np.zeros_like(c)
        total, kept = product + (beta * c if beta else 0), op(np.tri(n, dtype=bool), 1 - is_lower(uplo))
        if flip == 2:
            np.fill_diagonal(total, total.diagonal().real)
        c[kept] = total[kept]

    def syrk(self, dtype, **arguments):
        self._rank_k(dtype, 1, **arguments)

    def herk(self, dtype, **arguments):
        self._rank_k(dtype, 2, **arguments)

    def trsm(self, dtype, side, uplo, trans, diag, m, n, alpha, A, lda, B, ldb, **_):
        is_right = side == cublas.CUBLAS_SIDE_RIGHT
        a, b = self.matrix(A, dtype, *[n if is_right else m] * 2, lda), self.matrix(B, dtype, m, n, ldb)
        options = {"side": is_right, "lower": is_lower(uplo), "trans_a": TRANS[trans], "diag": diag}
        b[:] = blas.get_blas_funcs("trsm", dtype=dtype)(alpha, a, b, **options) if alpha else 0

    def trsm_batched(self, dtype, A, B, batchCount, **common):
        for a, b in zip(self.pointers(A, batchCount), self.pointers(B, batchCount), strict=True):
            self.trsm(dtype, A=a, B=b, **common)

    def geqrf_batched(self, dtype, m, n, Aarray, lda, TauArray, batchSize, **_):
        for a, tau in zip(self.pointers(Aarray, batchSize), self.pointers(TauArray, batchSize), strict=True):
            self.xgeqrf(dtype, m, n, a, lda, tau)

    def getrf_batched(self, dtype, n, A, lda, P, info, batchSize, **_):
        for at, a in enumerate(self.pointers(A, batchSize)):
            self.getrf(dtype, n, n, a, lda, P + 4 * n * at, info + 4 * at)

    def getrs_batched(self, dtype, n, Aarray, devIpiv, Barray, batchSize, **common):
        for at, (a, b) in enumerate(zip(*(self.pointers(x, batchSize) for x in (Aarray, Barray)), strict=True)):
            self.getrs(dtype, n=n, A=a, devIpiv=devIpiv + 4 * n * at, B=b, **common)

    # cuSOLVER's factorisations

    def getrf(self, dtype, m, n, A, lda, devIpiv, devInfo, integer=np.int32, **_):
        a, swaps = self.matrix(A, dtype, m, n, lda), self.vector(devIpiv, integer, min(m, n))
        a[:], swaps[:], self.vector(devInfo, np.int32)[0] = by_lapack(dtype, "getrf")(a)
        swaps += 1

    def xgetrf(self, dtype, ipiv, info, **common):
        self.getrf(dtype, devIpiv=ipiv, devInfo=info, integer=np.int64, **common)

    def getrs(self, dtype, trans, n, nrhs, A, lda, devIpiv, B, ldb, integer=np.int32, **_):
        swaps, b = self.vector(devIpiv, integer, n), self.matrix(B, dtype, n, nrhs, ldb)
        assert ((swaps >= 1) & (swaps <= n)).all(), "a pivot is out of range"
        b[:] = by_lapack(dtype, "getrs")(self.matrix(A, dtype, n, n, lda), swaps - 1, b, TRANS[trans])[0]

    def xgetrs(self, dtype, ipiv, **common):
        self.getrs(dtype, devIpiv=ipiv, integer=np.int64, **common)

    def xpotrf(self, dtype, uplo, n, A, lda, info, **_):
        a = self.matrix(A, dtype, n, n, lda)
        a[:], self.vector(info, np.int32)[0] = by_lapack(dtype, "potrf")(a, lower=is_lower(uplo), clean=False)

    def potrf_batched(self, dtype, uplo, n, Aarray, lda, infoArray, batchSize, **_):
        for at, a in enumerate(self.pointers(Aarray, batchSize)):
            self.xpotrf(dtype, uplo, n, a, lda, infoArray + 4 * at)
            self.matrix(a, dtype, n, n, lda)[op(np.tri(n, k=-1, dtype=bool), is_lower(uplo))] = np.nan  # its workspace

    def xpotrs(self, dtype, uplo, n, nrhs, A, lda, B, ldb, **_):
        b = self.matrix(B, dtype, n, nrhs, ldb)
        b[:] = by_lapack(dtype, "potrs")(self.matrix(A, dtype, n, n, lda), b, lower=is_lower(uplo))[0]

    def potrs_batched(self, dtype, A, B, batchSize, **common):
        assert common["nrhs"] == 1
        for a, b in zip(self.pointers(A, batchSize), self.pointers(B, batchSize), strict=True):
            self.xpotrs(dtype, A=a, B=b, **common)

    def xgeqrf(self, dtype, m, n, A, lda, tau, **_):
        a = self.matrix(A, dtype, m, n, lda)
        a[:], self.vector(tau, dtype, min(m, n))[:], _, _ = by_lapack(dtype, "geqrf")(a)

    def orgqr(self, dtype, m, n, k, A, lda, tau, **_):
        a = self.matrix(A, dtype, m, n, lda)
        a[:] = by_lapack(dtype, "orgqr", "ungqr")(a, self.vector(tau, dtype, k))[0]

    def ormqr(self, dtype, side, trans, m, n, k, A, lda, tau, C, ldc, **_):
        letter, order = ("R", n) if side == cublas.CUBLAS_SIDE_RIGHT else ("L", m)
        a, factors, c = (
            self.matrix(A, dtype, order, k, lda).copy("F"),  # LAPACK writes to it for a while, which strands would see
            self.vector(tau, dtype, k),
            self.matrix(C, dtype, m, n, ldc),
        )
        c[:] = by_lapack(dtype, "ormqr", "unmqr")(letter, "NTC"[TRANS[trans]], a, factors, c, 64 * max(m, n))[0]

    def sytrd(self, dtype, uplo, n, A, lda, d, e, tau, info, **_):
        a, diagonal = self.matrix(A, dtype, n, n, lda), self.vector(d, real(dtype), n)
        if n == 1:
            diagonal[:] = a.real
        else:
            reduced = by_lapack(dtype, "sytrd", "hetrd")(a, lower=is_lower(uplo))
            a[:], diagonal[:], self.vector(e, real(dtype), n - 1)[:], self.vector(tau, dtype, n - 1)[:], _ = reduced
        self.report(info)

    # cuSOLVER's iterations. A test replaces these three methods to make them fail.

    def eigh(self, a, lower):
        return by_lapack(a.dtype, "syevd", "heevd")(a, lower=lower)[:2]

    def svd(self, a, is_full):
        return by_lapack(a.dtype, "gesvd")(a, full_matrices=is_full)[:3]

    def eig(self, a):
        """For a real matrix, a conjugate pair's vectors are packed into two real columns."""
        scale = 256 if float(np.abs(a).max()) > 1e100 else 1  # SciPy 1.17's geev is wrong where it has to scale
        *parts, _, vectors, _ = by_lapack(a.dtype, "geev")(a / scale, compute_vl=False)
        return scale * (parts[0] if len(parts) == 1 else parts[0] + 1j * parts[1]), vectors

    def xsyevd(self, dtype, jobz, uplo, n, A, lda, W, info, batchSize=1, **_):
        for at, a in enumerate(self.matrices(A, dtype, n, n, lda, lda * n, batchSize)):
            assert np.isfinite(a).all(), "a matrix is not finite"
            self.vector(W + at * n * real(dtype).itemsize, real(dtype), n)[:], v = self.eigh(a, is_lower(uplo))
            a[:] = v if wants_vectors(jobz) else np.nan
            self.report(info + 4 * at)

    syevj = syevj_batched = xsyev_batched = xsyevd

    def _decompose(self, dtype, m, n, A, lda, S, info, is_full):
        a = self.matrix(A, dtype, m, n, lda)
        assert m >= n and np.isfinite(a).all(), "a matrix is wide, or not finite"
        u, self.vector(S, real(dtype), n)[:], vh = self.svd(a, is_full)
        a[:] = np.nan
        self.report(info)
        return u, vh

    def xgesvd(self, dtype, jobu, m, n, A, lda, S, U, ldu, VT, ldvt, info, **_):
        u, vh = self._decompose(dtype, m, n, A, lda, S, info, chr(jobu & 0xFF) == "A")
        if chr(jobu & 0xFF) != "N":
            self.matrix(U, dtype, *u.shape, ldu)[:], self.matrix(VT, dtype, n, n, ldvt)[:] = u, vh

    def gesvdj(self, dtype, jobz, econ, m, n, A, lda, S, U, ldu, V, ldv, info, **_):
        u, vh = self._decompose(dtype, m, n, A, lda, S, info, not econ)
        junk = 1 if wants_vectors(jobz) else np.nan
        self.matrix(U, dtype, *u.shape, ldu)[:], self.matrix(V, dtype, n, n, ldv)[:] = junk * u, junk * op(vh, 2)

    def xgesvdp(self, dtype, d_info, **common):
        self.gesvdj(dtype, info=d_info, **common)

    def gesvdj_batched(self, dtype, jobz, m, n, A, lda, S, U, ldu, V, ldv, info, batchSize, **_):
        for at in range(batchSize):
            a, u, v = (start + at * size * dtype.itemsize for start, size in ((A, lda * n), (U, ldu * m), (V, ldv * n)))
            self.gesvdj(dtype, jobz, 0, m, n, a, lda, S + at * n * real(dtype).itemsize, u, ldu, v, ldv, info + 4 * at)

    def xgeev(self, dtype, jobvr, n, A, lda, dataTypeW, W, VR, ldvr, info, **_):
        a = self.matrix(A, dtype, n, n, lda)
        assert np.isfinite(a).all(), "a matrix is not finite"
        self.vector(W, DTYPES[dataTypeW], n)[:], vectors = self.eig(a)
        if wants_vectors(jobvr):
            self.matrix(VR, dtype, n, n, ldvr)[:] = vectors
        a[:] = np.nan
        self.report(info)

    # cuSPARSE

    def gtsv2(self, dtype, m, n, dl, d, du, B, ldb, **_):
        below, diagonal, above = (self.vector(band, dtype, m) for band in (dl, d, du))
        assert m >= 3 and below[0] == above[-1] == 0, "it needs three rows, and zeros at the ends"
        b = self.matrix(B, dtype, m, n, ldb)
        *_, x, info = by_lapack(dtype, "gtsv")(below[1:], diagonal, above[:-1], b)
        b[:] = np.nan if info else x

    gtsv2_nopivot = gtsv2

    def gtsv2_strided_batch(self, dtype, m, dl, d, du, x, batchCount, batchStride, **_):
        for offset in range(0, batchCount * batchStride * dtype.itemsize, batchStride * dtype.itemsize):
            self.gtsv2(dtype, m, 1, dl + offset, d + offset, du + offset, x + offset, m)

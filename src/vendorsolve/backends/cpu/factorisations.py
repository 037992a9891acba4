"""LU, Cholesky and QR, and their solves and products, on the CPU."""

from ...planning.algorithm import Algorithm
from ...planning.problems import Gemm, Geqrf, Getrf, Getrs, Orgqr, Ormqr, Potrf, Potrs, Syrk, Trsm
from ...planning.views import ALL, View, triangle
from ...planning.wrappers import (
    column_major_gemm,
    column_major_potrf,
    column_major_syrk,
    column_major_trsm,
    counting_from_one,
    load_potrf,
    staged_ormqr,
)
from ...raw import cblas, lapack
from ...runtime.dtypes import INT32, real_of
from ...runtime.steps import Load
from .recorder import CpuRecorder, blas_scalar, uplo

TRANS = {"N": cblas.CblasNoTrans, "T": cblas.CblasTrans, "C": cblas.CblasConjTrans}
UPLO = {True: cblas.CblasLower, False: cblas.CblasUpper}


def getrf(p: Getrf, steps: CpuRecorder) -> None:
    # OpenBLAS 0.3.34's own getrf mishandles a subnormal pivot; LAPACK's recursive one divides by it.
    with steps.each(p) as p, steps.writing(p.a, p.source) as a:
        steps.lapack(lapack.getrf2, p.dtype, p.info, m=a.rows, n=a.cols, a=a.address, lda=a.ld, ipiv=p.ipiv.address)


def _usual_or_tiny(p: Getrs | Trsm, steps: CpuRecorder) -> tuple[Load, Load]:
    """OpenBLAS multiplies by a pivot's reciprocal, which overflows if the pivot is subnormal."""
    is_usual, is_tiny = (steps.matrices(INT32, 1, 1) for _ in "ut")
    steps.helper("flag_tiny_pivots", p.a.diagonal(), diagonal=p.a.diagonal(), is_usual=is_usual, is_tiny=is_tiny)
    return Load(is_usual.address, INT32.itemsize), Load(is_tiny.address, INT32.itemsize)


def _substitute(steps: CpuRecorder, a: View, b: View, lower: bool, trans: str) -> None:
    a, lower = (a, lower) if trans == "N" else (a.T, not lower)
    steps.helper("substitute", b, a=a, b=b, lower=lower, conjugated=trans == "C")


def getrs(p: Getrs, steps: CpuRecorder) -> None:
    def by_lapack(a: View) -> None:
        steps.lapack(
            lapack.getrs, p.dtype, trans=p.trans, n=b.rows, nrhs=b.cols,
            a=a.address, lda=a.ld, ipiv=p.ipiv.address, b=b.address, ldb=b.ld,
        )  # fmt: skip

    with steps.each(p) as p, steps.writing(p.b, p.source) as b:
        is_usual, is_tiny = _usual_or_tiny(p, steps)
        with steps.unless_zero(is_usual):
            by_lapack(steps.reading(p.a))
        with steps.unless_zero(is_tiny):  # LAPACK gets the swaps and L, with the identity for U
            steps.fill(lower := steps.like(p.a), 1)
            steps.copy(lower, p.a, triangle(lower=True, strict=True))
            if p.trans == "N":
                by_lapack(lower)
            _substitute(steps, p.a, b, False, p.trans)
            if p.trans != "N":
                by_lapack(lower)


def potrf(p: Potrf, steps: CpuRecorder) -> None:
    with steps.each(column_major_potrf(p)) as p:
        load_potrf(p, p.a, steps)
        steps.lapack(lapack.potrf, p.dtype, p.info, uplo=uplo(p.lower), n=p.a.rows, a=p.a.address, lda=p.a.ld)
        steps.helper("flag_nan_pivots", p.a.block(1, p.a.cols), a=p.a, info=p.info)


def potrs(p: Potrs, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.b, p.source) as b:
        a = steps.reading(p.a)
        steps.lapack(
            lapack.potrs, p.dtype, uplo=uplo(p.lower), n=b.rows, nrhs=b.cols,
            a=a.address, lda=a.ld, b=b.address, ldb=b.ld,
        )  # fmt: skip


def _call_trsm(p: Trsm, steps: CpuRecorder) -> None:
    steps.blas(
        cblas.trsm, p.dtype, Order=cblas.CblasColMajor, Side=cblas.CblasLeft if p.left else cblas.CblasRight,
        Uplo=UPLO[p.lower], TransA=TRANS[p.trans], Diag=cblas.CblasUnit if p.unit_diagonal else cblas.CblasNonUnit,
        M=p.b.rows, N=p.b.cols, alpha=blas_scalar(p.alpha, p.dtype),
        A=p.a.address, lda=p.a.ld, B=p.b.address, ldb=p.b.ld,
    )  # fmt: skip


def trsm(p: Trsm, steps: CpuRecorder) -> None:
    with steps.each(p) as p:
        p = column_major_trsm(p, steps)
        steps.copy(p.b, p.source)
        if p.unit_diagonal:
            return _call_trsm(p, steps)
        is_usual, is_tiny = _usual_or_tiny(p, steps)
        with steps.unless_zero(is_usual):
            _call_trsm(p, steps)
        with steps.unless_zero(is_tiny):
            q = p if p.left else p.transposed()
            steps.update(q.b, ALL, None, alpha=0, beta=q.alpha, hermitian=False)
            _substitute(steps, q.a, q.b, q.lower, q.trans)


def syrk(p: Syrk, steps: CpuRecorder) -> None:
    scalars = real_of(p.dtype) if p.conjugate else p.dtype
    with steps.each(column_major_syrk(p)) as p:
        steps.copy(p.c, p.source)
        steps.blas(
            cblas.herk if p.conjugate else cblas.syrk, p.dtype, Order=cblas.CblasColMajor, Uplo=UPLO[p.lower],
            Trans=TRANS[p.trans], N=p.c.rows, K=p.k, alpha=blas_scalar(p.alpha, scalars), A=p.a.address, lda=p.a.ld,
            beta=blas_scalar(p.beta, scalars), C=p.c.address, ldc=p.c.ld,
        )  # fmt: skip


def gemm(p: Gemm, steps: CpuRecorder) -> None:
    k, (p, first, second) = p.a.cols, column_major_gemm(p)
    with steps.each(p) as p:
        steps.copy(p.c, p.source)
        steps.blas(
            cblas.gemm, p.dtype, Order=cblas.CblasColMajor, TransA=TRANS[first], TransB=TRANS[second], M=p.c.rows,
            N=p.c.cols, K=k, alpha=blas_scalar(p.alpha, p.dtype), A=p.a.address, lda=p.a.ld, B=p.b.address,
            ldb=p.b.ld, beta=blas_scalar(p.beta, p.dtype), C=p.c.address, ldc=p.c.ld,
        )  # fmt: skip


def geqrf(p: Geqrf, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a, p.source) as a:
        steps.lapack(lapack.geqrf, p.dtype, m=a.rows, n=a.cols, a=a.address, lda=a.ld, tau=p.tau.address)


def orgqr(p: Orgqr, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.a, p.source) as a:
        steps.lapack(lapack.orgqr, p.dtype, m=a.rows, n=a.cols, k=p.tau.rows, a=a.address, lda=a.ld, tau=p.tau.address)


def ormqr(p: Ormqr, steps: CpuRecorder) -> None:
    with steps.each(p) as p, staged_ormqr(p, steps) as p:
        # LAPACK may write to the reflectors and then restore them, which other readers would see.
        a = steps.copy_of(p.a)
        steps.lapack(
            lapack.ormqr, p.dtype, side="L" if p.left else "R", trans=p.trans, m=p.c.rows, n=p.c.cols, k=a.cols,
            a=a.address, lda=a.ld, tau=p.tau.address, c=p.c.address, ldc=p.c.ld,
        )  # fmt: skip


ALGORITHMS = {
    "gemm": (Algorithm("blocked", gemm, takes_varying_sizes=True),),
    **{record.__name__: counting_from_one(Algorithm("blocked", record)) for record in (getrf, getrs)},
    **{record.__name__: (Algorithm("blocked", record),) for record in (potrf, potrs, trsm, syrk, geqrf, orgqr, ormqr)},
}

"""Products and triangular solves, by rocBLAS."""

from ...planning.algorithm import Algorithm
from ...planning.problems import Gemm, Syrk, Trsm
from ...planning.wrappers import chunked, column_major_gemm, column_major_syrk, column_major_trsm, within_grid
from ...raw import rocblas
from ...runtime.dtypes import real_of
from ...runtime.routines import INT_MAX
from ..gpu.calls import require_countable
from .recorder import FILL, SIDE, TRANS, HipRecorder

DIAGONAL = {True: rocblas.rocblas_diagonal_unit, False: rocblas.rocblas_diagonal_non_unit}


def trsm(p: Trsm, steps: HipRecorder) -> None:
    p = column_major_trsm(p, steps)
    steps.copy(p.b, p.source)
    routine = rocblas.trsm_strided_batched if max(p.a.span, p.b.span) <= INT_MAX else rocblas.trsm_strided_batched_64
    steps.roc(
        routine, p.dtype, {"alpha": (p.alpha, p.dtype)}, side=SIDE[p.left], uplo=FILL[p.lower], transA=TRANS[p.trans],
        diag=DIAGONAL[p.unit_diagonal], m=p.b.rows, n=p.b.cols, A=p.a.address, lda=p.a.ld, stride_a=p.a.stride,
        B=p.b.address, ldb=p.b.ld, stride_b=p.b.stride, batch_count=p.batch,
    )  # fmt: skip


def syrk(p: Syrk, steps: HipRecorder) -> None:
    p = column_major_syrk(p)
    require_countable(p.a.span, p.c.span)
    steps.copy(p.c, p.source)
    routine = rocblas.herk_strided_batched if p.conjugate else rocblas.syrk_strided_batched
    dtype = real_of(p.dtype) if p.conjugate else p.dtype
    steps.roc(
        routine, p.dtype, {"alpha": (p.alpha, dtype), "beta": (p.beta, dtype)}, uplo=FILL[p.lower],
        transA=TRANS[p.trans], n=p.c.rows, k=p.k, A=p.a.address, lda=p.a.ld, stride_A=p.a.stride, C=p.c.address,
        ldc=p.c.ld, stride_C=p.c.stride, batch_count=p.batch,
    )  # fmt: skip


def gemm(p: Gemm, steps: HipRecorder) -> None:
    k, (p, first, second) = p.a.cols, column_major_gemm(p)
    require_countable(p.a.span, p.b.span, p.c.span)
    steps.copy(p.c, p.source)
    steps.roc(
        rocblas.gemm_strided_batched, p.dtype, {"alpha": (p.alpha, p.dtype), "beta": (p.beta, p.dtype)},
        transA=TRANS[first], transB=TRANS[second], m=p.c.rows, n=p.c.cols, k=k, A=p.a.address, lda=p.a.ld,
        stride_a=p.a.stride, B=p.b.address, ldb=p.b.ld, stride_b=p.b.stride, C=p.c.address, ldc=p.c.ld,
        stride_c=p.c.stride, batch_count=p.batch,
    )  # fmt: skip


ALGORITHMS = {
    "gemm": (Algorithm("batched", within_grid(gemm), takes_varying_sizes=True),),
    "trsm": (Algorithm("batched", chunked(trsm)),),
    "syrk": (Algorithm("batched", chunked(syrk)),),
}

"""trsm and syrk, by cuBLAS."""

from ...raw import cublas
from ...runtime.dtypes import real_of
from ...runtime.routines import INT_MAX
from ...runtime.steps import Argument
from ..algorithm import Algorithm
from ..gpu.calls import require_countable
from ..problems import Syrk, Trsm
from ..views import triangle
from ..wrappers import chunked, column_major_syrk, column_major_trsm, in_slabs
from .recorder import SIDE, TRANS, UPLO, CudaRecorder

MOST_BATCHED_COLUMNS = 524_280  # trsmBatched puts 8 right-hand sides in a block, on a grid axis of 65535


def trsm_options(p: Trsm) -> dict[str, Argument]:
    diagonal = cublas.CUBLAS_DIAG_UNIT if p.unit_diagonal else cublas.CUBLAS_DIAG_NON_UNIT
    shape = {"m": p.b.rows, "n": p.b.cols, "lda": p.a.ld, "ldb": p.b.ld}
    return {"side": SIDE[p.left], "uplo": UPLO[p.lower], "trans": TRANS[p.trans], "diag": diagonal, **shape}


def trsm_blocked(p: Trsm, steps: CudaRecorder) -> None:
    p = column_major_trsm(p)
    steps.copy(p.b, p.source)
    routine = cublas.trsm if max(p.a.span, p.b.span) <= INT_MAX else cublas.trsm_64
    with steps.each(p) as p:
        steps.blas(routine, p, {"alpha": (p.alpha, p.dtype)}, **trsm_options(p), A=p.a.address, B=p.b.address)


def trsm_batched(p: Trsm, steps: CudaRecorder) -> None:
    p = column_major_trsm(p)
    require_countable(p.a.span, p.b.span)
    steps.copy(p.b, p.source)
    triangles = steps.pointers(p.a)
    for [slab] in in_slabs(steps, MOST_BATCHED_COLUMNS, p.b if p.left else p.b.T):
        b = slab if p.left else slab.T
        steps.blas(
            cublas.trsm_batched, p, {"alpha": (p.alpha, p.dtype)}, **trsm_options(p.but(b=b)), A=triangles,
            B=steps.pointers(b), batchCount=p.batch,
        )  # fmt: skip


def syrk_blocked(p: Syrk, steps: CudaRecorder) -> None:
    p = column_major_syrk(p)
    steps.copy(p.c, p.source)
    narrow, wide = (cublas.herk, cublas.herk_64) if p.conjugate else (cublas.syrk, cublas.syrk_64)
    dtype = real_of(p.dtype) if p.conjugate else p.dtype
    routine = narrow if max(p.a.span, p.c.span) <= INT_MAX else wide
    with steps.each(p) as p:
        steps.blas(
            routine, p, {"alpha": (p.alpha, dtype), "beta": (p.beta, dtype)}, uplo=UPLO[p.lower], trans=TRANS[p.trans],
            n=p.c.rows, k=p.k, A=p.a.address, lda=p.a.ld, C=p.c.address, ldc=p.c.ld,
        )  # fmt: skip


def syrk_batched(p: Syrk, steps: CudaRecorder) -> None:
    """cuBLAS has no batched syrk: a whole product goes to scratch, and one triangle of it is added."""
    p = column_major_syrk(p)
    a, product, flipped = p.a, steps.like(p.c), TRANS["C" if p.conjugate else "T"]
    require_countable(a.span, product.span)
    first, second = (flipped, TRANS["N"]) if p.transposed else (TRANS["N"], flipped)
    steps.blas(
        cublas.gemm_strided_batched, p, {"alpha": (1, p.dtype), "beta": (0, p.dtype)}, transa=first, transb=second,
        m=product.rows, n=product.rows, k=p.k, A=a.address, lda=a.ld, strideA=a.stride, B=a.address, ldb=a.ld,
        strideB=a.stride, C=product.address, ldc=product.ld, strideC=product.stride, batchCount=p.batch,
    )  # fmt: skip
    steps.copy(p.c, p.source)
    steps.update(p.c, triangle(p.lower), product, p.alpha, p.beta, p.conjugate)


ALGORITHMS = {
    "trsm": (Algorithm("blocked", trsm_blocked), Algorithm("batched", chunked(trsm_batched))),
    "syrk": (Algorithm("blocked", syrk_blocked), Algorithm("batched", chunked(syrk_batched))),
}

"""Products and triangular solves, by cuBLAS."""

from dataclasses import replace

from ...planning.algorithm import Algorithm, Standing
from ...planning.launches import Limits
from ...planning.problems import Gemm, Solve, Syrk, Trsm
from ...planning.views import triangle
from ...planning.wrappers import (
    chunked,
    column_major_gemm,
    column_major_syrk,
    column_major_triangle,
    column_major_trsm,
    panels,
    within_grid,
)
from ...raw import cublas
from ...runtime.dtypes import real_of
from ...runtime.routines import INT_MAX
from ...runtime.steps import Argument
from ...tuning import blocks, shapes
from ..gpu.calls import require_countable
from .recorder import SIDE, TRANS, UPLO, CudaRecorder

MOST_BATCHED_COLUMNS = 524_280  # trsmBatched puts 8 right-hand sides in a block, on a grid axis of 65535
WORTH_TRANSPOSING = 192  # rows and columns
LARGE_TRIANGLE = 1024


def trsm_options(p: Trsm) -> dict[str, Argument]:
    diagonal = cublas.CUBLAS_DIAG_UNIT if p.unit_diagonal else cublas.CUBLAS_DIAG_NON_UNIT
    shape = {"m": p.b.rows, "n": p.b.cols, "lda": p.a.ld, "ldb": p.b.ld}
    return {"side": SIDE[p.left], "uplo": UPLO[p.lower], "trans": TRANS[p.trans], "diag": diagonal, **shape}


def _from_left(p: Trsm, steps: CudaRecorder) -> Trsm:
    return column_major_triangle(p if p.left else p.transposed(), steps)


def trsm_blocked(p: Trsm, steps: CudaRecorder) -> None:
    # From the right, cuBLAS 13.1 takes five times as long over one vector.
    p = _from_left(p, steps) if p.right_hand_sides == 1 else column_major_trsm(p, steps)
    # In single precision cuBLAS 13.1 takes up to 1.6 times as long from the right, which outweighs transposing B.
    if (
        not p.left
        and p.trans != "C"
        and real_of(p.dtype).itemsize == 4
        and min(p.b.rows, p.b.cols) >= WORTH_TRANSPOSING
    ):
        p = _from_left(p, steps)
    routine = cublas.trsm if max(p.a.span, p.b.staged_span) <= INT_MAX else cublas.trsm_64
    with steps.writing(p.b, p.source) as b, steps.each(replace(p, b=b)) as p:
        steps.blas(routine, p, {"alpha": (p.alpha, p.dtype)}, **trsm_options(p), A=p.a.address, B=p.b.address)


def trsm_batched(p: Trsm, steps: CudaRecorder) -> None:
    p = column_major_trsm(p, steps)
    require_countable(p.a.span, p.b.span)
    steps.copy(p.b, p.source)
    triangles = steps.pointers(p.a)
    for first, width in panels(steps, p.right_hand_sides, MOST_BATCHED_COLUMNS):
        b = p.b.block(p.b.rows, width, left=first) if p.left else p.b.block(width, p.b.cols, top=first)
        steps.blas(
            cublas.trsm_batched, p, {"alpha": (p.alpha, p.dtype)}, **trsm_options(replace(p, b=b)), A=triangles,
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
    a, product = p.a.T if p.transposed else p.a, steps.like(p.c)
    conjugate_a, conjugate_b = p.conjugate and p.transposed, p.conjugate and not p.transposed
    gemm(
        Gemm(a=a, b=a.T, c=product, source=product, alpha=1, beta=0, conjugate_a=conjugate_a, conjugate_b=conjugate_b),
        steps,
    )
    steps.copy(p.c, p.source)
    steps.update(p.c, triangle(p.lower), product, p.alpha, p.beta, p.conjugate)


def gemm(given: Gemm, steps: CudaRecorder) -> None:
    p, first, second = column_major_gemm(given)
    steps.copy(p.c, p.source)
    is_countable = max(p.a.span, p.b.span, p.c.span) <= INT_MAX
    narrow = cublas.gemm if p.batch == 1 else cublas.gemm_strided_batched
    steps.blas(
        narrow if is_countable else cublas.gemm_strided_batched_64, given,
        {"alpha": (p.alpha, p.dtype), "beta": (p.beta, p.dtype)}, transa=TRANS[first], transb=TRANS[second],
        m=p.c.rows, n=p.c.cols, k=given.a.cols, A=p.a.address, lda=p.a.ld, strideA=p.a.stride, B=p.b.address,
        ldb=p.b.ld, strideB=p.b.stride, C=p.c.address, ldc=p.c.ld, strideC=p.c.stride, batchCount=p.batch,
    )  # fmt: skip


def substitution_standing(p: Solve, limits: Limits) -> Standing:
    """With very many right-hand sides, the own solve of wide elements has narrow products, which cuBLAS beats."""
    has_narrow_products = blocks.substituting_width(p.dtype, limits) < blocks.LINE_WIDTHS[0]
    wins = has_narrow_products and p.a.rows >= LARGE_TRIANGLE and shapes.has_crowded_rhs(p, limits)
    return Standing.SUITED if wins else Standing.USUAL


ALGORITHMS = {
    "gemm": (Algorithm("batched", within_grid(gemm), takes_varying_sizes=True, takes_any_batch=True),),
    "trsm": (
        Algorithm("blocked", chunked(trsm_blocked), standing=substitution_standing),
        Algorithm("batched", chunked(trsm_batched)),
    ),
    "syrk": (
        Algorithm("blocked", syrk_blocked, takes_varying_sizes=True),
        Algorithm("batched", chunked(syrk_batched)),
    ),
}

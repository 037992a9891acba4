"""Cholesky factorisation and its solve, by cuSOLVER."""

from dataclasses import replace

from ...planning.algorithm import Algorithm
from ...planning.problems import Potrf, Potrs
from ...planning.recorder import packed
from ...planning.views import LOWER, triangle
from ...planning.wrappers import chunked, triangular_solves, write_other_triangle
from ...raw import cusolver
from ...runtime.dtypes import is_complex
from ..gpu.calls import require_countable
from ..gpu.guards import lower_potrf
from .blas import substitution_standing, trsm_batched
from .recorder import UPLO, CudaRecorder


def potrf_blocked(p: Potrf, steps: CudaRecorder) -> None:
    with lower_potrf(p, steps) as p, steps.each(p) as p:
        steps.solver(
            cusolver.xpotrf, p.dtype, uplo=UPLO[True], n=p.a.rows, A=p.a.address, lda=p.a.ld, info=p.info.address
        )


def potrf_batched(p: Potrf, steps: CudaRecorder) -> None:
    # potrfBatched uses the other triangle as workspace, so it gets a copy unless that is written afterwards.
    p = p.as_lower()
    a = p.a if p.a.is_column_major and (p.clean or p.a != p.source) else steps.like(p.a)
    require_countable(a.span)
    steps.copy(a, p.source, LOWER)
    with steps.writing(p.info, layout=packed) as info:
        steps.solver(
            cusolver.potrf_batched, p.dtype, uplo=UPLO[True], n=a.rows, Aarray=steps.pointers(a), lda=a.ld,
            infoArray=info.address, batchSize=p.batch,
        )  # fmt: skip
        steps.helper("flag_nan_pivots", a.block(1, a.cols), a=a, info=info)
    steps.copy(p.a, a, LOWER)
    write_other_triangle(p, steps)


def potrs_blocked(p: Potrs, steps: CudaRecorder) -> None:
    with steps.writing(p.b, p.source) as b, steps.each(replace(p, a=steps.reading(p.a), b=b)) as p:
        steps.solver(
            cusolver.xpotrs, p.dtype, uplo=UPLO[p.lower], n=b.rows, nrhs=b.cols, A=p.a.address, lda=p.a.ld,
            B=p.b.address, ldb=b.ld, info=steps.status(),
        )  # fmt: skip


def potrs_batched(p: Potrs, steps: CudaRecorder) -> None:
    # potrsBatched takes one right-hand side, and ignores the imaginary part of the factor's diagonal.
    if p.b.cols > 1 or is_complex(p.dtype):
        for solve in triangular_solves(p):
            with steps.scope():
                trsm_batched(solve, steps)
        return
    steps.copy(a := steps.like(p.a), p.a, triangle(p.lower))  # cuSOLVER 12.0 writes to the other triangle
    with steps.writing(p.b, p.source) as b:
        require_countable(a.span)
        steps.solver(
            cusolver.potrs_batched, p.dtype, uplo=UPLO[p.lower], n=b.rows, nrhs=1, A=steps.pointers(a), lda=a.ld,
            B=steps.pointers(b), ldb=b.ld, d_info=steps.status(), batchSize=p.batch,
        )  # fmt: skip


ALGORITHMS = {
    "potrf": (Algorithm("blocked", chunked(potrf_blocked)), Algorithm("batched", chunked(potrf_batched))),
    "potrs": (
        Algorithm("blocked", chunked(potrs_blocked), standing=substitution_standing),
        Algorithm("batched", chunked(potrs_batched)),
    ),
}

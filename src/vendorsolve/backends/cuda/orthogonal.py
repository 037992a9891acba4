"""QR factorisation and its reflectors, by cuSOLVER and cuBLAS."""

from dataclasses import replace

from ...algorithms.composite.orthogonal import QR
from ...planning.algorithm import Algorithm, Standing, require
from ...planning.launches import Limits
from ...planning.problems import Geqrf, Orgqr, Ormqr
from ...planning.wrappers import chunked, staged_ormqr
from ...raw import cublas, cusolver
from ...tuning.blocks import reflects_in_turn
from ..gpu.calls import require_countable
from ..gpu.guards import LARGEST_KEPT, guarded_geqrf
from .recorder import SIDE, TRANS, CudaRecorder


def geqrf_blocked(p: Geqrf, steps: CudaRecorder) -> None:
    with guarded_geqrf(p, steps, norms_underflow=False) as p, steps.each(p, threaded=True) as p:
        steps.solver(
            cusolver.xgeqrf, p.dtype, m=p.a.rows, n=p.a.cols, A=p.a.address, lda=p.a.ld, tau=p.tau.address,
            info=steps.status(),
        )  # fmt: skip


def geqrf_batched(p: Geqrf, steps: CudaRecorder) -> None:
    require(p.a.matrix_bytes <= LARGEST_KEPT, f"a matrix has {p.a.matrix_bytes} bytes; it takes at most {LARGEST_KEPT}")
    with guarded_geqrf(p, steps, norms_underflow=True) as p:
        require_countable(p.a.span)
        steps.blas(
            cublas.geqrf_batched, p, {}, m=p.a.rows, n=p.a.cols, Aarray=steps.pointers(p.a), lda=p.a.ld,
            TauArray=steps.pointers(p.tau), info=steps.host_scratch(4), batchSize=p.batch,
        )  # fmt: skip


def orgqr_blocked(p: Orgqr, steps: CudaRecorder) -> None:
    with steps.writing(p.a, p.source) as a, steps.each(replace(p, a=a), threaded=True) as p:
        require_countable(a.span)
        steps.solver(
            cusolver.orgqr, p.dtype, m=a.rows, n=a.cols, k=p.tau.rows, A=p.a.address, lda=a.ld, tau=p.tau.address,
            info=steps.status(),
        )  # fmt: skip


def ormqr_blocked(p: Ormqr, steps: CudaRecorder) -> None:
    with staged_ormqr(p, steps) as p, steps.each(replace(p, a=steps.reading(p.a)), threaded=True) as p:
        require_countable(p.a.span, p.c.span)
        steps.solver(
            cusolver.ormqr, p.dtype, side=SIDE[p.left], trans=TRANS[p.trans], m=p.c.rows, n=p.c.cols, k=p.tau.rows,
            A=p.a.address, lda=p.a.ld, tau=p.tau.address, C=p.c.address, ldc=p.c.ld, devInfo=steps.status(),
        )  # fmt: skip


def product_standing(p: Orgqr | Ormqr, limits: Limits) -> Standing:
    """By its flops, a product with a few long reflectors is a tiny problem. But cuSOLVER makes many launches for it."""
    c = p.from_left()[0] if isinstance(p, Ormqr) else p.a
    return Standing.UNSUITED if reflects_in_turn(p.a._replace(cols=p.tau.rows), c, limits) else Standing.USUAL


ALGORITHMS = {
    "qr": QR,
    "geqrf": (Algorithm("blocked", chunked(geqrf_blocked)), Algorithm("batched", chunked(geqrf_batched))),
    "orgqr": (Algorithm("blocked", chunked(orgqr_blocked), standing=product_standing),),
    "ormqr": (Algorithm("blocked", chunked(ormqr_blocked), standing=product_standing),),
}

"""LU, Cholesky and QR, by rocSOLVER. Its batched routines take a stride for everything but `info`."""

from dataclasses import replace

from ...algorithms.composite.orthogonal import QR
from ...planning.algorithm import Algorithm
from ...planning.problems import Geqrf, Getrf, Getrs, Orgqr, Ormqr, Potrf, Potrs
from ...planning.recorder import packed
from ...planning.wrappers import chunked, counting_from_one, staged_ormqr
from ...raw import rocsolver
from ...runtime.routines import Dispatcher
from ..gpu.calls import require_countable
from ..gpu.guards import guarded_geqrf, guarded_getrf, lower_potrf
from .recorder import FILL, SIDE, TRANS, HipRecorder, strided


def call_getrf(routine: Dispatcher, p: Getrf, steps: HipRecorder) -> None:
    steps.roc(
        routine, p.dtype, m=p.a.rows, n=p.a.cols, **strided("A", p.a), ipiv=p.ipiv.address, strideP=p.ipiv.stride,
        info=p.info.address, batch_count=p.batch,
    )  # fmt: skip


def getrf(p: Getrf, steps: HipRecorder) -> None:
    require_countable(p.a.staged_span)
    with guarded_getrf(p, steps) as a, steps.writing(p.info, layout=packed) as info:
        call_getrf(rocsolver.getrf_strided_batched, replace(p, a=a, info=info), steps)


def getrf64(p: Getrf, steps: HipRecorder) -> None:
    with guarded_getrf(p, steps) as a, steps.writing_wide(p.ipiv) as ipiv, steps.writing_wide(p.info) as info:
        call_getrf(rocsolver.getrf_strided_batched_64, replace(p, a=a, ipiv=ipiv, info=info), steps)


def call_getrs(routine: Dispatcher, p: Getrs, steps: HipRecorder) -> None:
    with steps.writing(p.b, p.source) as b:
        steps.roc(
            routine, p.dtype, trans=TRANS[p.trans], n=b.rows, nrhs=b.cols, **strided("A", steps.reading(p.a)),
            ipiv=p.ipiv.address, strideP=p.ipiv.stride, **strided("B", b), batch_count=p.batch,
        )  # fmt: skip


def getrs(p: Getrs, steps: HipRecorder) -> None:
    require_countable(p.a.staged_span, p.b.staged_span)
    call_getrs(rocsolver.getrs_strided_batched, p, steps)


def getrs64(p: Getrs, steps: HipRecorder) -> None:
    call_getrs(rocsolver.getrs_strided_batched_64, replace(p, ipiv=steps.widened(p.ipiv)), steps)


def potrf(p: Potrf, steps: HipRecorder) -> None:
    with lower_potrf(p, steps) as p, steps.writing(p.info, layout=packed) as info:
        require_countable(p.a.span)
        steps.roc(
            rocsolver.potrf_strided_batched, p.dtype, uplo=FILL[True], n=p.a.rows, **strided("A", p.a),
            info=info.address, batch_count=p.batch,
        )  # fmt: skip


def potrs(p: Potrs, steps: HipRecorder) -> None:
    require_countable(p.a.staged_span, p.b.staged_span)
    with steps.writing(p.b, p.source) as b:
        steps.roc(
            rocsolver.potrs_strided_batched, p.dtype, uplo=FILL[p.lower], n=b.rows, nrhs=b.cols,
            **strided("A", steps.reading(p.a)), **strided("B", b), batch_count=p.batch,
        )  # fmt: skip


def geqrf(p: Geqrf, steps: HipRecorder) -> None:
    with guarded_geqrf(p, steps, norms_underflow=True) as p:
        require_countable(p.a.span)
        steps.roc(
            rocsolver.geqrf_strided_batched, p.dtype, m=p.a.rows, n=p.a.cols, **strided("A", p.a), ipiv=p.tau.address,
            strideP=p.tau.stride, batch_count=p.batch,
        )  # fmt: skip


def orgqr(p: Orgqr, steps: HipRecorder) -> None:
    """rocSOLVER 3.26 changes the reflectors that it is to read, and puts them back: runs could not share them."""
    tau = steps.copy_of(p.tau)
    with steps.writing(p.a, p.source) as a, steps.each(replace(p, a=a, tau=tau), threaded=True) as p:
        require_countable(a.span)
        steps.roc(rocsolver.orgqr, p.dtype, m=a.rows, n=a.cols, k=tau.rows, A=p.a.address, lda=a.ld, ipiv=p.tau.address)


def ormqr(p: Ormqr, steps: HipRecorder) -> None:
    a, tau = steps.copy_of(p.a), steps.copy_of(p.tau)  # as for orgqr
    with staged_ormqr(p, steps) as p, steps.each(replace(p, a=a, tau=tau), threaded=True) as p:
        require_countable(a.span, p.c.span)
        steps.roc(
            rocsolver.ormqr, p.dtype, side=SIDE[p.left], trans=TRANS[p.trans], m=p.c.rows, n=p.c.cols, k=tau.rows,
            A=p.a.address, lda=a.ld, ipiv=p.tau.address, C=p.c.address, ldc=p.c.ld,
        )  # fmt: skip


ALGORITHMS = {
    "getrf": counting_from_one(Algorithm("batched", chunked(getrf)), Algorithm("batched64", chunked(getrf64))),
    "getrs": counting_from_one(Algorithm("batched", chunked(getrs)), Algorithm("batched64", chunked(getrs64))),
    "potrf": (Algorithm("batched", chunked(potrf)),),
    "potrs": (Algorithm("batched", chunked(potrs)),),
    "geqrf": (Algorithm("batched", chunked(geqrf)),),
    "orgqr": (Algorithm("blocked", chunked(orgqr)),),
    "ormqr": (Algorithm("blocked", chunked(ormqr)),),
    "qr": QR,
}

"""Eigenvalues and the SVD, by rocSOLVER. Every one of its SVDs returns Vᴴ."""

from dataclasses import replace

from ...algorithms.composite.orthogonal import QR_FIRST
from ...planning.algorithm import Algorithm
from ...planning.problems import Gesvd, Iterative, Syevd, Sytrd
from ...planning.wrappers import chunked
from ...raw import rocsolver
from ...runtime.dtypes import INT32, real_of
from ...runtime.routines import Dispatcher
from ...runtime.steps import Argument
from ..gpu.calls import require_countable
from ..gpu.checks import checked_gesvd, checked_syevd
from ..gpu.guards import guarded_sytrd
from .recorder import FILL, HipRecorder, strided

MOST_SWEEPS = 100  # as in cuSOLVER; rocSOLVER has no default
SYEVJ_TAKES_WORKSPACE = 3, 27  # ROCm 6.3; earlier it could fail in a workspace of the size that it asked for
EVECT = {True: rocsolver.rocblas_evect_original, False: rocsolver.rocblas_evect_none}

Arguments = dict[str, Argument]


def sytrd(p: Sytrd, steps: HipRecorder) -> None:
    with guarded_sytrd(p, steps) as p:
        require_countable(p.a.span)
        steps.roc(
            rocsolver.sytrd_strided_batched, p.dtype, uplo=FILL[p.lower], n=p.a.rows, **strided("A", p.a),
            D=p.d.address, strideD=p.d.stride, E=p.e.address, strideE=p.e.stride, tau=p.tau.address,
            strideP=p.tau.stride, batch_count=p.batch,
        )  # fmt: skip
        steps.fill(p.info)  # the routine has none


def off_diagonals(p: Iterative, steps: HipRecorder) -> Arguments:
    """A work array that the caller must give, beside the workspace."""
    e = steps.matrices(real_of(p.dtype), p.batch, min(p.a.rows, p.a.cols))
    return {"E": e.address, "strideE": e.stride}


def sweeps(p: Iterative, steps: HipRecorder) -> Arguments:
    """Jacobi's limits, and room for what it reports of them. A tolerance of 0 is the machine's precision."""
    residual, count = (steps.matrices(dtype, p.batch, 1).address for dtype in (real_of(p.dtype), INT32))
    return {"abstol": p.tol or 0.0, "residual": residual, "max_sweeps": p.max_sweeps or MOST_SWEEPS, "n_sweeps": count}


def eigen_operands(p: Syevd) -> Arguments:
    require_countable(p.a.rows**2)
    options = {"evect": EVECT[p.vectors], "uplo": FILL[True], "n": p.a.rows, "batch_count": p.batch}
    return {**options, **strided("A", p.a), "info": p.info.address}


def call_syevd(p: Syevd, steps: HipRecorder) -> None:
    steps.roc(
        rocsolver.syevd_strided_batched, p.dtype, **eigen_operands(p), D=p.w.address, strideD=p.w.stride,
        **off_diagonals(p, steps),
    )  # fmt: skip


def call_syevj(p: Syevd, steps: HipRecorder) -> None:
    takes_workspace = steps.device.version("rocsolver") >= SYEVJ_TAKES_WORKSPACE
    (steps.roc if takes_workspace else steps.roc_allocating)(
        rocsolver.syevj_strided_batched, p.dtype, **eigen_operands(p), esort=rocsolver.rocblas_esort_ascending,
        **sweeps(p, steps), W=p.w.address, strideW=p.w.stride,
    )  # fmt: skip


def call_svd(routine: Dispatcher, p: Gesvd, steps: HipRecorder, own: Arguments) -> None:
    thin_or_full = rocsolver.rocblas_svect_singular if p.is_thin else rocsolver.rocblas_svect_all
    job = thin_or_full if p.u else rocsolver.rocblas_svect_none
    with steps.writing_if_wanted(p.u) as u, steps.writing_if_wanted(p.vh) as vh:
        require_countable(*(view.span for view in (p.a, u, vh) if view))
        steps.roc(
            routine, p.dtype, left_svect=job, right_svect=job, m=p.a.rows, n=p.a.cols, **strided("A", p.a),
            S=p.s.address, strideS=p.s.stride, **strided("U", u), **strided("V", vh), **own, info=p.info.address,
            batch_count=p.batch,
        )  # fmt: skip


def call_gesvd(p: Gesvd, steps: HipRecorder) -> None:
    own = off_diagonals(p, steps) | {"fast_alg": rocsolver.rocblas_outofplace}
    call_svd(rocsolver.gesvd_strided_batched, p, steps, own)


def call_gesvdj(p: Gesvd, steps: HipRecorder) -> None:
    call_svd(rocsolver.gesvdj_strided_batched, p, steps, sweeps(p, steps))


def call_gesdd(p: Gesvd, steps: HipRecorder) -> None:
    call_svd(rocsolver.gesdd_strided_batched, p, steps, {})


def syevd(p: Syevd, steps: HipRecorder) -> None:
    checked_syevd(p, steps, call_syevd)


def syevj(p: Syevd, steps: HipRecorder) -> None:
    checked_syevd(p, steps, call_syevj, repair=None if p.is_bounded else call_syevd)


def gesvd(p: Gesvd, steps: HipRecorder) -> None:
    checked_gesvd(p, steps, call_gesvd, repair=call_gesvd)


# gesvdj and gesdd find V from AᴴA, which loses the small singular values. Only a residual tells `info` where.


def gesvdj(p: Gesvd, steps: HipRecorder) -> None:
    checked_gesvd(p, steps, call_gesvdj, needs_vectors=True)


def gesdd(p: Gesvd, steps: HipRecorder) -> None:
    checked_gesvd(replace(p, tol=None), steps, call_gesdd, needs_vectors=True)


ALGORITHMS = {
    "sytrd": (Algorithm("batched", chunked(sytrd)),),
    "syevd": (Algorithm("divide_conquer", chunked(syevd)), Algorithm("jacobi", chunked(syevj), is_jacobi=True)),
    "gesvd": (
        Algorithm("qr_iteration", chunked(gesvd)),
        QR_FIRST,
        Algorithm("divide_conquer", chunked(gesdd)),
        Algorithm("jacobi", chunked(gesvdj), is_jacobi=True),
    ),
}

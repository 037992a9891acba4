"""The singular value decomposition, by cuSOLVER. Every call here gets m >= n."""

from dataclasses import replace

from ...planning.algorithm import Algorithm, last_resort, require
from ...planning.problems import Gesvd
from ...planning.recorder import packed
from ...planning.views import View
from ...planning.wrappers import chunked
from ...raw import cusolver
from ...runtime.steps import Argument, Load
from ...tuning.cards import Cost
from ..gpu.calls import require_countable
from ..gpu.checks import checked_gesvd, orthonormalise
from ..gpu.descriptors import Settings
from . import releases
from .eigen import JACOBI, JACOBI_BATCHED, LARGEST_JACOBI_BATCHED, jacobi_settings
from .recorder import DATA_TYPES, JOB, CudaRecorder


def operands(p: Gesvd) -> dict[str, Argument]:
    return {
        "m": p.a.rows, "n": p.a.cols, "A": p.a.address, "lda": p.a.ld, "S": p.s.address,
        "dataTypeS": DATA_TYPES[p.s.dtype], "info": p.info.address,
    }  # fmt: skip


def factors(p: Gesvd, u: View, v: View) -> dict[str, Argument]:
    """For the routines that return V, not Vᴴ."""
    return {"jobz": JOB[bool(p.u)], "econ": int(p.is_thin), "U": u.address, "ldu": u.ld, "V": v.address, "ldv": v.ld}


def call_gesvd(p: Gesvd, steps: CudaRecorder) -> None:
    job = "N" if not p.u else "S" if p.is_thin else "A"
    with steps.each(p, threaded=True) as p, steps.writing_if_wanted(p.u) as u, steps.writing_if_wanted(p.vh) as vh:
        steps.solver(
            cusolver.xgesvd, p.dtype, jobu=job, jobvt=job, **operands(p), U=u and u.address,
            ldu=u.ld if u else p.a.rows, VT=vh and vh.address, ldvt=vh.ld if vh else p.a.cols,
        )  # fmt: skip


def gesvdj_settings(p: Gesvd) -> Settings:
    setters = cusolver.xgesvdj_set_tolerance, cusolver.xgesvdj_set_max_sweeps
    return jacobi_settings(p, cusolver.create_gesvdj_info, cusolver.destroy_gesvdj_info, *setters)


def call_gesvdj(p: Gesvd, steps: CudaRecorder) -> None:
    """Its many rotations leave U and V up to 100 n·eps from orthonormal, in cuSOLVER 12.0."""
    u, v = steps.like(p.u or p.a), steps.matrices(p.dtype, p.batch, p.a.cols, p.a.cols)  # it uses them in any case
    require_countable(4 * p.a.span, 2 * u.span)
    with steps.each(replace(p, u=u, vh=v), threaded=True) as one:
        assert one.u and one.vh
        steps.solver(cusolver.gesvdj, p.dtype, gesvdj_settings(p), **operands(one), **factors(p, one.u, one.vh))
    if p.u and p.vh:
        orthonormalise(p.u, u, steps)
        steps.copy(v, v, conjugate=True)
        orthonormalise(p.vh.T, v, steps)


def call_gesvdj_batched(p: Gesvd, steps: CudaRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    u, v = (steps.matrices(p.dtype, p.batch, side, side) for side in (m, n))  # it has no thin mode
    with steps.writing(p.s, layout=packed) as s:
        arguments = operands(replace(p, s=s)) | factors(p, u, v)
        steps.solver(cusolver.gesvdj_batched, p.dtype, gesvdj_settings(p), **arguments, batchSize=p.batch)
    if p.u and p.vh:
        steps.copy(p.u, u.block(m, p.u.cols))
        steps.copy(p.vh, v.T, conjugate=True)


def call_gesvdp(p: Gesvd, steps: CudaRecorder) -> None:
    """On a nearly singular matrix it reports a perturbation, or fails. The QR iteration then solves that afresh."""
    with steps.each(p, threaded=True) as p:
        perturbation, status = steps.host_scratch(8), steps.host_scratch(4)
        # It may use U and V, and their padding, even when it computes no vectors.
        with steps.scope(), steps.writing(p.u or steps.like(p.a), layout=packed) as u:
            v = steps.matrices(p.dtype, 1, p.a.cols, p.a.cols)
            arguments = operands(replace(p, a=steps.copy_of(p.a))) | factors(p, u, v)
            call = steps.solver(cusolver.xgesvdp, p.dtype, **arguments, d_info=p.info.address, h_err_sigma=perturbation)
            call.result = status
            if p.vh:
                steps.copy(p.vh, v.T, conjugate=True)
        with steps.unless_zero(Load(perturbation), Load(status, 4)):
            call_gesvd(p, steps)


def qr_iteration(p: Gesvd, steps: CudaRecorder) -> None:
    checked_gesvd(p, steps, call_gesvd, repair=call_gesvd)


def jacobi(p: Gesvd, steps: CudaRecorder) -> None:
    checked_gesvd(p, steps, call_gesvdj, repair=None if p.is_bounded else call_gesvd)


def jacobi_batched(p: Gesvd, steps: CudaRecorder) -> None:
    side = max(p.a.rows, p.a.cols)
    require(side <= LARGEST_JACOBI_BATCHED, f"a side is {side}; gesvdjBatched takes at most {LARGEST_JACOBI_BATCHED}")
    # cuSOLVER 12.0 leaves `info` 0 when the sweeps run out, so a residual must tell.
    checked_gesvd(p, steps, call_gesvdj_batched, needs_vectors=p.max_sweeps is not None)


def polar(p: Gesvd, steps: CudaRecorder) -> None:
    is_doubtful = steps.device.version("cusolver") < releases.GESVDP_IS_ACCURATE  # which only a residual would show
    checked_gesvd(p, steps, call_gesvdp, repair=call_gesvd, needs_vectors=is_doubtful)


# However quick, cuSOLVER's SVDs lose a graded matrix's small values.
ALGORITHMS = {
    "gesvd": (
        Algorithm("jacobi_batched", chunked(jacobi_batched), is_jacobi=True, standing=last_resort, cost=JACOBI_BATCHED),
        Algorithm("polar", chunked(polar), standing=last_resort, cost=Cost(more_flops=4)),
        Algorithm("jacobi", chunked(jacobi), is_jacobi=True, standing=last_resort, cost=JACOBI),
        Algorithm("qr_iteration", chunked(qr_iteration), standing=last_resort, cost=Cost(more_flops=2)),
    ),
}

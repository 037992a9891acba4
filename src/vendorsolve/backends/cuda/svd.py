"""The singular value decomposition, by cuSOLVER. Every algorithm here gets m >= n."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...raw import cusolver
from ...runtime.steps import Argument, Load
from ..algorithm import Algorithm, require
from ..composites import as_tall
from ..gpu.calls import require_countable
from ..gpu.descriptors import Settings
from ..problems import Gesvd
from ..recorder import packed
from ..screening import screened_gesvd
from ..views import View
from ..wrappers import chunked
from .eigen import jacobi_settings
from .recorder import DATA_TYPES, JOB, CudaRecorder

LARGEST_BATCHED = 32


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
    with steps.writing_if_wanted(p.u) as u, steps.writing_if_wanted(p.vh) as vh:
        steps.solver(
            cusolver.xgesvd, p.dtype, jobu=job, jobvt=job, **operands(p), U=u and u.address,
            ldu=u.ld if u else p.a.rows, VT=vh and vh.address, ldvt=vh.ld if vh else p.a.cols,
        )  # fmt: skip


def qr_iteration(p: Gesvd, steps: CudaRecorder) -> None:
    with screened_gesvd(p, steps) as p, steps.each(p, threaded=True) as p:
        call_gesvd(p, steps)


@contextmanager
def returning_v(p: Gesvd, steps: CudaRecorder) -> Iterator[tuple[View, View]]:
    """U and V for a routine to write. It may use them even when it computes no vectors, and gesvdp their padding."""
    v = steps.matrices(p.dtype, p.batch, p.a.cols, p.a.cols)
    with steps.writing(p.u or steps.like(p.a), layout=packed) as u:
        yield u, v
    if p.vh:
        steps.copy(p.vh, v.T, conjugate=True)


def gesvdj_settings(p: Gesvd) -> Settings:
    setters = cusolver.xgesvdj_set_tolerance, cusolver.xgesvdj_set_max_sweeps
    return jacobi_settings(p, cusolver.create_gesvdj_info, cusolver.destroy_gesvdj_info, *setters)


def jacobi(p: Gesvd, steps: CudaRecorder) -> None:
    with screened_gesvd(p, steps) as p, steps.each(p, threaded=True) as p, returning_v(p, steps) as (u, v):
        require_countable(4 * p.a.span, 2 * u.span)
        steps.solver(cusolver.gesvdj, p.dtype, gesvdj_settings(p), **operands(p), **factors(p, u, v))


def jacobi_batched(p: Gesvd, steps: CudaRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    require(m <= LARGEST_BATCHED, f"a side is {m}; gesvdjBatched takes at most {LARGEST_BATCHED}")
    with (
        screened_gesvd(p, steps) as p,
        steps.writing(p.s, layout=packed) as s,
        steps.writing(p.info, layout=packed) as info,
    ):
        u, v = (steps.matrices(p.dtype, p.batch, side, side) for side in (m, n))  # it has no thin mode
        # cuSOLVER 12.0 leaves `info` 0 when the sweeps run out, so a residual must tell.
        original = p.max_sweeps and steps.copy_of(p.a)
        arguments = operands(p.but(s=s, info=info)) | factors(p.but(u=p.u or original), u, v)
        steps.solver(cusolver.gesvdj_batched, p.dtype, gesvdj_settings(p), **arguments, batchSize=p.batch)
        if original:
            steps.check_left_vectors(original, u, v, s, info, n + 1, p.tol or 0)
        if p.u and p.vh:
            steps.copy(p.u, u.block(m, p.u.cols))
            steps.copy(p.vh, v.T, conjugate=True)


def polar(p: Gesvd, steps: CudaRecorder) -> None:
    """On a nearly singular matrix gesvdp reports a perturbation, or fails. The QR iteration then solves it afresh."""
    with screened_gesvd(p, steps) as p, steps.each(p, threaded=True) as p:
        perturbation = steps.host_scratch(12)  # a double, and then the status
        with steps.scope(), returning_v(p, steps) as (u, v):
            arguments = operands(p.but(a=steps.copy_of(p.a))) | factors(p, u, v)
            call = steps.solver(cusolver.xgesvdp, p.dtype, **arguments, d_info=p.info.address, h_err_sigma=perturbation)
            call.result = perturbation.moved(8)
        with steps.unless_zero(Load(perturbation.moved(4))):  # the double's exponent and the status, as one word
            call_gesvd(p, steps)


def algorithm(record: Callable[[Gesvd, CudaRecorder], None], is_jacobi: bool = False) -> Algorithm:
    return Algorithm(record.__name__, chunked(as_tall(record)), is_jacobi)


ALGORITHMS = {
    "gesvd": (algorithm(jacobi_batched, True), algorithm(polar), algorithm(jacobi, True), algorithm(qr_iteration)),
}

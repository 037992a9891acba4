"""Eigenvalue problems, by cuSOLVER."""

from ...raw import cusolver
from ...runtime.dtypes import INT32, is_complex, real_of
from ...runtime.routines import Dispatcher
from ...runtime.steps import Argument
from ..algorithm import Algorithm, require
from ..gpu.calls import require_countable
from ..gpu.descriptors import Settings
from ..gpu.guards import scaled_sytrd
from ..problems import NO_LEFT_VECTORS, Geev, Getrf, Getrs, Iterative, Syevd, Sytrd
from ..screening import normalised_copy, screened_and_packed, screened_syevd
from ..views import View
from ..wrappers import chunked, in_chunks
from .recorder import DATA_TYPES, DEFAULTS, JOB, UPLO, CudaRecorder

SYEV_WORKSPACE = 1 << 30  # which also keeps XsyevBatched far from the 32,000 matrices where it fails
PINNED_ORDER = 256  # from here Xgeev's copies to its host workspace are worth the time to pin that
SLOWER_ALONE = range(33, 129)  # orders where XsyevBatched takes longer for one matrix than for two


def jacobi_settings(
    p: Iterative, create: Dispatcher, destroy: Dispatcher, set_tol: Dispatcher, set_sweeps: Dispatcher
) -> Settings:
    values = ((set_tol, "tolerance", p.tol), (set_sweeps, "max_sweeps", p.max_sweeps))
    return Settings(
        create, destroy, values=tuple((setter, {name: value}) for setter, name, value in values if value is not None)
    )


def syevj_settings(p: Syevd) -> Settings:
    setters = cusolver.xsyevj_set_tolerance, cusolver.xsyevj_set_max_sweeps
    return jacobi_settings(p, cusolver.create_syevj_info, cusolver.destroy_syevj_info, *setters)


def syevd_operands(p: Syevd) -> dict[str, Argument]:
    return {
        "jobz": JOB[p.vectors], "uplo": UPLO[True], "n": p.a.rows, "A": p.a.address, "lda": p.a.ld, "W": p.w.address,
        "dataTypeW": DATA_TYPES[p.w.dtype], "info": p.info.address, "batchSize": p.batch,
    }  # fmt: skip


def divide_conquer(p: Syevd, steps: CudaRecorder) -> None:
    with screened_syevd(p, steps) as p, steps.each(p, threaded=True) as p:
        steps.solver(cusolver.xsyevd, p.dtype, **syevd_operands(p))


def jacobi(p: Syevd, steps: CudaRecorder) -> None:
    require_countable(4 * p.a.rows**2)
    with screened_syevd(p, steps) as p, steps.each(p, threaded=True) as p:
        steps.solver(cusolver.syevj, p.dtype, syevj_settings(p), **syevd_operands(p))


def jacobi_batched(p: Syevd, steps: CudaRecorder) -> None:
    require(p.a.rows <= 32, f"n is {p.a.rows}; it takes at most 32")
    with screened_and_packed(p, steps) as p:
        if p.max_sweeps is None:
            steps.solver(cusolver.syevj_batched, p.dtype, syevj_settings(p), **syevd_operands(p))
        else:  # cuSOLVER 12.0 leaves `info` 0 when the sweeps run out, so a residual must tell
            original = steps.copy_of(p.a)
            steps.solver(cusolver.syevj_batched, p.dtype, syevj_settings(p), **syevd_operands(p.but(vectors=True)))
            steps.check_left_vectors(original, p.a, p.a, p.w, p.info, p.a.rows + 1, p.tol or 0)


def call_syev_batched(p: Syevd, steps: CudaRecorder) -> None:
    require_countable(p.batch * p.a.rows**2)
    reads_workspace = steps.device.version("cusolver") <= (11, 7, 1)
    settings = DEFAULTS._replace(zeroes_workspace=reads_workspace)
    with screened_and_packed(p, steps) as p:
        steps.solver(cusolver.xsyev_batched, p.dtype, settings, **syevd_operands(p))


def batched(p: Syevd, steps: CudaRecorder) -> None:
    if p.batch == 1 and p.a.rows in SLOWER_ALONE:
        pair = p.with_views(lambda view: view._replace(batch=2, stride=0))
        pair = pair.but(a=steps.like(pair.a), w=steps.like(pair.w), info=steps.like(pair.info))
        call_syev_batched(pair, steps)
        for to, twice in [(p.w, pair.w), (p.info, pair.info)] + [(p.a, pair.a)] * p.vectors:
            steps.copy(to, twice.part(1))
    else:
        # cuSOLVER 12.0 asks for a megabyte of workspace for each matrix, however small.
        in_chunks(p, steps, call_syev_batched, SYEV_WORKSPACE // (p.matrix_bytes + (1 << 20)))


def sytrd(p: Sytrd, steps: CudaRecorder) -> None:
    with scaled_sytrd(p, steps) as p, steps.each(p) as p:
        require_countable(p.a.span)
        steps.solver(
            cusolver.sytrd, p.dtype, uplo=UPLO[p.lower], n=p.a.rows, A=p.a.address, lda=p.a.ld, d=p.d.address,
            e=p.e.address, tau=p.tau.address, info=p.info.address,
        )  # fmt: skip


def geev(p: Geev, steps: CudaRecorder) -> None:
    steps.pins_host = p.a.rows >= PINNED_ORDER
    a, peaks = normalised_copy(steps, p.source)
    vr = p.vr or (p.vl and steps.like(p.vl))
    found = steps.like(a) if vr else None
    with steps.each(p.but(a=a, vr=found), threaded=True) as one:
        steps.solver(
            cusolver.xgeev, p.dtype, jobvl=JOB[False], jobvr=JOB[bool(vr)], n=a.rows, A=one.a.address, lda=a.ld,
            dataTypeW=DATA_TYPES[p.w.dtype], W=one.w.address, VL=None, ldvl=1, VR=one.vr and one.vr.address, ldvr=a.ld,
            info=one.info.address,
        )  # fmt: skip
    if vr and found:
        if is_complex(p.dtype):
            steps.copy(vr, found)
        else:
            steps.unpack_pairs(vr, found, p.w)
        steps.per_column("normalise_columns", vr, vectors=vr.words)
        if p.vl:
            left_vectors(p, steps, p.vl, vr, peaks)
    steps.restore(peaks, p.info, p.w, p.vl, p.vr)


def left_vectors(p: Geev, steps: CudaRecorder, vl: View, vr: View, peaks: View) -> None:
    """cuSOLVER computes none, but they are the columns of VR⁻ᴴ. A residual shows where VR is too near singular."""
    scratch, ipiv = steps.like(vr), steps.matrices(INT32, p.batch, vr.rows)
    steps.solve(Getrf(a=scratch, source=vr, ipiv=ipiv, info=steps.like(p.info)))
    steps.fill(vl, 1)
    steps.solve(Getrs(a=scratch, ipiv=ipiv, b=vl, source=vl, trans="C"))
    steps.per_column("normalise_columns", vl, vectors=vl.words)
    steps.fill(scratch)
    steps.normalise(scratch if is_complex(p.dtype) else scratch.real_parts(real_of(p.dtype)), p.source, peaks)
    steps.check_left_vectors(scratch, vl, vl, p.w, p.info, NO_LEFT_VECTORS)


ALGORITHMS = {
    "syevd": (
        Algorithm("batched", batched),
        Algorithm("divide_conquer", chunked(divide_conquer)),
        Algorithm("jacobi_batched", chunked(jacobi_batched), is_jacobi=True),
        Algorithm("jacobi", chunked(jacobi), is_jacobi=True),
    ),
    "sytrd": (Algorithm("blocked", chunked(sytrd)),),
    "geev": (Algorithm("qr_iteration", chunked(geev)),),
}

"""Hermitian eigenproblems, by cuSOLVER."""

from dataclasses import replace

from ...planning.algorithm import Algorithm, last_resort, require
from ...planning.problems import Iterative, Syevd, Sytrd
from ...planning.wrappers import chunked, in_chunks
from ...raw import cusolver
from ...runtime.routines import Dispatcher
from ...runtime.steps import Argument
from ...tuning.cards import Cost
from ..gpu.calls import require_countable
from ..gpu.checks import checked_syevd
from ..gpu.descriptors import Settings
from ..gpu.guards import guarded_sytrd
from . import releases
from .recorder import DATA_TYPES, DEFAULTS, JOB, UPLO, CudaRecorder

SYEV_WORKSPACE = 1 << 30  # which also keeps XsyevBatched far from the 32,000 matrices where it fails
SLOWER_ALONE = range(33, 129)  # orders where XsyevBatched takes longer for one matrix than for two
# The orders, with and without vectors, above which XsyevBatched blocks the host
LARGEST_ASYNCHRONOUS = {True: 512, False: 1024}
LARGEST_JACOBI_BATCHED = 32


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


def call_syevd(p: Syevd, steps: CudaRecorder) -> None:
    with steps.each(p, threaded=True) as p:
        steps.solver(cusolver.xsyevd, p.dtype, **syevd_operands(p))


def call_syevj(p: Syevd, steps: CudaRecorder) -> None:
    with steps.each(p, threaded=True) as p:
        steps.solver(cusolver.syevj, p.dtype, syevj_settings(p), **syevd_operands(p))


def call_syevj_batched(p: Syevd, steps: CudaRecorder) -> None:
    steps.solver(cusolver.syevj_batched, p.dtype, syevj_settings(p), **syevd_operands(p))


def syev_batched_blocks(p: Syevd) -> bool:
    return p.a.rows > LARGEST_ASYNCHRONOUS[p.vectors]


def call_syev_batched(p: Syevd, steps: CudaRecorder) -> None:
    require_countable(p.batch * p.a.rows**2)
    reads_workspace = steps.device.version("cusolver") < releases.SYEV_BATCHED_IGNORES_WORKSPACE
    settings = DEFAULTS._replace(zeroes_workspace=reads_workspace)
    steps.solver(cusolver.xsyev_batched, p.dtype, settings, **syevd_operands(p)).may_wait = syev_batched_blocks(p)


def divide_conquer(p: Syevd, steps: CudaRecorder) -> None:
    checked_syevd(p, steps, call_syevd, repair=call_syevd)


def jacobi(p: Syevd, steps: CudaRecorder) -> None:
    require_countable(4 * p.a.rows**2)
    checked_syevd(p, steps, call_syevj, repair=None if p.is_bounded else call_syevd)


def jacobi_batched(p: Syevd, steps: CudaRecorder) -> None:
    require(p.a.rows <= LARGEST_JACOBI_BATCHED, f"n is {p.a.rows}; it takes at most {LARGEST_JACOBI_BATCHED}")
    # cuSOLVER 12.0 leaves `info` 0 when the sweeps run out, so a residual must tell.
    checked_syevd(p, steps, call_syevj_batched, needs_vectors=p.max_sweeps is not None)


def batched(p: Syevd, steps: CudaRecorder) -> None:
    blocks, largest = syev_batched_blocks(p), LARGEST_ASYNCHRONOUS[p.vectors]
    require(
        not (blocks and steps.capturable),
        f"n is {p.a.rows}; above {largest} it blocks the host, so it cannot be captured",
    )

    def record(p: Syevd, steps: CudaRecorder) -> None:
        checked_syevd(p, steps, call_syev_batched, repair=call_syevd if blocks else None)

    if p.batch == 1 and p.a.rows in SLOWER_ALONE:
        pair = p.with_views(lambda view: view._replace(batch=2, stride=0))
        pair = replace(pair, a=steps.like(pair.a), w=steps.like(pair.w), info=steps.like(pair.info))
        record(pair, steps)
        for to, twice in [(p.w, pair.w), (p.info, pair.info)] + [(p.a, pair.a)] * p.vectors:
            steps.copy(to, twice.part(1))
    else:
        # cuSOLVER 12.0 asks for a megabyte of workspace for each matrix, however small.
        in_chunks(p, steps, record, SYEV_WORKSPACE // (p.matrix_bytes + (1 << 20)))


def sytrd(p: Sytrd, steps: CudaRecorder) -> None:
    with guarded_sytrd(p, steps) as p, steps.each(p) as p:
        require_countable(p.a.span)
        steps.solver(
            cusolver.sytrd, p.dtype, uplo=UPLO[p.lower], n=p.a.rows, A=p.a.address, lda=p.a.ld, d=p.d.address,
            e=p.e.address, tau=p.tau.address, info=p.info.address,
        )  # fmt: skip


JACOBI, JACOBI_BATCHED = Cost(more_flops=10), Cost(more_flops=10, is_one_block=True)

# However quick, cuSOLVER's eigensolvers lose a graded matrix's small values.
ALGORITHMS = {
    "syevd": (
        Algorithm("batched", batched, standing=last_resort),
        Algorithm("divide_conquer", chunked(divide_conquer), standing=last_resort),
        Algorithm("jacobi_batched", chunked(jacobi_batched), is_jacobi=True, standing=last_resort, cost=JACOBI_BATCHED),
        Algorithm("jacobi", chunked(jacobi), is_jacobi=True, standing=last_resort, cost=JACOBI),
    ),
    "sytrd": (Algorithm("blocked", chunked(sytrd)),),
}

"""The general eigenproblem, by cuSOLVER.

Xgeev of cuSOLVER 12.0 ends the context on a cyclic shift, and gives NaN for a matrix very near the identity. So it gets
a similar matrix with no such structure: H A H, for a dense reflector H. That would hide what balancing can do, so the
balancing is ours, and comes first.
"""

from dataclasses import replace

from ...planning.algorithm import Algorithm
from ...planning.problems import NO_LEFT_VECTORS, Geev, Getrf, Getrs
from ...planning.recorder import packed
from ...planning.screening import screened_geev
from ...planning.views import View
from ...planning.wrappers import chunked
from ...raw import cusolver
from ...runtime.dtypes import INT32, real_of
from ..gpu.checks import Decomposition, check, each_failed
from . import releases
from .recorder import DATA_TYPES, JOB, CudaRecorder

PINNED_ORDER = 128  # from here Xgeev's copies to its host workspace are worth the time to pin that


def call_geev(p: Geev, steps: CudaRecorder) -> None:
    races = steps.device.version("cusolver") < releases.GEEV_IS_THREAD_SAFE
    with steps.each(p, threaded=not races) as p:
        steps.solver(
            cusolver.xgeev, p.dtype, jobvl=JOB[False], jobvr=JOB[bool(p.vr)], n=p.a.rows, A=p.a.address, lda=p.a.ld,
            dataTypeW=DATA_TYPES[p.w.dtype], W=p.w.address, VL=None, ldvl=1, VR=p.vr and p.vr.address, ldvr=p.a.ld,
            info=p.info.address,
        ).is_exclusive = races  # fmt: skip


def solve_mixed(p: Geev, steps: CudaRecorder, core: View, seed: int) -> None:
    """Solves and checks `source`, which is balanced. `seed` picks the reflector."""
    with steps.scope():
        a, found = steps.copy_of(p.source), p.vr and steps.like(p.source)
        for side in (a, a.T):
            steps.per_column("mix_rows", side, a=side, core=core, seed=seed)
        call_geev(replace(p, a=a, vr=found), steps)
        if p.vr and found:
            steps.per_column("mix_rows", found, a=found, core=core, seed=seed)
            steps.as_complex_vectors(p.vr, found, p.w)
        check(steps, Decomposition.GENERAL, p.source, p.w, p.info, p.vr, p.vr)


def left_vectors(p: Geev, steps: CudaRecorder, vr: View) -> View:
    """cuSOLVER computes none, but they are the columns of VR⁻ᴴ. A residual shows where VR is too near singular."""
    vl, factors, ipiv = steps.like(vr), steps.like(vr), steps.matrices(INT32, p.batch, vr.rows)
    steps.solve(Getrf(a=factors, source=vr, ipiv=ipiv, info=steps.like(p.info)))
    steps.fill(vl, 1)
    steps.solve(Getrs(a=factors, ipiv=ipiv, b=vl, source=vl, trans="C"))
    steps.normalise_columns(vl)
    # Their conjugates are the right vectors of the transpose.
    check(
        steps,
        Decomposition.GENERAL,
        p.source.T,
        p.w,
        p.info,
        vl,
        vl,
        conjugate_u=True,
        conjugate_v=True,
        code=NO_LEFT_VECTORS,
    )
    return vl


def geev(p: Geev, steps: CudaRecorder) -> None:
    n, wanted = p.a.rows, p.vr or p.vl
    steps.pins_host = n >= PINNED_ORDER
    origins, counts, core = (steps.matrices(INT32, p.batch, length) for length in (n, n, 2))
    scales = steps.matrices(real_of(p.dtype), p.batch, n)

    def balance(a: View) -> None:
        steps.per_matrix(
            "balance",
            a,
            n=n,
            a=a,
            origins=origins,
            counts=counts,
            core=core,
            scales=scales,
        )

    with screened_geev(p, steps, balance) as p, steps.writing(p.info, layout=packed) as info:
        balanced = replace(p, source=p.a, info=info, vr=wanted and steps.like(wanted))
        solve_mixed(balanced, steps, core, seed=1)
        with each_failed(info, steps) as member:
            solve_mixed(balanced.with_views(member), steps, member(core), seed=2)
        vl = p.vl and balanced.vr and left_vectors(balanced, steps, balanced.vr)
        for to, found, are_left in ((p.vl, vl, True), (p.vr, balanced.vr, False)):
            if to and found:
                steps.per_column(
                    "unbalance_vectors", to, to=to, source=found, origins=origins,
                    scales=scales, are_left=are_left,
                )  # fmt: skip
                steps.normalise_columns(to)


ALGORITHMS = {"geev": (Algorithm("qr_iteration", chunked(geev)),)}

"""The general eigenproblem, by cuSOLVER.

Xgeev of cuSOLVER 12.0 ends the context on a cyclic shift, and gives NaN for a matrix very near the identity. So it gets
a similar matrix with no such structure: H A H, for a dense reflector H. That would hide what balancing can do, so the
balancing is ours, and comes first.

Its iteration also lets clustered eigenvalues drift together, by hundreds of ulps. So single precision goes as double.
"""

from dataclasses import replace
from functools import partial

from ...algorithms.composite.eigenvectors import Balancing, as_complex_vectors, left_vectors, ruined_by_balancing
from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.problems import NO_LEFT_VECTORS, Geev
from ...planning.recorder import packed
from ...planning.screening import screened_geev
from ...planning.views import ALL, View
from ...planning.wrappers import chunked
from ...raw import cusolver
from ...runtime.dtypes import double_of
from ...tuning.cards import Cost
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


def call_in_double(p: Geev, steps: CudaRecorder) -> None:
    if double_of(p.dtype) == p.dtype:
        return call_geev(p, steps)

    def widened(view: View) -> View:
        return steps.like(view._replace(dtype=double_of(view.dtype)))

    def convert(entry: str, to: View, source: View) -> None:
        module = Module.of("common/precision", double_of(to.dtype), steps.limits.wave)
        steps.launch_over(module, entry, to, ALL, {"to": to, "source": source})

    with steps.scope():
        wide = replace(p, a=widened(p.a), w=widened(p.w), vr=p.vr and widened(p.vr))
        convert("to_double", wide.a, p.a)
        call_geev(wide, steps)
        for to, found in ((p.w, wide.w), (p.vr, wide.vr)):
            if to and found:
                convert("to_single", to, found)


def solve_mixed(p: Geev, steps: CudaRecorder, core: View, seed: int) -> None:
    """Solves and checks `source`, which is balanced. `seed` picks the reflector."""
    with steps.scope():
        a, found = steps.copy_of(p.source), p.vr and steps.like(p.source)
        for side in (a, a.T):
            steps.per_column("mix_rows", side, a=side, core=core, seed=seed)
        call_in_double(replace(p, a=a, vr=found), steps)
        if p.vr and found:
            steps.per_column("mix_rows", found, a=found, core=core, seed=seed)
            as_complex_vectors(steps, p.vr, found, p.w)
        check(steps, Decomposition.GENERAL, p.source, p.w, p.info, p.vr, p.vr)


def _checked_left_vectors(p: Geev, steps: CudaRecorder, vr: View) -> View:
    """cuSOLVER computes none. Their conjugates are the right vectors of the transpose."""
    vl, conjugated = left_vectors(steps, vr), {"conjugate_u": True, "conjugate_v": True}
    check(steps, Decomposition.GENERAL, p.source.T, p.w, p.info, vl, vl, code=NO_LEFT_VECTORS, **conjugated)
    return vl


def _solve(p: Geev, steps: CudaRecorder, is_scaled: bool) -> None:
    wanted, balancing = p.vr or p.vl, Balancing.room(steps, p.a)
    balance = partial(balancing.apply, steps, is_scaled=is_scaled)
    with screened_geev(p, steps, balance) as p, steps.writing(p.info, layout=packed) as info:
        balanced = replace(p, source=p.a, info=info, vr=wanted and steps.like(wanted))
        solve_mixed(balanced, steps, balancing.core, seed=1)
        with each_failed(info, steps) as member:
            solve_mixed(balanced.with_views(member), steps, member(balancing.core), seed=2)
        vl = p.vl and balanced.vr and _checked_left_vectors(balanced, steps, balanced.vr)
        for to, found, are_left in ((p.vl, vl, True), (p.vr, balanced.vr, False)):
            if to and found:
                balancing.undo(steps, to, found, are_left)


def geev(p: Geev, steps: CudaRecorder) -> None:
    steps.pins_host = p.a.rows >= PINNED_ORDER
    with steps.scope():
        _solve(p, steps, is_scaled=True)
    if p.vl or p.vr:
        with each_failed(ruined_by_balancing(p, steps), steps) as member:
            _solve(p.with_views(member), steps, is_scaled=False)


ALGORITHMS = {"geev": (Algorithm("qr_iteration", chunked(geev), cost=Cost(more_flops=2)),)}

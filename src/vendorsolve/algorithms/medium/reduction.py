"""Householder reductions to tridiagonal and bidiagonal form, of matrices that stay in shared memory."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

from ...kernels import Module
from ...planning.launches import GpuRecorder, Launch
from ...planning.ordering import Ordering
from ...planning.scaling import dither, normalise
from ...planning.tasks import Task
from ...planning.views import ALL, Band, View
from ...runtime.builder import ceil_log, round_up
from ...runtime.dtypes import DType, real_of
from ...tuning.phases import ALIGNED, PACK_BYTES, Phase, phases

Reduce: TypeAlias = Callable[..., None]  # `tridiagonalise` or `bidiagonalise`, or one of their kind


class Factor(NamedTuple):
    """A unitary factor, as reflectors in full. Where it leaves the first row alone, its first tau is 0."""

    v: View | None
    tau: View

    @classmethod
    def rooms(cls, steps: GpuRecorder, like: View, heights: Sequence[int], is_wanted: bool) -> list["Factor"]:
        """Zeros for a factor of each height. They lie together, so one call clears all."""
        dtype, batch, cols = like.dtype, like.batch, like.cols
        taus = [steps.matrices(dtype, batch, cols) for _ in heights]
        wholes = [_in_whole_groups(steps, dtype, batch, rows, cols) for rows in heights if is_wanted]
        steps.clear_scratch(taus[0], (wholes or taus)[-1])
        return [cls(wholes[at].block(rows, cols) if wholes else None, taus[at]) for at, rows in enumerate(heights)]

    def after(self, start: int) -> "Factor":
        return Factor(self.v and corner(self.v, start), self.tau.block(self.tau.rows - start, 1, start))


class Reduced(NamedTuple):
    """The diagonals of a normalised matrix."""

    d: View
    e: View

    @classmethod
    def room(cls, steps: GpuRecorder, source: View) -> "Reduced":
        return cls(*(steps.matrices(real_of(source.dtype), source.batch, source.cols) for _ in "de"))

    def after(self, start: int) -> "Reduced":
        return Reduced(*(view.block(view.rows - start, 1, start) for view in self))


def _in_whole_groups(steps: GpuRecorder, dtype: DType, batch: int, rows: int, cols: int) -> View:
    return steps.matrices(dtype, batch, round_up(rows, ALIGNED), round_up(cols, ALIGNED))


def padded(steps: GpuRecorder, dtype: DType, batch: int, rows: int, cols: int) -> View:
    """Scratch matrices, with zeros to whole groups of rows and columns."""
    whole = _in_whole_groups(steps, dtype, batch, rows, cols)
    if (whole.rows, whole.cols) != (rows, cols):
        steps.clear_scratch(whole)
    return whole.block(rows, cols)


def corner(a: View, start: int) -> View:
    return a.block(a.rows - start, a.cols - start, start, start)


def working_copy(steps: GpuRecorder, source: View, found: View | Ordering, band: Band) -> View:
    a = padded(steps, source.dtype, source.batch, source.rows, source.cols)
    normalise(steps, a, source, found, band)
    # A constant matrix's reflectors would be too nearly parallel to apply in blocks.
    dither(steps, a, a, hermitian=band != ALL)
    return a


def _launch(
    steps: GpuRecorder, shape: str, phase: Phase, a: View, to: Reduced, count: int, mailbox: int, task: Task
) -> None:
    """`mailbox` is the number of vectors that the blocks of a matrix exchange at a step."""
    start, blocks, a = phase.start, phase.blocks, corner(a, phase.start)
    module = Module.of(f"medium/{shape}", a.dtype, steps.limits.wave, SPILLED=phase.is_spilled)
    with steps.scope():
        mail = spill = None
        if blocks > 1:
            mail = steps.zeros(a.dtype, a.batch, 2 * mailbox * phase.packs * PACK_BYTES // a.dtype.itemsize).address
        if phase.is_spilled:
            spill = steps.scratch(blocks * phase.at_once * phase.room * PACK_BYTES)
        layout: Task = {
            "batch": a.batch, "rows": a.rows, "cols": a.cols, "count": count, "held": phase.held,
            "log_slices": phase.log_slices, "room": phase.room, "a": a, "mail": mail, "spill": spill,
        }  # fmt: skip
        launch = Launch(
            module, f"{shape}ise", (blocks, phase.at_once, 1), phase.threads, phase.shared_bytes, blocks > 1
        )
        d, e = to.after(start)
        steps.launch(launch, {"phase": layout, "d": d, "e": e, **task})


def tridiagonalise(steps: GpuRecorder, a: View, to: Reduced, q: Factor, wanted: View | None = None) -> None:
    """A = Q T Qᴴ. `a` is from `padded`, has both triangles, and is destroyed."""
    n = a.rows
    for phase in phases(n, n, a.batch, a.dtype, steps.limits, is_bidiagonal=False, is_seldom_run=bool(wanted)):
        reflectors, tau = q.after(phase.start)
        task: Task = {"reflectors": reflectors, "tau": tau, "wanted": wanted}
        _launch(steps, "tridiagonal", phase, a, to, min(phase.end, n - 1) - phase.start, 2, task)


def bidiagonalise(steps: GpuRecorder, a: View, to: Reduced, left: Factor, right: Factor, wanted: View | None) -> None:
    """A = Q B Pᴴ, for m >= n. `left` becomes Q, and `right` the conjugate of P. `a` is as for `tridiagonalise`."""
    for phase in phases(a.rows, a.cols, a.batch, a.dtype, steps.limits, is_bidiagonal=True, is_seldom_run=bool(wanted)):
        (u, u_tau), (v, v_tau) = left.after(phase.start), right.after(phase.start)
        log_span = ceil_log(min(phase.packs, phase.threads))
        task: Task = {"log_span": log_span, "left": u, "left_tau": u_tau, "right": v, "right_tau": v_tau}
        task = {**task, "wanted": wanted}
        _launch(steps, "bidiagonal", phase, a, to, phase.end - phase.start, phase.blocks + 2, task)

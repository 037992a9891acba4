"""The solution with a QR factorisation's triangle, and a proof that its rank is full, which saves an SVD."""

from dataclasses import replace

from ...kernels import Module, constants
from ...planning.compound import Lstsq
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Trsm
from ...planning.recorder import Recorder
from ...planning.tasks import Task
from ...planning.views import View, triangle
from ...runtime.builder import ceil_log
from ...runtime.varying import shifted_down
from .direct import column_lengths, in_turn, product_into

THREADS, LANES = constants("common/lstsq.cu", "THREADS", "LANES")  # of a block, and of a matrix
FUSED_RHS = 64  # the most that one matrix's lanes solve for
LOOSE = 8  # room for this condition number, beyond which Frobenius norms overstate it too much to prove full rank


def substitution(p: Lstsq, lower: bool) -> Trsm:
    """`p.a` is the triangle; what lies beside it is not read."""
    return Trsm(a=p.a, b=p.x, source=p.b, left=True, lower=lower, trans="N", unit_diagonal=False, alpha=1)


def scaled_lines(steps: Recorder, to: View | None, a: View, lower: bool, lengths: View | None) -> None:
    """Brings an upper triangle's columns, or a lower one's rows, to length 1. Those lines are the factored matrix's."""
    a, to = (a.T, to and to.T) if lower else (a, to)
    steps.per_column("scale_triangle", a, to=to, source=a, lengths=lengths)


def _in_one_launch(p: Lstsq, lower: bool, steps: GpuRecorder, needs_svd: View) -> None:
    a, b, x = (p.a.reversed(), p.b.upside_down(), p.x.upside_down()) if lower else (p.a, p.b, p.x)
    module = Module.of("common/lstsq", p.dtype, steps.limits.wave)
    per_block = THREADS // LANES
    grid = shifted_down(p.batch + per_block - 1, ceil_log(per_block)), 1, 1
    task: Task = {"batch": p.batch, "k": a.rows, "nrhs": b.cols, "a": a, "b": b, "x": x, "needs_svd": needs_svd}
    scaling: Task = {"scales_rows": bool(p.cuts) and lower, "scales_cols": bool(p.cuts) and not lower}
    steps.launch(Launch(module, "solve_and_flag", grid, THREADS), {**task, **scaling, "rcond": p.rcond})


def solve_and_flag(p: Lstsq, lower: bool, long_side: int, steps: Recorder, needs_svd: View, solves: bool) -> None:
    """Solves as if at full rank. `needs_svd` gets 0 for a matrix that is proved to have it, and else its order."""
    k, rcond = p.a.rows, p.rcond
    squareness = max(k / (long_side - k + 1) / 2, 1)  # an ordinary matrix's condition number grows with this
    is_loose = LOOSE * squareness * k * rcond > 1
    if isinstance(steps, GpuRecorder) and k <= LANES and p.b.cols <= FUSED_RHS and not is_loose:
        return _in_one_launch(p, lower, steps, needs_svd)
    if solves:
        in_turn(steps, substitution(p, lower))
    with steps.scope():
        pair = steps.matrices(p.dtype, p.batch, k, 2 * k)
        own, inverse = pair.block(k, k), pair.block(k, k, left=k)
        scaled_lines(steps, own, p.a, lower, None) if p.cuts else steps.extract(own, p.a, triangle(lower))
        steps.fill(inverse, 1)
        in_turn(steps, substitution(replace(p, a=own, b=inverse, x=inverse), lower))
        # A Frobenius norm is up to √k times the largest singular value. The root of a Gram matrix's is up to ∜k times.
        if is_loose:
            pair, rcond = steps.like(pair), rcond**2
            grams = (product_into(pair.block(k, k, left=left), a, a, True) for left, a in ((0, own), (k, inverse)))
            in_turn(steps, *grams)
        lengths = column_lengths(steps, pair)
        steps.per_column("flag_low_rank", pair.block(k, 1), needs_svd=needs_svd, lengths=lengths, rcond=rcond)

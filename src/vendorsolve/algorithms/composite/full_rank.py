"""The solution with a QR factorisation's triangle, and a proof that its rank is full, which saves an SVD."""

from dataclasses import replace

import numpy as np

from ...kernels import Module, constants
from ...planning.compound import Lstsq
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Trsm
from ...planning.recorder import Recorder
from ...planning.scaling import measure, rescale
from ...planning.tasks import Task
from ...planning.views import View, triangle
from ...runtime.builder import ceil_log
from ...runtime.varying import shifted_down
from .direct import column_lengths, in_turn, product_into

THREADS, LANES = constants("common/lstsq.cu", "THREADS", "LANES")  # of a block, and of a matrix
FUSED_RHS = 64  # the most that one matrix's lanes solve for
LOOSE = 8  # room for this condition number, beyond which Frobenius norms overstate it too much to prove full rank
SAMPLED_ORDER = 1536  # from which the triangle's inverse costs too much beside the factorisation
SHARPEST_ORDER = 8192  # above which an ordinary square matrix is so near the cut-off that it needs a higher power
# With 8 vectors, the product of the two estimates is 16 times too small with a chance of about 1e-7.
SAMPLES, SAMPLING_MARGIN, NOISE_VARIANCE = 8, 16, 1 / 3


def substitution(p: Lstsq, lower: bool) -> Trsm:
    """`p.a` is the triangle; what lies beside it is not read."""
    return Trsm(a=p.a, b=p.x, source=p.b, left=True, lower=lower, trans="N", unit_diagonal=False, alpha=1)


def scaled_lines(steps: Recorder, to: View, a: View, lower: bool, lengths: View | None) -> None:
    """Copies a triangle with its lines at length 1, or as it is with their `lengths`. An upper one's are columns."""
    a, to = (a.T, to.T) if lower else (a, to)
    steps.per_column("scale_triangle", a, to=to, source=a, lengths=lengths)


def _in_one_launch(p: Lstsq, lower: bool, steps: GpuRecorder, needs_svd: View) -> None:
    a, b, x = (p.a.reversed(), p.b.upside_down(), p.x.upside_down()) if lower else (p.a, p.b, p.x)
    module = Module.of("common/lstsq", p.dtype, steps.limits.wave)
    per_block = THREADS // LANES
    grid = shifted_down(p.batch + per_block - 1, ceil_log(per_block)), 1, 1
    task: Task = {"batch": p.batch, "k": a.rows, "nrhs": b.cols, "a": a, "b": b, "x": x, "needs_svd": needs_svd}
    scaling: Task = {"scales_rows": bool(p.cuts) and lower, "scales_cols": bool(p.cuts) and not lower}
    steps.launch(Launch(module, "solve_and_flag", grid, THREADS), {**task, **scaling, "rcond": p.rcond})


def _copy_to_judge(p: Lstsq, lower: bool, steps: Recorder, to: View) -> None:
    """The triangle with zeros beside it. Noise is judged with its lines at length 1."""
    if p.cuts:
        scaled_lines(steps, to, p.a, lower, None)
    else:
        steps.extract(to, p.a, triangle(lower))


def _inverted(p: Lstsq, lower: bool, steps: Recorder, is_loose: bool) -> tuple[View, float]:
    """Two matrices side by side, and a factor. The rank is full if that times their norms is below 1/2."""
    k = p.a.rows
    pair = steps.matrices(p.dtype, p.batch, k, 2 * k)
    own, inverse = pair.block(k, k), pair.block(k, k, left=k)
    _copy_to_judge(p, lower, steps, own)
    steps.fill(inverse, 1)
    in_turn(steps, substitution(replace(p, a=own, b=inverse, x=inverse), lower))
    if not is_loose:
        return pair, p.rcond
    # A Frobenius norm is up to √k times the largest singular value. The root of a Gram matrix's is up to ∜k times.
    grams = steps.like(pair)
    in_turn(steps, *(product_into(grams.block(k, k, left=left), a, a, True) for left, a in ((0, own), (k, inverse))))
    return grams, p.rcond**2


def _sampled(p: Lstsq, lower: bool, steps: Recorder, is_loose: bool) -> tuple[View, float]:
    """As `_inverted`, in O(k²): powers of RᴴR and of its inverse, times a few vectors of noise.

    Each result's norm estimates that of the power. A higher power is nearer the extreme singular value.
    """
    k, own = p.a.rows, steps.like(p.a)
    _copy_to_judge(p, lower, steps, own)
    if not p.cuts:
        rescale(steps, own, own, down=measure(steps, own), ceiling=1)
    tall = steps.matrices(p.dtype, p.batch, SAMPLES + k, 2 * SAMPLES)  # spare rows: `dither` skips the diagonal
    steps.fill(tall)
    steps.helper("dither", tall, to=tall, source=tall, least=1.0, moves_zeros=True, hermitian=False)
    pair = tall.block(k, 2 * SAMPLES, top=SAMPLES)
    forward, backward = pair.block(k, SAMPLES), pair.block(k, SAMPLES, left=SAMPLES)
    between = steps.like(forward)
    # The two factors keep the powers in range. Their product is the cut-off, which must not be 0.
    shrink = k**-0.25
    solve = substitution(replace(p, a=own, b=backward, x=backward), lower)
    solve = replace(solve, alpha=max(p.rcond, float(np.finfo(p.dtype).eps) ** 2) / shrink)
    products = product_into(between, own, forward), product_into(forward, own, between, is_adjoint=True)
    power = 1 if not is_loose else 2 if k <= SHARPEST_ORDER else 3
    for _ in range(power):
        in_turn(steps, *(replace(each, alpha=shrink) for each in products), replace(solve, trans="C"), solve)
    return pair, SAMPLING_MARGIN / (SAMPLES * NOISE_VARIANCE)


def solve_and_flag(p: Lstsq, lower: bool, long_side: int, steps: Recorder, needs_svd: View, solves: bool) -> None:
    """Solves as if at full rank. `needs_svd` gets 0 for a matrix that is proved to have it, and else its order."""
    k = p.a.rows
    squareness = max(k / (long_side - k + 1) / 2, 1)  # an ordinary matrix's condition number grows with this
    is_loose = LOOSE * squareness * k * p.rcond > 1
    if isinstance(steps, GpuRecorder) and k <= LANES and p.b.cols <= FUSED_RHS and not is_loose:
        return _in_one_launch(p, lower, steps, needs_svd)
    if solves:
        in_turn(steps, substitution(p, lower))
    with steps.scope():
        pair, factor = (_sampled if k >= SAMPLED_ORDER else _inverted)(p, lower, steps, is_loose)
        lengths = column_lengths(steps, pair)
        over = pair.block(lengths.rows, 1)
        steps.per_column("flag_low_rank", over, needs_svd=needs_svd, lengths=lengths, order=k, rcond=factor)

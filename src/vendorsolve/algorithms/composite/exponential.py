"""The matrix exponential: a Taylor polynomial of A / 2^s, squared s times, with its own s for each matrix.

Small terms that are summed onto a diagonal element near 1 are lost, and each squaring doubles that loss. So the 1 is
kept apart, until the element falls below a half and is folded: M = X + C, where C has the ones, squares to
X² + C X + X C + C.

The host never learns s. On a GPU the squarings are own launches, which end at once where they are not needed: cuBLAS
multiplies even for an alpha of 0 that lies on the device.
"""

from functools import partial
from itertools import pairwise

from ...kernels import constants
from ...planning.compound import Expm
from ...planning.launches import GpuRecorder
from ...planning.problems import NOT_FINITE, Gemm
from ...planning.recorder import Recorder
from ...planning.scaling import measure
from ...planning.views import View
from ...runtime.dtypes import INT32, real_of
from ...runtime.steps import ZERO, Load
from ...tuning import shapes
from ..large import split
from ..medium.gemm import square_repeatedly
from .direct import column_lengths, in_turn

MOST_SQUARINGS = {4: 32, 8: 128}  # by the bytes of a real number; beyond them, the norm of A⁴ overflows
DEGREES = {size: constants("common/exponential.cuh", "DEGREE", REAL_BYTES=size)[0] for size in MOST_SQUARINGS}
MOST_PARTS = 5  # of four terms each


def _product(to: View, a: View, b: View, beta: int = 0) -> Gemm:
    return Gemm(a=a, b=b, c=to, source=to, alpha=1, beta=beta)


def _square_in_rounds(steps: Recorder, to: View, x: View, y: View, counts: View, is_active: View) -> None:
    folded = steps.zeros(INT32, x.batch, x.rows)
    with steps.repeat(is_active.rows) as depth:
        is_needed, turn = is_active.address.stepping(depth, x.dtype.itemsize), ZERO.stepping(depth, 1)
        finish = partial(steps.helper, "finish_square", x, x=x, square=y, folded=folded, counts=counts, round=turn)
        if isinstance(steps, GpuRecorder):
            product = split.Product.of(_product(y, x, x), steps, x.cols, only_if=is_needed)
            product.multiply(steps, steps.limits.together)
            finish()
        else:
            with steps.unless_zero(Load(is_needed, real_of(x.dtype).itemsize)):
                in_turn(steps, _product(y, x, x))
                finish()
    steps.helper("add_ones", x, to=to, x=x, folded=folded)


def _is_worth_splitting(square: Gemm, steps: GpuRecorder) -> bool:
    return shapes.outweighs_idle_rounds(square) and split.is_chosen(square, steps)


def taylor(p: Expm, steps: Recorder) -> None:
    n, size = p.a.rows, real_of(p.dtype).itemsize
    count, most = DEGREES[size] // 4, MOST_SQUARINGS[size]
    square, pair = steps.like(p.a), steps.matrices(p.dtype, p.batch, n, 2 * n)
    cube, fourth = pair.block(n, n), pair.block(n, n, left=n)
    in_turn(steps, _product(square, p.source, p.source), _product(cube, square, p.source))
    in_turn(steps, _product(fourth, square, square))
    counts, is_active = steps.matrices(INT32, p.batch, 1), steps.matrices(p.dtype, 1, most)
    steps.fill(is_active)
    max_abs, lengths = measure(steps, p.source), column_lengths(steps, pair)
    steps.per_column(
        "count_squarings", pair.block(n, 1), counts=counts, info=p.info, is_active=is_active, max_abs=max_abs,
        lengths=lengths, most=most, not_finite=NOT_FINITE,
    )  # fmt: skip

    # Horner's rule in the fourth power, after Paterson and Stockmeyer.
    x, y, *_ = parts = [square, cube, *(steps.like(p.a) for _ in range(count - 3)), p.a]
    powers, unused = [p.source, square, cube, fourth], [None] * (MOST_PARTS - count)
    steps.helper("sum_powers", square, parts=[*parts, *unused], powers=powers, counts=counts)
    for higher, lower in pairwise(reversed(parts)):
        in_turn(steps, _product(lower, higher, fourth, beta=1))
    if isinstance(steps, GpuRecorder) and not _is_worth_splitting(_product(y, x, x), steps):
        square_repeatedly(steps, p.a, x, y, counts, is_active)
    else:
        _square_in_rounds(steps, p.a, x, y, counts, is_active)

"""The matrix exponential: a Taylor polynomial of A / 2^s, squared s times, with its own s for each matrix.

The host never learns s. On a GPU the squarings are one own launch, since cuBLAS multiplies even for an alpha of 0 that
lies on the device.
"""

from math import factorial

from ...planning.compound import Expm
from ...planning.launches import GpuRecorder
from ...planning.problems import NOT_FINITE, Gemm
from ...planning.recorder import Recorder
from ...planning.views import View
from ...runtime.dtypes import INT32, real_of
from ...runtime.steps import ZERO
from ..medium.gemm import square_repeatedly
from .direct import in_turn

MOST_SQUARINGS = 32
DEGREES = {4: 12, 8: 20}  # by the bytes of a real number, as in kernels/common/exponential.cuh


def _product(to: View, a: View, b: View, beta: int = 0) -> Gemm:
    return Gemm(a=a, b=b, c=to, source=to, alpha=1, beta=beta)


def _square_by_blas(steps: Recorder, to: View, x: View, y: View, counts: View, gates: View) -> None:
    """There are always MOST_SQUARINGS products. Once no matrix needs them their alpha is 0, and they are no work."""
    zero = gates.block(1, 1, top=MOST_SQUARINGS).address
    with steps.repeat(MOST_SQUARINGS) as depth:
        in_turn(steps, Gemm(a=x, b=x, c=y, source=y, alpha=gates.address.stepping(depth, x.dtype.itemsize), beta=zero))
        steps.helper("copy_where", x, to=x, source=y, counts=counts, least=ZERO.stepping(depth, 1))
    steps.copy(to, x)


def taylor(p: Expm, steps: Recorder) -> None:
    square, cube, fourth, x, y = (steps.like(p.a) for _ in range(5))
    in_turn(steps, _product(square, p.source, p.source), _product(cube, square, p.source))
    in_turn(steps, _product(fourth, square, square))
    counts, gates = steps.matrices(INT32, p.batch, 1), steps.matrices(p.dtype, 1, MOST_SQUARINGS + 1)
    steps.fill(gates)
    steps.helper(
        "count_squarings", counts._replace(dtype=p.dtype), counts=counts, info=p.info, gates=gates, n=p.a.rows,
        peaks=[steps.measure(power) for power in (p.source, cube, fourth)], most=MOST_SQUARINGS, not_finite=NOT_FINITE,
    )  # fmt: skip

    def sum_powers(to: View, first: int | None, terms: int = 4) -> None:
        """The series' terms from `first` on, over that power; with None, the scaled fourth power."""
        weights = [0, 0, 0, 0, 1] if first is None else [(i < terms) / factorial(first + i) for i in range(5)]
        steps.helper("sum_powers", to, to=to, powers=[p.source, square, cube, fourth], counts=counts, weights=weights)

    # Horner's rule in the fourth power, after Paterson and Stockmeyer.
    degree = DEGREES[real_of(p.dtype).itemsize]
    sum_powers(x, degree - 4, terms=5)
    sum_powers(fourth, None)
    for first in range(degree - 8, -1, -4):
        sum_powers(y, first)
        in_turn(steps, _product(y, x, fourth, beta=1))
        x, y = y, x
    if isinstance(steps, GpuRecorder):
        square_repeatedly(steps, p.a, x, y, counts, gates)
    else:
        _square_by_blas(steps, p.a, x, y, counts, gates)

"""The matrix exponential: a Taylor polynomial of A / 2^s, squared s times, with its own s for each matrix.

The host never learns s. A vendor's product gets an alpha on the device that is 0, which BLAS takes as no work, once no
matrix needs it. That still costs launches, so a GPU makes only the first squarings so, and the rest in one own kernel.
"""

from math import factorial, isqrt

from ...planning.compound import Expm
from ...planning.launches import GpuRecorder
from ...planning.problems import NOT_FINITE, Gemm
from ...planning.recorder import Recorder
from ...planning.views import View
from ...runtime.dtypes import INT32, is_complex, real_of
from ...runtime.steps import ZERO
from ..medium.gemm import square_repeatedly
from .direct import in_turn

MOST_SQUARINGS = 32
WORTH_A_LAUNCH = 1 << 24  # real multiplications, from which a vendor's product is the quicker
DEGREES = {4: 12, 8: 20}  # by the bytes of a real number, as in kernels/common/exponential.cuh


def _product(to: View, a: View, b: View, beta: int = 0) -> Gemm:
    return Gemm(a=a, b=b, c=to, source=to, alpha=1, beta=beta)


def _square(p: Expm, steps: Recorder, x: View, y: View, counts: View, gates: View) -> None:
    work = int(p.batch) * p.a.rows**3 * (4 if is_complex(p.dtype) else 1)
    gated = min(isqrt(work // WORTH_A_LAUNCH), MOST_SQUARINGS) if isinstance(steps, GpuRecorder) else MOST_SQUARINGS
    if gated:
        zero = gates.block(1, 1, top=MOST_SQUARINGS).address
        with steps.repeat(gated) as depth:
            gate = gates.address.stepping(depth, p.dtype.itemsize)
            in_turn(steps, Gemm(a=x, b=x, c=y, source=y, alpha=gate, beta=zero))
            steps.helper("copy_where", x, to=x, source=y, counts=counts, least=ZERO.stepping(depth, 1))
    if isinstance(steps, GpuRecorder):
        square_repeatedly(steps, p.a, x, y, counts, gates, gated)
    else:
        steps.copy(p.a, x)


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
    _square(p, steps, x, y, counts, gates)

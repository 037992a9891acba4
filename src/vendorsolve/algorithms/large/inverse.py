"""Inverses by blocks that skip the zeros of a triangle's inverse: L⁻ᴴ L⁻¹ in place, and U⁻¹ L⁻¹ P."""

from ...planning.algorithm import Algorithm, Standing
from ...planning.compound import Inverse, Potri
from ...planning.launches import GpuRecorder, Limits
from ...planning.problems import Getrf, Potrf, Trsm
from ...planning.views import LOWER, View
from ...planning.wrappers import chunked, panels
from ...runtime.dtypes import INT32
from ...tuning import large_blocks
from ..composite.direct import begin_inverse, in_turn
from ..medium.gemm import product, subtract_product
from ..medium.substitution import Triangle, solve, solve_in_blocks


def _invert(steps: GpuRecorder, x: View, factor: View, is_unit: bool = False) -> None:
    """Solves for the identity, each of whose columns takes the factor's place once the solve reaches it."""
    n = x.rows
    for start, width in panels(steps, n, large_blocks.inverting_block(n)):
        end, panel = start + width, steps.matrices(x.dtype, x.batch, n - start, width)
        steps.copy(panel, factor.block(n - start, width, start, start), LOWER)
        steps.fill(x.block(n - start, width, start, start), 1)
        solved = x.block(width, end, start)
        solve(steps, Triangle(panel.block(width, width), lower=True, is_unit=is_unit), solved, solved)
        with steps.unless_zero(n - end):
            subtract_product(steps, x.block(n - end, end, end), panel.block(n - end, width, width), solved)


def potri(p: Potri, steps: GpuRecorder) -> None:
    x, factor, n = *((p.a, p.source) if p.lower else (p.a.T, p.source.T)), p.a.rows
    begin_inverse(p, steps, factor, None)
    _invert(steps, x, factor)
    for start, width in panels(steps, n, large_blocks.inverting_block(n)):  # no later block needs these rows
        column, rows = x.block(n - start, width, start, start), x.block(n - start, start + width, start)
        steps.copy(x.block(width, start + width, start), product(steps, column.T, rows, conjugate_a=True))
    steps.helper("copy_blocks", x, to=x, source=x, orders=None, side=1)


def inverse(p: Inverse, steps: GpuRecorder) -> None:
    if p.positive_definite:
        in_turn(steps, Potrf(a=p.a, source=p.source, info=p.info, lower=True, clean=False))
        return potri(Potri(a=p.a, source=p.a, info=steps.like(p.info), lower=True), steps)
    ipiv = steps.matrices(INT32, p.batch, p.a.rows)
    in_turn(steps, Getrf(a=p.a, source=p.source, ipiv=ipiv, info=p.info, zero_based=True))
    steps.fill(x := steps.like(p.a))
    _invert(steps, x, p.a, is_unit=True)
    if steps.limits.can_split(p.dtype) or p.a.rows <= large_blocks.SUMMED_PIVOTS:
        in_turn(steps, Trsm(a=p.a, b=x, source=x, left=True, lower=False, trans="N", unit_diagonal=False, alpha=1))
    else:
        solve_in_blocks(steps, Triangle(p.a, lower=False), x, x, 1, large_blocks.SUMMED_PIVOTS)
    steps.follow_swaps(places := steps.like(ipiv), ipiv)
    steps.helper("pick_columns", p.a, to=p.a, source=x, places=places)


def standing(p: Potri | Inverse, limits: Limits) -> Standing:
    return Standing.SUITED if p.a.rows >= large_blocks.LEAST_INVERTED else Standing.UNSUITED


ALGORITHMS = {
    record.__name__: (Algorithm("panels", chunked(record), is_own_kernel=True, standing=standing),)
    for record in (potri, inverse)
}

"""The inverse from a Cholesky factor, L⁻ᴴ L⁻¹, in place and by blocks that skip the zeros of both triangles."""

from ...planning.algorithm import Algorithm, Standing
from ...planning.compound import Potri
from ...planning.launches import GpuRecorder, Limits
from ...planning.views import LOWER, View
from ...planning.wrappers import chunked, panels
from ...tuning import large_blocks
from ..medium.gemm import product, subtract_product
from ..medium.substitution import Triangle, solve


def _invert(steps: GpuRecorder, x: View, factor: View) -> None:
    """Solves for the identity, each of whose columns takes the factor's place once the solve reaches it."""
    n = x.rows
    for start, width in panels(steps, n, large_blocks.inverting_block(n)):
        end, panel = start + width, steps.matrices(x.dtype, x.batch, n - start, width)
        steps.copy(panel, factor.block(n - start, width, start, start), LOWER)
        steps.fill(x.block(n - start, width, start, start), 1)
        solved = x.block(width, end, start)
        solve(steps, Triangle(panel.block(width, width), lower=True), solved, solved)
        with steps.unless_zero(n - end):
            subtract_product(steps, x.block(n - end, end, end), panel.block(n - end, width, width), solved)


def potri(p: Potri, steps: GpuRecorder) -> None:
    x, factor, n = *((p.a, p.source) if p.lower else (p.a.T, p.source.T)), p.a.rows
    steps.helper("begin_inverse", factor.block(1, 1), identity=None, factor=factor, info=p.info, n=n)
    _invert(steps, x, factor)
    for start, width in panels(steps, n, large_blocks.inverting_block(n)):  # no later block needs these rows
        column, rows = x.block(n - start, width, start, start), x.block(n - start, start + width, start)
        steps.copy(x.block(width, start + width, start), product(steps, column.T, rows, conjugate_a=True))
    steps.helper("copy_blocks", x, to=x, source=x, orders=None, side=1)


def standing(p: Potri, limits: Limits) -> Standing:
    return Standing.SUITED if p.a.rows >= large_blocks.LEAST_INVERTED else Standing.UNSUITED


ALGORITHMS = {"potri": (Algorithm("panels", chunked(potri), is_own_kernel=True, standing=standing),)}

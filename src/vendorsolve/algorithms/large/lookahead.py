"""Look-ahead: a factorisation updates its next panel first, and factors that while it updates the rest."""

from collections.abc import Callable

from ...planning.launches import GpuRecorder
from ...planning.problems import Gemm
from ...planning.views import ALL, Band
from ...runtime.dtypes import INT32
from . import split


def update_and_factor(
    steps: GpuRecorder, update: Gemm, width: int, factor: Callable[[], None], spared: int, band: Band = ALL
) -> None:
    """`factor` adds the steps for the first `width` columns of the update, which want `spared` multiprocessors.

    Only the split product takes a `band`.
    """
    if width % split.LINES:  # it is the last panel, and ends within a tile
        width = update.c.cols
    rest = update.c.cols - width
    if not split.is_offered(update.dtype, steps.limits):
        steps.solve(update.columns(0, width))
        return steps.side_by_side(factor, lambda: steps.solve(update.columns(width, rest))) if rest else factor()
    product, together = split.Product.of(update, steps, band), steps.limits.together
    product.columns(0, width).multiply(steps, together)
    if not rest:
        return factor()

    # A block of the product holds its multiprocessor to the end, so those of the panel join in once they are free.
    others, tickets = product.columns(width, rest), steps.zeros(INT32, 1).address

    def factor_and_join_in() -> None:
        factor()
        others.multiply(steps, spared, tickets)

    steps.side_by_side(factor_and_join_in, lambda: others.multiply(steps, max(together - spared, 1), tickets))

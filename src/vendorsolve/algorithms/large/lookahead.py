"""Look-ahead: a factorisation updates its next panel first, and factors that while it updates the rest."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ...kernels import Module
from ...planning.algorithm import require
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gemm, Syrk
from ...planning.views import ALL, Band, View
from ...planning.wrappers import P, in_chunks
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import INT32, is_complex
from ...runtime.varying import shifted_down
from ...tuning import large_blocks
from . import split


class TallPanel(NamedTuple):
    """A kernel that holds a panel in the registers of a cooperative launch."""

    module: Module
    held: int  # rows of a block: a power of two

    def blocks(self, rows: int) -> int:
        """At most, if `rows` varies."""
        return ceil_div(rows, self.held)

    def launch(self, entry: str, rows: int, batch: int, more_shared: int = 0) -> Launch:
        grid = shifted_down(rows + self.held - 1, ceil_log(self.held)), batch, 1
        threads, shared = self.module.constant("THREADS"), self.module.size_of() + more_shared
        return Launch(self.module, entry, grid, threads, shared, is_cooperative=True)

    def spared(self, a: View, steps: GpuRecorder) -> int:
        return max(int(a.batch) * self.blocks(a.rows), large_blocks.spared(steps.limits))

    def in_chunks(self, p: P, steps: GpuRecorder, record: Callable[["TallPanel", P, GpuRecorder], None]) -> None:
        """As many matrices at once as leave half of the card to their updates."""
        m, together = p.a.rows, steps.limits.together
        tallest = together * self.held
        require(m <= tallest, f"m is {m}; the card's registers hold a panel of at most {tallest} rows")
        in_chunks(p, steps, partial(record, self), max(together // 2 // self.blocks(m), 1))


def _update_columns(steps: GpuRecorder, p: Gemm, band: Band, first: int, count: int) -> None:
    """By the vendor. With a `band`, `p` is the lower triangle of a Hermitian update."""
    if band == ALL:
        steps.solve(p.columns(first, count))
        return
    p, end = p.columns(first, count), first + count
    square, below = p.c.block(count, count, first), p.c.block(p.c.rows - end, count, end)
    a, is_herk = p.a.block(count, p.a.cols, first), is_complex(p.dtype)
    steps.solve(Syrk(a=a, c=square, source=square, alpha=-1, beta=1, lower=True, transposed=False, conjugate=is_herk))
    if not below.is_empty:
        with steps.unless_zero(below.rows):
            steps.solve(replace(p, a=p.a.block(below.rows, p.a.cols, end), c=below, source=below))


def update_and_factor(
    steps: GpuRecorder, update: Gemm, width: int, factor: Callable[[], None], spared: int, band: Band = ALL
) -> None:
    """`factor` adds the steps for the first `width` columns of the update, which want `spared` multiprocessors."""
    if width % split.LINES:  # it is the last panel, and ends within a tile
        width = update.c.cols
    rest = update.c.cols - width
    if not steps.limits.can_split(update.dtype):
        _update_columns(steps, update, band, 0, width)
        update_rest = partial(_update_columns, steps, update, band, width, rest)
        return steps.side_by_side(factor, update_rest) if rest else factor()
    product, together = split.Product.of(update, steps, update.a.cols, band), steps.limits.together
    product.columns(0, width).multiply(steps, together)
    if not rest:
        return factor()

    # A block of the product holds its multiprocessor to the end, so those of the panel join in once they are free.
    others, tickets = product.columns(width, rest), steps.zeros(INT32, 1).address

    def factor_and_join_in() -> None:
        factor()
        others.multiply(steps, together, tickets)

    steps.side_by_side(factor_and_join_in, lambda: others.multiply(steps, max(together - spared, 1), tickets))

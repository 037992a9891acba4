"""Blocked Householder QR, and products with its Q.

A block of reflectors V is applied at once, as I - V T Vᴴ. T is never formed: its inverse is the upper triangle of
Vᴴ V with 1 / tau on the diagonal, so a product with T is a triangular solve.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ...kernels import Module
from ...planning.algorithm import Algorithm, Standing
from ...planning.launches import GpuRecorder, Launch, Limits
from ...planning.problems import Gemm, Geqrf, Orgqr, Ormqr, Qr
from ...planning.tasks import Task
from ...planning.views import UPPER, View
from ...planning.wrappers import chunked, panels, shrinking_panels
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.varying import Varying, shifted_down
from ...tuning import blocks
from .gemm import inner_products, subtract_product
from .substitution import Triangle, solve

TALL = 4  # rows to a column, from which skipping the identity's zeros is worth one more product
SUMMED_ROWS, MOST_PIECES = 512, 16
SIDE_BY_SIDE = 16  # matrices, which the vendor factors on side streams in little more than the time of one


def _piece_of(rows: int, batch: int) -> int:
    """The rows that one product sums over. For one matrix, the vendor's product splits a long sum by itself."""
    return rows if batch == 1 else max(SUMMED_ROWS, 1 << ceil_log(ceil_div(rows, MOST_PIECES)))


class Reflectors(NamedTuple):
    v: View  # in full, and column-major
    tau: View
    overlaps: View  # Vᴴ V of each block, side by side
    whole: int  # the rows of the first block. Later blocks have zeros above them, up to that height
    conjugated_tau: bool = False

    @classmethod
    def room(cls, steps: GpuRecorder, rows: int, tau: View, width: int) -> "Reflectors":
        """Scratch for them, in blocks of that width."""
        dtype, batch, count = tau.dtype, tau.batch, tau.rows
        v = steps.matrices(dtype, batch, rows, count)
        if count > width and _piece_of(rows, batch) < rows:
            steps.clear_scratch(v)
        return cls(v, tau, steps.matrices(dtype, batch, min(width, count), count), rows)

    @classmethod
    def given(cls, steps: GpuRecorder, v: View, tau: View, is_for_q: bool = False) -> "Reflectors":
        """Finds the overlaps of each block."""
        width = blocks.applied_block(v.block(v.rows, tau.rows), is_for_q)
        reflectors = cls(v, tau, steps.matrices(v.dtype, v.batch, width, tau.rows), v.rows)
        for _, block in reflectors.each_block(steps, backwards=False):
            block.find_overlaps(steps)
        return reflectors

    def block(self, start: int, width: int) -> "Reflectors":
        v, overlaps = (
            self.v.block(self.v.rows - start, width, start, start),
            self.overlaps.block(width, width, 0, start),
        )
        return self._replace(v=v, tau=self.tau.block(width, 1, start), overlaps=overlaps)

    def each_block(self, steps: GpuRecorder, backwards: bool) -> Iterator[tuple[int, "Reflectors"]]:
        for start, width in panels(steps, self.tau.rows, self.overlaps.rows, backwards):
            yield start, self.block(start, width)

    def find_overlaps(self, steps: GpuRecorder) -> None:
        """In pieces, from the bottom up. Equal terms all round one way, so a long sum of them would spoil Q."""

        def add(v: View, beta: int) -> None:
            steps.solve(Gemm(a=v.T, conjugate_a=True, b=v, c=self.overlaps, source=self.overlaps, alpha=1, beta=beta))

        if (piece := _piece_of(self.whole, self.v.batch)) >= int(self.v.rows):
            return add(self.v, 0)
        start, last = self.whole - self.v.rows, (self.whole - 1) // piece * piece
        add(bottom := self.v.block(self.whole - last, self.v.cols, top=last - start), 0)
        with steps.repeat(shifted_down(last + piece - 1 - start, ceil_log(piece))) as depth:
            above = bottom.block(piece, bottom.cols, top=-piece)
            add(above._replace(address=above.address.stepping(depth, -piece * above.dtype.itemsize)), 1)

    def multiply(self, steps: GpuRecorder, c: View, adjoint: bool) -> None:
        """c becomes Q c or Qᴴ c."""
        for start, block in self.each_block(steps, backwards=not adjoint):
            block.apply(steps, c.block(c.rows - start, c.cols, start), adjoint)

    def weights(self, steps: GpuRecorder, v: View, c: View, adjoint: bool) -> View:
        """T vᴴ c or Tᴴ vᴴ c, in scratch. `v` is one block's reflectors, or their top rows."""
        weights = inner_products(steps, v, c)
        inverse_t = Triangle(self.overlaps, lower=adjoint, tau=self.tau, conjugated_tau=adjoint != self.conjugated_tau)
        solve(steps, inverse_t, weights, weights)
        return weights

    def apply(self, steps: GpuRecorder, c: View, adjoint: bool, top_only: bool = False) -> None:
        """For one block: c becomes Q c or Qᴴ c. With `top_only`, all below c's top square is taken for zero."""
        v, n = self.v, self.v.cols
        if c.is_empty:
            return
        with steps.unless_zero(c.cols):
            top_v, top_c = (v.block(n, n), c.block(n, n)) if top_only else (v, c)
            weights = self.weights(steps, top_v, top_c, adjoint)
            subtract_product(steps, top_c, top_v, weights)
            if top_only:
                below = c.block(c.rows - n, n, top=n)
                steps.solve(Gemm(a=v.block(c.rows - n, n, top=n), b=weights, c=below, source=below, alpha=-1, beta=0))


def factor_block(steps: GpuRecorder, a: View, block: Reflectors, columns: int) -> None:
    """Factors `a`, a column-major block of a matrix with so many `columns`. It writes the block's `v` and `tau`."""
    m, n, wave = a.rows, a.cols, steps.limits.wave
    widest, threads, each = blocks.qr_panel(int(m), columns, a.dtype, steps.limits)
    module = Module.of("medium/qr", a.dtype, wave, WIDTH=widest, THREADS=threads, EACH=each)
    for start, width in panels(steps, n, widest):
        rows, end = m - start, start + width
        v, rest = block.v.block(rows, width, start, start), a.block(rows, n - end, start, end)
        y = None if rest.is_empty else steps.like(v)
        task: Task = {
            "rows": rows, "width": width, "above": start, "a": a.block(rows, width, start, start),
            "tau": block.tau.block(width, 1, start), "v": v, "y": y,
        }  # fmt: skip
        steps.launch(Launch(module, "factor_qr", (a.batch, 1, 1), threads, module.size_of()), task)
        if y:
            with steps.unless_zero(rest.cols):
                subtract_product(steps, rest, v, inner_products(steps, y, rest))


def _factor(steps: GpuRecorder, a: View, tau: View, is_for_q: bool) -> Reflectors:
    m, n, widest = a.rows, a.cols, blocks.qr_block(tau.rows, a.batch)
    reflectors = Reflectors.room(steps, m, tau, widest)
    for start, width in shrinking_panels(steps, m, tau.rows, widest):
        block, rest = reflectors.block(start, width), a.block(m - start, n - start - width, start, start + width)
        factor_block(steps, a.block(m - start, width, start, start), block, n)
        with steps.unless_zero(int(is_for_q), rest.cols):
            block.find_overlaps(steps)
        block.apply(steps, rest, adjoint=True)
    return reflectors


def _unpacked(steps: GpuRecorder, a: View, tau: View, conjugated: bool = False) -> View:
    v = steps.matrices(a.dtype, a.batch, a.rows, tau.rows)
    steps.helper("unpack_reflectors", v, to=v, source=a, conjugated=conjugated)
    return v


def _reflect_in_turn(
    steps: GpuRecorder, v: View, tau: View, c: View, source: View | None, adjoint: bool, conjugated: bool
) -> None:
    """In one launch, without blocks. No `source` stands for the identity."""
    module, shared = blocks.reflecting(c, steps.limits)
    task: Task = {
        "rows": c.rows, "count": v.cols, "adjoint": adjoint, "conjugated_tau": adjoint != conjugated, "v": v,
        "tau": tau, "c": c, "source": source,
    }  # fmt: skip
    steps.launch(Launch(module, "reflect", (c.cols, c.batch, 1), blocks.REFLECTING_THREADS, shared), task)


def _form_q(steps: GpuRecorder, q: View, reflectors: Reflectors) -> None:
    """The last block is applied to the identity first, so each changes only the rows and columns from its own on."""
    steps.fill(q, 1)
    for start, block in reflectors.each_block(steps, backwards=True):
        rest = q.block(q.rows - start, q.cols - start, start, start)
        is_untouched = not isinstance(start, Varying) and rest.cols == block.v.cols
        block.apply(steps, rest, adjoint=False, top_only=is_untouched and rest.rows >= TALL * rest.cols)


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    with steps.writing(p.a, p.source) as a:
        _factor(steps, a, p.tau, is_for_q=False)


def orgqr(p: Orgqr, steps: GpuRecorder) -> None:
    v = _unpacked(steps, p.source, p.tau)
    if blocks.reflects_in_turn(v, p.a, steps.limits):
        _reflect_in_turn(steps, v, p.tau, p.a, None, adjoint=False, conjugated=False)
    else:
        _form_q(steps, p.a, Reflectors.given(steps, v, p.tau, is_for_q=True))


def qr(p: Qr, steps: GpuRecorder) -> None:
    """Unlike `geqrf` and then `orgqr`, it finds the reflectors in full and their overlaps only once."""
    steps.copy(a := p.a if p.a.is_column_major else steps.like(p.a), p.source)
    reflectors = _factor(steps, a, steps.matrices(p.dtype, p.batch, min(a.rows, a.cols)), is_for_q=bool(p.q))
    steps.extract(p.r, a, UPPER)
    if p.q:
        _form_q(steps, p.q, reflectors)


def ormqr(p: Ormqr, steps: GpuRecorder) -> None:
    c, source, adjoint, conjugated = p.from_left()
    v = _unpacked(steps, p.a, p.tau, conjugated)
    if blocks.reflects_in_turn(v, c, steps.limits):
        return _reflect_in_turn(steps, v, p.tau, c, source, adjoint, conjugated)
    reflectors = Reflectors.given(steps, v, p.tau)._replace(conjugated_tau=conjugated)
    steps.copy(c, source)
    if p.is_padded and reflectors.overlaps.rows == (k := v.cols):  # one block, whose long sums are mostly of zeros
        return subtract_product(steps, c, v, reflectors.weights(steps, v.block(k, k), c.block(k, c.cols), adjoint))
    reflectors.multiply(steps, c, adjoint)


def standing(p: Geqrf | Qr, limits: Limits) -> Standing:
    """Registers hold only the narrowest panel of very long columns, which is slower than the vendor's."""
    is_narrow = p.a.rows > blocks.tallest_panel(p.dtype, blocks.QR_WIDTHS[-2], limits)
    is_slow = is_narrow and p.a.cols > blocks.QR_WIDTHS[0] and int(p.batch) <= SIDE_BY_SIDE
    return Standing.UNSUITED if is_slow else Standing.USUAL


ALGORITHMS = {
    "geqrf": (Algorithm("panels", chunked(geqrf), is_own_kernel=True, standing=standing),),
    "orgqr": (Algorithm("panels", chunked(orgqr), is_own_kernel=True),),
    "ormqr": (Algorithm("panels", chunked(ormqr), is_own_kernel=True),),
    "qr": (Algorithm("panels", chunked(qr), is_own_kernel=True, standing=standing),),
}

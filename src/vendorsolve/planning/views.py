"""Batches of strided matrices, at addresses that are known only when the plan runs."""

from typing import NamedTuple

from ..runtime.dtypes import DType
from ..runtime.steps import Address
from ..runtime.varying import Varying

FAR = 1 << 60  # beyond any row or column


class Band(NamedTuple):
    """The elements with `lowest <= row - column <= highest`."""

    lowest: int = -FAR
    highest: int = FAR

    @property
    def T(self) -> "Band":
        return Band(-self.highest, -self.lowest)


ALL = Band()


def triangle(lower: bool, strict: bool = False) -> Band:
    return Band(lowest=int(strict)) if lower else Band(highest=-int(strict))


LOWER, UPPER = triangle(lower=True), triangle(lower=False)


class View(NamedTuple):
    """Element (b, i, j) is `b * stride + i * row_step + j * col_step` elements on. A vector is one column.

    Inside a repeat, `rows` and `cols` may be `Varying`; so may the arguments of `block`.
    """

    address: Address
    dtype: DType
    batch: int
    rows: int
    cols: int
    row_step: int
    col_step: int
    stride: int

    @classmethod
    def packed(cls, address: Address, dtype: DType, batch: int, rows: int, cols: int = 1) -> "View":
        return cls(address, dtype, batch, rows, cols, 1, max(int(rows), 1), int(rows) * int(cols))

    @property
    def T(self) -> "View":
        address, dtype, batch, rows, cols, row_step, col_step, stride = self
        return View(address, dtype, batch, cols, rows, col_step, row_step, stride)

    @property
    def is_empty(self) -> bool:
        return not (self.batch and self.rows and self.cols)

    @property
    def matrix_bytes(self) -> int:
        return int(self.rows) * int(self.cols) * self.dtype.itemsize

    @property
    def is_column_major(self) -> bool:
        rows, cols = int(self.rows), int(self.cols)
        return (rows <= 1 or self.row_step == 1) and (cols <= 1 or self.col_step >= rows)

    @property
    def is_packed(self) -> bool:
        """Column-major, with no gap between columns or matrices."""
        rows, cols = self.rows, self.cols
        if isinstance(rows, Varying) or (isinstance(cols, Varying) and int(self.batch) > 1):
            return False
        gapless = self.ld == max(rows, 1) and (int(self.batch) <= 1 or self.stride == rows * cols)
        return self.is_column_major and gapless

    @property
    def runs_along_rows(self) -> bool:
        """Whether neighbours in memory are neighbours in a row."""
        return int(self.cols) > 1 and (int(self.rows) <= 1 or abs(self.col_step) < abs(self.row_step))

    @property
    def ld(self) -> int:
        """The leading dimension of a column-major view."""
        return max(self.col_step if int(self.cols) > 1 else 0, int(self.rows), 1)

    @property
    def span(self) -> int:
        """The elements that one column-major matrix takes up, with its padding."""
        return self.ld * int(self.cols)

    @property
    def staged_span(self) -> int:
        """The span of what a vendor's routine gets: this view if it is column-major, else a packed copy."""
        return self.span if self.is_column_major else int(self.rows) * int(self.cols)

    def block(self, rows: int, cols: int, top: int = 0, left: int = 0) -> "View":
        size = self.dtype.itemsize
        address = self.address.moved(top * (self.row_step * size)).moved(left * (self.col_step * size))
        return View(address, self.dtype, self.batch, rows, cols, self.row_step, self.col_step, self.stride)

    def part(self, count: int, first: int = 0, depth: int = 0) -> "View":
        """`count` matrices from `first` on; with `depth`, the next `count` at each turn of that repeat."""
        step = self.stride * self.dtype.itemsize
        address = self.address.stepping(depth, count * step) if depth else self.address.moved(first * step)
        return View(address, self.dtype, count, self.rows, self.cols, self.row_step, self.col_step, self.stride)

    def diagonal(self) -> "View":
        return self._replace(rows=min(self.rows, self.cols), cols=1, row_step=self.row_step + self.col_step)

    def upside_down(self) -> "View":
        return self.block(self.rows, self.cols, top=self.rows - 1)._replace(row_step=-self.row_step)

    def reversed(self) -> "View":
        """The last row and column first, which turns an upper triangle into a lower one."""
        return self.upside_down().T.upside_down().T

    def real_parts(self, real: DType, imaginary: bool = False) -> "View":
        """The real or the imaginary parts of a complex view."""
        address = self.address.moved(real.itemsize * imaginary)
        return View(
            address, real, self.batch, self.rows, self.cols, 2 * self.row_step, 2 * self.col_step, 2 * self.stride
        )

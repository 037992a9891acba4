"""Sparse patterns, and their buffers."""

from typing import Any, ClassVar

import numpy as np

from ..backends.sparse import Indices
from ..backends.views import View
from ..errors import refuse
from ..runtime.buffers import Access
from ..runtime.dtypes import INT32, INT64, DType, checked_dtype
from .arguments import integer
from .operands import Operands

INDEX_DTYPES = {np.dtype(np.uint16): "uint16", INT32: "int32", INT64: "int64"}


class Pattern:
    """The sizes of an m × n matrix with `nnz` stored entries, and the dtype of its indices, which count from 0."""

    __slots__ = ("_fields",)
    is_csr: ClassVar[bool]

    def __init__(self, m: int, n: int, nnz: int, index_dtype: Any = np.int32) -> None:
        dtype = checked_dtype(index_dtype, "index_dtype", INDEX_DTYPES)
        m, n, nnz = integer("m", m), integer("n", n), integer("nnz", nnz)
        most = int(np.iinfo(dtype).max)
        # Indices stop one short of a size, but cuSPARSE also counts in its signed index type.
        sides, entries = most + (dtype.kind == "u"), most if self.is_csr or dtype.kind == "i" else nnz
        for name, size, limit in (("m", m, sides), ("n", n, sides), ("nnz", nnz, entries)):
            integer(name, size, most=limit, why=f", for {dtype} indices")
        if nnz and not m * n:
            raise refuse("nnz", nnz, f"0 for a {m} × {n} matrix")
        self._fields = m, n, nnz, dtype

    @property
    def m(self) -> int:
        return self._fields[0]

    @property
    def n(self) -> int:
        return self._fields[1]

    @property
    def nnz(self) -> int:
        return self._fields[2]

    @property
    def index_dtype(self) -> DType:
        return self._fields[3]

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        """Pickles name this module and the class, so both must stay where they are."""
        return type(self), (self.m, self.n, self.nnz, INDEX_DTYPES[self.index_dtype])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self.__reduce__() == other.__reduce__()

    def __hash__(self) -> int:
        return hash(self.__reduce__())

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.__reduce__()[1]}"


class Csr(Pattern):
    """Compressed rows: `rows` has m + 1 offsets that rise from 0 to nnz, and `cols` has each entry's column."""

    __slots__ = ()
    is_csr = True


class Coo(Pattern):
    """Coordinates: `rows` and `cols` have each entry's row and column. Products need the rows sorted."""

    __slots__ = ()
    is_csr = False


class SparseOperands(Operands):
    """Buffers with no batch."""

    def __init__(self, device: Any, dtype: DType, pattern: Any, order: Any = "C") -> None:
        super().__init__(device, np.float32, 1, order, None)
        if not isinstance(pattern, Csr | Coo):
            raise refuse("pattern", pattern, "a vendorsolve.Csr or a vendorsolve.Coo")
        self.dtype, self.pattern = dtype, pattern

    def vector(self, name: str, length: int, dtype: DType, access: Access, alignment: int = 1) -> View:
        return View.packed(self._declare(name, dtype, (length,), (1,), access, alignment), dtype, 1, length)

    def matrix(
        self, name: str, rows: int, cols: int, ld: Any, dtype: DType, access: Access, alignment: int = 1
    ) -> View:
        down, across = self._steps(name, rows, cols, self._order, ld)
        return View(
            self._declare(name, dtype, (rows, cols), (down, across), access, alignment),
            dtype,
            1,
            rows,
            cols,
            down,
            across,
            0,
        )

    def sparse(self, access: Access, coo_alignment: int = 1) -> dict[str, Any]:
        """Declares `values`, `rows` and `cols`, and returns the problem's fields for them."""
        p = self.pattern
        values = self.vector("values", p.nnz, self.dtype, access)
        length, alignment = (p.m + 1, 1) if p.is_csr else (p.nnz, coo_alignment)
        rows = self.vector("rows", length, p.index_dtype, access, alignment)
        cols = self.vector("cols", p.nnz, p.index_dtype, access)
        return {"a": values, "indices": Indices(p.is_csr, p.m, p.n, p.nnz, p.index_dtype, rows.address, cols.address)}

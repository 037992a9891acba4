"""Sparse patterns."""

from typing import Any, ClassVar

import numpy as np

from ..errors import refuse
from ..runtime.dtypes import INT32, INT64, DType, checked_dtype
from .arguments import integer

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


def checked_pattern(value: Any) -> Pattern:
    if not isinstance(value, Csr | Coo):
        raise refuse("pattern", value, "a vendorsolve.Csr or a vendorsolve.Coo")
    return value

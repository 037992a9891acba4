"""The caller's CSR arrays, checked, and the entries of the matrix that they stand for."""

import importlib.util
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ArgumentError, LibraryNotFoundError, refuse
from .lists import Integers, Lists, starts_of

KINDS = "lu", "cholesky", "ldl"
MOST_ENTRIES = (1 << 29) - 1  # and rows. A kernel keeps an entry's place and two flags in 32 bits


def has_extra() -> bool:
    return all(map(importlib.util.find_spec, ("pymetis", "scipy")))


def extra(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LibraryNotFoundError(f'sparse solves need {module}: pip install "vendorsolve[sparse]"') from error


def _vector(name: str, value: Any, kinds: str, what: str) -> NDArray[Any]:
    try:
        array = np.asarray(value)
    except (TypeError, ValueError, RuntimeError):
        raise refuse(name, value, f"a vector of {what} on the host") from None
    if array.ndim != 1 or (array.size and array.dtype.kind not in kinds):
        raise ArgumentError(f"{name} has dtype {array.dtype} and shape {array.shape}; it must be a vector of {what}")
    if len(array) > MOST_ENTRIES:
        raise ArgumentError(f"{name} has {len(array)} elements; the limit is {MOST_ENTRIES}")
    return array


def _indices(name: str, value: Any, length: int, why: str) -> Integers:
    array = _vector(name, value, "iu", "integers")
    for at in np.flatnonzero((array < 0) | (array >= length))[:1]:
        raise refuse(f"{name}[{at}]", int(array[at]), f"from 0 to {length - 1}, {why}")
    return array.astype(np.int64)


def checked_pattern(rows: Any, cols: Any) -> Lists:
    n, nnz = len(_vector("rows", rows, "iu", "integers")) - 1, len(_vector("cols", cols, "iu", "integers"))
    starts = _indices("rows", rows, nnz + 1, "the length of cols")
    if n < 0 or starts[0] or starts[-1] != nnz:
        raise refuse("rows", starts.tolist(), f"CSR's offsets, which start at 0 and end at {nnz}, the length of cols")
    for at in np.flatnonzero(np.diff(starts) < 0)[:1]:
        raise refuse(f"rows[{at + 1}]", int(starts[at + 1]), f"at least rows[{at}], which is {starts[at]}")
    return Lists(starts, _indices("cols", cols, n, f"since the matrix has {n} rows and must be square"))


def checked_permutation(name: str, value: Any, n: int) -> Integers:
    order = _indices(name, value, n, f"since the matrix has {n} rows")
    if len(order) != n:
        raise ArgumentError(f"{name} has {len(order)} elements; it must have {n}, one for each column")
    for repeated in np.flatnonzero(np.bincount(order) > 1)[:1]:
        raise ArgumentError(f"{name} has {repeated} twice; it must have each number from 0 to {n - 1} once")
    return order


def checked_sample(values: Any, nnz: int) -> NDArray[Any]:
    sample = _vector("values", values, "biufc", "numbers")
    if len(sample) != nnz:
        raise ArgumentError(f"values has {len(sample)} elements; it must have {nnz}, as cols has")
    return sample.astype(complex if sample.dtype.kind == "c" else float)


class Entries(NamedTuple):
    """Of the whole matrix, in no order. Those in one place add up."""

    n: int
    rows: Integers
    cols: Integers
    sources: Integers  # their places in `values`
    is_conjugated: NDArray[np.bool_]
    is_real: NDArray[np.bool_]

    @classmethod
    def of(cls, pattern: Lists, is_hermitian: bool) -> "Entries":
        """A Hermitian matrix has its lower triangle's entries twice, and no imaginary parts on its diagonal."""
        n, rows, cols = len(pattern.starts) - 1, pattern.owners, pattern.items
        if not is_hermitian:
            return cls(n, rows, cols, np.arange(len(cols)), *np.zeros((2, len(cols)), bool))
        lower, mirrored = np.flatnonzero(rows >= cols), np.flatnonzero(rows > cols)
        rows, cols = np.concatenate([rows[lower], cols[mirrored]]), np.concatenate([cols[lower], rows[mirrored]])
        return cls(n, rows, cols, np.concatenate([lower, mirrored]), rows < cols, rows == cols)

    def matrix(self, values: NDArray[Any] | None) -> Any:
        """As SciPy's CSR array, with its zeros. Without values, each entry is 1."""
        numbers = np.ones(len(self.rows)) if values is None else values[self.sources]
        if numbers.dtype.kind == "c":
            numbers = np.where(self.is_real, numbers.real, np.where(self.is_conjugated, numbers.conj(), numbers))
        places = self.rows.astype(np.int32), self.cols.astype(np.int32)
        return extra("scipy.sparse").csr_array((numbers, places), shape=(self.n, self.n))


def graph_of(n: int, rows: Integers, cols: Integers) -> Lists:
    """That of A + Aᵀ, with no loops."""
    rows, cols = rows[rows != cols], cols[rows != cols]
    keys = np.sort(np.concatenate([rows * n + cols, cols * n + rows]))
    vertices, neighbours = np.divmod(keys[np.diff(keys, prepend=-1) > 0], max(n, 1))
    return Lists(starts_of(np.bincount(vertices, minlength=n)), neighbours)

"""`analyse`, and the analysis that it returns."""

import threading
import weakref
from typing import Any, Literal, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import ArgumentError, UnsupportedError, refuse, shown
from .lists import Integers, Lists
from .pattern import KINDS, Entries, checked_pattern, checked_permutation, checked_sample
from .pivots import Pivots, choose_pivots
from .structure import Structure

Kind: TypeAlias = Literal["lu", "cholesky", "ldl"]

PICKLE_FORMAT = 1
STORED = np.dtype("<i4")

# Equal analyses are one object, so that a compiled program can name its own by the digest.
_living: weakref.WeakValueDictionary[str, "Analysis"] = weakref.WeakValueDictionary()
_lock = threading.Lock()


def _digest(kind: str, stored: tuple[bytes, ...]) -> str:
    import hashlib  # it would add a tenth to the time of `import vendorsolve`

    digest = hashlib.sha256(repr((kind, *map(len, stored))).encode())
    for part in stored:
        digest.update(part)
    return digest.hexdigest()


class Analysis:
    """A sparse pattern with its pivots, from `vs.analyse`. It is immutable, and serves any device, dtype and batch.

    Public: `n`, `nnz`, `kind`, `fill`, `flops` and `permutation`. The rest serves planners.
    """

    __slots__ = ("__weakref__", "_kind", "_stored", "digest", "structure")
    _kind: str
    _stored: tuple[bytes, ...]  # CSR's two arrays, and the four of `Pivots`. All else is derived from them
    digest: str
    structure: Structure

    def __new__(cls, kind: str, pattern: Lists, pivots: Pivots) -> "Analysis":
        stored = tuple(array.astype(STORED).tobytes() for array in (*pattern, *pivots))
        if known := _living.get(digest := _digest(kind, stored)):
            return known
        self, structure = super().__new__(cls), Structure.of(Entries.of(pattern, kind != "lu"), pivots, kind)
        for name, value in {"_kind": kind, "_stored": stored, "digest": digest, "structure": structure}.items():
            object.__setattr__(self, name, value)
        with _lock:
            return _living.setdefault(digest, self)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("an analysis is immutable")

    @property
    def n(self) -> int:
        """The matrix's order."""
        return self.structure.n

    @property
    def nnz(self) -> int:
        """The length of `values`."""
        return len(self._stored[1]) // STORED.itemsize

    @property
    def kind(self) -> str:
        """What `analyse` was asked for."""
        return self._kind

    @property
    def fill(self) -> int:
        """The entries of L and U, or of L alone where U is its adjoint. They are stored with some zeros besides."""
        return self.structure.fill

    @property
    def flops(self) -> int:
        """The additions and multiplications of one factorisation, of real numbers or of complex ones."""
        return int(2 * self.structure.terms)

    @property
    def permutation(self) -> NDArray[np.int32]:
        """The columns in their order of elimination, read-only. `analyse` takes it, and then skips the ordering."""
        return np.frombuffer(self._stored[3], STORED)

    @property
    def pattern(self) -> Lists:
        return Lists(*map(_opened, self._stored[:2]))

    def has_pattern(self, rows: NDArray[Any], cols: NDArray[Any]) -> bool:
        own = (np.frombuffer(each, STORED) for each in self._stored[:2])
        return all(map(np.array_equal, own, (rows, cols)))

    def __repr__(self) -> str:
        return f"<{self.kind} analysis: n={self.n}, nnz={self.nnz}, fill={self.fill}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return reanalyse, (PICKLE_FORMAT, self.kind, self.digest, *self._stored)


def _opened(stored: bytes) -> Integers:
    return np.frombuffer(stored, STORED).astype(np.int64)


def reanalyse(version: Any, *fields: Any) -> Analysis:
    """Opens a pickle. It holds no offset into the factors, so none that a kernel trusts can be damaged."""
    if version != PICKLE_FORMAT:
        raise UnsupportedError(f"the pickled analysis has format {shown(version)}; this release reads {PICKLE_FORMAT}")
    kind, digest, *stored = fields + (None,) * (8 - len(fields))
    if kind not in KINDS or [*map(type, stored)] != [bytes] * 6 or digest != _digest(kind, tuple(stored)):
        raise ArgumentError("the pickled analysis is damaged: its checksum does not match its contents")
    starts, items, rows, cols, *shifts = map(_opened, stored)
    orders = (checked_permutation("the pickled analysis's order", each, len(starts) - 1) for each in (rows, cols))
    return Analysis(kind, checked_pattern(starts, items), Pivots(*orders, *shifts))


def living_analysis(digest: str) -> Analysis:
    if not (analysis := _living.get(digest)):
        raise ArgumentError("a compiled program's sparse analysis is gone; it must be kept for as long as that runs")
    return analysis


def checked_kind(kind: Any) -> str:
    if not isinstance(kind, str) or kind not in KINDS:
        raise refuse("kind", kind, f"one of {', '.join(map(repr, KINDS))}")
    return str(kind)


def checked_analysis(value: Any) -> Analysis:
    if not isinstance(value, Analysis):
        raise refuse("analysis", value, "what vendorsolve.analyse returns")
    return value


def analysis_of(pattern: Lists, values: Any, kind: str, order: Integers | None, threshold: float | None) -> Analysis:
    sample = None if values is None else checked_sample(values, len(pattern.items))
    with np.errstate(all="ignore"):
        pivots = choose_pivots(Entries.of(pattern, kind != "lu"), sample, kind == "cholesky", order, threshold)
    return Analysis(kind, pattern, pivots)


def analyse(
    rows: ArrayLike,
    cols: ArrayLike,
    values: ArrayLike | None = None,
    *,
    kind: Kind = "lu",
    permutation: ArrayLike | None = None,
) -> Analysis:
    """Order a square sparse matrix and choose its pivots, on the host, for `sparse_factor` and `spsolve`.

    `rows` and `cols` are CSR's arrays. Columns may be in any order, and entries in one place add up. "cholesky" and
    "ldl" take the matrix for Hermitian, and read its lower triangle. `values` is a sample, which guides scaling and
    pivots. `permutation` is the columns in their order of elimination, by default from nested dissection.
    """
    name, pattern = checked_kind(kind), checked_pattern(rows, cols)
    order = None if permutation is None else checked_permutation("permutation", permutation, len(pattern.lengths))
    return analysis_of(pattern, values, name, order, None)

"""What an algorithm writes its steps with: a builder, the helper loops, and other algorithms."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, TypeAlias

from ..errors import ArgumentError, UnsupportedError
from ..runtime.builder import Builder
from ..runtime.dtypes import DType, is_complex
from ..runtime.steps import Address
from ..runtime.varying import Varying
from .algorithm import Algorithm, require
from .batches import FixedBatchError
from .device import Device
from .problems import Iterative, Problem, Scalar
from .views import ALL, Band, View

if TYPE_CHECKING:  # `tasks` imports the kernels and their disk cache, which `import vendorsolve` has no need of
    from .tasks import Task, Value

Layout: TypeAlias = Callable[[View], bool]


def region_of(view: View, band: Band) -> Task:
    """The elements that a helper loop visits."""
    return {"batch": view.batch, "rows": view.rows, "cols": view.cols, "lowest": band.lowest, "highest": band.highest}


def column_major(view: View) -> bool:
    return view.is_column_major


def packed(view: View) -> bool:
    return view.is_packed


def own_kernels_wanted() -> bool | None:
    """None where the user has not said."""
    setting = os.environ.get("VENDORSOLVE_KERNELS", "")
    if setting not in ("", "0", "1"):
        raise ArgumentError(f"VENDORSOLVE_KERNELS is {setting!r}; it must be 0 or 1")
    return setting == "1" if setting else None


class Recorder(Builder, ABC):
    def __init__(self, device: Device, capturable: bool) -> None:
        super().__init__(device.library, capturable)
        self.device = device

    def close(self) -> None:
        """Give back the handles that workspace-size queries borrowed."""

    def load_kernels(self) -> None:
        """Compile, side by side, those that the steps launch."""

    def narrow(self, multiprocessors: int) -> None:
        """Plan for a stream that has only so many."""

    # Other algorithms

    def candidates(self, problem: Problem) -> list[Algorithm]:
        ranked = list(self.device.algorithms(problem))
        if isinstance(problem, Iterative) and problem.is_bounded:
            ranked.sort(key=lambda algorithm: not algorithm.is_jacobi)
        if not self._chooses_own_kernels:
            ranked.sort(key=lambda algorithm: algorithm.is_own_kernel)
        return ranked

    @property
    def _chooses_own_kernels(self) -> bool:
        return self.device.trusts_own_kernels or bool(own_kernels_wanted())

    def record(self, algorithm: Algorithm, problem: Problem) -> None:
        """Add the algorithm's steps, or raise `UnsupportedError` and add none."""
        require(not algorithm.is_own_kernel or own_kernels_wanted() is not False, "VENDORSOLVE_KERNELS is 0")
        require(algorithm.takes_varying_sizes or not problem.has_varying_sizes, "its sizes must not vary")
        require(algorithm.takes_orders or not getattr(problem, "orders", None), 'it does not take sizes="device"')
        if not algorithm.takes_any_batch and isinstance(getattr(problem, "batch", None), Varying):
            raise FixedBatchError
        self.attempt(algorithm.record, problem, self)

    def solve(self, problem: Problem) -> str:
        """Add the steps of the best algorithm that applies, and return its name."""
        reasons = []
        for algorithm in self.candidates(problem):
            try:
                is_allowed = not algorithm.is_own_kernel or self._chooses_own_kernels
                require(is_allowed, "it is chosen only by algorithm= or VENDORSOLVE_KERNELS=1")
                self.record(algorithm, problem)
            except UnsupportedError as error:
                reasons.append(f"{algorithm.name}: {error}")
            else:
                return algorithm.name
        raise UnsupportedError(f"no algorithm for {problem.operation} on {self.device.name} ({'; '.join(reasons)})")

    # Operands in the layout that a routine needs

    def matrices(self, dtype: DType, batch: int, rows: int, cols: int = 1) -> View:
        """Packed scratch matrices."""
        return View.packed(self.scratch(batch * int(rows) * int(cols) * dtype.itemsize), dtype, batch, rows, cols)

    def zeros(self, dtype: DType, batch: int, length: int = 1) -> View:
        """Vectors in scratch."""
        self.fill(vectors := self.matrices(dtype, batch, length))
        return vectors

    def like(self, view: View) -> View:
        return self.matrices(view.dtype, view.batch, view.rows, view.cols)

    def copy_of(self, view: View) -> View:
        """A packed copy in scratch."""
        self.copy(copy := self.like(view), view)
        return copy

    def reading(self, view: View, layout: Layout = column_major) -> View:
        """`view`, or a copy of it with the layout."""
        if layout(view):
            return view
        if view.stride == 0 and layout is column_major:
            return self.reading(view._replace(batch=1, stride=1))._replace(batch=view.batch, stride=0)
        return self.copy_of(view)

    @contextmanager
    def writing(self, view: View, source: View | None = None, layout: Layout = column_major) -> Iterator[View]:
        """`view`, or a stand-in with the layout that is copied to it afterwards. It starts as `source`."""
        staged = view if layout(view) and not view.is_empty else self.like(view)
        if source:
            self.copy(staged, source)
        yield staged
        self.copy(view, staged)

    def writing_if_wanted(self, view: View | None) -> AbstractContextManager[View | None]:
        return self.writing(view) if view else nullcontext()

    def on_device(self, scalar: Scalar, dtype: DType) -> Address:
        if isinstance(scalar, Address):
            return scalar
        self.fill(cell := self.matrices(dtype, 1, 1), scalar)
        return cell.address

    # Helper loops, which are in kernels/common

    @abstractmethod
    def run_helper(self, name: str, over: View, band: Band, fields: Task) -> None:
        """Add the helper `name`, which visits the elements of `over` in `band`."""

    @abstractmethod
    def sparse_helper(self, name: str, items: int, /, **fields: Value) -> None:
        """Add one of the loops that algorithms/composite/sparse.py describes, over so many items."""

    @abstractmethod
    def compress(self, m: int, n: int, /, **fields: Value) -> None: ...

    def helper(self, name: str, over: View, band: Band = ALL, /, **fields: Value) -> None:
        if not over.is_empty:
            self.run_helper(name, over, band, fields)

    def per_column(self, entry: str, over: View, /, **fields: Value) -> None:
        """Add a helper that needs whole columns: on a GPU, a kernel of kernels/common/columns.cu."""
        self.helper(entry, over, **fields)

    def follow_swaps(self, places: View, ipiv: View, is_backwards: bool = False) -> None:
        """Where swaps, which count from 0, take each row; or, backwards, which row they bring to each place."""
        self.helper("follow_swaps", places, places=places, ipiv=ipiv, count=ipiv.rows, is_backwards=is_backwards)

    def download(self, view: View) -> Address:
        """Where the host finds a packed view, once the steps so far have finished."""
        return view.address

    def copy(self, to: View, source: View, band: Band = ALL, conjugate: bool = False) -> None:
        conjugate = conjugate and is_complex(to.dtype)
        if to.runs_along_rows:
            to, source, band = to.T, source.T, band.T
        if conjugate or to != source:
            self.helper("copy", to, band, to=to, source=source, conjugated=conjugate)

    def extract(self, to: View, source: View, band: Band) -> None:
        """Copy the band, and zero the rest of `to`. Only the band of `source` is read, and needs to exist."""
        if to.runs_along_rows:
            to, source, band = to.T, source.T, band.T
        self.helper("extract", to, to=to, source=source, lowest=band.lowest, highest=band.highest)

    def fill(self, to: View, diagonal: complex = 0, band: Band = ALL) -> None:
        """Zeros, with `diagonal` on the diagonal."""
        if to.runs_along_rows:
            to, band = to.T, band.T
        self.helper("fill", to, band, to=to, diagonal=float(diagonal.real), imaginary=float(diagonal.imag))

    def identities(self, *wanted: View | None) -> None:
        for view in filter(None, wanted):
            self.fill(view, 1)

    def renumber(self, to: View, source: View, by: int) -> None:
        """Copy int32, and add `by`."""
        self.helper("renumber", to, to=to, source=source, by=by)

    def update(self, c: View, band: Band, product: View | None, alpha: Scalar, beta: Scalar, hermitian: bool) -> None:
        """c = alpha * product + beta * c, where a zero factor reads nothing. Hermitian: real scalars and diagonal."""
        self.helper("update", c, band, c=c, product=product, alpha=alpha, beta=beta, hermitian=hermitian)

    def copy_where(self, to: View, source: View, counts: View) -> None:
        """Copy the matrices whose count is above 0."""
        self.helper("copy_where", to, to=to, source=source, counts=counts)

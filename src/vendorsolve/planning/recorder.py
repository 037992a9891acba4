"""What an algorithm writes its steps with: a builder, the helper loops, and other algorithms."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from ..errors import ArgumentError, UnsupportedError
from ..runtime.builder import Builder
from ..runtime.dtypes import INT32, DType, is_complex, real_of
from ..runtime.steps import Address
from ..runtime.varying import Varying
from .algorithm import Algorithm, require
from .batches import FixedBatchError
from .device import Device
from .problems import NOT_FINITE, Iterative, Problem, Scalar
from .views import ALL, Band, View

if TYPE_CHECKING:  # `tasks` imports the kernels and their disk cache, which `import vendorsolve` has no need of
    from .tasks import Task, Value

Layout: TypeAlias = Callable[[View], bool]

NO_CEILING = 1 << 20  # above any exponent, so that nothing is scaled down


class Ordering(NamedTuple):
    """What `Recorder.order_lines` finds of each matrix."""

    peaks: View
    row_places: View
    col_places: View
    graded: View  # 0 where every line keeps its place
    steep: View  # 0 where sorting is enough; kernels/common/grading.cuh has both limits


def sized(view: View) -> Task:
    return {"at": view, "rows": view.rows, "cols": view.cols}


def region_of(view: View, band: Band) -> Task:
    """The elements that a helper loop visits."""
    return {"batch": view.batch, "rows": view.rows, "cols": view.cols, "lowest": band.lowest, "highest": band.highest}


def column_major(view: View) -> bool:
    return view.is_column_major


def packed(view: View) -> bool:
    return view.is_packed


def usual_ceiling(dtype: DType) -> int:
    """A matrix is scaled down only until its peak is near 2**ceiling. kernels/common/scalar.cuh says why."""
    return 38 if real_of(dtype).itemsize == 4 else 457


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

    # Helper loops. copies.cu and helpers.cu of kernels/common, and backends/cpu/host.c, carry them out.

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

    def measure(self, a: View, band: Band = ALL) -> View:
        """Each matrix's peak: its largest real or imaginary part, not finite if any is not. A triangle is Hermitian."""
        peaks = self.matrices(real_of(a.dtype), a.batch, 1)
        self.prepare_peaks(peaks)
        self.helper("measure", a, band, peaks=peaks, source=a, hermitian=band != ALL)
        return peaks

    def prepare_peaks(self, peaks: View) -> None:
        """Whatever `measure` needs of its output beforehand."""

    def order_lines(self, a: View, band: Band = ALL) -> Ordering:
        """`measure`, with the places that sort a graded matrix's rows and columns by falling size."""
        real, is_hermitian = real_of(a.dtype), band != ALL
        rows = self.matrices(INT32, a.batch, a.rows)
        cols = rows if is_hermitian else self.matrices(INT32, a.batch, a.cols)
        found = Ordering(self.matrices(real, a.batch, 1), rows, cols, *(self.matrices(INT32, a.batch, 1) for _ in "gs"))
        with self.scope():
            of_rows = self.matrices(real, a.batch, a.rows)
            self.find_order(a, band, found, of_rows, of_rows if is_hermitian else self.matrices(real, a.batch, a.cols))
        return found

    def find_order(self, a: View, band: Band, to: Ordering, of_rows: View, of_cols: View) -> None:
        """The last two are scratch for the lines' peaks. They follow `graded` and `steep` in the workspace."""
        self.helper(
            "order_lines", a, band, a=a, of_rows=of_rows, of_cols=of_cols, **to._asdict(), hermitian=band != ALL
        )

    def copy_where(self, to: View, source: View, counts: View, least: Value = 0, places: View | None = None) -> None:
        """Copy the matrices whose count is above `least`. With `places`, row i comes from row places(i)."""
        self.helper("copy_where", to, to=to, source=source, counts=counts, places=places, least=least)

    def restore_order(self, order: Ordering, left: View | None, right: View | None = None) -> None:
        """Turn the left and right vectors of a sorted matrix, which are columns, into those of the caller's."""
        for vectors, places in ((left, order.row_places), (right, order.col_places)):
            if vectors:
                with self.scope():
                    self.copy_where(copy := self.like(vectors), vectors, order.graded)
                    self.copy_where(vectors, copy, order.graded, places=places)

    def normalise(self, to: View, source: View, found: View | Ordering, band: Band = ALL, ceiling: int = 0) -> None:
        """Copy, with a triangle mirrored, and scaled by a power of two that brings the peak between 1 and the ceiling.

        `found` is the peaks, or an ordering to sort by as well. A matrix that is zero or not finite becomes the
        identity, which no solver stumbles on.
        """
        peaks, rows, cols = found[:3] if isinstance(found, Ordering) else (found, None, None)
        views = {"to": to, "source": source, "peaks": peaks, "row_places": rows, "col_places": cols}
        self.helper("normalise", to, band, **views, ceiling=ceiling or usual_ceiling(to.dtype), hermitian=band != ALL)

    def rescale(
        self, to: View, source: View, band: Band = ALL, *, up: View | None = None, down: View | None = None
    ) -> None:
        """Copy, multiplied and divided by the scales that `normalise` takes out for those peaks."""
        self.helper("rescale", to, band, to=to, source=source, up=up, down=down, ceiling=usual_ceiling(to.dtype))

    def restore(self, peaks: View, info: View, values: View, *vectors: View | None, ceiling: int = 0) -> None:
        """Turn the results for normalised matrices into those for the caller's, with up to two sets of vectors.

        The values get their scale back. Where the input was not finite, all become NaN and `info` says so.
        """
        # One pass visits them all, so each is stood upright, and the largest covers the rest.
        upright = [view if view.rows >= view.cols else view.T for view in vectors if view]
        both = [*map(sized, upright), None, None][:2]
        cover = max(upright or [values], key=lambda view: int(view.rows) * int(view.cols))
        # A value's real and imaginary parts become neighbouring columns.
        parts = values.real_parts(real_of(values.dtype))._replace(cols=2) if is_complex(values.dtype) else values
        self.helper(
            "restore", cover, values=sized(parts._replace(col_step=1)), vectors=both, peaks=peaks,
            info=info, ceiling=ceiling or usual_ceiling(values.dtype), code=NOT_FINITE,
        )  # fmt: skip

    def flag_nan_pivots(self, a: View, info: View) -> None:
        """Report a NaN on a Cholesky factor's diagonal, as LAPACK does and OpenBLAS does not."""
        self.helper("flag_nan_pivots", a.block(1, a.cols), a=a, info=info)

    def normalise_columns(self, vectors: View) -> None:
        """Give each eigenvector norm 1, and make its largest element real."""
        self.per_column("normalise_columns", vectors, vectors=vectors)

    def as_complex_vectors(self, to: View, source: View, w: View) -> None:
        """Normalised eigenvectors from LAPACK's, which for a real matrix hold a conjugate pair in two columns."""
        if is_complex(source.dtype):
            self.copy(to, source)
        else:
            self.helper("unpack_pairs", to, to=to, source=source, w=w)
        self.normalise_columns(to)

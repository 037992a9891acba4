"""Sparse systems on the arrays of NumPy, PyTorch and CuPy: running the plans, and rescuing the systems that miss."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..analysis.lists import Integers, inverse
from ..analysis.result import Analysis
from ..devices import device
from ..errors import ArgumentError
from ..ops.sparse_solves import sparse_factor, sparse_solve, spsolve
from ..runtime.dtypes import BYTE, INT32, DType
from ..runtime.plan import Plan
from . import journal
from .analyses import SINGULAR, failure, rescue
from .conventions import Shape, SlogdetResult, check_length, check_rank, common_batch, common_dtype
from .frameworks import Form, Framework

MOST_PLANS = 32  # for each analysis
MOST_GROWTH = 1e3  # of the factors over the matrix, for a determinant, which nothing refines


def _plan(
    analysis: Analysis, planner: Callable[..., Plan], place: str, dtype: DType, *nrhs: int, **options: Any
) -> Plan:
    plan = planner(device(place), dtype, analysis, *nrhs, **options)
    journal.planned()
    return plan


def plan_for(analysis: Analysis, planner: Callable[..., Plan], *arguments: Any, **options: Any) -> Plan:
    """The analysis keeps the latest, so that they go when it does."""
    planning = analysis.structure.once("plans", lambda: lru_cache(MOST_PLANS)(partial(_plan, analysis)))
    plan: Plan = planning(planner, *arguments, **options)
    return plan


def check_shapes(analysis: Analysis, values: Shape, b: Shape | None = None) -> None:
    check_rank("values", values, 1)
    check_length("values", values, -1, analysis.nnz, "the pattern's cols")
    if b is not None:
        check_rank("b", b, 1)
        check_length("b", b, -min(len(b), 2), analysis.n, "the matrix")
        common_batch([("values", values, 1), ("b", b, 2)])


def form_of(framework: Framework, name: str, array: Any) -> Form:
    return framework.form(name, framework.key(array))


def dtype_and_place(framework: Framework, **arrays: Any) -> tuple[DType, str]:
    forms = {name: form_of(framework, name, array) for name, array in arrays.items()}
    place, *others = {form.device for form in forms.values()}
    if others:
        listed = " and ".join(f"{name} is on {form.device}" for name, form in forms.items())
        raise ArgumentError(f"{listed}; they must be on one device")
    return common_dtype({name: form.dtype for name, form in forms.items()}, np.dtype(float)), place


def _odd(permutation: Integers) -> bool:
    """Each cycle's members learn its least, by doubling their reach."""
    least, reach = np.arange(len(permutation)), permutation
    for _ in range(len(permutation).bit_length()):
        least, reach = np.minimum(least, least[reach]), reach[reach]
    return bool(np.count_nonzero(least != np.arange(len(permutation))) % 2)


class Systems(NamedTuple):
    """Matrices on one pattern. Their arrays are packed, with the batch flattened."""

    framework: Framework
    place: str
    dtype: DType
    analysis: Analysis
    batch: Shape
    values: Any

    @classmethod
    def of(cls, framework: Framework, analysis: Analysis, values: Any, b: Any = None) -> "Systems":
        """`b` only has its say in the dtype."""
        check_shapes(analysis, tuple(values.shape), None if b is None else tuple(b.shape))
        dtype, place = dtype_and_place(framework, values=values, **({} if b is None else {"b": b}))
        systems = cls(framework, place, dtype, analysis, tuple(values.shape[:-1]), None)
        return systems._replace(values=systems.packed(values, analysis.nnz))

    def packed(self, array: Any, *member: int) -> Any:
        array = array.reshape(shape := (prod(self.batch), *member))
        form = form_of(self.framework, "an array", array)
        steps = zip(form.strides or (), (prod(shape[axis + 1 :]) for axis in range(len(shape))), shape, strict=False)
        is_packed = form.strides is not None and all(step == wanted or length < 2 for step, wanted, length in steps)
        return array if is_packed and form.dtype == self.dtype else self.framework.packed(array, shape, self.dtype)

    def _empty(self, dtype: DType, *shape: int) -> Any:
        return self.framework.empty(*self.framework.allocation(shape, dtype, False, self.place))

    def _run(self, planner: Callable[..., Plan], given: list[Any], *nrhs: int, **options: Any) -> tuple[Any, Any]:
        """The plan's one result, and its `info`."""
        plan = plan_for(self.analysis, planner, self.place, self.dtype, *nrhs, batch=len(self.values), **options)
        results = self._empty(self.dtype, *plan.buffers[-2].shape), self._empty(INT32, len(self.values))
        work, address = self._empty(BYTE, plan.workspace_bytes), self.framework.address
        stream = None if self.place == "cpu" else self.framework.stream(int(self.place.partition(":")[2]))
        plan(*map(address, (self.values, *given, *results)), workspace=address(work), stream=stream)
        return results

    def _solved(self, b: Any, factors: Any, trans: str) -> tuple[Any, Any]:
        if factors is None and trans == "N":
            return self._run(spsolve, [b], b.shape[-1], order="C")
        factors = self._run(sparse_factor, [])[0] if factors is None else factors
        return self._run(sparse_solve, [factors, b], b.shape[-1], order="C", trans=trans)

    def _waits(self, check: bool) -> bool:
        return check and not self.framework.is_capturing(self.values)

    def _rescue(self, is_missed: Any, attempt: Callable[["Systems", list[int], bool], Any]) -> None:
        """`attempt` gets some members as systems of another analysis, and says which missed again."""

        def attempt_members(analysis: Analysis, members: Integers, is_own: bool) -> Any:
            some = self._replace(analysis=analysis, batch=members.shape, values=self.values[members.tolist()])
            return self.framework.on_host(attempt(some, members.tolist(), is_own)) != 0

        if len(missed := np.flatnonzero(is_missed)):
            rescue(
                self.analysis, missed, lambda at: self.framework.on_host(self.values[at]), attempt_members, self.batch
            )

    def factor(self, check: bool) -> Any:
        """A system whose pivots fail keeps those factors, and is rescued whenever it is solved."""
        factors, info = self._run(sparse_factor, [])
        if self._waits(check):
            self._rescue(self.framework.on_host(info), lambda some, *_: some._run(sparse_factor, [])[1])
        return factors

    def _solve_packed(self, b: Any, factors: Any, trans: str, check: bool) -> Any:
        x, info = self._solved(b, factors, trans)
        if not self._waits(check) or not (reports := self.framework.on_host(info)).any():
            return x
        xp, n = self.framework.xp, self.analysis.n

        # A column that is not finite has no backward error, and says nothing of its matrix.
        is_finite = xp.isfinite(b).all(1)[:, None]
        if not is_finite.all():
            return xp.where(is_finite, self._solve_packed(xp.where(is_finite, b, 0), factors, trans, check), np.nan)

        def attempt(some: Systems, members: list[int], is_own: bool) -> Any:
            x[members], info = some._solved(b[members], None, trans)
            if is_own and self.analysis.structure.is_definite and int(info[0]) > n:
                raise failure(members[0], self.batch, SINGULAR)
            return info

        self._rescue(reports, attempt)
        return x

    def solve(self, b: Any, factors: Any = None, trans: str = "N", check: bool = True) -> Any:
        """Along an axis of the batch that only `b` has, its members are more right-hand sides."""
        if b.ndim == 1:
            return self.solve(b[:, None], factors, trans, check)[..., 0]
        xp, (n, nrhs), whole = self.framework.xp, b.shape[-2:], np.broadcast_shapes(self.batch, b.shape[:-2])
        own = (1,) * (len(whole) - len(self.batch)) + self.batch
        shared = tuple(axis for axis, length in enumerate(whole) if length != own[axis])
        last = tuple(range(-len(shared), 0))
        b = b if b.shape[:-2] == whole else xp.broadcast_to(b, (*whole, n, nrhs))
        b = xp.moveaxis(b, shared, last) if shared else b
        columns = self.packed(b, n, nrhs * prod(whole[axis] for axis in shared))
        x = self._solve_packed(columns, factors, trans, check).reshape(b.shape)
        return xp.moveaxis(x, last, shared) if shared else x

    def _determinants(self, factors: Any) -> tuple[Any, Any]:
        xp, pivots, reciprocals = self.framework.xp, self.analysis.structure.pivots, factors[:, : self.analysis.n]
        sizes, shift = abs(reciprocals), int(pivots.row_shifts.sum() + pivots.col_shifts.sum())
        sign = (reciprocals / sizes).prod(1).conj() * (-1 if _odd(inverse(pivots.rows)[pivots.cols]) else 1)
        return sign / abs(sign), -xp.log(sizes).sum(1) - shift * float(np.log(2))

    def _is_unsound(self, factors: Any, growth: float) -> Any:
        xp, n = self.framework.xp, self.analysis.n
        is_bounded = xp.amax(abs(factors[:, n:]), 1) <= growth * xp.amax(abs(self.values), 1)
        return ~(is_bounded & xp.isfinite(factors[:, :n]).all(1))

    def slogdet(self, factors: Any, check: bool) -> SlogdetResult:
        sign, logarithm = self._determinants(factors)

        def attempt(some: Systems, members: list[int], is_own: bool) -> Any:
            factors, info = some._run(sparse_factor, [])
            sign[members], logarithm[members] = some._determinants(factors)
            missed = some._is_unsound(factors, MOST_GROWTH)
            missed[0] = info[0] != 0 if is_own else missed[0]
            return missed

        if self.analysis.n and self._waits(check) and not self.analysis.structure.is_definite:
            self._rescue(self.framework.on_host(self._is_unsound(factors, MOST_GROWTH)), attempt)
        return SlogdetResult(sign.reshape(self.batch)[()], logarithm.reshape(self.batch)[()])

"""A recipe is all that a function does for one form of its arrays: copies, allocations and runs of plans.

It also serves arrays that differ only in the length of the batch's first axis, so a new length is not traced again.
"""

from collections.abc import Hashable, Mapping, Sequence
from math import prod
from typing import Any, Protocol

from ..devices import device as open_device
from ..errors import ArgumentError
from ..runtime.builder import ALIGNMENT
from ..runtime.dtypes import BYTE, INT32, DType
from ..runtime.plan import run_batch
from .conventions import Shape
from .formulas import Formula
from .frameworks import Form, Framework
from .tracing import Trace, Value


class SideStreams(Protocol):
    def next(self, framework: Framework, index: int, *used: Any) -> int:
        """A stream that waits for all that the current one has been given. What it will use is kept until the join."""


def _argument(name: str, form: Form, rank: int, dtype: DType, batch: Shape) -> Value:
    """A vector `b` becomes a column. A matrix that the whole batch shares keeps its own batch, and is factored once."""
    dtype, own = INT32 if name == "piv" else dtype, form.shape[:-rank]
    shape = form.shape[-rank:] + (1,) * (name == "b" and rank == 1)
    strides = form.strides if form.dtype == dtype else None
    return Value(name, dtype, own if prod(own) == 1 else batch, shape, True, strides, form.shape, rank)


class Recipe:
    def __init__(
        self,
        formula: Formula,
        options: Sequence[Hashable],
        framework: Framework,
        forms: Mapping[str, Form],
        capturable: bool,
    ) -> None:
        if len(devices := {form.device for form in forms.values()}) > 1:
            listed = " and ".join(f"{name} is on {form.device}" for name, form in forms.items())
            raise ArgumentError(f"{listed}; the arrays must be on one device")
        self.framework, self.device = framework, open_device(devices.pop())
        dtype = formula.dtype({name: form.dtype for name, form in forms.items()})
        shapes = {name: form.shape for name, form in forms.items()}
        batch, ranks = formula.batch(shapes), formula.ranks(shapes)
        arguments = [_argument(name, form, ranks[name], dtype, batch) for name, form in forms.items()]
        trace = Trace(self.device, dtype, capturable or not (formula.may_wait or self.device.is_host))
        returned = trace.apply(formula, *arguments, *options)
        results = [value for value in returned if not value.is_argument]
        self.passed = [arguments.index(value) for value in returned if value.is_argument]  # to the last step

        self.length = batch[0] if batch else 1
        self.copies = [
            (arguments.index(a), wide + a.axes[-ranks[a.name] :], a.dtype, prod(wide) > 1)
            for a, wide in trace.copies.items()
        ]
        self.results = [
            self._allocation(result, result.name in ("b", "x") and ranks.get("b") == 1) for result in results
        ]
        self.last_step = trace.last_step
        # A call holds the addresses of the arguments, of the results, and of the other values, in its scratch.
        held = list(dict.fromkeys([*arguments, *results, *(value for run in trace.runs for value in run.values)]))
        self.runs = [(run, [held.index(value) for value in run.values]) for run in trace.runs]
        others = held[len(arguments) + len(results) :]
        self.in_scratch = [(value.nbytes, prod(value.batch) > 1) for value in others]
        self.info = next(((at, value.batch) for at, value in enumerate(others) if value.name == "info"), None)
        self.scratch = framework.allocation((1,), BYTE, False, self.device.name)[1:]

    def _allocation(self, result: Value, is_vector: bool) -> tuple[Any, ...]:
        shape = result.shape[:1] if is_vector else result.shape
        is_column_major = len(shape) == 2 and result.order == "F"
        return self.framework.allocation(result.batch + shape, result.dtype, is_column_major, self.device.name)


class Portion:
    """A recipe for one length of the batch's first axis. Another than its own must be at least 2, as that must."""

    __slots__ = (
        "_copies",
        "_length",
        "_offsets",
        "_recipe",
        "_runs",
        "_scratch",
        "_workspace",
        "allocations",
        "blocks_host",
    )

    def __init__(self, recipe: Recipe, length: int) -> None:
        self._recipe, self._length, traced = recipe, length, recipe.length
        self._copies, self.allocations, is_other = recipe.copies, recipe.results, length != traced
        if is_other:
            self.allocations = [((length, *result[0][1:]), *result[1:]) for result in recipe.results]
        if is_other and recipe.copies:
            self._copies = [
                (at, (length, *shape[1:]) if is_batched else shape, dtype, is_batched)
                for at, shape, dtype, is_batched in recipe.copies
            ]
        self._offsets, end = [], 0
        for size, is_batched in recipe.in_scratch:
            self._offsets.append(end)
            end += size // traced * length if is_other and is_batched else size
            end += -end % ALIGNMENT
        self._runs, self._workspace, most, blocks = [], end, 0, False
        for (plans, plan, batch, _), places in recipe.runs:
            if is_other and batch > 1:
                plan = plans.serving(batch := batch // traced * length)
            self._runs.append((plan, batch, places))
            if plan.workspace_bytes > most:
                most = plan.workspace_bytes
            blocks = blocks or plan.blocks_host
        self._scratch = (end + most,) if end + most else None
        self.blocks_host = blocks and not recipe.device.is_host

    def follow(
        self, arrays: Sequence[Any], sides: SideStreams | None = None, results: Sequence[Any] | None = None
    ) -> tuple[Sequence[Any], Any]:
        """Enqueue it all. Returns the results, which may be given if they match `allocations`, and the scratch."""
        recipe = self._recipe
        framework = recipe.framework
        if self._copies:
            arrays = list(arrays)
            for position, shape, dtype, _ in self._copies:
                arrays[position] = framework.packed(arrays[position], shape, dtype)
        results = results or [framework.empty(*allocation) for allocation in self.allocations]
        scratch = framework.empty(self._scratch, *recipe.scratch) if self._scratch else None
        start = 0 if scratch is None else framework.address(scratch)
        addresses = [*map(framework.address, arrays), *map(framework.address, results)]
        addresses += [start + offset for offset in self._offsets]
        stream = 0
        if not recipe.device.is_host:  # the last step is the array library's, and so on its current stream
            stream = (
                sides.next(framework, recipe.device.index, arrays, results, scratch)
                if sides and not recipe.last_step
                else framework.stream(recipe.device.index)
            )
        for plan, batch, places in self._runs:
            run_batch(plan, batch, [addresses[place] for place in places], start + self._workspace, stream)
        if recipe.last_step:
            results = recipe.last_step(framework.xp, *results, *(arrays[at] for at in recipe.passed))
        return results, scratch

    def reports(self, scratch: Any) -> Any:
        """`info`, on the device, in the batch's shape."""
        assert self._recipe.info
        at, batch = self._recipe.info
        batch = (self._length, *batch[1:]) if prod(batch) > 1 else batch
        start, xp = self._offsets[at], self._recipe.framework.xp
        return (
            scratch[start : start + INT32.itemsize * prod(batch)].view(xp.int32).reshape(batch) if prod(batch) else None
        )

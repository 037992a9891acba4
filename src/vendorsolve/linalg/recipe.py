"""A recipe is all that a function does for one form of its arrays: copies, allocations and runs of plans."""

from collections.abc import Hashable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from ..adapters.conventions import Shape, common_dtype
from ..adapters.formulas import Formula
from ..devices import device as open_device
from ..errors import ArgumentError
from ..runtime.builder import ALIGNMENT, round_up
from ..runtime.dtypes import BYTE, INT32, DType
from .frameworks import Form, Framework
from .tracing import Trace, Value

# A place is an index into the addresses that a call holds, and the bytes from there. The addresses are those of the
# arguments, of the results, of the scratch, and null.
SCRATCH, NULL = -2, -1


def _argument(name: str, form: Form, rank: int, dtype: DType, batch: Shape) -> Value:
    """A vector `b` becomes a column. A matrix that the whole batch shares keeps its own batch, and is factored once."""
    dtype, own = INT32 if name == "piv" else dtype, form.shape[:-rank]
    shape = form.shape[-rank:] + (1,) * (name == "b" and rank == 1)
    strides = form.strides if form.dtype == dtype else None
    return Value(name, dtype, own if prod(own) == 1 else batch, shape, True, strides, form.shape)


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
        self._framework, self._device = framework, open_device(devices.pop())
        dtype = common_dtype({name: form.dtype for name, form in forms.items() if name != "piv"}, np.dtype(float))
        shapes = {name: form.shape for name, form in forms.items()}
        batch, ranks = formula.batch(shapes), formula.ranks(shapes)
        arguments = [_argument(name, form, ranks[name], dtype, batch) for name, form in forms.items()]
        trace = Trace(self._device, dtype, capturable)
        results = trace.apply(formula, *arguments, *options)

        self._copies = [
            (arguments.index(a), wide + a.axes[-ranks[a.name] :], a.dtype) for a, wide in trace.copies.items()
        ]
        self._results = [self._allocation(result, is_vector=ranks.get("b") == 1) for result in results]
        self._last_step = trace.last_step
        self._is_on_gpu = self._device.kind != "cpu"
        self.blocks_host = self._is_on_gpu and any(plan.blocks_host for plan, _ in trace.runs)
        self._lay_out(trace, [*arguments, *results])

    def _allocation(self, result: Value, is_vector: bool) -> tuple[Any, ...]:
        shape = result.shape[:1] if is_vector else result.shape
        is_column_major = len(shape) == 2 and result.order == "F"
        return self._framework.allocation(result.batch + shape, result.dtype, is_column_major, self._device.name)

    def _lay_out(self, trace: Trace, arrays: Sequence[Value]) -> None:
        """The values that are not `arrays` go in the scratch, and then the plans' workspace."""
        places = {value: (index, 0) for index, value in enumerate(arrays)}
        self._scratch_bytes = 0
        self._info: tuple[int, Shape] = 0, (0,)  # its start in the scratch, and its batch
        for value in (value for _, values in trace.runs for value in values if value not in places):
            places[value] = (SCRATCH, self._scratch_bytes) if value.nbytes else (NULL, 0)
            if value.name == "info":
                self._info = self._scratch_bytes, value.batch
            self._scratch_bytes += round_up(value.nbytes, ALIGNMENT)
        self._runs = [(plan, [places[value] for value in values]) for plan, values in trace.runs]
        size = self._scratch_bytes + max(plan.workspace_bytes for plan, _ in trace.runs)
        self._scratch = self._framework.allocation((size,), BYTE, False, self._device.name) if size else None

    def follow(self, arrays: Sequence[Any]) -> tuple[Sequence[Any], Any]:
        """Enqueue it all. Returns the results, and the scratch."""
        framework = self._framework
        if self._copies:
            arrays = list(arrays)
            for position, shape, dtype in self._copies:
                arrays[position] = framework.packed(arrays[position], shape, dtype)
        results = [framework.empty(*allocation) for allocation in self._results]
        scratch = framework.empty(*self._scratch) if self._scratch else None
        start = 0 if scratch is None else framework.address(scratch)
        addresses = [*map(framework.address, arrays), *map(framework.address, results), start, 0]
        stream = framework.stream(self._device.index) or None if self._is_on_gpu else None
        for plan, places in self._runs:
            buffers = [addresses[which] + offset for which, offset in places]
            plan(*buffers, workspace=start + self._scratch_bytes, stream=stream)
        return self._last_step(framework.xp, *results) if self._last_step else results, scratch

    def reports(self, scratch: Any) -> Any:
        """`info`, on the host, in the batch's shape."""
        start, batch = self._info
        if not prod(batch):
            return np.zeros(batch, INT32)
        return self._framework.on_host(scratch[start : start + INT32.itemsize * prod(batch)]).view(INT32).reshape(batch)

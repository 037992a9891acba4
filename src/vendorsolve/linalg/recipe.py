"""A recipe is all that a function does for one form of its arrays: copies, allocations and runs of plans."""

from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from .. import Buffer, Plan
from .. import device as open_device
from ..conventions import Shape, common_dtype
from ..errors import ArgumentError
from ..runtime.builder import ALIGNMENT, round_up
from ..runtime.dtypes import BYTE, INT32, DType
from .frameworks import Form, Framework

Place = tuple[int, int]  # which of the arrays that a run holds, and the bytes from its start
NOWHERE: Place = (-1, 0)  # the last address is null
SCRATCH = -2


class Operand(NamedTuple):
    """Matrices as a plan can read them."""

    place: Place
    order: str
    ld: int | None = None  # None where it is packed
    stride: int | None = None


def _batch_stride(shape: Shape, strides: Shape, batch: Shape) -> int | None:
    """The one step that walks the batch that these leading dimensions broadcast to, if there is one."""
    pad = len(batch) - len(shape)
    steps = [0] * pad + [stride if length > 1 else 0 for length, stride in zip(shape, strides, strict=True)]
    axes = [(length, step) for length, step in zip(batch, steps, strict=True) if length > 1]
    stride = expected = axes[-1][1] if axes else 0
    for length, step in reversed(axes):
        if step != expected:
            return None
        expected *= length
    return stride if stride >= 0 else None


def _matrix_layout(rows: int, cols: int, down: int, across: int) -> tuple[str, int] | None:
    for order, length, lines, step, ld in (("C", cols, rows, across, down), ("F", rows, cols, down, across)):
        if (length <= 1 or step == 1) and (lines <= 1 or ld >= length):
            return order, ld if lines > 1 else length
    return None


class Recipe:
    def __init__(self, framework: Framework, forms: Mapping[str, Form], capturable: bool) -> None:
        if len(devices := {form.device for form in forms.values()}) > 1:
            listed = " and ".join(f"{name} is on {form.device}" for name, form in forms.items())
            raise ArgumentError(f"{listed}; the arrays must be on one device")
        self.device = open_device(devices.pop())
        self.dtype = common_dtype({name: f.dtype for name, f in forms.items() if name != "piv"}, np.dtype(float))
        self.shapes = {name: form.shape for name, form in forms.items()}
        self.blocks_host = False
        self.info: tuple[int, Shape] | None = None  # its place in the scratch, and the batch that it is for
        self._framework, self._forms, self._capturable = framework, forms, capturable
        self._is_on_gpu = self.device.kind != "cpu"
        self._copies: list[tuple[int, Shape, DType]] = []
        self._outputs: list[tuple[Any, ...]] = []
        self._runs: list[tuple[Plan, list[Place]]] = []
        self._scratch_bytes = self._workspace_bytes = 0
        self._scratch: tuple[Any, ...] | None = None

    def operand(self, name: str, batch: Shape, rank: int = 2, must_be_packed: bool = False) -> Operand:
        """An argument, broadcast to `batch`, with `rank` dimensions of its own. It is copied only if it must be."""
        form, position = self._forms[name], list(self._forms).index(name)
        dtype, own = INT32 if name == "piv" else self.dtype, form.shape[-rank:]
        if form.strides is not None and form.dtype == dtype:
            rows, cols = (*own, 1)[:2]
            down, across = (*form.strides[-rank:], rows)[:2]
            stride = _batch_stride(form.shape[:-rank], form.strides[:-rank], batch)
            layout = _matrix_layout(rows, cols, down, across)
            if layout and stride is not None:
                order, ld = layout
                is_packed = ld == (cols if order == "C" else rows)
                if is_packed and (stride == rows * cols or prod(batch) <= 1):
                    return Operand((position, 0), order)
                if not must_be_packed and (is_packed or rank == 2):
                    return Operand((position, 0), order, ld, stride)
        self._copies.append((position, batch + own, dtype))
        return Operand((position, 0), "C")

    def source(self, name: str, batch: Shape, rank: int = 2) -> Operand:
        return self.operand(name, batch, rank, must_be_packed=True)

    def run(
        self, planner: Callable[..., Plan], sizes: Sequence[int], batch: Shape, given: Mapping[str, Operand],
        keep: Mapping[str, int] | None = None, **options: Any,
    ) -> dict[str, Operand]:  # fmt: skip
        """Add a plan, and return its buffers. Those in `keep` are outputs, each with so many dimensions of its own."""
        options.setdefault("order", given["a"].order if "a" in given else "F")
        for name, operand in given.items():
            if name == "source":
                options["source"] = operand.order
            elif operand.stride is not None:
                options |= {f"stride_{name}": operand.stride} | ({"lda": operand.ld} if name == "a" else {})
        plan = planner(self.device, self.dtype, *sizes, batch=prod(batch), **options, capturable=self._capturable)
        buffers, keep = dict(given), keep or {}
        for name, rank in keep.items():
            [buffer] = (buffer for buffer in plan.buffers if buffer.name == name)
            buffers[name] = Operand(self._output(buffer, batch, rank, options["order"]), options["order"])
        for buffer in plan.buffers:
            if buffer.name not in buffers:
                buffers[buffer.name] = Operand(self._temporary(buffer, batch), options["order"])
        self._runs.append((plan, [buffers[buffer.name].place for buffer in plan.buffers]))
        self._workspace_bytes = max(self._workspace_bytes, plan.workspace_bytes)
        self.blocks_host |= self._is_on_gpu and plan.blocks_host
        size = self._scratch_bytes + self._workspace_bytes
        self._scratch = self._framework.allocation((size,), BYTE, False, self.device.name) if size else None
        return buffers

    def _output(self, buffer: Buffer, batch: Shape, rank: int, order: str) -> Place:
        shape, transposed = batch + buffer.shape[1 : 1 + rank], rank == 2 and order == "F"
        self._outputs.append(self._framework.allocation(shape, buffer.dtype, transposed, self.device.name))
        return len(self._forms) + len(self._outputs) - 1, 0

    def _temporary(self, buffer: Buffer, batch: Shape) -> Place:
        if not buffer.nbytes:
            return NOWHERE
        start = self._scratch_bytes
        self._scratch_bytes += round_up(buffer.nbytes, ALIGNMENT)
        if buffer.name == "info":
            self.info = start, batch
        return SCRATCH, start

    def follow(self, arrays: Sequence[Any]) -> tuple[list[Any], Any]:
        """Enqueue it all. Returns the outputs, and the scratch."""
        framework = self._framework
        if self._copies:
            arrays = list(arrays)
            for position, shape, dtype in self._copies:
                arrays[position] = framework.packed(arrays[position], shape, dtype)
        outputs = [framework.empty(*allocation) for allocation in self._outputs]
        scratch = framework.empty(*self._scratch) if self._scratch else None
        start = 0 if scratch is None else framework.address(scratch)
        addresses = [*map(framework.address, arrays), *map(framework.address, outputs), start, 0]
        stream = framework.stream(self.device.index) or None if self._is_on_gpu else None
        for plan, places in self._runs:
            buffers = [addresses[which] + offset for which, offset in places]
            plan(*buffers, workspace=start + self._scratch_bytes, stream=stream)
        return outputs, scratch

    def reports(self, scratch: Any) -> Any:
        """`info`, on the host, in the batch's shape."""
        start, batch = self.info or (0, (0,))
        if not prod(batch):
            return np.zeros(batch, INT32)
        return self._framework.on_host(scratch[start : start + INT32.itemsize * prod(batch)]).view(INT32).reshape(batch)

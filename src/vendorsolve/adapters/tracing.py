"""Follows a formula with stand-ins for its arrays, to find the plans that it runs and the memory that they need."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ..ops.arguments import RowMajor
from ..ops.operands import SOURCES
from ..ops.operation import Operation
from ..ops.planning import AnyBatch
from ..planning.device import Device
from ..runtime.dtypes import DType
from ..runtime.plan import Plan
from .conventions import Shape
from .formulas import Arrays, Formula


@dataclass(eq=False)
class Value:
    """An argument of the formula, or a buffer that one of its plans writes."""

    name: str
    dtype: DType
    batch: Shape
    shape: Shape  # of one member
    is_argument: bool = False
    strides: Shape | None = None  # of an argument that a plan can read where it lies, for all its `axes`
    axes: Shape = ()
    rank: int = 0  # how many of those are one member's. A vector `b` has one, though its `shape` is a column's
    order: str = "C"  # of a buffer, which is packed

    @property
    def nbytes(self) -> int:
        return prod(self.batch + self.shape) * self.dtype.itemsize


class Run(NamedTuple):
    plans: AnyBatch
    plan: Plan  # for the batch that was traced
    batch: int
    values: list[Value]


class Layout(NamedTuple):
    """How a plan finds matrices in memory."""

    order: str
    ld: int | None = None  # None where they are packed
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


def _layout_in_place(argument: Value, batch: Shape, must_be_packed: bool) -> Layout | None:
    """None if the argument must be copied."""
    if argument.strides is None:
        return None
    rank, (rows, cols) = argument.rank, (*argument.shape, 1)[:2]
    down, across = (*argument.strides[-rank:], rows)[:2]
    stride = _batch_stride(argument.axes[:-rank], argument.strides[:-rank], batch)
    if stride is None or not (layout := _matrix_layout(rows, cols, down, across)):
        return None
    order, ld = layout
    is_packed = ld == (cols if order == "C" else rows)
    if is_packed and (stride == rows * cols or prod(batch) <= 1):
        return Layout(order)
    return Layout(order, ld, stride) if not must_be_packed and (is_packed or rank == 2) else None


class Trace:
    """The namespace of `linalg` and `torch`. A formula may name, by `order`, the results that are to be row-major."""

    def __init__(self, device: Device, dtype: DType, capturable: bool) -> None:
        self._device, self._dtype, self._capturable = device, dtype, capturable
        self.runs: list[Run] = []
        self.info: Value | None = None  # of the first plan that has one
        self.copies: dict[Value, Shape] = {}  # the arguments to pack first, each with the batch to broadcast to
        self.last_step: Callable[..., Arrays] | None = None

    def _layout(self, value: Value, batch: Shape, must_be_packed: bool) -> Layout:
        if not value.is_argument:
            return Layout(value.order, None, 0 if prod(value.batch) != prod(batch) else None)
        if value not in self.copies and (layout := _layout_in_place(value, batch, must_be_packed)):
            return layout
        # The copy takes the argument's place for every plan.
        assert value in self.copies or not any(value in run.values for run in self.runs)
        self.copies[value] = batch
        return Layout("C")

    def run(
        self, operation: Operation, sizes: Sequence[int], inputs: Mapping[str, Value], **options: Any
    ) -> dict[str, Value]:
        batch = np.broadcast_shapes(*(value.batch for value in inputs.values()))
        operands, given = operation.operands_for(self._dtype, sizes, options), dict(inputs)
        # An argument is never overwritten, and an earlier plan's result may be.
        for operand, source in zip((each for each in operands if each.access == "readwrite"), SOURCES, strict=False):
            if given[operand.name].is_argument and not operation.spares_input:
                given[source] = given.pop(operand.name)
        packed = (*SOURCES, *"a" * operation.spares_input)
        layouts = {name: self._layout(value, batch, name in packed) for name, value in given.items()}
        by_rows = [name for name, layout in layouts.items() if layout.order == "C" and name not in SOURCES]
        if "order" in options:
            by_rows += options["order"].names
        elif "a" in by_rows and not operation.spares_input:
            by_rows = [operand.name for operand in operands]
        options["order"] = RowMajor(tuple(by_rows))
        for name, layout in layouts.items():
            if name in SOURCES:
                options[name] = layout.order
            elif layout.stride is not None:
                options[f"stride_{name}"] = layout.stride
                options |= {f"ld{name}": layout.ld} if len(given[name].shape) == 2 else {}
        options |= dict(zip(operation.sizes, sizes, strict=True))
        plans = AnyBatch(operation, device=self._device, dtype=self._dtype, **options, capturable=self._capturable)
        buffers = (plan := plans.serving(prod(batch))).buffers
        for b in buffers:
            given.setdefault(
                b.name, Value(b.name, b.dtype, batch, b.shape[1:], order="C" if b.name in by_rows else "F")
            )
        self.runs.append(Run(plans, plan, prod(batch), [given[buffer.name] for buffer in buffers]))
        self.info = self.info or given.get("info")
        return given

    def apply(self, formula: Formula, *arguments: Any) -> Arrays:
        return formula.compute(self, *arguments)

    def is_shared(self, a: Value, b: Value) -> bool:
        return prod(a.batch) != prod(b.batch)

    def finish(self, function: Callable[..., Arrays], *arrays: Value) -> Arrays:
        self.last_step = function
        return arrays

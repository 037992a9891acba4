"""The record that says once what an operation is. Planners, front ends, `check`, tests, benchmarks and docs read it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import refuse
from ..planning.device import Device
from ..planning.problems import Problem
from ..planning.recorder import Recorder
from ..runtime.buffers import Buffer
from ..runtime.dtypes import INT32, NAMES, DType, checked_dtype
from ..runtime.plan import Plan
from ..verify.residuals import Judge
from ..verify.samples import Arrays, Sampler
from ..verify.staging import outputs_of
from .arguments import algorithm_name, checked_device, choice, flag, integer, option
from .operands import Layout, Operand

OPERATIONS: dict[str, "Operation"] = {}  # by name, as their planners are defined
WITH_PRIVATE: dict[str, "Operation"] = {}


@dataclass(kw_only=True, eq=False, repr=False)
class Operation:
    """Its functions take sizes and options as keywords, with the planner's names."""

    name: str
    computes: str  # the mathematics, for the docs
    sizes: tuple[str, ...]  # the planner's arguments after the dtype
    choices: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)  # the options that have only a few values
    dtypes: Mapping[DType, str] = field(default_factory=NAMES.copy)
    # A pure function of the dtype, sizes and options: the buffers in call order. It refuses sizes that disagree.
    operands: Callable[..., Sequence[Operand]]
    # Gets those that it names of the operands' views, `source`, the sizes and the options.
    problem: Callable[..., Problem]
    when_empty: Callable[[Any, Recorder], None] | None = None  # the results for a size of 0, beside an `info` of 0
    sample: Callable[..., Arrays] = NotImplemented  # from a `Sampler` and the sizes in order, inputs by buffer name
    judge: Judge = NotImplemented
    spares_input: bool = False  # whether every algorithm leaves `a` unchanged, so that a front end need not copy it
    is_optional: bool = False  # whether a sound device may lack it
    is_public: bool = True  # or else it only serves the front ends, is not in OPERATIONS, and has no samples
    planner: Callable[..., Any] = field(init=False)

    @cached_property
    def _problem_parameters(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.problem).parameters)

    @cached_property
    def defaults(self) -> dict[str, Any]:
        """Of the planner's options."""
        return dict(inspect.unwrap(self.planner).__kwdefaults__)

    def request(self, arguments: Mapping[str, Any], **checked: Any) -> "Request":
        """Checks a planner's `arguments`, but for those that it has `checked` itself, and states the problem."""
        layout = Layout(
            checked_device(arguments["device"]), checked_dtype(arguments["dtype"], "dtype", self.dtypes), arguments
        )
        named: dict[str, Any] = {name: integer(name, arguments[name]) for name in self.sizes if name not in checked}
        named |= {name: option(name, arguments[name], values) for name, values in self.choices.items()} | checked
        operands = self.operands(layout.dtype, **named)
        if choice("sizes", arguments.get("sizes"), (None, "device")):
            m, n = operands[0].shape
            if m != n:
                raise refuse("n", n, f'{m}, as m is, since sizes="device" gives each matrix one order')
            operands = [*operands, Operand("sizes", (), "read", INT32)]
        named |= layout.declare(operands)
        named["orders"] = named.get("sizes")
        problem = self.problem(**{name: named[name] for name in self._problem_parameters if name in named})
        algorithm, capturable = algorithm_name(arguments["algorithm"]), flag("capturable", arguments["capturable"])
        return Request(self, layout.device, problem, tuple(layout.buffers), algorithm, capturable)

    def operands_for(self, dtype: DType, sizes: Sequence[Any], options: Mapping[str, Any]) -> Sequence[Operand]:
        """With the planner's defaults for the other options. It needs no device."""
        return self.operands(dtype, **dict(zip(self.sizes, sizes, strict=True)), **self.defaults | dict(options))

    def widths(self, sizes: Sequence[Any]) -> dict[str, Any]:
        """A judge needs those of a band, which its storage does not tell."""
        return {name: size for name, size in zip(self.sizes, sizes, strict=True) if name in ("kl", "ku")}

    def example(self, order: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The sizes and the required options of a problem of about that order."""
        return (order,) * len(self.sizes), {}

    def trial(self, device: Device, order: int, batch: int) -> tuple[Plan, float]:
        """Solves an example, and returns its plan and its residual."""
        dtype, (sizes, options) = np.dtype(np.float64), self.example(order)
        options |= {"batch": batch} if self.defaults.get("batch") else {}
        plan, inputs = self.planner(device, dtype, *sizes, **options), self.sample(Sampler(dtype, batch), *sizes)
        outputs = outputs_of(device, plan, inputs)
        return plan, np.inf if np.any(outputs.get("info", 0)) else self.judge(inputs, outputs, **self.widths(sizes))


class Request(NamedTuple):
    """A planner's arguments, checked."""

    operation: Operation
    device: Device
    problem: Problem
    buffers: tuple[Buffer, ...]
    algorithm: str | None
    capturable: bool
    diagnose: Callable[[dict[str, int]], None] | None = None

"""From a planner's arguments to a plan, and pickling."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial, wraps
from types import FunctionType
from typing import Any, NamedTuple, ParamSpec

from ..devices import device as open_device
from ..errors import ArgumentError, UnsupportedError, refuse, shown
from ..planning.sparse import FromDense, Sparse
from ..runtime.dtypes import ALL_NAMES, checked_dtype
from ..runtime.plan import Origin, Plan, with_batch
from ..runtime.program import Program
from . import notes
from .arguments import plain
from .families import Family, family_of
from .indices import check_indices
from .operation import OPERATIONS, WITH_PRIVATE, Operation, Request
from .programs import make_program, when_empty

Arguments = ParamSpec("Arguments")

PICKLE_FORMAT = 1


_PLANNERS: dict[str, Callable[..., Plan]] = {}  # by the names that pickles hold
_REQUESTS: dict[Callable[..., object], Callable[..., Request]] = {}


def planner(operation: Operation) -> Callable[[Callable[Arguments, Request]], Callable[Arguments, Plan]]:
    """Makes the operation's public planner of a function that has its signature and returns the request."""

    def define(state: Callable[Arguments, Request]) -> Callable[Arguments, Plan]:
        is_dense = "source" in (state.__kwdefaults__ or {})  # a network's `batch` is no batch of problems
        positional = state.__code__.co_varnames[: state.__code__.co_argcount]

        @wraps(state)
        def plan(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plan:
            named = dict(zip(positional, args, strict=False))
            is_well_formed = len(named) == len(args) and named.keys().isdisjoint(kwargs)
            named |= kwargs
            if notes.FILE and "batch" in operation.defaults and "analysis" not in named:
                notes.note(operation.name, named)
            if is_dense and is_well_formed and type(batch := plain(named.get("batch"))) is int and batch > 1:
                family = family_of(state, {key: value for key, value in named.items() if key != "batch"})
                if model := family and family.model(batch):
                    return with_batch(model, batch, **_description(state.__name__, named))
            return _make_plan(state(*args, **kwargs), state.__name__, named)

        plan.__annotations__ = {**state.__annotations__, "return": Plan}
        _PLANNERS[state.__name__], _REQUESTS[plan] = plan, state
        operation.planner, WITH_PRIVATE[operation.name] = plan, operation
        if operation.is_public:
            OPERATIONS[operation.name] = operation
        return plan

    return define


def plans_several(operation: Operation, function: Callable[..., object], **fixed: Any) -> None:
    """Makes `function` the public planner. For it, `algorithms` lists those of the plan that `fixed` picks."""
    _REQUESTS[function] = partial(_REQUESTS[operation.planner], **function.__kwdefaults__ or {}, **fixed)
    operation.planner = function


def request_of(operation: Operation, *args: Any, **kwargs: Any) -> Request:
    """What its planner would plan."""
    return _REQUESTS[operation.planner](*args, **kwargs)


class AnyBatch:
    """The plans of one dense operation and its arguments, for `run_batch`."""

    def __init__(self, operation: Operation, **arguments: Any) -> None:
        self._plan, self._name = partial(operation.planner, **arguments), operation.name
        self._family: Family | None = family_of(_REQUESTS[operation.planner], arguments)

    def serving(self, batch: int) -> Plan:
        if notes.FILE:
            notes.note(self._name, {**self._plan.keywords, "batch": batch})
        return (batch > 1 and self._family and self._family.model(batch)) or self._plan(batch=batch)


class SparseRequest(NamedTuple):
    request: Request
    problem: Sparse

    def check(self, rows: int, cols: int, stream: int | None) -> None:
        if self.request.device.wait(stream):
            check_indices(self.request.device, self.problem.indices, self.problem.operation, rows, cols)

    def analysed(self, rows: int, cols: int) -> Program:
        return make_program(self.request._replace(problem=replace(self.problem, bound=(rows, cols))))[0]


def _storable(key: str, value: Any) -> Any:
    """Only plain values are stored, so that a pickle outlives NumPy's classes."""
    if key.endswith("dtype") and value is not None:
        return ALL_NAMES[checked_dtype(value, key, ALL_NAMES)]
    return plain(value)


def _title(name: str, dtype: str, arguments: dict[str, Any]) -> str:
    return f"{name}({', '.join([dtype, *(f'{key}={shown(value)}' for key, value in arguments.items())])})"


def _description(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """The `title` and `pickled` of a plan's origin."""
    stored = {key: _storable(key, value) for key, value in arguments.items() if key != "device"}
    dtype = stored.pop("dtype")
    pickled = replan, (PICKLE_FORMAT, name, arguments["device"].name, dtype, stored)
    return {"title": partial(_title, name, dtype, stored), "pickled": pickled}


def _make_plan(request: Request, name: str, arguments: dict[str, Any]) -> Plan:
    problem, (program, algorithm) = request.problem, make_program(request)
    indexed = None
    if isinstance(problem, Sparse) and not isinstance(problem, FromDense):
        indexed = SparseRequest(request._replace(algorithm=algorithm), problem)
    described = _description(name, arguments)
    return Plan(program, Origin(request.device, algorithm, **described, indexed=indexed, diagnose=request.diagnose))


def algorithms(planner: Callable[Arguments, object], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> list[str]:
    """The names of the algorithms that apply to what `planner(*args, **kwargs)` would plan, best first."""
    if not isinstance(planner, FunctionType) or planner not in _REQUESTS:
        raise refuse("planner", planner, "a planner of vendorsolve, such as vendorsolve.getrf")
    request = _REQUESTS[planner](*args, **kwargs)
    device, problem = request.device, request.problem
    names = []
    for algorithm in (
        [when_empty(request.operation)] if problem.is_empty else device.recorder(False).candidates(problem)
    ):
        try:
            with closing(device.recorder(request.capturable)) as recorder:
                recorder.record(algorithm, problem)
        except UnsupportedError:
            continue
        names.append(algorithm.name)
    return names


def replan(version: int, name: str, device: str, dtype: str, arguments: dict[str, Any]) -> Plan:
    """Opens a pickled plan. Pickles of 0.1.0 name it by this module, so it must stay here."""
    if version != PICKLE_FORMAT:
        raise UnsupportedError(f"the pickled plan has format {version}; this release reads format {PICKLE_FORMAT}")
    if name not in _PLANNERS:
        raise ArgumentError(f"the pickled plan is for {name!r}, which this release does not have")
    return _PLANNERS[name](open_device(device), dtype, **arguments)

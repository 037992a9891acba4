"""From a checked request to a plan: choosing the algorithm, and pickling."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial, wraps
from types import FunctionType
from typing import Any, NamedTuple, ParamSpec

from ..devices import device as open_device
from ..errors import ArgumentError, UnsupportedError, VendorError, refuse, shown
from ..planning.algorithm import Algorithm
from ..planning.problems import Problem
from ..planning.recorder import Recorder
from ..planning.sparse import FromDense, Sparse
from ..runtime.dtypes import ALL_NAMES, checked_dtype
from ..runtime.plan import Origin, Plan
from ..runtime.program import Program
from .arguments import plain
from .indices import check_indices
from .operation import OPERATIONS, Operation, Request

Arguments = ParamSpec("Arguments")

PICKLE_FORMAT = 1
EMPTY = "empty"  # the name of the algorithm for a size of 0


_PLANNERS: dict[str, Callable[..., Plan]] = {}  # by the names that pickles hold
_REQUESTS: dict[Callable[..., object], Callable[..., Request]] = {}


def planner(operation: Operation) -> Callable[[Callable[Arguments, Request]], Callable[Arguments, Plan]]:
    """Makes the operation's public planner of a function that has its signature and returns the request."""

    def define(state: Callable[Arguments, Request]) -> Callable[Arguments, Plan]:
        @wraps(state)
        def plan(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Plan:
            request = state(*args, **kwargs)
            named = {**dict(zip(state.__code__.co_varnames, args, strict=False)), **kwargs}
            return _make_plan(request, state.__name__, named)

        plan.__annotations__ = {**state.__annotations__, "return": Plan}
        _PLANNERS[state.__name__], _REQUESTS[plan] = plan, state
        OPERATIONS[operation.name], operation.planner = operation, plan
        return plan

    return define


def plans_several(operation: Operation, function: Callable[..., object], **fixed: Any) -> None:
    """Makes `function` the public planner. For it, `algorithms` lists those of the plan that `fixed` picks."""
    _REQUESTS[function] = partial(_REQUESTS[operation.planner], **function.__kwdefaults__ or {}, **fixed)
    operation.planner = function


class SparseRequest(NamedTuple):
    request: Request
    problem: Sparse

    def check(self, rows: int, cols: int, stream: int | None) -> None:
        if self.request.device.wait(stream):
            check_indices(self.request.device, self.problem.indices, self.problem.operation, rows, cols)

    def analysed(self, rows: int, cols: int) -> Program:
        return _make_program(self.request._replace(problem=replace(self.problem, bound=(rows, cols))))[0]


def _make_program(request: Request) -> tuple[Program, str]:
    recorder = request.device.recorder(request.capturable)
    try:
        with closing(recorder):
            algorithm = _record(request, recorder)
        return Program(request.device.pool, recorder, request.buffers, request.device.is_host), algorithm
    except VendorError as error:
        raise request.device.explain(error) from None


def _storable(key: str, value: Any) -> Any:
    """Only plain values are stored, so that a pickle outlives NumPy's classes."""
    if key.endswith("dtype") and value is not None:
        return ALL_NAMES[checked_dtype(value, key, ALL_NAMES)]
    return plain(value)


def _title(name: str, dtype: str, arguments: dict[str, Any]) -> str:
    return f"{name}({', '.join([dtype, *(f'{key}={shown(value)}' for key, value in arguments.items())])})"


def _make_plan(request: Request, name: str, arguments: dict[str, Any]) -> Plan:
    device, problem = request.device, request.problem
    program, algorithm = _make_program(request)
    stored = {key: _storable(key, value) for key, value in arguments.items() if key != "device"}
    dtype = stored.pop("dtype")
    title = partial(_title, name, dtype, stored)
    pickled = replan, (PICKLE_FORMAT, name, device.name, dtype, stored)
    indexed = None
    if isinstance(problem, Sparse) and not isinstance(problem, FromDense):
        indexed = SparseRequest(request._replace(algorithm=algorithm), problem)
    return Plan(program, Origin(device, algorithm, title, pickled, indexed, request.diagnose))


def _when_empty(operation: Operation) -> Algorithm:
    """It calls no vendor routine, yet some operations have results."""

    def record(p: Problem, steps: Recorder) -> None:
        if info := getattr(p, "info", None):
            steps.fill(info)
        if operation.when_empty:
            operation.when_empty(p, steps)

    return Algorithm(EMPTY, record)


def _named(request: Request, recorder: Recorder) -> Algorithm | None:
    """The algorithm that is forced, by `algorithm=` or by a size of 0."""
    if request.algorithm is None:
        return _when_empty(request.operation) if request.problem.is_empty else None
    known = {algorithm.name: algorithm for algorithm in recorder.candidates(request.problem)}
    if request.problem.is_empty and request.algorithm in (*known, EMPTY):
        return _when_empty(request.operation)
    if request.algorithm not in known:
        names = ", ".join(map(repr, sorted(known)))
        raise refuse(
            "algorithm", request.algorithm, f"one of {names} for {request.problem.operation} on {request.device.name}"
        )
    return known[request.algorithm]


def _record(request: Request, recorder: Recorder) -> str:
    algorithm = _named(request, recorder)
    if algorithm is None:
        return recorder.solve(request.problem)
    try:
        recorder.record(algorithm, request.problem)
    except UnsupportedError as error:
        raise UnsupportedError(f"algorithm {algorithm.name!r} does not apply: {error}") from None
    return algorithm.name


def algorithms(planner: Callable[Arguments, object], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> list[str]:
    """The names of the algorithms that apply to what `planner(*args, **kwargs)` would plan, best first."""
    if not isinstance(planner, FunctionType) or planner not in _REQUESTS:
        raise refuse("planner", planner, "a planner of vendorsolve, such as vendorsolve.getrf")
    request = _REQUESTS[planner](*args, **kwargs)
    device, problem = request.device, request.problem
    names = []
    for algorithm in (
        [_when_empty(request.operation)] if problem.is_empty else device.recorder(False).candidates(problem)
    ):
        try:
            with closing(device.recorder(request.capturable)) as recorder:
                recorder.record(algorithm, problem)
        except UnsupportedError:
            continue
        names.append(algorithm.name)
    return names


def replan(version: int, name: str, device: str, dtype: str, arguments: dict[str, Any]) -> Plan:
    """Opens a pickled plan. Pickles name this function, so it must stay where it is."""
    if version != PICKLE_FORMAT:
        raise UnsupportedError(f"the pickled plan has format {version}; this release reads format {PICKLE_FORMAT}")
    if name not in _PLANNERS:
        raise ArgumentError(f"the pickled plan is for {name!r}, which this release does not have")
    return _PLANNERS[name](open_device(device), dtype, **arguments)

"""From a checked request to its steps, by the algorithm that is forced or the best that applies."""

from contextlib import closing
from functools import cache, partial

from ..errors import UnsupportedError, VendorError, refuse
from ..planning.algorithm import Algorithm
from ..planning.batches import FixedBatchError
from ..planning.problems import Problem
from ..planning.recorder import Recorder
from ..runtime.program import Program
from .operation import Operation, Request

EMPTY = "empty"  # the name of the algorithm for a size of 0


def when_empty(operation: Operation) -> Algorithm:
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
        return when_empty(request.operation) if request.problem.is_empty else None
    known = {algorithm.name: algorithm for algorithm in recorder.candidates(request.problem)}
    if request.problem.is_empty and request.algorithm in (*known, EMPTY):
        return when_empty(request.operation)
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


def recorded(request: Request, multiprocessors: int = 0) -> tuple[Recorder, str]:
    """The steps, and the algorithm's name. Nothing is compiled yet."""
    try:
        with closing(request.device.recorder(request.capturable)) as recorder:
            if multiprocessors:
                recorder.narrow(multiprocessors)
            return recorder, _record(request, recorder)
    except VendorError as error:
        raise request.device.explain(error) from None


def _narrowed(request: Request, batch: int, multiprocessors: int) -> Program:
    try:
        return program_of(request, recorded(request, multiprocessors)[0], batch)
    except FixedBatchError:
        raise UnsupportedError(f"the stream has {multiprocessors} multiprocessors; the plan needs more") from None


def program_of(request: Request, recorder: Recorder, batch: int = 1) -> Program:
    """`recorder` has the steps of `request`."""
    try:
        recorder.load_kernels()
        program = Program(request.device.pool, recorder, request.buffers, request.device.is_host, batch)
    except VendorError as error:
        raise request.device.explain(error) from None
    if recorder.together > 1:
        program.narrowed = cache(partial(_narrowed, request, batch))
    return program


def make_program(request: Request) -> tuple[Program, str]:
    recorder, algorithm = recorded(request)
    return program_of(request, recorder), algorithm

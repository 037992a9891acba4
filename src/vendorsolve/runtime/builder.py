"""Collects steps, and lays out the workspace and host scratch that they use."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

from .._ffi import lib
from ..errors import UnsupportedError
from .dtypes import DType
from .libraries import Library
from .routines import INTEGER_RANGES, Dispatcher, Family, Routine, family_of, parameter_names
from .steps import Address, Argument, Call, Load, Pack, Repeat, Step, StrandScratch, UnlessZero
from .varying import Term, Varying

ALIGNMENT: int = lib.VS_WORKSPACE_ALIGNMENT
HOST_ALIGNMENT = 16
MAX_DEPTH: int = lib.VS_VARIABLE_BATCH - 1  # the first variable is the strand's number
STRAND_WORKSPACE_BUDGET = 2 << 30  # bytes; a batch runs on fewer strands if they would need more


def ceil_div(size: int, unit: int) -> int:
    """Of the largest value, if `size` varies."""
    return -(-int(size) // unit)


def ceil_log(size: int) -> int:
    return (int(size) - 1).bit_length()


def round_up(size: int, unit: int) -> int:
    return size + -size % unit


@cache
def _described(dispatcher: Dispatcher, dtype: DType | None) -> tuple[Family, Routine, list[str], list[tuple[str, int]]]:
    """With the parameters' names, and the largest value of each that is an integer."""
    family = family_of(dispatcher)
    routine = family.routine(dtype)
    limits = [(name, INTEGER_RANGES[kind][1]) for name, kind, _ in routine.parameters if kind in INTEGER_RANGES]
    return family, routine, parameter_names(dispatcher, dtype), limits


def make_call(
    library: Callable[[str], Library], dispatcher: Dispatcher, dtype: DType | None, arguments: dict[str, Argument]
) -> Call:
    """A call of a `vendorsolve.raw` function, with those of `arguments` that it takes.

    Raises `UnsupportedError` if it is missing, or a size does not fit.
    """
    family, routine, names, limits = _described(dispatcher, dtype)
    for name, most in limits:
        if isinstance(value := arguments[name], int) and int(value) > most:
            raise UnsupportedError(f"{name} is {value}; {routine.symbol} takes at most {most}")
    function = family.address(routine, library(family.library))
    return Call(family, routine, function, tuple(map(arguments.__getitem__, names)))


class Scope:
    """Scratch taken inside is free again afterwards."""

    def __init__(self, builder: "Builder") -> None:
        self._builder = builder

    def __enter__(self) -> None:
        self._top = self._builder.top

    def __exit__(self, error_type: object, *_: object) -> None:
        if not error_type:  # after an error, `Builder.attempt` puts everything back
            self._builder.top = self._top


class Builder:
    def __init__(self, library: Callable[[str], Library], capturable: bool) -> None:
        self.library = library
        self.capturable = capturable  # whether steps that block the host are refused
        self.steps: list[Step] = []
        self.setup: list[Step] = []
        self.teardown: list[Step] = []
        self.kept: list[object] = []  # for as long as the steps can run
        self.workspace_bytes = 0
        self.host_bytes = 0
        self.pins_host = False  # whether host scratch is page-locked
        self.handles = 0
        self.together = 1  # the most blocks of a launch that must run at once
        self._body = self.steps
        self.top = 0  # of the workspace that is in use
        self._depth = 0
        self._strand_scratch: StrandScratch | None = None

    @property
    def is_in_strands(self) -> bool:
        return self._strand_scratch is not None

    def call(self, dispatcher: Dispatcher, dtype: DType | None = None, /, **arguments: Argument) -> Call:
        call = make_call(self.library, dispatcher, dtype, arguments)
        if self.capturable and call.family.blocks_host:
            raise UnsupportedError(f"{call.routine.symbol} blocks the host, so it cannot be captured")
        self._body.append(call)
        return call

    def call_packed(self, dispatcher: Dispatcher, pack: Pack, /, **arguments: Argument) -> Call:
        (call := self.call(dispatcher, **arguments)).pack = pack
        return call

    def call_like(self, model: Call, arguments: Sequence[Argument], pack: Pack) -> None:
        """A call of the same routine, which must not block the host, with other arguments that are known to fit."""
        self._body.append(Call(model.family, model.routine, model.function, arguments, pack))

    def handle(self, kind: int, label: str) -> Address:
        """The running strand's handle of a kind."""
        self.handles |= 1 << kind
        return Address(lib.VS_BASE_HANDLE + kind, label)

    def scratch(self, size: int) -> Address:
        """Workspace that lasts to the end of the innermost scope. Inside strands, each has its own."""
        address = Address(lib.VS_BASE_WORKSPACE, "workspace", self.top, strand_scratch=self._strand_scratch)
        self.top += round_up(int(size) or 1, ALIGNMENT)
        self.workspace_bytes = max(self.workspace_bytes, self.top)
        return address

    def host_scratch(self, size: int) -> Address:
        """Host memory of the frame. Each strand has its own."""
        address = Address(lib.VS_BASE_HOST, "host", self.host_bytes)
        self.host_bytes += round_up(size, HOST_ALIGNMENT)
        return address

    def descriptor(self, create: Dispatcher, destroy: Dispatcher, /, **arguments: Argument) -> Load:
        """A slot for a vendor's object, which is made with the frame and freed with it."""
        slot = self.host_scratch(8)
        self.configure(create, **arguments, **{parameter_names(create)[0]: slot})
        free = make_call(self.library, destroy, None, {parameter_names(destroy)[0]: Load(slot)})
        self.teardown.append(UnlessZero([free], (Load(slot),)))
        return Load(slot)

    def configure(self, dispatcher: Dispatcher, /, **arguments: Argument) -> None:
        """A call that is made once, with the frame."""
        self.setup.append(make_call(self.library, dispatcher, None, arguments))

    def scope(self) -> Scope:
        return Scope(self)

    def attempt(self, add: Callable[..., None], *arguments: Any) -> None:
        """Calls `add` in a scope, and undoes all that it added if it is unsupported."""
        state, lengths = vars(self).copy(), (len(self._body), len(self.setup), len(self.teardown))
        try:
            add(*arguments)
        except UnsupportedError:
            vars(self).update(state)
            for steps, length in zip((self._body, self.setup, self.teardown), lengths, strict=True):
                del steps[length:]
            raise
        self.top = state["top"]

    @contextmanager
    def _group(self, group: Any) -> Iterator[None]:
        outer, top = self._body, self.top
        outer.append(group)
        self._body = group.body
        yield
        self._body, self.top = outer, top

    @contextmanager
    def unless_zero(self, *values: Load | int) -> Iterator[None]:
        """The steps added inside run if any of the values is not zero."""
        with self._group(UnlessZero([], values)):
            yield

    @contextmanager
    def repeat(self, count: int, strands: int = 1, threaded: bool = False, is_fork: bool = False) -> Iterator[int]:
        """Repeats the steps added inside. Yields the depth of its index, for `Address.stepping`."""
        if self._depth == MAX_DEPTH:
            raise UnsupportedError(f"it nests {MAX_DEPTH + 1} repeats; the runner takes at most {MAX_DEPTH}")
        self._depth += 1
        strands = 1 if self.is_in_strands else min(strands, int(count), lib.VS_MAX_STRANDS)
        group = Repeat([], count, self._depth, strands, threaded, urgent=is_fork)
        with self._group(group):
            if strands == 1:
                yield self._depth
            else:
                with self._strands(group, shares_scratch=is_fork):
                    yield self._depth
        self._depth -= 1

    def side_by_side(self, first: Callable[[], object], second: Callable[[], object]) -> None:
        """Fork and join: each function's steps get a strand, and keep their scratch until both are done.

        The first has priority. With no stream to spare they run in turn, so neither may wait for the other.
        """
        if self.is_in_strands:
            for add in (first, second):
                with self.scope():
                    add()
            return
        with self.repeat(2, strands=2, is_fork=True) as depth:
            self.want_stream()
            turn = Varying(0, (Term(depth, 1, 2),))
            with self.unless_zero(1 - turn):
                first()
            self.top = self.workspace_bytes  # the first's peak
            with self.unless_zero(turn):
                second()

    def want_stream(self) -> None:
        """Asks for a handle, since a strand's stream comes with one."""

    @contextmanager
    def _strands(self, group: Repeat, shares_scratch: bool) -> Iterator[None]:
        start, peak, handles = self.top, self.workspace_bytes, self.handles
        self._strand_scratch = scratch = StrandScratch()
        self.workspace_bytes, self.handles = start, 0
        yield
        scratch.stride = 0 if shares_scratch else self.workspace_bytes - start
        group.handles = self.handles
        # A strand's stream comes with its handle, so steps that use no handle stay on the caller's.
        affordable = max(1, STRAND_WORKSPACE_BUDGET // max(scratch.stride, 1)) if group.handles else 1
        group.strands = min(group.strands, affordable)
        self.workspace_bytes = max(peak, self.workspace_bytes + (group.strands - 1) * scratch.stride)
        self.handles |= handles
        self._strand_scratch = None

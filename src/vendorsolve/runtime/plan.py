"""The plan: what a planner returns and a user runs."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn, Protocol

from .._ffi import ffi, lib
from ..errors import ArgumentError, UnsupportedError
from . import arrays, pointers, signals
from .buffers import Buffer, check_array, check_room, check_workspace
from .dtypes import BYTE
from .encoding import runner_error
from .pointers import Pointer, Stream
from .program import Program
from .steps import Step, explain

_run = lib.vs_run_addresses


class Place(Protocol):
    """What a plan needs to know of its device."""

    name: str
    kind: str
    index: int
    memory: Any

    def wait(self, stream: int | None) -> bool: ...
    def check_address(self, name: str, address: int, size: int) -> None: ...
    def explain(self, error: Exception) -> Exception: ...


class CEntry(NamedTuple):
    """`int function(const void *plan, void *const *buffers, void *workspace, void *stream)`, and its `plan`."""

    function: int
    plan: int


class Indexed(Protocol):
    """What a plan with index buffers, `rows` and `cols`, does with their addresses."""

    def check(self, rows: int, cols: int, stream: int | None) -> None: ...
    def analysed(self, rows: int, cols: int) -> Program: ...


class Origin(NamedTuple):
    """Where a plan comes from."""

    device: Place
    algorithm: str
    title: Callable[[], str]
    pickled: tuple[Callable[..., "Plan"], tuple[Any, ...]]
    indexed: Indexed | None = None
    diagnose: Callable[[dict[str, int]], None] | None = None  # raises if a failure came from a host buffer's values


class Plan:
    """An operation, ready to run on buffers. Immutable, and safe to run from many threads and streams at once."""

    __slots__ = ("__weakref__", "_bound", "_buffers", "_c", "_origin", "_program", "_sizes", "_trusted", "_workspace")

    def __init__(
        self, program: Program, origin: Origin, batch: int = 1, bound: Mapping[str, tuple[int, Any]] | None = None
    ) -> None:
        self._program = program
        self._origin = origin
        self._bound = bound = bound or {}  # name -> its address, and the object to keep alive
        buffers = program.buffers_for(batch)
        self._buffers = tuple(buffer for buffer in buffers if buffer.name not in bound)
        self._workspace = Buffer("workspace", BYTE, (program.workspace_bytes,), (1,), 1, "write")
        self._sizes = program.sizes if batch == program.batch else program.sizes | {b.name: b.nbytes for b in buffers}
        # The type that goes to the runner as it is. With checks on, none does.
        self._trusted = None if os.environ.get("VENDORSOLVE_CHECK") == "1" else int

        positions = {buffer.name: position for position, buffer in enumerate(self._buffers)}
        addresses = {name: address for name, (address, _) in bound.items()}
        self._c = ffi.new(
            "vs_plan *",
            {
                "program": program.c,
                "positions": [positions.get(buffer.name, -1) for buffer in program.buffers],
                "bound": [addresses.get(buffer.name, 0) for buffer in program.buffers],
                "workspace": addresses.get("workspace", 0),
                "stream": addresses.get("stream", 0),
                "batch": batch,
            },
        )

    def __call__(self, *buffers: Pointer, workspace: Pointer = None, stream: Stream = None) -> None:
        """Enqueue the operation on `stream`, by default the bound one or else the legacy default stream."""
        trusted = self._trusted
        if len(buffers) != len(self._buffers):
            names = ", ".join(buffer.name for buffer in self._buffers)
            raise ArgumentError(f"{len(buffers)} buffers were given; the plan takes {len(self._buffers)}: {names}")
        addresses: Sequence[Any] = buffers
        for value in buffers:
            if type(value) is not trusted:
                addresses = list(map(self._address, self._buffers, buffers))
                break
        work = workspace if type(workspace) is trusted else 0 if workspace is None else self._work(workspace)
        queue = 0 if stream is None else stream if type(stream) is int and stream else self._stream(stream)
        if trusted is None and self._origin.indexed:
            self._check_indices(self._origin.indexed, self._by_name(addresses), self._resolved(queue))
        try:
            status = _run(self._c, addresses, work, queue)
        except OverflowError:
            names_and_values = zip((*self._buffers, self._workspace), (*addresses, work), strict=True)
            for buffer, value in names_and_values:
                pointers.as_address(buffer.name, value)
            pointers.stream_address(queue)
            raise
        if status:
            self._recover(status, addresses, work, queue)

    def _recover(self, status: int, addresses: Sequence[int], work: Any, queue: int) -> None:
        """A stream with few multiprocessors gets steps of its own. If they need more workspace, the host waits."""
        if status != lib.VS_TOO_WIDE or not self._program.narrowed:
            self._fail(status, addresses, work)
        device, stream = self._origin.device, self._resolved(queue)
        plan = Plan(self._program.narrowed(lib.vs_last_failure().detail), self._origin, self._c.batch, self._bound)
        if plan.workspace_bytes <= self.workspace_bytes:
            return plan(*addresses, workspace=work or None, stream=queue or None)
        if not device.wait(stream):
            raise UnsupportedError("the stream is being captured, and has too few multiprocessors for this plan")
        work = device.memory.allocate(plan.workspace_bytes)
        try:
            plan(*addresses, workspace=work, stream=queue or None)
        finally:
            device.wait(stream)
            device.memory.free(work)

    def _fail(self, status: int, addresses: Sequence[int], work: Any) -> NoReturn:
        if status == lib.VS_INTERRUPTED:
            signals.raise_interruption()
        if status == lib.VS_VENDOR_FAILED and self._origin.diagnose:
            self._origin.diagnose(self._by_name(addresses))
        if status == lib.VS_BAD_BUFFER:
            raise self._refusal(addresses, work)
        raise self._origin.device.explain(runner_error(status))

    def _by_name(self, addresses: Sequence[int]) -> dict[str, int]:
        known = {name: address for name, (address, _) in self._bound.items()}
        return known | dict(zip((buffer.name for buffer in self._buffers), addresses, strict=True))

    def _check_indices(self, indexed: Indexed, known: Mapping[str, int], stream: int | None) -> None:
        if all(known[name] or not self._sizes[name] for name in ("rows", "cols")):  # else the runner refuses the null
            indexed.check(known["rows"], known["cols"], stream)

    def _work(self, workspace: Pointer) -> int:
        return self._address(self._workspace, workspace)

    def _stream(self, stream: Stream) -> int:
        # To the runner 0 means "the bound stream", so the default stream goes by its other name.
        return pointers.stream_address(stream) or int(lib.VS_DEFAULT_STREAM)

    def _resolved(self, queue: int) -> int:
        stream: int = queue or self._c.stream
        return 0 if stream == lib.VS_DEFAULT_STREAM else stream

    def _address(self, buffer: Buffer, value: Any) -> int:
        if value is None or type(value) is self._trusted:
            return value or 0
        name, device, needed = buffer.name, self._origin.device, self._sizes[buffer.name]
        if (address := pointers.as_address(name, value)) is not None:
            if (size := pointers.allocation_size(value)) is not None:
                check_room(name, size, needed)
            if self._trusted is None and address and needed and not buffer.on_host:
                device.check_address(name, address, needed)
            return address
        array = arrays.describe(name, value)
        if array is None:
            raise ArgumentError(f"{name} is a {type(value).__name__}; it must be an address or an array")
        if not needed:
            return 0
        if buffer.on_host:
            if array.device_kind != "cpu":
                raise ArgumentError(f"{name} is on {array.device_kind}; the plan takes it in host memory")
        elif not array.may_be_on(device.kind, device.index):
            place = "cpu" if array.device_kind == "cpu" else f"{array.device_kind}:{array.device_index or 0}"
            raise ArgumentError(f"{name} is on {place}; the plan runs on {device.name}")
        if buffer is self._workspace:
            check_workspace(array, needed)
        else:
            check_array(buffer, array)
        if array.device_index is None:
            device.check_address(name, array.address, needed)
        return array.address

    def _refusal(self, addresses: Sequence[int], workspace: Any) -> ArgumentError:
        """Says what the runner found wrong with an address."""
        failure = lib.vs_last_failure()
        known = self._by_name(addresses)
        known["workspace"] = workspace or known.get("workspace", 0)
        every = (*self._program.buffers_for(self._c.batch), self._workspace)
        buffer = every[failure.culprit]
        if failure.detail < 0:
            return _bad_address(buffer, known[buffer.name])
        first, second = (f"{b.name} ({b.nbytes} bytes at {known[b.name]:#x})" for b in (every[failure.detail], buffer))
        return ArgumentError(f"{first} overlaps {second}; a buffer that is written must overlap no other")

    def bind(self, /, stream: Stream = None, **buffers: Pointer) -> "Plan":
        """A plan over the remaining buffers, which keeps these alive. `workspace` can be bound too.

        Binding a sparse pattern's `rows` and `cols` checks and analyses it. That waits, and may allocate; the indices
        must then stay as they are, and the new plan serves one run at a time.
        """
        free = {buffer.name: buffer for buffer in (*self._buffers, self._workspace)}
        bound = dict(self._bound)
        for name, value in buffers.items():
            if name not in free:
                raise ArgumentError(f"{name} cannot be bound; the plan's free buffers are {', '.join(free)}")
            address = pointers.as_address(name, self._address(free[name], value)) or 0
            if self._sizes[name] and (not (address or free[name].optional) or address % free[name].alignment):
                raise _bad_address(free[name], address)
            bound[name] = address, value
        if stream is not None:
            bound["stream"] = pointers.stream_address(stream), stream
        program, indexed = self._program, self._origin.indexed
        if indexed and {"rows", "cols"} <= bound.keys() and buffers.keys() & {"rows", "cols"}:
            known = {name: address for name, (address, _) in bound.items()}
            self._check_indices(indexed, known, None)
            program = indexed.analysed(known["rows"], known["cols"])
        return Plan(program, self._origin, self._c.batch, bound)

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """What a run takes, in order."""
        return self._buffers

    @property
    def workspace_bytes(self) -> int:
        """The scratch memory that each run needs on the plan's device, at any alignment."""
        return self._program.workspace_bytes

    @property
    def algorithm(self) -> str:
        """The name of the algorithm that was chosen."""
        return self._origin.algorithm

    @property
    def blocks_host(self) -> bool:
        """Whether a run waits for its stream before it returns."""
        return self._program.blocks_host

    @property
    def capturable(self) -> bool:
        """Whether a run can be recorded into a graph."""
        return not self._program.blocks_host

    @property
    def steps(self) -> tuple[Step, ...]:
        """What a run does, as data. For inspection: the form of a step may change."""
        return self._program.steps

    @property
    def c_entry(self) -> CEntry:
        """The addresses with which C runs this plan, valid while the plan lives. The function returns 0 if it ran."""
        return CEntry(int(ffi.cast("uintptr_t", ffi.addressof(lib, "vs_run"))), int(ffi.cast("uintptr_t", self._c)))

    def explain(self) -> str:
        """The steps as text."""
        heading = f"{self!r}, workspace {self.workspace_bytes} bytes"
        return "\n".join([heading, *explain(self.steps, "  ")])

    def __repr__(self) -> str:
        return f"<{self._origin.title()} on {self._origin.device.name} by {self.algorithm}>"

    def __reduce__(self) -> tuple[Callable[..., "Plan"], tuple[Any, ...]]:
        if self._bound:
            raise UnsupportedError("a bound plan holds addresses, so it does not pickle; pickle the unbound plan")
        return self._origin.pickled


def with_batch(model: Plan, batch: int, **origin: Any) -> Plan:
    """A plan on the steps of `model`, whose program must serve that batch. `origin` is what else differs."""
    model._program.warm()
    return Plan(model._program, model._origin._replace(**origin), batch)


def run_batch(model: Plan, batch: int, addresses: Sequence[int], workspace: int, stream: int) -> None:
    """Runs what `with_batch` would make, without making it. A plan for one count alone runs as it is."""
    batch = min(batch, model._program.batch) or 1
    if model._trusted is None:
        with_batch(model, batch)(*addresses, workspace=workspace, stream=stream or None)
    elif status := lib.vs_run_batch(model._c, batch, addresses, workspace, stream):
        Plan(model._program, model._origin, batch)._recover(status, addresses, workspace, stream)


def _bad_address(buffer: Buffer, address: int) -> ArgumentError:
    if not address:
        return ArgumentError(f"{buffer.name} is None or null; the plan needs {buffer.nbytes} bytes there")
    return ArgumentError(f"{buffer.name} is at {address:#x}; it must be aligned to {buffer.alignment} bytes")

"""A device's pool of library handles; the rules are in pool.c."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from .._ffi import ffi, lib
from .encoding import Encoded, check
from .steps import Call, buffer_address

# What the runner passes to a hook; runner.h says what each stands for.
FIRST, SECOND, THIRD = (buffer_address(position, f"operand{position}") for position in range(3))


class HandleKind(NamedTuple):
    create: Call | None = None
    prepare: Call | None = None
    destroy: Call | None = None
    attach: Call | None = None
    size: int = 0  # bytes of device memory


def _close(program: Any, kept: Sequence[Any]) -> None:
    """`kept` holds the steps that closing runs."""
    lib.vs_program_close(program)


class Pool:
    def __init__(
        self, hooks: Mapping[str, Call], max_bytes: int, max_handles: int, context: int = 0, relaxed_mode: int = 0
    ) -> None:
        self._kept: list[Encoded] = []
        self._retired: deque[tuple[Any, Sequence[Any]]] = deque()
        self._deferred: list[Callable[[], object]] = []
        self.c = ffi.new("vs_pool *")
        self.c.hooks = {name: self._encode(call) for name, call in hooks.items()}
        self.c.context, self.c.relaxed_capture_mode = context, relaxed_mode
        self.c.max_bytes, self.c.max_handles = max_bytes, max_handles
        check(lib.vs_pool_open(self.c))

    def _encode(self, call: Call | None) -> Any:
        if call is None:
            return ffi.NULL
        self._kept.append(encoded := Encoded([call]))
        return encoded.steps

    def define(self, number: int, kind: HandleKind) -> None:
        self.c.kinds[number] = (*map(self._encode, (kind.create, kind.prepare, kind.destroy, kind.attach)), kind.size)

    @property
    def bytes_held(self) -> int:
        return int(lib.vs_pool_bytes(self.c))

    @property
    def max_bytes(self) -> int:
        return int(self.c.max_bytes)

    def limit(self, max_bytes: int) -> None:
        self.c.max_bytes = max_bytes
        check(lib.vs_pool_trim(self.c, False))

    def warm(self, kinds: int, strands: int) -> None:
        check(lib.vs_pool_warm(self.c, kinds, strands))

    def release(self) -> None:
        check(lib.vs_pool_trim(self.c, True))
        self.close_retired()
        self.free_deferred()

    def close_retired(self) -> None:
        """Frees the dropped plans whose graphs have ended since."""
        with suppress(IndexError):  # another thread may have taken the last
            for _ in range(len(self._retired)):
                self.close_program(*self._retired.popleft())

    def defer(self, free: Callable[[], object]) -> None:
        """Put off a free that garbage collection must not make, since it could break another thread's capture."""
        self._deferred.append(free)

    def free_deferred(self) -> None:
        while True:
            try:
                free = self._deferred.pop()
            except IndexError:  # another thread may have taken the last
                return
            free()

    def close_program(self, program: Any, kept: Sequence[Any]) -> None:
        """Frees a dropped plan's frames, or keeps them while a graph may still read one."""
        if lib.vs_program_is_captured(program):
            self._retired.append((program, kept))
        elif program.pins_host:
            self.defer(partial(_close, program, kept))
        else:
            _close(program, kept)

    @contextmanager
    def borrow(self, kind: int, stream: int | None) -> Iterator[int]:
        """A handle on `stream`; with None, one for calls that enqueue nothing. The device's context must be current."""
        handle = ffi.new("vs_handle **")
        check(lib.vs_pool_borrow(self.c, kind, stream or 0, stream is not None, handle))
        try:
            yield lib.vs_handle_address(handle[0])
        finally:
            status = lib.vs_pool_return(self.c, handle[0], stream or 0, stream is not None)
        check(status)

"""A GPU of any vendor as a device: its libraries, their handles, and the check of an address."""

import ctypes
import os
import threading
import weakref
from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from types import ModuleType
from typing import Any, ClassVar, NamedTuple, TypeVar

from ...errors import OUT_OF_MEMORY, USE_SPAWN, ArgumentError, Error, UnsupportedError, VendorError, refuse
from ...planning.device import Device
from ...runtime import pointers
from ...runtime.builder import Builder, make_call
from ...runtime.dtypes import DType
from ...runtime.libraries import Library
from ...runtime.pool import FIRST, SECOND, HandleKind, Pool
from ...runtime.routines import Dispatcher, family_of, in_order, parameter_names
from ...runtime.steps import Argument, Call
from .driver import GpuDriver

MEMORY_SHARE = 0.025
MAX_HANDLES = 1024
MOST_ANSWERS = 4096
NEARLY_FULL = 128 << 20  # free bytes; with fewer, a library may not get its handle or load its kernels

T = TypeVar("T")
Setting = tuple[Dispatcher, *tuple[Argument, ...]]  # a routine, and its arguments after the handle


class Kind(NamedTuple):
    """A library's handles."""

    number: int
    routines: ModuleType
    size: int  # the device memory that one handle holds
    majors: tuple[int, ...]  # the versions whose headers the signatures were proved against
    defaults: tuple[Setting, ...] = ()  # of what a borrower may have changed
    prefix: str = ""  # of `create`, `destroy` and `set_stream`
    preparation: Setting | None = None  # for a new handle, and for one that is about to be lent


class Token:
    """Something to watch being dropped."""


class GpuDevice(Device):
    kinds: ClassVar[Mapping[str, Kind]]
    runtime: ModuleType
    install: ClassVar[str]  # how to get the libraries

    def __init__(self, driver: GpuDriver, relaxed_mode: int) -> None:
        super().__init__()
        self.memory = self.driver = driver
        self.index, self.total_bytes = driver.index, driver.total_bytes
        self.name = f"{self.kind}:{driver.index}"
        one_of_each = sum({kind.number: kind.size for kind in self.kinds.values()}.values())
        budget = max(int(MEMORY_SHARE * driver.total_bytes), one_of_each)
        self.pool = Pool(self.hooks(), budget, MAX_HANDLES, driver.context, relaxed_mode)
        self.launching = self.step(
            self.runtime.launch_kernel, *[None] * len(parameter_names(self.runtime.launch_kernel))
        )
        self._versions: dict[str, tuple[int, ...]] = {}
        self._answers: dict[Hashable, Any] = {}
        self._opening = threading.Lock()
        self._process = os.getpid()

    @abstractmethod
    def hooks(self) -> dict[str, Call]:
        """The runtime's calls that runner.h names."""

    def common_hooks(self) -> dict[str, Call]:
        """Those that both vendors' runtimes spell alike."""
        runtime = self.runtime
        return {
            "is_capturing": self.step(runtime.stream_is_capturing, FIRST, SECOND),
            "swap_capture_mode": self.step(runtime.thread_exchange_stream_capture_mode, FIRST),
            "destroy_event": self.step(runtime.event_destroy, FIRST),
            "record_event": self.step(runtime.event_record, FIRST, SECOND),
            "wait_event": self.step(runtime.stream_wait_event, SECOND, FIRST, 0),
            "query_event": self.step(runtime.event_query, FIRST),
            "synchronize_event": self.step(runtime.event_synchronize, FIRST),
            "destroy_stream": self.step(runtime.stream_destroy, FIRST),
        }

    @abstractmethod
    def read_version(self, library: str) -> tuple[int, ...]: ...

    @abstractmethod
    def compiler_version(self) -> tuple[str, str]: ...

    def library(self, name: str) -> Library:
        return self.driver.library(name)

    def step(self, dispatcher: Dispatcher, *arguments: Argument) -> Call:
        """A call for the pool, with arguments in the routine's own order."""
        return make_call(self.library, dispatcher, None, in_order(dispatcher, *arguments))

    def call(self, dispatcher: Dispatcher, dtype: DType | None = None, /, **arguments: Any) -> None:
        """Call a vendor's routine now."""
        family = family_of(dispatcher)
        family.call(dtype, arguments, self.library(family.library))

    def remembered(self, question: Hashable, ask: Callable[[], T]) -> T:
        """A library's answer that depends on nothing but the question. Most do not depend on the batch."""
        answer: T | None = self._answers.get(question)
        if answer is None:
            if len(self._answers) >= MOST_ANSWERS:
                self._answers.clear()
            answer = self._answers[question] = ask()
        return answer

    def forget_answers(self) -> None:
        super().forget_answers()
        self._answers.clear()

    def _call_in_order(self, dispatcher: Dispatcher, *arguments: Any) -> None:
        self.call(dispatcher, **in_order(dispatcher, *arguments))

    def version(self, library: str) -> tuple[int, ...]:
        """Loads the library, if this is its first use, and tells the pool of its handles."""
        if known := self._versions.get(library):
            return known
        with self._opening:
            if library not in self._versions:
                kind, version = self.kinds[library], self.read_version(library)
                if version[0] not in kind.majors:
                    path = self.library(library).path
                    raise UnsupportedError(
                        f"{path} has major version {version[0]}, not one of {kind.majors}: {self.install}"
                    )
                if kind.number not in (self.kinds[other].number for other in self._versions):
                    self.pool.define(kind.number, self._handle_kind(kind))
                self._versions[library] = version
            return self._versions[library]

    def _handle_kind(self, kind: Kind) -> HandleKind:
        create, destroy, attach = (
            getattr(kind.routines, kind.prefix + name) for name in ("create", "destroy", "set_stream")
        )
        prepare = kind.preparation and self.step(kind.preparation[0], FIRST, *kind.preparation[1:])
        return HandleKind(
            self.step(create, FIRST), prepare, self.step(destroy, FIRST), self.step(attach, FIRST, SECOND), kind.size
        )

    @contextmanager
    def borrow(self, library: str, stream: int | None) -> Iterator[int]:
        with ExitStack() as stack:
            try:
                self.version(library)
                stack.enter_context(self.driver.current())
                handle = stack.enter_context(self.pool.borrow(self.kinds[library].number, stream))
            except VendorError as error:
                raise self.explain(error) from None
            yield handle

    def _apply(self, handle: int, *settings: Setting | None) -> None:
        for setter, *values in filter(None, settings):
            with suppress(UnsupportedError):  # a library without the setter has no such mode
                self._call_in_order(setter, handle, *values)

    @contextmanager
    def handle(self, library: str, stream: pointers.Stream = None) -> Iterator[int]:
        if not isinstance(library, str) or library not in self.kinds:
            raise refuse("library", library, f"one of {', '.join(map(repr, self.kinds))}")
        kind = self.kinds[library]
        with self.borrow(library, pointers.stream_address(stream)) as handle:
            self._apply(handle, kind.preparation, *kind.defaults)  # a run that failed may have left a mode set
            try:
                yield handle
            finally:
                self._apply(handle, kind.preparation, *kind.defaults)

    def lasting(self, steps: Builder) -> ExitStack:
        """For what must last as long as the steps."""
        self.pool.free_deferred()
        resources, token = ExitStack(), Token()
        steps.kept.append(token)
        weakref.finalize(token, self.pool.defer, resources.close).atexit = False
        return resources

    def explain(self, error: Exception) -> Exception:
        """A library's status seldom names the cause: a fork, an earlier kernel's fault, or a full card."""
        if not isinstance(error, VendorError):
            return error
        if os.getpid() != self._process:
            return VendorError(error.routine, error.status, USE_SPAWN)
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        try:
            with self.driver.current():
                self._call_in_order(self.runtime.mem_get_info, ctypes.byref(free), ctypes.byref(total))
        except VendorError as lasting:  # a fault stays with the context, so that even this query fails
            cause = (
                f"{lasting.status} has killed the context of {self.name}; nothing more can run on it in this process"
            )
            return VendorError(error.routine, error.status, cause)
        if free.value < NEARLY_FULL:
            cause = f"{self.name} is {OUT_OF_MEMORY}, with {free.value >> 20} of {total.value >> 20} MiB free"
            return VendorError(error.routine, error.status, cause)
        return error

    def wait(self, stream: int | None) -> bool:
        return self.driver.wait(stream)

    def check_address(self, name: str, address: int, size: int) -> None:
        place = self.driver.locate(address)
        if place is None:
            raise ArgumentError(f"{name} is at {address:#x}, which is not GPU memory; the plan runs on {self.name}")
        index, room = place
        if index not in (self.index, None):
            raise ArgumentError(f"{name} is on {self.kind}:{index}; the plan runs on {self.name}")
        if room < size:
            raise ArgumentError(f"{name} has {room} bytes to the end of its allocation; the plan needs {size}")

    def components(self) -> list[tuple[str, str]]:
        found = [("GPU", self.driver.describe())]
        for name in [*(name for name, kind in self.kinds.items() if not kind.prefix), "compiler"]:
            try:
                found.append(
                    (name, ".".join(map(str, self.version(name)))) if name in self.kinds else self.compiler_version()
                )
            except Error as error:
                found.append((name, f"missing: {error}"))
        return found

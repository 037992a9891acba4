"""A request for a plan, as the text that a compiled program holds. No address and no batch is part of it."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, NamedTuple

import numpy as np

import vendorsolve as vs

from .._ffi import ffi, lib
from ..adapters import journal
from ..analysis.result import living_analysis
from ..ops.operation import WITH_PRIVATE
from ..planning.direct import DIRECT_OPERATIONS
from ..planning.recorder import own_kernels_wanted
from ..runtime.encoding import runner_error

KINDS = {lib.VS_XLA_CPU: "cpu", lib.VS_XLA_CUDA: "cuda", lib.VS_XLA_HIP: "hip"}
MOST_PLANS = 1024  # that the handler keeps
# The longest side up to which `small` applies on every NVIDIA card, needs no workspace, and is best for any batch.
ONE_LAUNCH = {
    **dict.fromkeys(("getrf", "getrs", "potrf", "potrs", "trsm", "inverse", "det", "expm"), 32),
    **dict.fromkeys(("syevd", "gesvd"), 16),
}
PATTERNS = {"Csr": vs.Csr, "Coo": vs.Coo}

LABEL: ContextVar[tuple[str, ...]] = ContextVar("label", default=())  # of the call that is being lowered


@contextmanager
def labelling(kind: journal.Kind) -> Iterator[None]:
    token = LABEL.set(kind if journal.FOLDER else ())
    try:
        yield
    finally:
        LABEL.reset(token)


class StoredRequest(NamedTuple):
    """Compiled programs outlive the process, so the meaning of these fields must not change."""

    planner: str
    dtype: str
    sizes: tuple[Any, ...]  # a sparse pattern is its class's name and its arguments, and an analysis its digest
    options: tuple[tuple[str, Any], ...]
    operands: tuple[str, ...]  # names of the plan's buffers
    results: tuple[str, ...]  # one that is also an operand shares its memory
    label: tuple[str, ...] = ()  # the kind of call under which `--calls` times it

    def dumps(self) -> str:
        return json.dumps(self, separators=(",", ":"), default=lambda analysis: analysis.digest)

    def as_one_launch(self) -> "StoredRequest | None":
        if self.label:  # a graph would run it without the clock
            return None
        if self.planner == "permutation":
            return self
        if self.planner not in ONE_LAUNCH or own_kernels_wanted() is False:
            return None
        is_small = all(isinstance(size, int) and size <= ONE_LAUNCH[self.planner] for size in self.sizes)
        return self._replace(options=(*self.options, ("algorithm", "small"))) if is_small else None

    def plan(self, device: vs.Device, batch: int, is_lean: bool = False) -> vs.Plan:
        """With `is_lean`, a dense problem gets the algorithm with the least workspace."""
        options = dict(self.options)
        if self.planner == "rnn":
            part, lengths, reserve_bytes = map(options.pop, ("part", "lengths", "reserve_bytes"))
            net = vs.rnn(device, self.dtype, **options)
            if net.reserve_bytes > reserve_bytes:
                raise vs.UnsupportedError(f"the program has {reserve_bytes} bytes of reserve; {device.name} needs more")
            plan: vs.Plan = getattr(net, part)
            return plan.bind(lengths=lengths and np.array(lengths, np.int32))
        planner: Callable[..., vs.Plan] = WITH_PRIVATE[self.planner].planner
        if self.planner in ("spmv", "spmm"):
            (kind, *pattern), *rest = self.sizes
            return planner(device, self.dtype, PATTERNS[kind](*pattern), *rest, **options)
        if self.planner in DIRECT_OPERATIONS:
            digest, *nrhs = self.sizes
            options |= {"order": "C"} if nrhs else {}
            return planner(device, self.dtype, living_analysis(digest), *nrhs, batch=batch, **options)
        options |= {"batch": batch, "order": "C"} | ({"source": "C"} if "source" in self.operands else {})
        arguments = device, self.dtype, *self.sizes
        if not is_lean:
            return planner(*arguments, **options)
        names = vs.algorithms(planner, *arguments, **options)
        plans = (planner(*arguments, **options | {"algorithm": name}) for name in names)
        return min(plans, key=lambda plan: plan.workspace_bytes)


def planned(text: str, device: str, batch: int, is_lean: bool) -> tuple[vs.Plan, list[int]]:
    request = StoredRequest(*json.loads(text))
    plan = request.plan(vs.device(device), batch, is_lean)
    slots = {name: slot for slot, name in enumerate([*request.operands, *request.results])}
    return plan, [slots.get(buffer.name, -1) for buffer in plan.buffers]


_planning = threading.Lock()
_tickets = count()
_kept: dict[int, tuple[vs.Plan, str, Sequence[str]]] = {}  # with device and label, while the handler has them
_running: dict[int, journal.Call] = {}  # by thread
_messages: dict[int, Any] = {}  # each thread's last, which XLA has yet to copy


def _message(error: BaseException) -> Any:
    _messages[threading.get_ident()] = text = ffi.new(
        "char[]", f"vendorsolve: {type(error).__name__}: {error}".encode()
    )
    return text


def _plan(text: Any, length: int, platform: int, ordinal: int, batch: int, is_lean: int, entry: Any) -> Any:
    try:
        device = "cpu" if platform == lib.VS_XLA_CPU else f"{KINDS[platform]}:{ordinal}"
        with _planning:
            plan, slots = planned(problem := ffi.unpack(text, length).decode(), device, batch, bool(is_lean))
            _kept[ticket := next(_tickets)] = plan, device, (label := StoredRequest(*json.loads(problem)).label)
        address = ffi.cast("vs_plan *", plan.c_entry.plan)
        entry[0] = address, len(slots), slots, plan.workspace_bytes, ticket, bool(label)
    except BaseException as error:  # it cannot pass through XLA
        return _message(error)
    return ffi.NULL


def _clock(ticket: int, stream: Any, has_run: int) -> None:
    """XLA's threads are not Python's, and so keep nothing from one callback to the next."""
    if has_run:
        return _running.pop(threading.get_ident()).end()
    _, device, label = _kept[ticket]
    kind, address = journal.Kind(*label), int(ffi.cast("uintptr_t", stream))
    _running[threading.get_ident()] = journal.Call(kind, device, address)


CALLBACKS = (
    ffi.callback("vs_xla_plan *", _plan),
    ffi.callback("vs_xla_explain *", lambda status: _message(runner_error(status))),
    ffi.callback("vs_xla_forget *", _kept.__delitem__),
    ffi.callback("vs_xla_clock *", _clock),
)
lib.vs_xla_set_planner((*CALLBACKS, MOST_PLANS))

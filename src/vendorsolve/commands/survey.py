"""Finds the kernels that an operation may launch, by recording its own algorithms for a GPU that need not be there."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..algorithms.composite.orthogonal import QR, QR_FIRST
from ..algorithms.own import with_own
from ..algorithms.small.classes import USUAL
from ..backends.gpu.checks import guard_modules
from ..errors import ArgumentError, UnsupportedError
from ..kernels import Module
from ..ops.arguments import integer
from ..ops.operation import WITH_PRIVATE, Operation
from ..ops.planning import request_of
from ..planning.algorithm import Algorithm
from ..planning.batches import narrow_class, wide_class
from ..planning.device import Device
from ..planning.launches import GpuRecorder, Launch, Limits
from ..planning.problems import Batched, Problem
from ..runtime.dtypes import NAMES, checked_dtype
from ..runtime.steps import Address, Pack
from ..tuning.cards import Card
from ..tuning.ranking import ranked
from ..tuning.structured import LONG_CHAIN, NARROW_TEAM

BY_THE_VENDOR = Algorithm("batched", lambda p, steps: None, takes_varying_sizes=True)
ALGORITHMS = with_own({"gemm": (BY_THE_VENDOR,), "sytrd": (BY_THE_VENDOR,), "qr": QR}, last={"gesvd": (QR_FIRST,)})
BATCHES = (1, 17, 4096)  # a few matrices have kernels of their own, and the best algorithm changes with the batch
EVERY_ORDER = 256  # up to here; at the edge of what the chip holds, an order can have a kernel to itself
NRHS = (1, 8, 32)  # beside the classes above 32, numbers of right-hand sides with a kernel each


class Surveyor(GpuRecorder):
    def __init__(self, device: "Survey") -> None:
        super().__init__(device, False, device.limits)
        self.launched: set[Module] = set()

    def launch(self, launch: Launch, task: Any) -> None:
        self.check_limits(launch)
        self.launched = self.launched | {launch.module}  # a new set, which a failed attempt can put back

    def add_launch(self, launch: Launch, task: Pack) -> None: ...

    def clear(self, address: Address, size: int) -> None: ...


class Survey(Device):
    name = kind = "survey"

    def __init__(self, limits: Limits, card: Card) -> None:
        super().__init__()
        self.limits, self._card = limits, card

    def check_address(self, name: str, address: int, size: int) -> None: ...

    def recorder(self, capturable: bool) -> Surveyor:
        return Surveyor(self)

    def algorithms(self, problem: Problem) -> Sequence[Algorithm]:
        assert isinstance(problem, Batched)
        return ranked(problem, ALGORITHMS.get(problem.operation, ()), self.limits, self._card)

    def components(self) -> list[tuple[str, str]]:
        return []

    def _launched(self, operation: Operation, dtype: str, sizes: tuple[int, ...], /, **options: Any) -> set[Module]:
        recorder = self.recorder(False)
        with suppress(ArgumentError, UnsupportedError):  # such sizes or options are not for this operation
            if not (problem := request_of(operation, self, dtype, *sizes, **options).problem).is_empty:
                recorder.solve(problem)
        return recorder.launched

    def modules_like(self, name: str, arguments: Mapping[str, Any]) -> set[Module]:
        """For a request that was made on another device. A batch is planned as the largest of its class."""
        options, found = {**arguments, "algorithm": None}, set()
        with suppress(ArgumentError):
            dtype = checked_dtype(options.pop("dtype", None), "dtype", NAMES)
            batch = integer("batch", options.pop("batch", 1))
            found = guard_modules(dtype, self.limits.wave)
            for count in {batch, narrow_class(batch, self.batch_classes), *wide_class(batch)} if batch > 1 else {batch}:
                found |= self._launched(WITH_PRIVATE[name], dtype.name, (), batch=count, **options)
        return found

    def modules(self, name: str, dtype: str, max_order: int) -> set[Module]:
        operation, found = WITH_PRIVATE[name], guard_modules(np.dtype(dtype), self.limits.wave)
        choices = [
            dict(zip(operation.choices, each, strict=True)) for each in itertools.product(*operation.choices.values())
        ]
        if "sizes" in operation.defaults:
            choices += [{**each, "sizes": "device"} for each in choices]
        classes: set[tuple[frozenset[Module], bool]] = set()
        for sizes, batch in itertools.product(_shapes(operation, max_order), BATCHES):
            found |= (plain := self._launched(operation, dtype, sizes, batch=batch))
            # Only a small kernel is compiled for its options, which are tried once for each.
            kind = frozenset(module for module in plain if module.name.startswith("small/")), len(set(sizes)) == 1
            if (kind[0] and kind not in classes) or name == "btsv":
                classes.add(kind)
                found = found.union(*(self._launched(operation, dtype, sizes, batch=batch, **each) for each in choices))
        return found


def _shapes(operation: Operation, max_order: int) -> Iterator[tuple[int, ...]]:
    """A size of each class, in every pair; and every order of a square."""
    tops = sorted({min(USUAL(size), max_order) for size in range(1, max_order + 1)})
    count, orders = len(operation.sizes), {*tops, *range(1, min(max_order, EVERY_ORDER) + 1)}
    if "blocks" in operation.sizes:
        yield from ((blocks, size, 1) for blocks in (2, LONG_CHAIN) for size in tops if size <= EVERY_ORDER)
        return
    if widths := {"kl", "ku", "kd"} & set(operation.sizes):  # the order changes no kernel
        narrow = sorted(width for width in {*range(NARROW_TEAM + 1), *tops} if width <= max_order)
        every = itertools.product(narrow, repeat=len(widths))
        yield from ((2 * max_order, *each, 1)[:count] for each in every)
        return
    yield from ((n,) * count for n in orders)
    if operation.name in ("getrs", "potrs", "trsm", "gtsv"):
        yield from itertools.product(orders, NRHS)
        yield from itertools.product(tops, (top for top in tops if NRHS[-1] < top <= EVERY_ORDER))
    elif count > 1 and operation.name not in ("gemm", "syrk"):
        yield from ((m, n, min(m, n))[:count] for m, n in itertools.product(tops, tops))

"""Requests that differ only in their batch count share their steps, for a whole class of counts.

What a request gets is a function of the request alone, and not of what was planned before it.
"""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import ArgumentError, UnsupportedError
from ..planning.batches import FixedBatchError, narrow_class, up_to, wide_class
from ..planning.device import Device
from ..planning.problems import Batched
from ..runtime.plan import Origin, Plan
from .arguments import RowMajor
from .operation import Request
from .programs import program_of, recorded

MOST_FAMILIES, MOST_CLASSES = 256, 32  # that a device keeps, and each family
PLAIN = (int, float, complex, str, type(None), type, np.dtype, np.generic, Device, RowMajor)  # equal ones agree
SETTINGS = ("VENDORSOLVE_KERNELS", "VENDORSOLVE_CHECK", "NVIDIA_TF32_OVERRIDE")


def _is_plain(value: object) -> bool:
    return isinstance(value, PLAIN) and not isinstance(value, np.void)


def _with_batch(request: Request, batch: int) -> Request:
    assert isinstance(request.problem, Batched)
    return request._replace(problem=request.problem.with_batch(batch))


class Family:
    """A planner's arguments, but for the batch."""

    def __init__(self, state: Callable[..., Request], arguments: Mapping[str, Any]) -> None:
        self._state, self._arguments = state, arguments
        self._classes = arguments["device"].batch_classes
        self._models: dict[tuple[int, int], Plan | None] = {}  # by the least count that is ranked, and the largest
        self._wide: dict[int, Plan | None] = {}  # those of the wide classes again, by octave, which is quicker to find

    def model(self, batch: int) -> Plan | None:
        """A plan whose steps serve this batch, of at least 2; None if the batch needs steps of its own."""
        octave = (batch - 1).bit_length()
        if octave not in self._wide:
            self._wide[octave] = self._kept(*wide_class(batch))
        if model := self._wide[octave]:
            return model
        most = narrow_class(batch, self._classes)
        return self._kept(most, most)

    def _kept(self, least: int, most: int) -> Plan | None:
        if (known := self._models.get((least, most), ...)) is not ...:  # None is an answer too
            return known
        model = None
        # The batch's own request will say what is wrong, if it is wrong too.
        with suppress(ArgumentError, UnsupportedError, FixedBatchError):
            model = self._planned(least, most)
        if len(self._models) >= MOST_CLASSES:
            self._models.clear()
        self._models[least, most] = model
        return model

    def _planned(self, least: int, most: int) -> Plan | None:
        request, is_wide = self._state(**self._arguments, batch=most), least < most
        if is_wide and request.algorithm != "small":
            ends = (_with_batch(request, least), request)
            rank = request.device.recorder(request.capturable).candidates
            if request.algorithm or any(rank(each.problem)[0].name != "small" for each in ends):
                return None
        request = _with_batch(request._replace(algorithm="small") if is_wide else request, up_to(most))
        recorder, algorithm = recorded(request)
        if is_wide and recorder.workspace_bytes:
            return None
        origin = Origin(request.device, algorithm, lambda: request.operation.name, (Plan, ()))
        return Plan(program_of(request, recorder, most), origin, most)


def family_of(state: Callable[..., Request], arguments: Mapping[str, Any]) -> Family | None:
    """None for arguments that cannot be looked up."""
    device = arguments.get("device")
    if not isinstance(device, Device) or not all(map(_is_plain, arguments.values())):
        return None
    key = state, *arguments, *arguments.values(), *map(type, arguments.values()), *map(os.environ.get, SETTINGS)
    family: Family | None = device.families.get(key)
    if not family:
        if len(device.families) >= MOST_FAMILIES:
            device.families.clear()
        family = device.families[key] = Family(state, arguments)
    return family

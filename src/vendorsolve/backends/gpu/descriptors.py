"""The vendors' opaque objects: parameters and descriptors."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import MappingProxyType
from typing import Any, NamedTuple

from ...runtime.routines import Dispatcher, parameter_names
from ...runtime.steps import Argument, Constant
from .device import GpuDevice


class Settings(NamedTuple):
    """How an object is made and freed, and what is set in it. Each routine takes the object first."""

    create: Dispatcher
    destroy: Dispatcher
    arguments: Mapping[str, Argument] = MappingProxyType({})  # of `create`
    values: tuple[tuple[Dispatcher, Mapping[str, Argument]], ...] = ()  # each setter, with its other arguments
    zeroes_workspace: bool = False


@contextmanager
def made(device: GpuDevice, settings: Settings) -> Iterator[int]:
    """The object, for calls that are made now."""

    def call(routine: Dispatcher, first: Any, arguments: Mapping[str, Argument]) -> None:
        name, *others = parameter_names(routine)
        device.call(routine, **{name: first}, **{other: _present(arguments[other]) for other in others})

    address = ctypes.c_void_p()
    call(settings.create, ctypes.byref(address), settings.arguments)
    try:
        for setter, values in settings.values:
            call(setter, address, values)
        yield address.value or 0
    finally:
        call(settings.destroy, address, {})


def _present(value: Argument) -> Any:
    return ctypes.create_string_buffer(value.data) if isinstance(value, Constant) else value


def sizes_from(device: GpuDevice, query: Dispatcher, *names: str, **question: Any) -> list[int]:
    """What a query writes to its `size_t` parameters of these names."""
    answers = {name: ctypes.c_size_t() for name in names}
    device.call(query, **question, **{name: ctypes.byref(answer) for name, answer in answers.items()})
    return [answer.value for answer in answers.values()]

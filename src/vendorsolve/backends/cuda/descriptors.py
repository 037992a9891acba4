"""The vendors' opaque objects: parameters and descriptors."""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import MappingProxyType
from typing import TYPE_CHECKING, NamedTuple

from ...runtime.dtypes import DType
from ...runtime.routines import Dispatcher, family_of
from ...runtime.steps import Argument

if TYPE_CHECKING:
    from .device import CudaDevice


@cache
def parameter_names(dispatcher: Dispatcher, dtype: DType | None = None) -> list[str]:
    return [name for name, _, _ in family_of(dispatcher).routine(dtype).parameters]


class Settings(NamedTuple):
    """How an object is made and freed, and what is set in it. Each routine takes the object first."""

    create: Dispatcher
    destroy: Dispatcher
    arguments: Mapping[str, Argument] = MappingProxyType({})  # of `create`
    values: tuple[tuple[Dispatcher, str, float], ...] = ()  # setter, its parameter, the value
    zeroes_workspace: bool = False


@contextmanager
def made(device: "CudaDevice", settings: Settings) -> Iterator[int]:
    """The object, for calls that are made now."""
    address = ctypes.c_void_p()
    name, *others = parameter_names(settings.create)
    device.call(
        settings.create, **{name: ctypes.byref(address)}, **{other: settings.arguments[other] for other in others}
    )
    try:
        for setter, parameter, value in settings.values:
            device.call(setter, **{name: address, parameter: value})
        yield address.value or 0
    finally:
        device.call(settings.destroy, **{name: address})

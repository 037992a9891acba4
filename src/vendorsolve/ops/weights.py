"""A recurrent network's weights, to and from PyTorch's names for them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ArgumentError, refuse
from ..planning.recurrent import Weight, WeightLayout
from ..runtime.dtypes import BFLOAT16, canonical, name_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


def _by_name(layout: WeightLayout) -> dict[str, list[Weight]]:
    if not isinstance(layout, WeightLayout):
        raise refuse("layout", layout, "the weight_layout of what vendorsolve.rnn returns")
    gates: dict[str, list[Weight]] = {}
    for weight in layout.weights:
        gates.setdefault(weight.name, []).append(weight)
    return gates


def _numbers(name: str, value: Any, kinds: str = "biuf") -> NDArray[Any]:
    with suppress(TypeError, ValueError, RuntimeError):
        array = np.asarray(value)
        if array.dtype.kind in kinds or array.dtype.name == "bfloat16":
            return array
    raise refuse(name, value, "an array of real numbers, on the host")


def _place(flat: NDArray[Any], weight: Weight) -> NDArray[Any]:
    return flat[weight.offset : weight.offset + prod(weight.shape)].reshape(weight.shape)


def matched(
    layout: WeightLayout, parameters: Mapping[str, Any], as_array: Callable[[str, Any], Any]
) -> list[tuple[list[Weight], Any]]:
    """Each parameter's gates, and its array, whose name and shape are checked."""
    names, found = _by_name(layout), []
    if not isinstance(parameters, Mapping):
        raise refuse("parameters", parameters, "a mapping from names to arrays")
    if names.keys() != parameters.keys():
        raise ArgumentError(
            f"parameters has {', '.join(sorted(map(str, parameters)))}; it must have {', '.join(sorted(names))}"
        )
    for name, gates in names.items():
        given, shape = as_array(name, parameters[name]), (len(gates) * gates[0].shape[0], *gates[0].shape[1:])
        if given.shape != shape:
            raise ArgumentError(f"{name} has shape {given.shape}; it must be {shape}")
        found.append((gates, given))
    return found


def pack_weights(layout: WeightLayout, parameters: Mapping[str, ArrayLike]) -> NDArray[Any]:
    """The flat weights, on the host, from arrays named as in the `state_dict` of `torch.nn.LSTM`, `GRU` or `RNN`."""
    arrays = matched(layout, parameters, _numbers)
    flat = np.zeros(layout.size, np.float32 if layout.dtype == BFLOAT16 else layout.dtype)
    for gates, given in arrays:
        for gate, values in zip(gates, np.split(given, len(gates)), strict=True):
            _place(flat, gate)[...] = values
    if layout.dtype != BFLOAT16:
        return flat
    bits = flat.view(np.uint32)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    return np.where(np.isnan(flat), 0x7FFF, nearest_even).astype(np.uint16).view(BFLOAT16)


def unpack_weights(layout: WeightLayout, flat: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """The reverse of `pack_weights`, for weights or their gradient. bfloat16 comes back as float32."""
    names, flat = _by_name(layout), _numbers("flat", flat, "biufV")
    if (canonical(flat.dtype), flat.shape) != (layout.dtype, (layout.size,)):
        wanted = f"{name_of(layout.dtype)} of shape ({layout.size},)"
        raise ArgumentError(f"flat is {name_of(flat.dtype)} of shape {flat.shape}; it must be {wanted}")
    if layout.dtype == BFLOAT16:
        flat = (flat.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return {name: np.concatenate([_place(flat, gate) for gate in gates]) for name, gates in names.items()}

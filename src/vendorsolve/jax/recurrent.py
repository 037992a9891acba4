"""The LSTM, on parameters that have PyTorch's names."""

from collections.abc import Mapping
from functools import lru_cache, partial
from math import prod
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

import vendorsolve as vs

from ..adapters.conventions import FLAGS, option, pair
from ..errors import refuse
from ..ops.weights import matched
from ..runtime.dtypes import BFLOAT16
from .linalg import as_array
from .primitive import on_one_mesh, run
from .requests import StoredRequest

INPUTS, OUTPUTS = ("x", "hx", "cx", "weights"), ("y", "hy", "cy")


class Network(NamedTuple):
    dtype: str
    options: tuple[tuple[str, Any], ...]  # of `vendorsolve.rnn`
    lengths: tuple[int, ...] | None


@lru_cache(maxsize=64)
def _plans(net: Network) -> vs.RnnPlans:
    """Shapes are needed while tracing, before any device is chosen, so they are those of JAX's default one."""
    device = jax.config.jax_default_device or jax.local_devices()[0]
    device = jax.local_devices(backend=device)[0] if isinstance(device, str) else device
    kind = "hip" if "rocm" in device.client.platform_version.lower() else "cuda"
    return vs.rnn(
        vs.device("cpu" if device.platform == "cpu" else f"{kind}:{device.local_hardware_id}"),
        net.dtype,
        **dict(net.options),
    )


def _run(net: Network, part: str, operands: Mapping[str, Any], results: tuple[str, ...]) -> list[Any]:
    plans = _plans(net)
    options = (*net.options, ("part", part), ("lengths", net.lengths), ("reserve_bytes", plans.reserve_bytes))
    buffers = {buffer.name: buffer for buffer in getattr(plans, part).buffers}
    shapes = [
        (b.shape, jnp.dtype(jnp.bfloat16) if b.dtype == BFLOAT16 else b.dtype)
        for b in map(buffers.__getitem__, results)
    ]
    return run(StoredRequest("rnn", net.dtype, (), options, tuple(operands), results), shapes, *operands.values())


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _lstm(net: Network, *inputs: Any) -> list[Any]:
    return _run(net, "forward", dict(zip(INPUTS, inputs, strict=True)), OUTPUTS)


def _train(net: Network, *inputs: Any) -> tuple[list[Any], Any]:
    *outputs, reserve = _run(net, "forward_training", dict(zip(INPUTS, inputs, strict=True)), (*OUTPUTS, "reserve"))
    return outputs, (*inputs, outputs[0], reserve)


def _gradients(net: Network, kept: Any, given: list[Any]) -> tuple[Any, ...]:
    operands = dict(zip((*INPUTS, "y", "reserve", "dy", "dhy", "dcy"), (*kept, *given), strict=True))
    return tuple(_run(net, "backward", operands, ("dx", "dhx", "dcx", "dweights", "reserve"))[:-1])


_lstm.defvjp(_train, _gradients)


def _packed(layout: Any, parameters: Mapping[str, Any], dtype: Any) -> Any:
    """`vendorsolve.pack_weights`, in a form that JAX differentiates."""
    pieces: dict[int, Any] = {}
    for weights, given in matched(layout, parameters, as_array):
        rows = given.astype(dtype).reshape(len(weights), prod(weights[0].shape))
        pieces |= {weight.offset: rows[gate] for gate, weight in enumerate(weights)}
    starts = sorted(pieces)
    ends = [*starts[1:], layout.size]
    padded = (
        jnp.pad(pieces[start], (0, end - start - len(pieces[start]))) for start, end in zip(starts, ends, strict=True)
    )
    return jnp.concatenate([jnp.zeros(starts[0], dtype), *padded])


def _checked_lengths(lengths: Any, batch: int, longest: int) -> tuple[int, ...] | None:
    if lengths is None:
        return None
    values = np.zeros(()) if isinstance(lengths, jax.core.Tracer) else np.asarray(lengths)
    if values.shape != (batch,) or values.dtype.kind not in "iu" or not ((values >= 1) & (values <= longest)).all():
        raise refuse("lengths", lengths, f"{batch} integers from 1 to {longest}, which are known when JAX traces")
    return tuple(map(int, values))


def lstm(
    x: Any, parameters: Mapping[str, Any], state: tuple[Any, Any] | None = None, *, lengths: Any = None,
    batch_first: bool = False, tf32: bool = False,
) -> tuple[Any, tuple[Any, Any]]:  # fmt: skip
    """`y, (h, c)`, as `torch.nn.LSTM` gives them, on a GPU.

    `parameters` has that module's names and shapes, which settle the layers, directions, bias and projection. `state`
    is the first (h, c), or None for zeros. `lengths` are part of the compiled program.
    """
    if not isinstance(parameters, Mapping) or "weight_hh_l0" not in parameters:
        raise refuse("parameters", parameters, "a mapping like the state_dict of a torch.nn.LSTM")
    x, parameters = as_array("x", x), {name: as_array(name, value) for name, value in parameters.items()}
    if x.ndim != 3 or parameters["weight_hh_l0"].ndim != 2:
        shapes = f"x has shape {x.shape} and weight_hh_l0 {parameters['weight_hh_l0'].shape}"
        raise vs.ArgumentError(f"{shapes}; they must have 3 and 2 dimensions")
    batch_first, (gate_rows, state_size) = option("batch_first", batch_first, FLAGS), parameters["weight_hh_l0"].shape
    longest, batch = x.shape[1::-1] if batch_first else x.shape[:2]
    options = {
        "cell": "lstm", "input_size": x.shape[2], "hidden_size": gate_rows // 4, "batch": batch, "max_length": longest,
        "num_layers": sum(name.startswith("weight_hh") and not name.endswith("reverse") for name in parameters),
        "proj_size": state_size * ("weight_hr_l0" in parameters), "bidirectional": "weight_hh_l0_reverse" in parameters,
        "bias": "bias_hh_l0" in parameters, "batch_first": batch_first, "tf32": option("tf32", tf32, FLAGS),
    }  # fmt: skip
    net = Network(x.dtype.name, tuple(options.items()), _checked_lengths(lengths, batch, longest))
    shapes_of_state = [buffer.shape for buffer in _plans(net).forward.buffers if buffer.name in ("hx", "cx")]
    first = [jnp.zeros(shape, x.dtype) for shape in shapes_of_state]
    if state is not None:
        first = [as_array("state", part).astype(x.dtype) for part in pair("state", state)]
    if [part.shape for part in first] != shapes_of_state:
        raise vs.ArgumentError(f"state has shapes {[part.shape for part in first]}; they must be {shapes_of_state}")
    y, h, c = _lstm(net, *on_one_mesh(x, *first, _packed(_plans(net).weight_layout, parameters, x.dtype)))
    return y, (h, c)

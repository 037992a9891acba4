"""A plain LSTM in NumPy, time-major and from zero states, by which to judge one that ran."""

from typing import Any

import numpy as np

from ..runtime.dtypes import DType
from .samples import Array, Arrays, Sampler

STEP = 1e-6  # of the central difference


def sample(dtype: DType, batch: int, length: int, size: int, layers: int) -> tuple[Arrays, Array, Array]:
    """Parameters as PyTorch starts them, then x and dy."""
    random = np.random.default_rng(0)
    shapes = {"weight": (4 * size, size), "bias": (4 * size,)}
    parameters = {
        f"{kind}_{inputs}_l{layer}": (random.uniform(-1, 1, shape) / size**0.5).astype(dtype)
        for layer in range(layers)
        for kind, shape in shapes.items()
        for inputs in ("ih", "hh")
    }
    x, dy = random.standard_normal((2, length, batch, size)).astype(dtype)
    return parameters, x, dy


def lstm(values: Arrays) -> Array:
    """`values` has the parameters and x."""
    wide = {name: array.astype(float) for name, array in values.items()}
    x = wide.pop("x")
    for layer in range(len(wide) // 4):
        driven = x @ wide[f"weight_ih_l{layer}"].T + wide[f"bias_ih_l{layer}"] + wide[f"bias_hh_l{layer}"]
        h = c = np.zeros_like(x[0])
        for step, drive in enumerate(driven):
            enter, forget, cell, output = np.split(drive + h @ wide[f"weight_hh_l{layer}"].T, 4, axis=-1)
            c = c / (1 + np.exp(-forget)) + np.tanh(cell) / (1 + np.exp(-enter))
            x[step] = h = np.tanh(c) / (1 + np.exp(-output))
    return x


def residual(values: Arrays, y: Array, dy: Array, gradients: Arrays) -> float:
    """In units of n·eps, for n hidden units. Gradients are checked along one random direction."""
    errors = [np.abs(y - lstm(values)).max()]
    if gradients:
        random = np.random.default_rng(1)
        direction = {name: random.standard_normal(array.shape) for name, array in values.items()}
        ahead, behind = (lstm({k: v + step * direction[k] for k, v in values.items()}) for step in (STEP, -STEP))
        slope = sum((gradients[name] * direction[name]).sum() for name in values)
        size = np.sqrt(sum(np.square(gradient, dtype=float).sum() for gradient in gradients.values()))
        errors.append(abs(slope - ((ahead - behind) * dy).sum() / (2 * STEP)) / size)
    return float(np.nan_to_num(np.max(errors) / (y.shape[-1] * np.finfo(y.dtype).eps), nan=np.inf))


def sample_lstm(sampler: Sampler, hidden_size: int, max_length: int, **_: Any) -> Arrays:
    """x and the parameters of one layer."""
    parameters, x, _dy = sample(sampler.dtype, sampler.batch, max_length, hidden_size, 1)
    return {"x": x, **parameters}


def judge_lstm(given: Arrays, got: Arrays, **_: Any) -> float:
    return residual(given, got["y"], np.zeros_like(got["y"]), {})

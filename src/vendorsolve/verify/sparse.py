"""Sample problems for the sparse operations, on the five-point Laplacian, and their residuals."""

import numpy as np

from ..runtime.dtypes import DType
from .samples import Array, Arrays, Sampler

OPERATIONS = ("spmv", "spmm", "to_dense", "from_dense", "csrlsvqr")
STENCIL = (-1, -1, 4, -1, -1)
MOST_COLUMNS = 4  # of a product, evenly spread, that are checked


def poisson(side: int, dtype: DType) -> Arrays:
    points = np.arange(side * side, dtype=np.int32)
    down, across = divmod(points, side)
    inside = np.stack([down > 0, across > 0, points >= 0, across < side - 1, down < side - 1], axis=1)
    return {
        "values": np.broadcast_to(np.array(STENCIL, dtype), inside.shape)[inside],
        "rows": np.concatenate([[0], inside.sum(axis=1).cumsum()]).astype(np.int32),
        "cols": (points[:, None] + np.array([-side, -1, 0, 1, side], np.int32))[inside],
    }


def _times(matrix: Arrays, x: Array) -> Array:
    return np.add.reduceat(matrix["values"][:, None] * x[matrix["cols"]], matrix["rows"][:-1])


def inputs(operation: str, dtype: DType, side: int, k: int) -> Arrays:
    matrix, n = poisson(side, dtype), side * side
    if operation in ("to_dense", "from_dense"):
        return matrix if operation == "to_dense" else {"dense": _times(matrix, np.eye(n, dtype=dtype))}
    [columns] = Sampler(dtype, 1).normal(n, k if operation == "spmm" else 1)
    return matrix | {"x" if operation == "spmv" else "b": columns if operation == "spmm" else columns[:, 0]}


def residual(operation: str, given: Arrays, got: Arrays) -> float:
    """In units of n·eps, where n is the length of a product's sums, or else the order."""
    arrays = given | got
    n = len(arrays["rows"]) - 1
    if operation in ("to_dense", "from_dense"):
        return 0 if np.array_equal(_times(arrays, np.eye(n)), arrays["dense"]) else np.inf
    x, y = (arrays[name].reshape(n, -1) for name in {"spmv": "xy", "spmm": "bc", "csrlsvqr": "xb"}[operation])
    columns = np.unique(np.linspace(0, x.shape[1] - 1, MOST_COLUMNS).astype(int))
    error = np.abs(_times(arrays, x[:, columns].astype(np.promote_types(x.dtype, float))) - y[:, columns]).max()
    unit = (n if operation == "csrlsvqr" else len(STENCIL)) * np.finfo(x.dtype).eps
    return float(np.nan_to_num(error / (np.abs(STENCIL).sum() * np.abs(x).max() * unit), nan=np.inf))

"""The check of a sparse matrix's indices, which `bind` makes, and with VENDORSOLVE_CHECK=1 every run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import ArgumentError
from ..planning.device import Device
from ..planning.sparse import Indices

if TYPE_CHECKING:
    from numpy.typing import NDArray


def _refuse_first(name: str, indices: NDArray[Any], wrong: NDArray[np.bool_], rule: str, skipped: int = 0) -> None:
    if wrong.any():
        position = int(wrong.argmax()) + skipped
        raise ArgumentError(f"{name}[{position}] is {indices[position]}; it must be {rule}")


def check_indices(device: Device, p: Indices, operation: str, rows_at: int, cols_at: int) -> None:
    """Reads the indices back, so that one which would end the GPU's context raises instead."""
    rows, cols = np.empty(p.m + 1 if p.is_csr else p.nnz, p.dtype), np.empty(p.nnz, p.dtype)
    for indices, address in ((rows, rows_at), (cols, cols_at)):
        if indices.size:
            device.memory.download(indices, address)
    if p.is_csr:
        _refuse_first("rows", rows, rows[:1] != 0, "0")
        _refuse_first("rows", rows, rows[1:] < rows[:-1], "at least the offset before it", 1)
        _refuse_first("rows", rows, rows[-1:] != p.nnz, f"nnz, which is {p.nnz}", p.m)
    else:
        _refuse_first("rows", rows, (rows < 0) | (rows > p.m - 1), f"from 0 to {p.m - 1}")
        if operation != "to_dense":
            _refuse_first(
                "rows", rows, rows[1:] < rows[:-1], "at least the row before it: products need sorted rows", 1
            )
    _refuse_first("cols", cols, (cols < 0) | (cols > p.n - 1), f"from 0 to {p.n - 1}")
    if operation == "csrlsvqr":
        falls = cols[1:] <= cols[:-1]
        falls[rows[(rows > 0) & (rows < p.nnz)] - 1] = False
        _refuse_first("cols", cols, falls, "above the column before it in its row", 1)

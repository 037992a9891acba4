"""What each leaf takes PyTorch's own kernel to return. Derivatives read these results, and releases have changed them.

A probe runs PyTorch's kernel on the CPU, on one tiny matrix. A leaf whose probe fails is passed on.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch

aten = torch.ops.aten

# A general matrix, with its LU factors and those of its transpose, and a definite one with its Cholesky factor
A, LU, PIVOTS, TRANSPOSE_LU = [[1.0, 2], [4, 3]], [[4, 3], [0.25, 1.25]], [2, 2], [[2, 3], [0.5, 2.5]]
DEFINITE, FACTOR = [[4.0, 2], [2, 10]], [[2.0, 0], [1, 3]]
TALL = [[0.0, 1], [2, 0], [0, 0]]  # whose vectors are unit vectors


def _tensor(values: Any, dtype: Any = torch.float32) -> Any:
    return torch.tensor(values, dtype=dtype, device="cpu")


def _are(results: Any, *expected: Any, signed: bool = True) -> bool:
    """Integers must be int32, and a matrix that is given as a tuple must be column-major."""
    results = results if isinstance(results, tuple) else (results,)
    for got, values in zip(results, expected, strict=True):
        wanted = _tensor(values)
        if got.shape != wanted.shape or got.dtype not in (torch.float32, torch.complex64, torch.int32):
            return False
        if isinstance(values, tuple) and not got.mT.is_contiguous():
            return False
        if not bool((((got if signed else got.abs()) - wanted).abs() < 1e-5).all()):
            return False
    return True


def _in_both_layouts(holds: Callable[[Any], bool], values: Any = A) -> bool:
    return holds(_tensor(values)) and holds(_tensor(values).mT.contiguous().mT)


@cache
def det_factors_the_transpose() -> bool:
    """PyTorch's derivative takes a real row-major matrix's factors to be those that its own `det` makes."""
    return _are(aten._linalg_det(_tensor(A))[1], TRANSPOSE_LU)


def _det_factors(a: Any) -> Any:
    return tuple(TRANSPOSE_LU if a.is_contiguous() and det_factors_the_transpose() else LU)


def _lstsq() -> bool:
    x, squares, rank, s = aten.linalg_lstsq(_tensor(TALL), _tensor([1.0, 4, 3]), driver="gels")
    return _are((x, squares, s), [2, 1], [9], []) and not rank.numel()


PROBES: dict[str, Callable[[], bool]] = {
    "linalg_cholesky_ex": lambda: _are(aten.linalg_cholesky_ex(_tensor(DEFINITE)), tuple(FACTOR), 0),
    "linalg_lu_factor_ex": lambda: _in_both_layouts(lambda a: _are(aten.linalg_lu_factor_ex(a), tuple(LU), PIVOTS, 0)),
    "linalg_lu_solve": lambda: _are(
        aten.linalg_lu_solve(_tensor(LU), _tensor(PIVOTS, torch.int32), _tensor(A)), ([1, 0], [0, 1])
    ),
    "_linalg_solve_ex": lambda: _in_both_layouts(
        lambda a: _are(aten._linalg_solve_ex(a, _tensor([3.0, 7])), [1, 1], tuple(LU), PIVOTS, 0)
    ),
    "linalg_inv_ex": lambda: _are(aten.linalg_inv_ex(_tensor(A)), ([-0.6, 0.4], [0.8, -0.2]), 0),
    "_linalg_det": lambda: _in_both_layouts(lambda a: _are(aten._linalg_det(a), -5, _det_factors(a), PIVOTS)),
    "_linalg_slogdet": lambda: _in_both_layouts(
        lambda a: _are(aten._linalg_slogdet(a), -1, 1.609438, _det_factors(a), PIVOTS)
    ),
    "linalg_lstsq": _lstsq,
    "linalg_ldl_factor_ex": lambda: _are(
        aten.linalg_ldl_factor_ex(_tensor([[0.0, 7], [2, 0]])), [[0, 0], [2, 0]], [-2, -2], 0
    ),
    "linalg_qr": lambda: _are(aten.linalg_qr(_tensor(TALL)), ([0, -1], [-1, 0], [0, 0]), ([-2, 0], [0, -1])),
    "geqrf": lambda: _are(aten.geqrf(_tensor([[3.0], [4]])), [[-5], [0.5]], [1.6]),
    "_linalg_eigh": lambda: _are(
        aten._linalg_eigh(_tensor([[2.0, 7], [0, 1]])), [1, 2], ([0, 1], [1, 0]), signed=False
    ),
    "_linalg_svd": lambda: _are(
        aten._linalg_svd(_tensor(TALL)), ([0, 1], [1, 0], [0, 0]), [2, 1], [[1, 0], [0, 1]], signed=False
    ),
    "linalg_eig": lambda: _are(
        aten.linalg_eig(_tensor([[1.0, 3], [0, 5]])), [1, 5], [[1, 0.6], [0, 0.8]], signed=False
    ),
}


def is_as_expected(name: str) -> bool:
    """A leaf without a probe has one result, which its schema and the mathematics settle."""
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            return name not in PROBES or PROBES[name]()
    except (RuntimeError, TypeError, ValueError, AttributeError):
        return False

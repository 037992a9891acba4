"""GPU vendors' solvers on raw device pointers, through one typed API."""

import importlib
import os
from typing import TYPE_CHECKING

from . import raw
from .analysis.result import Analysis, analyse
from .analysis.result import reanalyse as _reanalyse
from .devices import device
from .errors import ArgumentError, Error, LibraryNotFoundError, UnsupportedError, VendorError
from .ops.banded import btsv, gbsv, gbtrf, gbtrs, pbsv, pbtrf, pbtrs
from .ops.cholesky import potrf, potri, potrs
from .ops.direct import det, gesv, inverse, posv
from .ops.eigen import geev, syevd, sygvd, sytrd
from .ops.exponential import expm
from .ops.least_squares import lstsq
from .ops.lu import getrf, getrs
from .ops.orthogonal import geqrf, orgqr, ormqr, qr
from .ops.patterns import Coo, Csr
from .ops.pivoted import geqp3, pstrf, sytrf, sytrs
from .ops.planning import algorithms as _list_algorithms
from .ops.planning import replan as _replan
from .ops.recurrent import RnnPlans, rnn
from .ops.schur import gees, gehrd, logm, sqrtm, trsyl
from .ops.sparse import csrlsvqr, from_dense, spmm, spmv, to_dense
from .ops.sparse_solves import sparse_factor, sparse_solve, spsolve
from .ops.svd import gesvd
from .ops.triangular import gemm, syrk, trsm
from .ops.tridiagonal import gtsv
from .ops.weights import pack_weights, unpack_weights
from .planning.device import Device
from .planning.recurrent import Weight, WeightLayout
from .runtime.buffers import Buffer
from .runtime.plan import Plan

# The first import of the subpackage `algorithms` binds that name here, so it must come before the function does.
importlib.import_module(".algorithms", __name__)
algorithms = _list_algorithms

__version__ = "0.2.0"

__all__ = [
    "Analysis",
    "ArgumentError",
    "Buffer",
    "Coo",
    "Csr",
    "Device",
    "Error",
    "LibraryNotFoundError",
    "Plan",
    "RnnPlans",
    "UnsupportedError",
    "VendorError",
    "Weight",
    "WeightLayout",
    "algorithms",
    "analyse",
    "btsv",
    "csrlsvqr",
    "det",
    "device",
    "expm",
    "from_dense",
    "gbsv",
    "gbtrf",
    "gbtrs",
    "gees",
    "geev",
    "gehrd",
    "gemm",
    "geqp3",
    "geqrf",
    "gesv",
    "gesvd",
    "get_include",
    "getrf",
    "getrs",
    "gtsv",
    "inverse",
    "logm",
    "lstsq",
    "orgqr",
    "ormqr",
    "pack_weights",
    "pbsv",
    "pbtrf",
    "pbtrs",
    "posv",
    "potrf",
    "potri",
    "potrs",
    "pstrf",
    "qr",
    "raw",
    "rnn",
    "sparse_factor",
    "sparse_solve",
    "spmm",
    "spmv",
    "spsolve",
    "sqrtm",
    "syevd",
    "sygvd",
    "syrk",
    "sytrd",
    "sytrf",
    "sytrs",
    "to_dense",
    "trsm",
    "trsyl",
    "unpack_weights",
]


def get_include() -> str:
    """The folder of `vendorsolve.h`, which declares what `plan.c_entry` points to."""
    return os.path.join(os.path.dirname(__file__), "include")


# A pickle names an object by its module, so this keeps the private modules free to move.
_replan.__qualname__, _reanalyse.__qualname__ = "_replan", "_reanalyse"
for _public in (_replan, _reanalyse, *(globals()[name] for name in __all__ if name != "raw")):
    _public.__module__ = __name__


if TYPE_CHECKING:
    from . import cupy as cupy
    from . import jax as jax
    from . import linalg as linalg
    from . import torch as torch
else:

    def __getattr__(name: str) -> object:
        """The adapters are imported on first use."""
        if name not in ("cupy", "jax", "linalg", "torch"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(f"{__name__}.{name}")

"""`vendorsolve.linalg`, sparse products and the LSTM for JAX, as XLA custom calls into the runner.

They work under `jit`, `vmap` and `grad`, and solve a sharded batch where it lies. As elsewhere in JAX, a matrix that
fails raises nothing: its results are not finite.
"""

from .linalg import (
    cho_solve,
    cholesky,
    det,
    eig,
    eigh,
    eigvalsh,
    inv,
    lu_factor,
    lu_solve,
    qr,
    slogdet,
    solve,
    solve_triangular,
    solve_tridiagonal,
    svd,
    svdvals,
    tridiagonalize,
)
from .recurrent import lstm
from .sparse import spmm, spmv

__all__ = [
    "cho_solve", "cholesky", "det", "eig", "eigh", "eigvalsh", "inv", "lstm", "lu_factor", "lu_solve", "qr", "slogdet",
    "solve", "solve_triangular", "solve_tridiagonal", "spmm", "spmv", "svd", "svdvals", "tridiagonalize",
]  # fmt: skip

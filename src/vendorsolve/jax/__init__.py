"""`vendorsolve.linalg`, sparse products and the LSTM for JAX, as XLA custom calls into the runner.

They work under `jit`, `vmap` and `grad`, and solve a sharded batch where it lies. As elsewhere in JAX, a matrix that
fails raises nothing: its results are not finite. `install()` makes JAX's own solvers run here too.
"""

from .installing import calls, install, uninstall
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
    "calls", "cho_solve", "cholesky", "det", "eig", "eigh", "eigvalsh", "install", "inv", "lstm", "lu_factor",
    "lu_solve", "qr", "slogdet", "solve", "solve_triangular", "solve_tridiagonal", "spmm", "spmv", "svd", "svdvals",
    "tridiagonalize", "uninstall",
]  # fmt: skip

"""`vendorsolve.linalg`, sparse products and solves, and the LSTM for JAX, as XLA custom calls into the runner.

They work under `jit`, `vmap` and `grad`, and solve a sharded batch where it lies. As elsewhere in JAX, a matrix that
fails raises nothing: its results are not finite. `install()` makes JAX's own solvers run here too.
"""

from .installing import calls, install, uninstall
from .linalg import (
    cho_factor,
    cho_solve,
    cholesky,
    cond,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    expm,
    hessenberg,
    inertia,
    inv,
    ldl,
    logm,
    lstsq,
    lu,
    lu_factor,
    lu_solve,
    matrix_rank,
    pinv,
    pivoted_cholesky,
    polar,
    qr,
    schur,
    slogdet,
    solve,
    solve_banded,
    solve_block_tridiagonal,
    solve_continuous_lyapunov,
    solve_discrete_lyapunov,
    solve_sylvester,
    solve_triangular,
    solve_tridiagonal,
    solveh_banded,
    sqrtm,
    svd,
    svdvals,
    tridiagonalize,
)
from .recurrent import lstm
from .sparse import spmm, spmv
from .sparse_solves import spsolve

__all__ = [
    "calls", "cho_factor", "cho_solve", "cholesky", "cond", "det", "eig", "eigh", "eigvals", "eigvalsh", "expm",
    "hessenberg", "inertia", "install", "inv", "ldl", "logm", "lstm", "lstsq", "lu", "lu_factor", "lu_solve",
    "matrix_rank", "pinv", "pivoted_cholesky", "polar", "qr", "schur", "slogdet", "solve", "solve_banded",
    "solve_block_tridiagonal", "solve_continuous_lyapunov", "solve_discrete_lyapunov", "solve_sylvester",
    "solve_triangular", "solve_tridiagonal", "solveh_banded", "spmm", "spmv", "spsolve", "sqrtm", "svd", "svdvals",
    "tridiagonalize", "uninstall",
]  # fmt: skip

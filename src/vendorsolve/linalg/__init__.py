"""`numpy.linalg` and `scipy.linalg` for the arrays of NumPy, PyTorch and CuPy, on plans.

Every function takes any leading batch dimensions and strides, leaves its input unchanged, and returns the same kind of
array, from that library's allocator and on its current stream. With `check`, it waits for the stream, and raises
`LinAlgError` for the first matrix that failed; without, or in a graph, that matrix's results mean nothing.
SciPy's `overwrite_*` and `check_finite` are accepted, and have no effect.
"""

from ..adapters import functions, schur_functions, structured_functions
from ..adapters.analyses import forget_analyses
from ..adapters.conventions import (
    EighResult,
    EigResult,
    MatrixShapeError,
    QRResult,
    SlogdetResult,
    SVDResult,
    TridiagonalResult,
)
from ..adapters.failures import LinAlgError
from ..adapters.functions import publish
from . import unchecked
from .dispatch import apply, clear_recipes
from .groups import each
from .sparse import SparseFactors, splu, spsolve

__all__ = [
    "EigResult", "EighResult", "LinAlgError", "MatrixShapeError", "QRResult", "SVDResult", "SlogdetResult",
    "SparseFactors", "TridiagonalResult", "cho_factor", "cho_solve", "cholesky", "cholesky_ex", "clear_cache", "cond",
    "det", "each", "eig", "eig_ex", "eigh", "eigh_ex", "eigvals", "eigvalsh", "expm", "hessenberg", "inertia", "inv",
    "inv_ex", "ldl", "logm", "lstsq", "lu", "lu_factor", "lu_factor_ex", "lu_solve", "matrix_rank", "pinv",
    "pivoted_cholesky", "polar", "qr", "schur", "slogdet", "solve", "solve_banded", "solve_block_tridiagonal",
    "solve_continuous_lyapunov", "solve_discrete_lyapunov", "solve_ex", "solve_sylvester", "solve_triangular",
    "solve_tridiagonal", "solveh_banded", "splu", "spsolve", "sqrtm", "svd", "svd_ex", "svdvals", "tridiagonalize",
]  # fmt: skip

cho_factor = publish(functions.cho_factor, apply, __name__)
cho_solve = publish(functions.cho_solve, apply, __name__)
cholesky = publish(functions.cholesky, apply, __name__)
cholesky_ex = publish(unchecked.cholesky_ex, apply, __name__)
cond = publish(functions.cond, apply, __name__)
det = publish(functions.det, apply, __name__)
eig = publish(functions.eig, apply, __name__)
eig_ex = publish(unchecked.eig_ex, apply, __name__)
eigh = publish(functions.eigh, apply, __name__)
eigh_ex = publish(unchecked.eigh_ex, apply, __name__)
eigvals = publish(functions.eigvals, apply, __name__)
eigvalsh = publish(functions.eigvalsh, apply, __name__)
expm = publish(functions.expm, apply, __name__)
hessenberg = publish(schur_functions.hessenberg, apply, __name__)
inertia = publish(structured_functions.inertia, apply, __name__)
inv = publish(functions.inv, apply, __name__)
inv_ex = publish(unchecked.inv_ex, apply, __name__)
ldl = publish(structured_functions.ldl, apply, __name__)
logm = publish(schur_functions.logm, apply, __name__)
lstsq = publish(functions.lstsq, apply, __name__)
lu = publish(functions.lu, apply, __name__)
lu_factor = publish(functions.lu_factor, apply, __name__)
lu_factor_ex = publish(unchecked.lu_factor_ex, apply, __name__)
lu_solve = publish(functions.lu_solve, apply, __name__)
matrix_rank = publish(functions.matrix_rank, apply, __name__)
pinv = publish(functions.pinv, apply, __name__)
pivoted_cholesky = publish(structured_functions.pivoted_cholesky, apply, __name__)
polar = publish(functions.polar, apply, __name__)
qr = publish(functions.qr, apply, __name__)
schur = publish(schur_functions.schur, apply, __name__)
slogdet = publish(functions.slogdet, apply, __name__)
solve = publish(functions.solve, apply, __name__)
solve_banded = publish(structured_functions.solve_banded, apply, __name__)
solve_block_tridiagonal = publish(structured_functions.solve_block_tridiagonal, apply, __name__)
solve_continuous_lyapunov = publish(schur_functions.solve_continuous_lyapunov, apply, __name__)
solve_discrete_lyapunov = publish(schur_functions.solve_discrete_lyapunov, apply, __name__)
solve_ex = publish(unchecked.solve_ex, apply, __name__)
solve_sylvester = publish(schur_functions.solve_sylvester, apply, __name__)
solve_triangular = publish(functions.solve_triangular, apply, __name__)
solve_tridiagonal = publish(functions.solve_tridiagonal, apply, __name__)
solveh_banded = publish(structured_functions.solveh_banded, apply, __name__)
sqrtm = publish(schur_functions.sqrtm, apply, __name__)
svd = publish(functions.svd, apply, __name__)
svd_ex = publish(unchecked.svd_ex, apply, __name__)
svdvals = publish(functions.svdvals, apply, __name__)
tridiagonalize = publish(functions.tridiagonalize, apply, __name__)


def clear_cache() -> None:
    """Drop the plans that are kept for the forms of array last used, and the analyses of sparse patterns."""
    clear_recipes()
    forget_analyses()

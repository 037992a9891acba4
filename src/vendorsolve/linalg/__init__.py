"""`numpy.linalg` and `scipy.linalg` for the arrays of NumPy, PyTorch and CuPy, on plans.

Every function takes any leading batch dimensions and strides, leaves its input unchanged, and returns the same kind of
array, from that library's allocator and on its current stream. With `check`, it waits for the stream, and raises
`LinAlgError` for the first matrix that failed; without, or in a graph, that matrix's results mean nothing.
SciPy's `overwrite_*` and `check_finite` are accepted, and have no effect.
"""

from ..adapters import functions
from ..adapters.functions import publish
from .dispatch import LinAlgError, apply, clear_recipes
from .groups import each

__all__ = [
    "LinAlgError", "cho_solve", "cholesky", "clear_cache", "det", "each", "eig", "eigh", "eigvalsh", "inv",
    "lu_factor", "lu_solve", "qr", "slogdet", "solve", "solve_triangular", "solve_tridiagonal", "svd", "svdvals",
    "tridiagonalize",
]  # fmt: skip

cho_solve = publish(functions.cho_solve, apply, __name__)
cholesky = publish(functions.cholesky, apply, __name__)
det = publish(functions.det, apply, __name__)
eig = publish(functions.eig, apply, __name__)
eigh = publish(functions.eigh, apply, __name__)
eigvalsh = publish(functions.eigvalsh, apply, __name__)
inv = publish(functions.inv, apply, __name__)
lu_factor = publish(functions.lu_factor, apply, __name__)
lu_solve = publish(functions.lu_solve, apply, __name__)
qr = publish(functions.qr, apply, __name__)
slogdet = publish(functions.slogdet, apply, __name__)
solve = publish(functions.solve, apply, __name__)
solve_triangular = publish(functions.solve_triangular, apply, __name__)
solve_tridiagonal = publish(functions.solve_tridiagonal, apply, __name__)
svd = publish(functions.svd, apply, __name__)
svdvals = publish(functions.svdvals, apply, __name__)
tridiagonalize = publish(functions.tridiagonalize, apply, __name__)


def clear_cache() -> None:
    """Drop the plans that are kept for the forms of array last used."""
    clear_recipes()

"""The array functions by their plain names, which `only`, `skip` and `vendorsolve warm` take."""

from collections.abc import Iterable

from ..errors import refuse

# The operations that each one runs. The sparse solves' kernels depend on a pattern, and so are in no table.
FUNCTIONS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("cho_factor", "cholesky"), ("potrf",)),
    "cho_solve": ("potrs",),
    "cond": ("gesvd", "inverse"),
    **dict.fromkeys(("det", "slogdet"), ("det",)),
    **dict.fromkeys(("eig", "eigvals"), ("geev",)),
    **dict.fromkeys(("eigh", "eigvalsh"), ("syevd",)),
    **{name: (name,) for name in ("expm", "hessenberg", "inertia", "ldl", "logm", "lstsq", "pinv", "qr", "sqrtm")},
    **{name: (name,) for name in ("solve_banded", "solveh_banded")},
    "inv": ("inverse",),
    "lu": ("getrf", "unpack_lu"),
    "lu_factor": ("getrf",),
    "lu_solve": ("getrs",),
    **dict.fromkeys(("matrix_rank", "polar", "svd", "svdvals"), ("gesvd",)),
    "pivoted_cholesky": ("pstrf",),
    "schur": ("gees",),
    "solve": ("gesv", "getrf", "getrs"),
    "solve_block_tridiagonal": ("btsv",),
    **dict.fromkeys(("solve_continuous_lyapunov", "solve_discrete_lyapunov"), ("lyapunov",)),
    "solve_sylvester": ("sylvester",),
    "solve_triangular": ("trsm",),
    "solve_tridiagonal": ("gtsv",),
    "tridiagonalize": ("sytrd",),
    **dict.fromkeys(("splu", "spsolve"), ()),
}


def function_names(argument: str, given: Iterable[str]) -> set[str]:
    """One name by itself will do."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    for name in names:
        if not isinstance(name, str) or name not in FUNCTIONS:
            raise refuse(f"a name in {argument}", name, f"one of {', '.join(sorted(FUNCTIONS))}")
    return set(names)

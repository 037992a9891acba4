"""Formulas whose results are laid out as CuPy's are, which programs with kernels of their own rely on."""

from dataclasses import replace
from typing import Any

from ..adapters import formulas as shared
from ..adapters.formulas import Arrays, Namespace, pick
from ..adapters.strict import COLUMN_MAJOR, by_rows, derived, spoiling, strict
from ..ops.arguments import RowMajor
from ..ops.lu import UNPACK_LU

# Where nothing is raised, NaN is how a program learns that a matrix failed.
cholesky = spoiling(derived(shared.cholesky, order=by_rows("a")))
qr = derived(shared.qr, order=COLUMN_MAJOR)
geqrf = derived(shared.reflectors, order=COLUMN_MAJOR)
# By which of U and Vᴴ are row-major
svd = {
    names: spoiling(derived(shared.svd, order=RowMajor(tuple(names.split()))), result=1) for names in ("", "vh", "u vh")
}
svdvals = spoiling(derived(shared.svd, order=COLUMN_MAJOR))
eigh = spoiling(derived(shared.eigh, order=COLUMN_MAJOR))
eig = spoiling(derived(shared.eig, order=by_rows("vr")))
eigvals = spoiling(derived(shared.eigvals, order=COLUMN_MAJOR))
solve = derived(shared.solve, alike=("a", "b"))
solve_for_vectors = replace(solve, axes={"a": "nn", "b": "n"})
# By whether the result is row-major
inv = {is_row_major: derived(shared.inv, order=by_rows("a", is_row_major)) for is_row_major in (False, True)}
det = derived(shared.det)
slogdet = derived(shared.slogdet)
lstsq = derived(shared.lstsq, order=by_rows("x"))
lstsq_for_vectors = replace(lstsq, axes={"a": "mn", "b": "m"})
pinv = derived(shared.pinv, order=by_rows("x"))
lu_factor = derived(shared.lu_factor, order=COLUMN_MAJOR)
lu_solve = derived(shared.lu_solve, order=COLUMN_MAJOR)
lu_solve_for_vectors = replace(lu_solve, axes={"lu": "nn", "piv": "n", "b": "n"})
solve_triangular = derived(shared.solve_triangular, alike=("a", "b"), order=COLUMN_MAJOR)
solve_triangular_for_vectors = replace(solve_triangular, axes={"a": "nn", "b": "n"})
expm = derived(shared.expm, order=by_rows("a"))


@strict(a="mn")
def lu(ns: Namespace, a: Any, permute_l: bool) -> Arrays:
    (factors, piv), names = ns.apply(shared.lu_factor, a), ("p", "lower", "upper")[permute_l:]
    written = ns.run(UNPACK_LU, a.shape, {"a": factors, "ipiv": piv}, swaps=names[0], order=RowMajor(names))
    return pick(written, *names)

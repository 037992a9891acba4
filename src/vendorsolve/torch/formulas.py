"""Formulas with PyTorch's conventions: column-major results, pivots from 1, and `info` among the results."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..adapters.conventions import Shape
from ..adapters.formulas import Arrays, Formula, Namespace, pick
from ..adapters.takeover import PassOn
from ..ops.arguments import RowMajor
from ..ops.cholesky import POTRF, POTRS
from ..ops.direct import DET, GESV, INVERSE
from ..ops.eigen import GEEV, SYEVD
from ..ops.exponential import EXPM
from ..ops.least_squares import LSTSQ, PINV
from ..ops.lu import GETRF, GETRS
from ..ops.orthogonal import GEQRF, ORGQR, ORMQR, QR
from ..ops.svd import GESVD
from ..ops.triangular import TRSM
from ..runtime.dtypes import INT32, NAMES, DType

COLUMN_MAJOR = RowMajor()


@dataclass(frozen=True, eq=False)
class Strict(Formula):
    """PyTorch promotes no dtype and broadcasts less than NumPy. It gets what it would refuse, and so raises itself."""

    alike: tuple[str, ...] = ()  # the arrays whose batches must be equal
    may_fold = False

    def dtype(self, dtypes: Mapping[str, DType | str]) -> DType:
        dtype, *others = {dtype for name, dtype in dtypes.items() if name != "piv"}
        if others or isinstance(dtype, str) or dtype not in NAMES or dtypes.get("piv", INT32) != INT32:
            raise PassOn
        return dtype

    def ranks(self, shapes: Mapping[str, Shape]) -> dict[str, int]:
        return {name: len(axes) for name, axes in self.axes.items()}

    def batch(self, shapes: Mapping[str, Shape]) -> Shape:
        batches = {shapes[name][: -len(self.axes[name])] for name in self.alike}
        if len(batches) > 1 or any(0 in shape for shape in shapes.values()):
            raise PassOn
        return super().batch(shapes)


def strict(*alike: str, **axes: str) -> Callable[[Callable[..., Arrays]], Strict]:
    return lambda compute: Strict(compute, axes, alike=alike)


def _by_rows(name: str, is_row_major: bool) -> RowMajor:
    return RowMajor((name,) * is_row_major)


@strict(a="nn")
def cholesky(ns: Namespace, a: Any, upper: bool) -> Arrays:
    return pick(ns.run(POTRF, a.shape[:1], {"a": a}, lower=not upper, clean=True), "a", "info")


@strict(c="nn", b="nk")
def cholesky_solve(ns: Namespace, c: Any, b: Any, upper: bool) -> Arrays:
    return pick(ns.run(POTRS, b.shape, {"b": b, "a": c}, lower=not upper, order=COLUMN_MAJOR), "b")


@strict(c="nn")
def cholesky_inverse(ns: Namespace, c: Any, upper: bool) -> Arrays:
    return ns.apply(cholesky_solve, c, ns.identity_like(c), upper)


@strict(a="mn")
def lu_factor(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GETRF, a.shape, {"a": a}), "a", "ipiv", "info")


@strict("lu", "piv", lu="nn", piv="n", b="nk")
def lu_solve(ns: Namespace, lu: Any, piv: Any, b: Any, trans: str) -> Arrays:
    return pick(ns.run(GETRS, b.shape, {"b": b, "a": lu, "ipiv": piv}, trans=trans, order=COLUMN_MAJOR), "b")


@strict("a", "b", a="nn", b="nk")
def solve(ns: Namespace, a: Any, b: Any) -> Arrays:
    return pick(ns.run(GESV, b.shape, {"a": a, "b": b}), "b", "a", "ipiv", "info")


solve_for_vectors = replace(solve, axes={"a": "nn", "b": "n"})


@strict(a="nn")
def inverse(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(INVERSE, a.shape[:1], {"a": a}), "a", "info")


@strict(a="nn")
def det(ns: Namespace, a: Any, log: bool) -> Arrays:
    written = ns.run(DET, a.shape[:1], {"a": a}, log=log, factors=True)
    return pick(written, *("value", "logarithm")[: 1 + log], "a", "ipiv")


@strict("a", "b", a="mn", b="mk")
def lstsq(ns: Namespace, a: Any, b: Any, rcond: float | str | None, residuals: bool, algorithm: str | None) -> Arrays:
    options = {"rcond": rcond, "residuals": residuals, "algorithm": algorithm}
    written = ns.run(LSTSQ, (*a.shape, b.shape[1]), {"a": a, "b": b}, **options)
    return pick(written, *("squares",) * residuals, "x", "rank")


lstsq_for_vectors = replace(lstsq, axes={"a": "mn", "b": "m"})


@strict(a="mn")
def pinv(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(PINV, a.shape, {"a": a}, order=RowMajor(("x",))), "x", "info")


@strict(a="nn")
def expm(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(EXPM, a.shape[:1], {"a": a}, order=RowMajor(("a",))), "a", "info")


@strict(a="nn", b="nk")
def solve_triangular(
    ns: Namespace, a: Any, b: Any, left: bool, upper: bool, trans: str, unit_diagonal: bool, is_row_major: bool
) -> Arrays:
    options = {"left": left, "lower": not upper, "trans": trans, "unit_diagonal": unit_diagonal}
    return pick(ns.run(TRSM, b.shape, {"b": b, "a": a}, **options, order=_by_rows("b", is_row_major)), "b")


solve_triangular_from_right = replace(solve_triangular, axes={"a": "nn", "b": "kn"})


@strict("a", "b", a="nn", b="nk")
def solve_with_a_copy(ns: Namespace, a: Any, b: Any, *options: Any) -> Arrays:
    """The copy is the product with no reflectors, which costs the host less than PyTorch's `clone`."""
    copy = ns.run(ORMQR, (*a.shape, 0), {"c": a}, order=COLUMN_MAJOR)["c"]
    return *ns.apply(solve_triangular, copy, b, *options), copy


@strict(a="mn")
def qr(ns: Namespace, a: Any, mode: str) -> Arrays:
    return pick(ns.run(QR, a.shape, {"a": a}, mode=mode), *(("r",) if mode == "r" else ("q", "r")))


@strict(a="mn")
def geqrf(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GEQRF, a.shape, {"a": a}), "a", "tau")


@strict("a", "tau", a="mn", tau="k")
def orgqr(ns: Namespace, a: Any, tau: Any) -> Arrays:
    return pick(ns.run(ORGQR, a.shape + tau.shape, {"a": a, "tau": tau}), "a")


@strict("a", "tau", "c", a="mk", tau="k", c="mn")
def ormqr(ns: Namespace, a: Any, tau: Any, c: Any, left: bool, trans: str) -> Arrays:
    inputs = {"c": c, "a": a, "tau": tau}
    return pick(ns.run(ORMQR, c.shape + tau.shape, inputs, left=left, trans=trans, order=COLUMN_MAJOR), "c")


ormqr_from_right = replace(ormqr, axes={"a": "mk", "tau": "k", "c": "nm"})


@strict(a="nn")
def eigh(ns: Namespace, a: Any, lower: bool, vectors: bool) -> Arrays:
    written = ns.run(SYEVD, a.shape[:1], {"a": a}, lower=lower, vectors=vectors)
    return pick(written, *("w", "a")[: 1 + vectors], "info")


@strict(a="mn")
def svd(ns: Namespace, a: Any, vectors: str | None, is_on_gpu: bool) -> Arrays:
    """On a GPU, PyTorch stores V by columns, as cuSOLVER does."""
    written = ns.run(GESVD, a.shape, {"a": a}, vectors=vectors, order=_by_rows("vh", is_on_gpu))
    return pick(written, *(("u", "s", "vh") if vectors else ("s",)), "info")


@strict(a="nn")
def eig(ns: Namespace, a: Any, vectors: bool, is_on_gpu: bool) -> Arrays:
    """On a GPU, PyTorch's eigenvectors are row-major."""
    written = ns.run(GEEV, a.shape[:1], {"a": a}, right=vectors, order=_by_rows("vr", is_on_gpu))
    return pick(written, *("w", "vr")[: 1 + vectors], "info")

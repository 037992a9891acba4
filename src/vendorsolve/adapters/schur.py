"""The formulas of the Hessenberg and Schur forms, and of what is solved on the latter."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..ops.schur import GEES, HESSENBERG, LOGM, LYAPUNOV, SQRTM, SYLVESTER
from ..planning.schur import NEGATIVE, SINGULAR, UNSOLVED
from ..runtime.dtypes import DType, complex_of
from .formulas import UNCONVERGED, Arrays, Formula, Namespace, formula, pick

OVERFLOWS = {UNSOLVED: "did not converge, or its result overflows"}


def _is_complex(result: str) -> dict[int, str]:
    return {NEGATIVE: f"is real and has a negative eigenvalue, so its {result} is complex: pass a complex matrix"}


@dataclass(frozen=True, eq=False)
class InComplex(Formula):
    def dtype(self, dtypes: Mapping[str, DType | str]) -> DType:
        return complex_of(super().dtype(dtypes))


@formula(a="nn")
def hessenberg(ns: Namespace, a: Any, vectors: bool) -> Arrays:
    return pick(ns.run(HESSENBERG, a.shape[:1], {"a": a}, vectors=vectors), *("a", "q")[: 1 + vectors])


@formula(UNCONVERGED, a="nn")
def schur(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(GEES, a.shape[:1], {"a": a}), "a", "z")


complex_schur = InComplex(schur.compute, schur.axes, schur.failure)


@formula({SINGULAR: "has a defective zero eigenvalue", **_is_complex("square root"), **OVERFLOWS}, A="nn")
def sqrtm(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(SQRTM, a.shape[:1], {"a": a}), "a")


@formula({SINGULAR: "is singular", **_is_complex("logarithm"), **OVERFLOWS}, A="nn")
def logm(ns: Namespace, a: Any) -> Arrays:
    return pick(ns.run(LOGM, a.shape[:1], {"a": a}), "a")


@formula({SINGULAR: "has a singular equation: a and -b share an eigenvalue", **OVERFLOWS}, a="mm", b="nn", q="mn")
def solve_sylvester(ns: Namespace, a: Any, b: Any, q: Any) -> Arrays:
    return pick(ns.run(SYLVESTER, q.shape, {"c": q, "a": a, "b": b}), "c")


@formula({SINGULAR: "has a singular equation: two eigenvalues of a cancel in it", **OVERFLOWS}, a="nn", q="nn")
def solve_lyapunov(ns: Namespace, a: Any, q: Any, is_discrete: bool) -> Arrays:
    return pick(ns.run(LYAPUNOV, a.shape[:1], {"c": q, "a": a}, is_discrete=is_discrete), "c")

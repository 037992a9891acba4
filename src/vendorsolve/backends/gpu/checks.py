"""Checks and repairs around the vendors' iterative routines, which can be wrong with a clean status.

A routine gets a normalised and dithered copy in `a`, and the matrix stays in `source` for the check. A matrix that
fails gets an `info` of its order plus 1. Where the plan blocks the host anyway, it is first solved once more.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from enum import IntEnum
from typing import TypeVar

import numpy as np

from ...algorithms.medium.gemm import tiled
from ...kernels import Module, constants
from ...planning.launches import RESCUE_SHAPE, GpuRecorder, Launch
from ...planning.ordering import order_lines
from ...planning.problems import Gemm, Gesvd, Syevd
from ...planning.recorder import packed
from ...planning.scaling import dither, normalise
from ...planning.screening import restore_syevd, screened_gesvd
from ...planning.tasks import Task
from ...planning.views import View, triangle
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32, NAMES, DType, is_complex, real_of
from ...runtime.steps import ZERO, Load
from .calls import VendorRecorder

R = TypeVar("R", bound=VendorRecorder)
P = TypeVar("P", Syevd, Gesvd)

ALLOWED_RATIO = 20  # LAPACK's tests allow 30, but the check may not find the very worst column
THREADS, OUTPUTS, STAGES, PRODUCTS = constants("common/checks.cu", "THREADS", "OUTPUTS", "STAGES", "PRODUCTS")


class Decomposition(IntEnum):
    HERMITIAN, SINGULAR, GENERAL = constants("common/checks.cu", "HERMITIAN", "SINGULAR", "GENERAL")


def guard_modules(dtype: DType, wave: int) -> set[Module]:
    """All that the checks, the guards and the helper loops may launch around a vendor's routine for this dtype."""
    plain: tuple[str, ...] = "common/copies", "common/helpers", "common/columns", "common/checks", "medium/gemm"
    plain += "common/compound", "common/ordering", "medium/refactor"
    modules = {Module.of(name, dtype, wave) for name in plain} | {
        Module.of("common/rescue", dtype, wave, **RESCUE_SHAPE)
    }
    modules.add(Module.of("common/helpers", real_of(dtype), wave))
    # Integers are copied as floats.
    return modules | {Module.of("common/copies", each, wave) for each in NAMES if not is_complex(each)}


def _parts(view: View) -> Task:
    if not is_complex(view.dtype):
        return {"real": view, "imaginary": None}
    return {"real": view.real_parts(real_of(view.dtype)), "imaginary": view.real_parts(real_of(view.dtype), True)}


def check(
    steps: GpuRecorder, kind: Decomposition, a: View, w: View, info: View, u: View | None, v: View | None, *,
    conjugate_u: bool = False, conjugate_v: bool = False, tol: float | None = None, code: int | None = None,
) -> None:  # fmt: skip
    """Report in `info` unless A V = U diag(w) to LAPACK's accuracy, plus `tol`. `a` has no more columns than rows."""
    dtype = w.dtype if is_complex(w.dtype) else a.dtype
    shared = (module := Module.of("common/checks", dtype, steps.limits.wave)).size_of()
    with steps.scope():
        task: Task = {
            "kind": int(kind), "m": a.rows, "n": a.cols, "u_cols": u.cols if u else 0, "a": _parts(a), "w": _parts(w),
            "u": {"view": u, "conjugated": conjugate_u}, "v": {"view": v, "conjugated": conjugate_v},
            "notes": steps.matrices(dtype, a.batch, a.rows, STAGES * PRODUCTS), "info": info,
            "code": code or a.cols + 1, "tolerance": a.rows * (ALLOWED_RATIO * float(np.finfo(dtype).eps) + (tol or 0)),
        }  # fmt: skip
        with steps.repeat(STAGES if u else 1) as depth:
            probe = Launch(module, "probe", (ceil_div(a.rows, OUTPUTS), PRODUCTS, a.batch), THREADS, shared)
            steps.launch(probe, {"stage": ZERO.stepping(depth, 1), **task})
        steps.launch(Launch(module, "judge", (1, 1, a.batch), THREADS, shared), {"stage": STAGES, **task})


@contextmanager
def each_failed(info: View, steps: VendorRecorder) -> Iterator[Callable[[View], View]]:
    """Waits for the packed `info`. The steps added run for each matrix that failed; this yields what picks it."""
    reports = steps.download(info)
    with (
        steps.repeat(info.batch) as depth,
        steps.unless_zero(Load(reports.stepping(depth, INT32.itemsize), INT32.itemsize)),
    ):
        yield lambda view: view.part(1, depth=depth)


def _solve_and_repair(
    p: P, steps: R, attempt: Callable[[P, Callable[[P, R], None], bool], None], solve: Callable[[P, R], None],
    repair: Callable[[P, R], None] | None,
) -> None:  # fmt: skip
    with steps.scope():
        attempt(p, solve, False)
    if repair:
        with each_failed(p.info, steps) as member:
            attempt(p.with_views(member), repair, True)


def checked_syevd(
    p: Syevd, steps: R, solve: Callable[[Syevd, R], None], repair: Callable[[Syevd, R], None] | None = None,
    needs_vectors: bool = False,
) -> None:  # fmt: skip
    """The routines get both triangles, and packed operands. `needs_vectors` computes vectors just for the check."""

    def attempt(q: Syevd, routine: Callable[[Syevd, R], None], is_repair: bool) -> None:
        dither(steps, q.a, q.source, hermitian=True, thorough=is_repair)
        routine(q, steps)
        vectors = q.a if q.vectors else None
        check(steps, Decomposition.HERMITIAN, q.source, q.w, q.info, vectors, vectors, tol=q.tol)

    order = order_lines(steps, p.source, triangle(p.lower))
    normalise(steps, given := steps.like(p.source), p.source, order, triangle(p.lower))
    with steps.writing(p.info, layout=packed) as info:
        q = replace(
            p, source=given, a=steps.like(given), w=steps.like(p.w), info=info, vectors=p.vectors or needs_vectors
        )
        _solve_and_repair(q, steps, attempt, solve, repair)
    # cuSOLVER 12.0's divide and conquer leaves close eigenvalues out of order.
    steps.per_column(
        "sort_columns", p.a, sorted_values=p.w, values=q.w, sorted_vectors=p.a,
        vectors=q.a if p.vectors else None,
    )  # fmt: skip
    restore_syevd(p, steps, order)


def checked_gesvd(
    p: Gesvd, steps: R, solve: Callable[[Gesvd, R], None], repair: Callable[[Gesvd, R], None] | None = None,
    needs_vectors: bool = False,
) -> None:  # fmt: skip
    """The routines get m >= n, and a packed `a` and `info`. `needs_vectors` is as for `checked_syevd`."""

    def attempt(q: Gesvd, routine: Callable[[Gesvd, R], None], is_repair: bool) -> None:
        dither(steps, q.a, q.source, thorough=is_repair)
        routine(q, steps)
        check(steps, Decomposition.SINGULAR, q.source, q.s, q.info, q.u, q.vh and q.vh.T, conjugate_v=True, tol=q.tol)

    with screened_gesvd(p.as_tall(), steps) as (p, _), steps.writing(p.info, layout=packed) as info:
        if needs_vectors and not p.u:
            p = replace(p, u=steps.like(p.a), vh=steps.matrices(p.dtype, p.batch, p.a.cols, p.a.cols))
        _solve_and_repair(replace(p, source=p.a, a=steps.like(p.a), info=info), steps, attempt, solve, repair)


def orthonormalise(to: View, q: View, steps: GpuRecorder) -> None:
    """One step of Newton and Schulz, Q (3 - QᴴQ) / 2, which squares the distance of Q's columns from orthonormal."""
    with steps.scope():
        steps.fill(skew := steps.matrices(q.dtype, q.batch, q.cols, q.cols), 1)
        tiled(Gemm(a=q.T, conjugate_a=True, b=q, c=skew, source=skew, alpha=1, beta=-1), steps)
        tiled(Gemm(a=q, b=skew, c=to, source=q, alpha=-0.5, beta=1), steps)

"""Eigenvalue problems."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..backends.device import Device
from ..backends.problems import Geev, Syevd, Sytrd
from ..runtime.dtypes import complex_of, real_of
from .arguments import Order, flag, integer, jacobi_limits
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def syevd(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    vectors: bool = True,
    tol: float | None = None,
    max_sweeps: int | None = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_w: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = V diag(w) Vᴴ, of a Hermitian matrix.

    Buffers: one triangle of `a` (batch, n, n) is read. With `vectors`, `a` becomes V; without, that triangle is
    destroyed. `w` (batch, n), real, gets the eigenvalues in ascending order. `info` (batch,), int32: 0, or positive
    if the iteration did not converge, or 2**31 - 1 if the matrix is not finite, whose results are then NaN.

    `tol` and `max_sweeps` bound Jacobi's method. Giving either prefers it; other algorithms ignore them.
    """
    operands = Operands(device, dtype, batch, order, source)
    n = integer("n", n)
    return operands.request(
        Syevd,
        algorithm,
        capturable,
        a=operands.matrices("a", n, n, lda, stride_a, "readwrite"),
        w=operands.vectors("w", n, stride_w, "write", real_of(operands.dtype)),
        info=operands.info(stride_info),
        lower=flag("lower", lower),
        vectors=flag("vectors", vectors),
        **jacobi_limits(tol, max_sweeps),
    )


@planner
def sytrd(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_d: int | None = None,
    stride_e: int | None = None,
    stride_tau: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = Q T Qᴴ, of a Hermitian matrix, with T real and tridiagonal.

    Buffers: one triangle of `a` (batch, n, n) is read, and becomes T and the reflectors of Q, as in LAPACK.
    `d` (batch, n) and `e` (batch, n - 1), real, get T's diagonal and off-diagonal, and `tau` (batch, n - 1) the
    reflectors' factors. `info` (batch,), int32, is 0.
    """
    operands = Operands(device, dtype, batch, order, source)
    n = integer("n", n)
    real, below = real_of(operands.dtype), max(n - 1, 0)
    return operands.request(
        Sytrd,
        algorithm,
        capturable,
        a=operands.matrices("a", n, n, lda, stride_a, "readwrite"),
        d=operands.vectors("d", n, stride_d, "write", real),
        e=operands.vectors("e", below, stride_e, "write", real),
        tau=operands.vectors("tau", below, stride_tau, "write"),
        info=operands.info(stride_info),
        lower=flag("lower", lower),
    )


@planner
def geev(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    left: bool = False,
    right: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_w: int | None = None,
    ldvl: int | None = None,
    stride_vl: int | None = None,
    ldvr: int | None = None,
    stride_vr: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the eigenvalues w of a general matrix, with A vr[j] = w[j] vr[j] and vl[j]ᴴ A = w[j] vl[j]ᴴ.

    Buffers: `a` (batch, n, n) is destroyed. `w` (batch, n), `vl` and `vr` (batch, n, n) are complex whatever the
    dtype; `vl` is None unless `left`, and `vr` unless `right`. Each vector is a column of norm 1 whose largest
    component is real. `info` (batch,), int32: 0, or positive if the iteration did not converge; 2**31 - 1 if the
    matrix is not finite, whose results are then NaN; 2**31 - 2 if it is too near a defective one for `vl`, which
    "qr_iteration" on a GPU derives from `vr`.
    """
    operands = Operands(device, dtype, batch, order, source)
    n = integer("n", n)
    results = complex_of(operands.dtype)
    return operands.request(
        Geev,
        algorithm,
        capturable,
        a=operands.matrices("a", n, n, lda, stride_a, "readwrite"),
        w=operands.vectors("w", n, stride_w, "write", results),
        vl=operands.output(flag("left", left), "vl", n, n, ldvl, stride_vl, results),
        vr=operands.output(flag("right", right), "vr", n, n, ldvr, stride_vr, results),
        info=operands.info(stride_info),
    )

"""Eigenvalue problems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..planning.compound import Sygvd
from ..planning.device import Device
from ..planning.problems import Geev, Syevd, Sytrd
from ..runtime.dtypes import DType, complex_of, real_of
from ..verify.samples import sample_general
from ..verify.spectra import judge_geev, judge_syevd, judge_sygvd, judge_sytrd, sample_hermitian, sample_sygvd
from .arguments import FLAG, Order, Sizes, jacobi_limits
from .operands import INFO, Operand, output
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _syevd_operands(dtype: DType, n: int, vectors: bool, **_: Any) -> list[Operand]:
    return [
        Operand("a", (n, n), "readwrite", is_destroyed=not vectors),
        Operand("w", (n,), "write", real_of(dtype)),
        INFO,
    ]


SYEVD = Operation(
    name="syevd",
    computes="A = V diag(w) Vᴴ",
    sizes=("n",),
    choices={"lower": FLAG, "vectors": FLAG},
    operands=_syevd_operands,
    problem=Syevd,
    sample=sample_hermitian,
    judge=judge_syevd,
)


@planner(SYEVD)
def syevd(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    vectors: bool = True,
    tol: float | None = None,
    max_sweeps: int | None = None,
    sizes: Sizes = None,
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

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return SYEVD.request(locals(), **jacobi_limits(tol, max_sweeps))


def _sygvd_operands(dtype: DType, n: int, vectors: bool, **_: Any) -> list[Operand]:
    a, *results = _syevd_operands(dtype, n, vectors)
    return [a, Operand("b", (n, n), "readwrite"), *results]


SYGVD = Operation(
    name="sygvd",
    computes="A V = B V diag(w)",
    sizes=("n",),
    choices={"lower": FLAG, "vectors": FLAG},
    operands=_sygvd_operands,
    problem=Sygvd,
    sample=sample_sygvd,
    judge=judge_sygvd,
)


@planner(SYGVD)
def sygvd(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    lower: bool = True,
    vectors: bool = True,
    sizes: Sizes = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    source_b: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    stride_w: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A V = B V diag(w) with Vᴴ B V = I, for a Hermitian A and a Hermitian positive definite B.

    Buffers: one triangle of `a` (batch, n, n) is read. With `vectors`, `a` becomes V; without, it is destroyed. The
    same triangle of `b` (batch, n, n) becomes its Cholesky factor. `w` (batch, n), real, gets the eigenvalues in
    ascending order. `info` (batch,), int32: 0; from 1 to n if the iteration did not converge; n + i if B's leading
    minor of order i is not positive definite; 2**31 - 1 if A is not finite.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return SYGVD.request(locals())


def _sytrd_operands(dtype: DType, n: int, **_: Any) -> list[Operand]:
    d, e = Operand("d", (n,), "write", real_of(dtype)), Operand("e", (max(n - 1, 0),), "write", real_of(dtype))
    return [Operand("a", (n, n), "readwrite"), d, e, Operand("tau", e.shape, "write"), INFO]


SYTRD = Operation(
    name="sytrd",
    computes="A = Q T Qᴴ",
    sizes=("n",),
    choices={"lower": FLAG},
    operands=_sytrd_operands,
    problem=Sytrd,
    sample=sample_hermitian,
    judge=judge_sytrd,
)


@planner(SYTRD)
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
    reflectors' factors. `info` (batch,), int32, is 0; or 1 if the vendor's reflectors for a matrix of over 512 MiB,
    which is too large to keep a copy of, are not unitary.
    """
    return SYTRD.request(locals())


def _geev_operands(dtype: DType, n: int, left: bool, right: bool, **_: Any) -> list[Operand]:
    results = complex_of(dtype)
    return [
        Operand("a", (n, n), "readwrite", is_destroyed=True),
        Operand("w", (n,), "write", results),
        output("vl", (n, n), left, results),
        output("vr", (n, n), right, results),
        INFO,
    ]


GEEV = Operation(
    name="geev",
    computes="eigenvalues and vectors",
    sizes=("n",),
    choices={"left": FLAG, "right": FLAG},
    operands=_geev_operands,
    problem=Geev,
    is_optional=True,
    sample=sample_general,
    judge=judge_geev,
)


@planner(GEEV)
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
    return GEEV.request(locals())

"""The Hessenberg and Schur forms, and the equations and functions that are solved on the latter."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ..planning.device import Device
from ..planning.schur import Gees, Gehrd, Hessenberg, Logm, Sqrtm, Sylvester, Trsyl
from ..runtime.dtypes import DType, complex_of
from ..verify import schur as verify
from ..verify.samples import sample_general
from .arguments import FLAG, TRANS, Order, Trans
from .operands import INFO, Operand, output
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


GEHRD = Operation(
    name="gehrd",
    computes="A = Q H Qᴴ",
    sizes=("n",),
    operands=lambda dtype, n, **_: [Operand("a", (n, n), "readwrite"), Operand("tau", (max(n - 1, 0),), "write")],
    problem=Gehrd,
    is_optional=True,
    sample=sample_general,
    judge=verify.judge_gehrd,
)


@planner(GEHRD)
def gehrd(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_tau: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = Q H Qᴴ, where H is zero below its first subdiagonal.

    Buffers: `a` (batch, n, n) becomes H, and below it the reflectors of Q, as in LAPACK. `tau` (batch, n - 1) gets
    their factors. Q is 1 in its corner, and its rest is `orgqr` of `a` without its first row and last column.
    """
    return GEHRD.request(locals())


def _gees_operands(dtype: DType, n: int, vectors: bool, **_: Any) -> list[Operand]:
    w = Operand("w", (n,), "write", complex_of(dtype))
    return [Operand("a", (n, n), "readwrite"), w, output("z", (n, n), vectors), INFO]


GEES = Operation(
    name="gees",
    computes="A = Z T Zᴴ",
    sizes=("n",),
    choices={"vectors": FLAG},
    operands=_gees_operands,
    problem=Gees,
    is_optional=True,
    sample=sample_general,
    judge=verify.judge_gees,
)


@planner(GEES)
def gees(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    vectors: bool = True,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_w: int | None = None,
    ldz: int | None = None,
    stride_z: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the Schur form A = Z T Zᴴ, with Z unitary.

    Buffers: `a` (batch, n, n) becomes T, which is upper triangular. A real T has a 2 × 2 block for each conjugate pair
    of eigenvalues, with equal diagonal elements. `w` (batch, n), complex whatever the dtype, gets the eigenvalues in
    T's order. `z` (batch, n, n) is None unless `vectors`. `info` (batch,), int32: 0, or positive if the iteration did
    not converge; 2**31 - 1 if the matrix is not finite, whose results are then NaN.
    """
    return GEES.request(locals())


def _equation_operands(dtype: DType, m: int, n: int, **_: Any) -> list[Operand]:
    return [Operand("a", (m, m), "read"), Operand("b", (n, n), "read"), Operand("c", (m, n), "readwrite"), INFO]


TRSYL = Operation(
    name="trsyl",
    computes="op(A) X ± X op(B) = C",
    sizes=("m", "n"),
    choices={"trans_a": TRANS, "trans_b": TRANS, "sign": (1, -1)},
    operands=_equation_operands,
    problem=Trsyl,
    is_optional=True,
    sample=verify.sample_trsyl,
    judge=verify.judge_trsyl,
)


@planner(TRSYL)
def trsyl(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    trans_a: Trans = "N",
    trans_b: Trans = "N",
    sign: Literal[1, -1] = 1,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    ldc: int | None = None,
    stride_c: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan Sylvester's equation op(A) X + sign X op(B) = C, for A and B in Schur form.

    Buffers: of `a` (batch, m, m) and `b` (batch, n, n) the upper triangles are read, and if they are real the first
    subdiagonals too. `c` (batch, m, n) becomes X, which is never scaled. `info` (batch,), int32: 0; 1 if A and -sign B
    have an eigenvalue in common to working precision, so that X solves a perturbed equation. X is NaN for the rest: 3
    if it overflows, 4 if two neighbours on a subdiagonal are not zero, and 2**31 - 1 if the input is not finite.
    """
    return TRSYL.request(locals())


def _function_operands(dtype: DType, n: int, **_: Any) -> list[Operand]:
    return [Operand("a", (n, n), "readwrite"), INFO]


SQRTM = Operation(
    name="sqrtm",
    computes="√A",
    sizes=("n",),
    operands=_function_operands,
    problem=Sqrtm,
    is_optional=True,
    sample=verify.sample_shifted,
    judge=verify.judge_sqrtm,
)


@planner(SQRTM)
def sqrtm(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the principal square root, whose eigenvalues have no negative real part.

    Buffers: `a` (batch, n, n) becomes the root, or NaN where `info` is not 0. `info` (batch,), int32: 0; 1 if A has a
    defective zero eigenvalue; 2 if A is real and has a negative eigenvalue, so that the root is complex; 3 if the
    iteration did not converge, or the root overflows; 2**31 - 1 if A is not finite.
    """
    return SQRTM.request(locals())


LOGM = Operation(
    name="logm",
    computes="log(A)",
    sizes=("n",),
    operands=_function_operands,
    problem=Logm,
    is_optional=True,
    sample=verify.sample_shifted,
    judge=verify.judge_logm,
)


@planner(LOGM)
def logm(
    device: Device,
    dtype: DTypeLike,
    n: int,
    *,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the principal logarithm, whose eigenvalues have imaginary parts above -π and up to π.

    Buffers: `a` (batch, n, n) becomes the logarithm, or NaN where `info` is not 0. `info` (batch,), int32: 0; 1 if A
    is singular; 2 if A is real and has a negative eigenvalue, so that the logarithm is complex; 3 if the iteration did
    not converge, or the logarithm overflows; 2**31 - 1 if A is not finite.
    """
    return LOGM.request(locals())


SYLVESTER = Operation(
    name="sylvester",
    computes="A X + X B = C",
    sizes=("m", "n"),
    operands=_equation_operands,
    problem=Sylvester,
    is_public=False,
)


@planner(SYLVESTER)
def sylvester(
    device: Device, dtype: DTypeLike, m: int, n: int, *, batch: int = 1, order: Order = "F",
    source: Order | None = None, lda: int | None = None, stride_a: int | None = None, ldb: int | None = None,
    stride_b: int | None = None, algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan `trsyl` for any A and B. `info` is also 3 if an iteration did not converge."""
    return SYLVESTER.request(locals())


LYAPUNOV = Operation(
    name="lyapunov",
    computes="A X + X Aᴴ = C, or A X Aᴴ - X + C = 0",
    sizes=("n",),
    choices={"is_discrete": FLAG},
    operands=lambda dtype, n, **_: [Operand("a", (n, n), "read"), Operand("c", (n, n), "readwrite"), INFO],
    problem=Sylvester,
    is_public=False,
)


@planner(LYAPUNOV)
def lyapunov(
    device: Device, dtype: DTypeLike, n: int, *, is_discrete: bool = False, batch: int = 1, order: Order = "F",
    source: Order | None = None, lda: int | None = None, stride_a: int | None = None, algorithm: str | None = None,
    capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan Lyapunov's equation, with `info` as for `sylvester`."""
    return LYAPUNOV.request(locals())


ON_FORMS = Operation(
    name="on_forms",
    computes="op(A) X + X op(B) = C, or op(A) X op(B) - X = C",
    sizes=("m", "n"),
    choices={"trans_a": TRANS, "trans_b": TRANS, "is_stein": FLAG},
    operands=_equation_operands,
    problem=partial(Trsyl, is_rounded=True),
    is_public=False,
)


@planner(ON_FORMS)
def on_forms(
    device: Device, dtype: DTypeLike, m: int, n: int, *, trans_a: Trans = "N", trans_b: Trans = "N",
    is_stein: bool = False, batch: int = 1, order: Order = "F", source: Order | None = None,
    algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan the middle of `sylvester` or `lyapunov`, for a front end that keeps the results of `gees`."""
    return ON_FORMS.request(locals())


HESSENBERG = Operation(
    name="hessenberg",
    computes="A = Q H Qᴴ",
    sizes=("n",),
    choices={"vectors": FLAG},
    operands=lambda dtype, n, vectors, **_: [Operand("a", (n, n), "readwrite"), output("q", (n, n), vectors)],
    problem=Hessenberg,
    is_public=False,
)


@planner(HESSENBERG)
def hessenberg(
    device: Device, dtype: DTypeLike, n: int, *, vectors: bool = True, batch: int = 1, order: Order = "F",
    source: Order | None = None, algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan `gehrd`, with zeros below H, and Q as a matrix."""
    return HESSENBERG.request(locals())

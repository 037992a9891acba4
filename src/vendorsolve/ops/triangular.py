"""The BLAS operations: triangular solves and matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import refuse
from ..planning.device import Device
from ..planning.problems import Gemm, Scalar, Syrk, Trsm
from ..planning.recorder import Recorder
from ..planning.views import ALL, View, triangle
from ..runtime.dtypes import DType, is_complex, real_of
from ..verify.blas import judge_gemm, judge_syrk, judge_trsm, sample_gemm, sample_syrk, sample_trsm
from .arguments import FLAG, TRANS, Factor, Order, Sizes, Trans
from .operands import Operand, scalar
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _factor(name: str, rows: int, cols: int, trans: str) -> Operand:
    """A matrix that is rows × cols after `trans` is applied."""
    return Operand(name, (rows, cols) if trans == "N" else (cols, rows), "read")


def _trsm_operands(dtype: DType, m: int, n: int, left: bool, **_: Any) -> list[Operand]:
    side = m if left else n
    return [Operand("a", (side, side), "read"), Operand("b", (m, n), "readwrite"), scalar("alpha")]


TRSM = Operation(
    name="trsm",
    computes="op(A) X = αB",
    sizes=("m", "n"),
    choices={"left": FLAG, "lower": FLAG, "trans": TRANS, "unit_diagonal": FLAG},
    operands=_trsm_operands,
    problem=Trsm,
    sample=sample_trsm,
    judge=judge_trsm,
)


@planner(TRSM)
def trsm(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    left: bool = True,
    lower: bool = True,
    trans: Trans = "N",
    unit_diagonal: bool = False,
    alpha: Factor = 1,
    sizes: Sizes = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the solution of op(A) X = alpha B, or X op(A) = alpha B if not `left`, with A triangular.

    Buffers: one triangle of `a`, (batch, m, m) if `left` and else (batch, n, n), is read; with `unit_diagonal`, not
    its diagonal. `b` (batch, m, n) becomes X. `alpha="device"` appends a buffer of one element.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return TRSM.request(locals())


def _syrk_problem(
    a: View, c: View, source: View, lower: bool, trans: str, conjugate: bool, alpha: Scalar, beta: Scalar
) -> Syrk:
    conjugate, transposed = conjugate and is_complex(a.dtype), trans != "N"
    if transposed and is_complex(a.dtype) and (trans == "C") != conjugate:
        raise refuse(
            "trans", trans, f"'N' or {'C' if conjugate else 'T'!r} for complex matrices with conjugate={conjugate}"
        )
    return Syrk(
        a=a, c=c, source=source, lower=lower, transposed=transposed, conjugate=conjugate, alpha=alpha, beta=beta
    )


def _scale_triangle(p: Syrk, steps: Recorder) -> None:
    steps.copy(p.c, p.source)
    if p.beta != 1:
        steps.update(p.c, triangle(p.lower), None, 0, p.beta, p.conjugate)


def _syrk_operands(dtype: DType, n: int, k: int, trans: str, conjugate: bool, **_: Any) -> list[Operand]:
    a, scalars = _factor("a", n, k, trans), real_of(dtype) if conjugate else dtype
    return [a, Operand("c", (n, n), "readwrite"), scalar("alpha", scalars), scalar("beta", scalars)]


SYRK = Operation(
    name="syrk",
    computes="C = αAAᵀ + βC",
    sizes=("n", "k"),
    choices={"lower": FLAG, "trans": TRANS, "conjugate": FLAG},
    operands=_syrk_operands,
    problem=_syrk_problem,
    when_empty=_scale_triangle,
    sample=sample_syrk,
    judge=judge_syrk,
)


@planner(SYRK)
def syrk(
    device: Device,
    dtype: DTypeLike,
    n: int,
    k: int,
    *,
    lower: bool = True,
    trans: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    conjugate: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldc: int | None = None,
    stride_c: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan C = alpha A Aᵀ + beta C, or alpha Aᵀ A + beta C unless `trans` is "N". `conjugate` puts Aᴴ for Aᵀ.

    Buffers: `a`, (batch, n, k) if `trans` is "N" and else (batch, k, n), is read. One triangle of `c` (batch, n, n)
    is updated, and is not read if beta is 0. `alpha="device"` and `beta="device"` each append a buffer of one
    element. With `conjugate`, both scalars are real, and so is C's diagonal.
    """
    return SYRK.request(locals())


def _gemm_problem(
    a: View, b: View, c: View, source: View, trans_a: str, trans_b: str, alpha: Scalar, beta: Scalar
) -> Gemm:
    a, b = a if trans_a == "N" else a.T, b if trans_b == "N" else b.T
    return Gemm(
        a=a, b=b, c=c, source=source, alpha=alpha, beta=beta, conjugate_a=trans_a == "C", conjugate_b=trans_b == "C"
    )


def _scale(p: Gemm, steps: Recorder) -> None:
    steps.copy(p.c, p.source)
    if p.beta != 1:
        steps.update(p.c, ALL, None, 0, p.beta, hermitian=False)


def _gemm_operands(dtype: DType, m: int, n: int, k: int, trans_a: str, trans_b: str, **_: Any) -> list[Operand]:
    a, b = _factor("a", m, k, trans_a), _factor("b", k, n, trans_b)
    return [a, b, Operand("c", (m, n), "readwrite"), scalar("alpha"), scalar("beta")]


GEMM = Operation(
    name="gemm",
    computes="C = α op(A) op(B) + βC",
    sizes=("m", "n", "k"),
    choices={"trans_a": TRANS, "trans_b": TRANS},
    operands=_gemm_operands,
    problem=_gemm_problem,
    when_empty=_scale,
    sample=sample_gemm,
    judge=judge_gemm,
)


@planner(GEMM)
def gemm(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    k: int,
    *,
    trans_a: Trans = "N",
    trans_b: Trans = "N",
    alpha: Factor = 1,
    beta: Factor = 0,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    ldc: int | None = None,
    stride_c: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan C = alpha op(A) op(B) + beta C. float32 is never rounded to TF32.

    Buffers: `a`, (batch, m, k) if `trans_a` is "N" and else (batch, k, m), and `b`, (batch, k, n) if `trans_b` is "N"
    and else (batch, n, k), are read. `c` (batch, m, n) is updated, and is not read if beta is 0. `alpha="device"` and
    `beta="device"` each append a buffer of one element.
    """
    return GEMM.request(locals())

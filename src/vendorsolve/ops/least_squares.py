"""Least squares."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..planning.compound import Lstsq, Pinv
from ..planning.device import Device
from ..planning.recorder import Recorder
from ..planning.views import View
from ..planning.wrappers import in_chunks
from ..runtime.dtypes import INT32, DType, real_of
from ..verify.least_squares import judge_lstsq, sample_lstsq
from .arguments import FLAG, Order, real
from .operands import INFO, Operand
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

RCOND_RULE = "None, or a finite number of at least 0"
# For rcond="noise", in ulps of the largest value. Sums of equal terms round one way, so noise grows with their length.
FINE_CUT, COARSE_CUTS, SVD_THRESHOLDS = 8, (64, 2048), (16, 512)


def _lstsq_operands(dtype: DType, m: int, n: int, nrhs: int, values: bool, residuals: bool, **_: Any) -> list[Operand]:
    given = [Operand("a", (m, n), "readwrite", is_spared=True), Operand("b", (m, nrhs), "read")]
    results = [Operand("x", (n, nrhs), "write"), Operand("rank", (), "write", INT32), INFO]
    results += [Operand("s", (min(m, n),), "write", real_of(dtype))] * values
    return given + results + [Operand("squares", (nrhs,), "write", real_of(dtype))] * residuals


def _cut_off(a: View, rcond: float | None) -> float:
    return float(np.finfo(a.dtype).eps) * max(a.rows, a.cols) if rcond is None else rcond


def _checked_rcond(rcond: Any, rule: str = RCOND_RULE) -> float | None:
    return None if rcond is None else real("rcond", rcond, sys.float_info.max, rule)


def _lstsq_problem(
    a: View, source: View, b: View, x: View, rank: View, info: View, rcond: float | str | None,
    s: View | None = None, squares: View | None = None,
) -> Lstsq:  # fmt: skip
    cuts: tuple[float, ...] = ()
    if isinstance(rcond, str):
        eps = float(np.finfo(a.dtype).eps)
        # A nearly square matrix is ill conditioned by nature, and its least value is far below its noise.
        rcond = eps * float(np.clip(abs(a.rows - a.cols) / 4, *SVD_THRESHOLDS))
        if min(a.rows, a.cols) > 1:  # a single line depends on no other
            cuts = eps * float(np.clip(max(a.rows, a.cols), *COARSE_CUTS)), eps * FINE_CUT
    rcond = _cut_off(a, rcond)
    return Lstsq(a=a, source=source, b=b, x=x, rank=rank, info=info, rcond=rcond, s=s, squares=squares, cuts=cuts)


def _solve_with_nothing(p: Lstsq, steps: Recorder) -> None:
    def sum_squares(p: Lstsq, steps: Recorder) -> None:
        steps.per_column("sum_squares", p.b, sums=p.squares, a=p.b, takes_root=False)

    steps.fill(p.x)
    steps.fill(p.rank)
    if p.squares:
        steps.fill(p.squares) if p.b.is_empty else in_chunks(p, steps, sum_squares)


LSTSQ = Operation(
    name="lstsq",
    computes="the least X with the least ‖A X − B‖",
    sizes=("m", "n", "nrhs"),
    choices={"values": FLAG, "residuals": FLAG},
    operands=_lstsq_operands,
    problem=_lstsq_problem,
    when_empty=_solve_with_nothing,
    sample=sample_lstsq,
    judge=judge_lstsq,
    spares_input=True,
)


@planner(LSTSQ)
def lstsq(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    nrhs: int,
    *,
    rcond: float | Literal["noise"] | None = None,
    values: bool = False,
    residuals: bool = False,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    ldb: int | None = None,
    stride_b: int | None = None,
    ldx: int | None = None,
    stride_x: int | None = None,
    stride_rank: int | None = None,
    stride_info: int | None = None,
    stride_s: int | None = None,
    stride_squares: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan the X of least norm among those that minimise ‖A X - B‖, for A of any shape and rank.

    Singular values of at most `rcond` times the largest count as zero. By default it is eps · max(m, n).
    With "noise", only what rounding cannot tell from zero does, whatever the scales of A's columns and rows.

    Buffers: `a` (batch, m, n) and `b` (batch, m, nrhs) are only read, and may overlap. `x` (batch, n, nrhs) gets X,
    and `rank` (batch,), int32, the number of singular values that count. `info` (batch,) is that of `gesvd`; if it is
    positive, X is NaN or means nothing. `values` appends `s` (batch, min(m, n)) for the singular values, which rules
    out the quick way for full rank. `residuals` appends `squares` (batch, nrhs) for each column's ‖A x - b‖². Both are
    real.
    """
    is_noise = isinstance(rcond, str) and rcond == "noise"
    return LSTSQ.request(locals(), rcond=rcond if is_noise else _checked_rcond(rcond, f'{RCOND_RULE}, or "noise"'))


def _pinv_problem(a: View, x: View, info: View, rcond: float | None) -> Pinv:
    return Pinv(a=a, source=a, x=x, info=info, rcond=_cut_off(a, rcond))


PINV = Operation(
    name="pinv",
    computes="A⁺",
    sizes=("m", "n"),
    operands=lambda dtype, m, n, **_: [Operand("a", (m, n), "read"), Operand("x", (n, m), "write"), INFO],
    problem=_pinv_problem,
    spares_input=True,
    is_public=False,
)


@planner(PINV)
def pinv(
    device: Device, dtype: DTypeLike, m: int, n: int, *, rcond: float | None = None, batch: int = 1, order: Order = "F",
    algorithm: str | None = None, capturable: bool = False,
) -> Request:  # fmt: skip
    """Plan `lstsq` with the identity for B, which takes no memory."""
    return PINV.request(locals(), rcond=_checked_rcond(rcond))

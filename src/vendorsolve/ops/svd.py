"""The singular value decomposition."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from ..planning.device import Device
from ..planning.problems import Gesvd
from ..runtime.dtypes import DType, real_of
from ..verify.samples import sample_general
from ..verify.spectra import judge_gesvd
from .arguments import Order, Sizes, jacobi_limits
from .operands import INFO, Operand, output
from .operation import Operation, Request
from .planning import planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def _gesvd_operands(dtype: DType, m: int, n: int, vectors: str | None, **_: Any) -> list[Operand]:
    k, is_full = min(m, n), vectors == "full"
    return [
        Operand("a", (m, n), "readwrite", is_destroyed=True),
        Operand("s", (k,), "write", real_of(dtype)),
        output("u", (m, m if is_full else k), bool(vectors)),
        output("vh", (n if is_full else k, n), bool(vectors)),
        INFO,
    ]


GESVD = Operation(
    name="gesvd",
    computes="A = U diag(s) Vᴴ",
    sizes=("m", "n"),
    choices={"vectors": ("thin", "full", None)},
    operands=_gesvd_operands,
    problem=Gesvd,
    when_empty=lambda p, steps: steps.identities(p.u, p.vh),
    sample=sample_general,
    judge=judge_gesvd,
    spares_input=True,
)


@planner(GESVD)
def gesvd(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    vectors: Literal["thin", "full"] | None = "thin",
    tol: float | None = None,
    max_sweeps: int | None = None,
    sizes: Sizes = None,
    batch: int = 1,
    order: Order = "F",
    source: Order | None = None,
    lda: int | None = None,
    stride_a: int | None = None,
    stride_s: int | None = None,
    ldu: int | None = None,
    stride_u: int | None = None,
    ldvh: int | None = None,
    stride_vh: int | None = None,
    stride_info: int | None = None,
    algorithm: str | None = None,
    capturable: bool = False,
) -> Request:
    """Plan A = U diag(s) Vᴴ, with k = min(m, n) singular values.

    Buffers: `a` (batch, m, n) is destroyed. `s` (batch, k), real, gets the values in descending order. `u` and `vh`
    are (batch, m, k) and (batch, k, n) if `vectors` is "thin", (batch, m, m) and (batch, n, n) if it is "full", and
    None if it is None. `info` (batch,), int32: 0, or positive if the iteration did not converge, or 2**31 - 1 if the
    matrix is not finite, whose results are then NaN.

    `tol` and `max_sweeps` bound Jacobi's method. Giving either prefers it; other algorithms ignore them.

    `sizes="device"` appends `sizes` (batch,), int32: each matrix is the leading block of that order in its slot.
    """
    return GESVD.request(locals(), **jacobi_limits(tol, max_sweeps))

"""The singular value decomposition."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from ..backends.device import Device
from ..backends.problems import Gesvd
from ..runtime.dtypes import real_of
from .arguments import Order, choice, integer, jacobi_limits
from .operands import Operands
from .planning import Request, planner

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


@planner
def gesvd(
    device: Device,
    dtype: DTypeLike,
    m: int,
    n: int,
    *,
    vectors: Literal["thin", "full"] | None = "thin",
    tol: float | None = None,
    max_sweeps: int | None = None,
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
    """
    operands = Operands(device, dtype, batch, order, source)
    m, n = integer("m", m), integer("n", n)
    k, wanted = min(m, n), choice("vectors", vectors, ("thin", "full", None)) is not None
    return operands.request(
        Gesvd,
        algorithm,
        capturable,
        a=operands.matrices("a", m, n, lda, stride_a, "readwrite"),
        s=operands.vectors("s", k, stride_s, "write", real_of(operands.dtype)),
        u=operands.output(wanted, "u", m, m if vectors == "full" else k, ldu, stride_u),
        vh=operands.output(wanted, "vh", n if vectors == "full" else k, n, ldvh, stride_vh),
        info=operands.info(stride_info),
        **jacobi_limits(tol, max_sweeps),
    )

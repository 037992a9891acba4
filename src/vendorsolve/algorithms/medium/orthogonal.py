"""Blocked Householder QR, and products with its Q.

A block of reflectors V is applied at once, as I - V T Vᴴ. T is never formed: its inverse is the upper triangle of
Vᴴ V with 1 / tau on the diagonal, so a product with T is a triangular solve.
"""

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Geqrf, Orgqr, Ormqr
from ...planning.tasks import Task
from ...planning.views import View
from ...planning.wrappers import chunked, panels
from ...runtime.dtypes import real_of
from ...tuning import blocks
from .gemm import product, subtract_product
from .substitution import Triangle, solve


def apply_block(
    steps: GpuRecorder, v: View, tau: View, c: View, adjoint: bool, conjugated: bool = False, height: int | None = None
) -> None:
    """c becomes Q c or Qᴴ c. `v` is in full, and `conjugated` if tau is to be. Below `height` rows, `c` is zero."""
    if c.is_empty:
        return
    height = c.rows if height is None else height
    with steps.unless_zero(c.cols):
        overlaps = product(steps, v.T, v, conjugate_a=True)
        weights = product(steps, v.block(height, v.cols).T, c.block(height, c.cols), conjugate_a=True)
        inverse_t = Triangle(overlaps, lower=adjoint, tau=tau, conjugated_tau=adjoint != conjugated)
        solve(steps, inverse_t, weights, weights)
        subtract_product(steps, c, v, weights)


def factor_block(steps: GpuRecorder, a: View, tau: View) -> View:
    """Factors a column-major `a`, which is not wide, a panel at a time. Returns its reflectors in full."""
    m, n, wave = a.rows, a.cols, steps.limits.wave
    widest, threads, each = blocks.qr_panel(int(m), a.dtype, steps.limits)
    waves = threads // wave
    # `Shared` in kernels/medium/qr.cu
    shared = widest * ((3 * waves + 3 + widest) * a.dtype.itemsize + (waves + 2) * real_of(a.dtype).itemsize)
    module = Module.of("medium/qr", a.dtype, wave, WIDTH=widest, THREADS=threads, EACH=each, SHARED_BYTES=shared)
    reflectors = steps.like(a)
    for start, width in panels(steps, n, widest):
        rows, end = m - start, start + width
        v, rest = reflectors.block(rows, width, start, start), a.block(rows, n - end, start, end)
        y = None if rest.is_empty else steps.like(v)
        task: Task = {
            "rows": rows, "width": width, "above": start, "a": a.block(rows, width, start, start),
            "tau": tau.block(width, 1, start), "v": v, "y": y,
        }  # fmt: skip
        steps.launch(Launch(module, "factor_qr", (a.batch, 1, 1), threads, shared), task)
        if y:
            with steps.unless_zero(rest.cols):
                subtract_product(steps, rest, v, product(steps, y.T, rest, conjugate_a=True))
    return reflectors


def geqrf(p: Geqrf, steps: GpuRecorder) -> None:
    m, n = p.a.rows, p.a.cols
    with steps.writing(p.a, p.source) as a:
        for start, width in panels(steps, min(m, n), blocks.QR_BLOCK):
            tau, end = p.tau.block(width, 1, start), start + width
            v = factor_block(steps, a.block(m - start, width, start, start), tau)
            apply_block(steps, v, tau, a.block(m - start, n - end, start, end), adjoint=True)


def _in_full(steps: GpuRecorder, packed: View, conjugated: bool = False) -> View:
    steps.helper("unpack_reflectors", v := steps.like(packed), to=v, source=packed, conjugated=conjugated)
    return v


def orgqr(p: Orgqr, steps: GpuRecorder) -> None:
    """The last block is applied to the identity first, so each changes only the rows and columns from its own on."""
    m, n, k = p.a.rows, p.a.cols, p.tau.rows
    v = _in_full(steps, p.source.block(m, k))
    steps.fill(p.a, 1)
    for start, width in panels(steps, k, blocks.QR_BLOCK, backwards=True):
        block, rest = v.block(m - start, width, start, start), p.a.block(m - start, n - start, start, start)
        apply_block(steps, block, p.tau.block(width, 1, start), rest, adjoint=False)


def ormqr(p: Ormqr, steps: GpuRecorder) -> None:
    # C op(Q) is the transpose of op(Q)ᵀ Cᵀ.
    c, source = (p.c, p.source) if p.left else (p.c.T, p.source.T)
    adjoint, conjugated = (p.trans != "N") == p.left, (p.trans == "T") == p.left
    m, k = c.rows, p.tau.rows
    v = _in_full(steps, p.a.block(m, k), conjugated)
    steps.copy(c, source)
    for start, width in panels(steps, k, blocks.QR_BLOCK, backwards=not adjoint):
        block, rest = v.block(m - start, width, start, start), c.block(m - start, c.cols, start)
        apply_block(steps, block, p.tau.block(width, 1, start), rest, adjoint, conjugated)


ALGORITHMS = {
    "geqrf": (Algorithm("panels", chunked(geqrf), is_own_kernel=True),),
    "orgqr": (Algorithm("panels", chunked(orgqr), is_own_kernel=True),),
    "ormqr": (Algorithm("panels", chunked(ormqr), is_own_kernel=True),),
}

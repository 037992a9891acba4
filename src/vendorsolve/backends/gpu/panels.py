"""The own LU for matrices between those that fit on the chip and those that fill the card by themselves."""

from ...kernels import Module
from ...runtime.builder import ceil_div
from ...runtime.dtypes import INT32
from ...runtime.steps import ZERO, Pack
from ..algorithm import Algorithm, require
from ..problems import Getrf
from ..wrappers import chunked
from .recorder import GpuRecorder, Launch, ceil_log
from .small import views

WIDTHS = (16, 8)  # of a panel; the narrower is for where the wider does not fit
FEWEST_THREADS, MOST_THREADS = 128, 512
APPLYING = 256  # threads, as in kernels/panels.cu


def getrf(p: Getrf, steps: GpuRecorder) -> None:
    m, n, size, wave = p.a.rows, p.a.cols, p.dtype.itemsize, steps.limits.wave
    room = steps.limits.registers // 2 * 4 // size  # elements; the other registers are for working
    require(m * WIDTHS[-1] <= room, f"m is {m}; a panel in registers has at most {room // WIDTHS[-1]} rows")
    width = next(width for width in WIDTHS if m * width <= room)
    threads = min(max(1 << ceil_log(ceil_div(m, 2)), FEWEST_THREADS), MOST_THREADS)
    shared = 2 * threads // wave * (width * size + 16)
    module = Module.of(
        "panels", p.dtype, wave, WIDTH=width, THREADS=threads, EACH=max(ceil_div(m, threads), 2), SHARED_BYTES=shared
    )
    moves = steps.matrices(INT32, p.batch, 2 * width)
    with steps.writing(p.a, p.source) as a, steps.repeat(ceil_div(min(m, n), width)) as depth:
        corner = ZERO.stepping(depth, width)
        task: Pack = {"m": m, "n": n, "corner": corner, **views(a=a, ipiv=p.ipiv, info=p.info, moves=moves)}
        steps.launch(Launch(module, "factor_panel", (p.batch, 1, 1), threads, shared), task)
        steps.launch(Launch(module, "apply_panel", (ceil_div(n, width), p.batch, 1), APPLYING, width**2 * size), task)


PANELS = Algorithm("panels", chunked(getrf), is_own_kernel=True)

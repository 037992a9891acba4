"""The own kernel for tridiagonal systems that fit in shared memory."""

from ...kernels import Module
from ..algorithm import Algorithm
from ..problems import Gtsv
from .recorder import GpuRecorder, Launch, ceil_div
from .small import views

BLOCKS = 4  # on a multiprocessor: one for each of its schedulers
RESERVED_BYTES = 1024  # of shared memory, that the driver takes for each block


def gtsv(p: Gtsv, steps: GpuRecorder) -> None:
    m, systems, wave = p.a.rows, p.batch * p.b.cols, steps.limits.wave
    each = (4 * m + 1) * p.dtype.itemsize
    per_block = min(max((steps.limits.shared_bytes // BLOCKS - RESERVED_BYTES) // each, 1), wave)
    launch = Launch(
        Module.of("gtsv", p.dtype, wave), "gtsv", (ceil_div(systems, per_block), 1, 1), wave, per_block * each
    )
    sizes = {"systems": systems, "m": m, "nrhs": p.b.cols, "per_block": per_block}
    steps.launch(launch, {**sizes, **views(dl=p.dl, d=p.a, du=p.du, b=p.b, source=p.source)})


SMALL_GTSV = Algorithm("small", gtsv, is_own_kernel=True)

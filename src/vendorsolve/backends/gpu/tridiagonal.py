"""The own kernel for tridiagonal systems that fit in shared memory."""

from ...kernels import Module
from ..algorithm import Algorithm
from ..problems import Gtsv
from .recorder import GpuRecorder, Launch, ceil_div, ceil_log
from .small import views

ROWS_ALONE = 32  # that one lane solves by itself
ROWS_SHARED = 17  # for each lane of a longer system, until it has a whole wavefront
SLOTS = 5  # elements of shared memory for each row


def gtsv(p: Gtsv, steps: GpuRecorder) -> None:
    m, systems, wave = p.a.rows, p.batch * p.b.cols, steps.limits.wave
    lanes = 1 if m <= ROWS_ALONE else min(1 << ceil_log(ceil_div(m, ROWS_SHARED)), wave)
    length = ceil_div(m, lanes) | 1  # odd, which spreads the lanes over the banks
    grid, shared = (ceil_div(systems, wave // lanes), 1, 1), wave * length * SLOTS * p.dtype.itemsize
    sizes = {"systems": systems, "m": m, "nrhs": p.b.cols, "lanes": lanes, "length": length}
    launch = Launch(Module.of("gtsv", p.dtype, wave), "gtsv", grid, wave, shared)
    steps.launch(launch, {**sizes, **views(dl=p.dl, d=p.a, du=p.du, b=p.b, source=p.source)})


SMALL_GTSV = Algorithm("small", gtsv, is_own_kernel=True)

"""The own kernels for tridiagonal systems."""

from collections.abc import Callable
from functools import partial

from ...kernels import Module
from ...runtime.builder import ceil_div
from ...runtime.steps import Argument, Pack
from ..algorithm import Algorithm, require
from ..problems import Gtsv
from ..wrappers import chunked
from .recorder import GpuRecorder, Launch, ceil_log
from .small import views

ROWS_ALONE = 32  # that one lane solves by itself
ROWS_SHARED = 17  # for each lane of a longer system, until it has a whole wavefront
LONGEST_SMALL = 2048  # beyond it too few systems fit on the chip at once
SLOTS = 5  # elements of shared memory for each row
REDUCED, PAIR = 14, 2  # elements in a run's two equations, and in each of its ends

Level = list[Argument]  # as in kernels/separators.cuh


def launch_rows(p: Gtsv, steps: GpuRecorder, lanes: int, length: int, blocks: int, level: Level) -> None:
    wave = steps.limits.wave
    launch = Launch(
        Module.of("gtsv", p.dtype, wave), "gtsv", (blocks, 1, 1), wave, wave * length * SLOTS * p.dtype.itemsize
    )
    sizes = {"systems": p.batch * p.b.cols, "m": p.a.rows, "nrhs": p.b.cols, "lanes": lanes, "length": length}
    steps.launch(launch, {**sizes, **views(dl=p.dl, d=p.a, du=p.du, b=p.b, source=p.source), "level": level})


def small(p: Gtsv, steps: GpuRecorder) -> None:
    m, wave = p.a.rows, steps.limits.wave
    require(m <= LONGEST_SMALL, f"m is {m}; one block takes at most {LONGEST_SMALL}")
    lanes = 1 if m <= ROWS_ALONE else min(1 << ceil_log(ceil_div(m, ROWS_SHARED)), wave)
    length = ceil_div(m, lanes) | 1  # odd, which spreads the lanes over the banks
    launch_rows(p, steps, lanes, length, ceil_div(p.batch * p.b.cols, wave // lanes), [1, None, None])


def partitioned(p: Gtsv, steps: GpuRecorder) -> None:
    systems, wave = p.batch * p.b.cols, steps.limits.wave
    module = Module.of("gtsv", p.dtype, wave)

    def up_and_down(groups: int, launch: Callable[[int, Level], None]) -> None:
        if groups == 1:
            return launch(systems, [1, None, None])
        reduced = steps.matrices(p.dtype, systems, REDUCED, groups).address
        ends = steps.matrices(p.dtype, systems, PAIR, groups + 1).address

        def join(blocks: int, level: Level) -> None:
            task: Pack = {"runs": groups, "equations": reduced, "ends": ends, "level": level}
            steps.launch(Launch(module, "join", (blocks, 1, 1), wave), task)

        launch(systems * groups, [groups, reduced, None])
        up_and_down(ceil_div(groups, wave), join)
        launch(systems * groups, [groups, None, ends])

    segment = wave * ROWS_SHARED
    require(p.a.rows > segment, f"m is {p.a.rows}; it takes systems longer than {segment}")
    up_and_down(ceil_div(p.a.rows, segment), partial(launch_rows, p, steps, wave, ROWS_SHARED))


OWN = (
    Algorithm("small", small, is_own_kernel=True),
    Algorithm("partitioned", chunked(partitioned), is_own_kernel=True),
)

"""The own kernels for tridiagonal systems."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm, require
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Gtsv
from ...planning.tasks import Task
from ...planning.wrappers import chunked
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import real_of
from ...runtime.steps import Address
from ...runtime.varying import at_most
from ...tuning.cards import ON_CHIP

ROWS_ALONE = 32  # that one lane solves by itself
ROWS_SHARED = 17  # for each lane of a longer system, until it has a whole wavefront
LONGEST_SMALL = 2048  # beyond it too few systems fit on the chip at once
SLOTS, TERMS = constants("sparse/gtsv.cu", "SLOTS", "TERMS")  # elements for a row, and for an equation
REDUCED, PAIR = 2 * TERMS, 2  # elements in a run's two equations, and in each of its ends
MOST_RESCUERS, RESCUE_BYTES = 1024, 64 << 20  # blocks that solve failed systems again, and the workspace for them all


def level_of(groups: int, reduced: Address | None = None, ends: Address | None = None) -> Task:
    """A `Level` of kernels/sparse/separators.cuh."""
    return {"groups": groups, "reduced": reduced, "ends": ends}


def systems_of(p: Gtsv) -> Task:
    return {
        "count": p.batch * p.b.cols,
        "m": p.a.rows,
        "nrhs": p.b.cols,
        "dl": p.dl,
        "d": p.a,
        "du": p.du,
        "b": p.b,
        "source": p.source,
    }


def launch(p: Gtsv, steps: GpuRecorder, entry: str, blocks: int, task: Task, shared: int = 0) -> None:
    wave = steps.limits.wave
    steps.launch(Launch(Module.of("sparse/gtsv", p.dtype, wave), entry, (blocks, 1, 1), wave, shared), task)


def launch_rows(
    p: Gtsv, steps: GpuRecorder, lanes: int, length: int, verdicts: Address | None, blocks: int, level: Task
) -> None:
    task: Task = {"systems": systems_of(p), "lanes": lanes, "length": length, "level": level, "verdicts": verdicts}
    launch(p, steps, "gtsv", blocks, task, steps.limits.wave * length * SLOTS * p.dtype.itemsize)


@contextmanager
def rescued(p: Gtsv, steps: GpuRecorder) -> Iterator[tuple[Gtsv, Address]]:
    """Yields the problem, with a `source` that stays, and room for verdicts. Systems with bad ones are solved again."""
    p = replace(p, source=steps.copy_of(p.b)) if p.source == p.b else p
    real, verdict_bytes = real_of(p.dtype), Module.of("sparse/gtsv", p.dtype, steps.limits.wave).size_of("Verdict")
    verdicts = steps.zeros(real, p.batch * p.b.cols, verdict_bytes // real.itemsize)
    with steps.scope():
        yield p, verdicts.address
    room = p.a.rows * SLOTS * p.dtype.itemsize
    blocks = at_most(verdicts.batch, max(min(MOST_RESCUERS, RESCUE_BYTES // room), 1))
    launch(
        p,
        steps,
        "rescue",
        blocks,
        {"systems": systems_of(p), "verdicts": verdicts.address, "rows": steps.scratch(blocks * room)},
    )


@contextmanager
def checked(p: Gtsv, steps: GpuRecorder) -> Iterator[Gtsv]:
    """For a vendor's routine."""
    with rescued(p, steps) as (p, verdicts):
        yield p
        length = steps.limits.wave * ROWS_SHARED
        segments = ceil_div(p.a.rows, length)
        task: Task = {"systems": systems_of(p), "length": length, "segments": segments, "verdicts": verdicts}
        launch(p, steps, "judge", p.batch * p.b.cols * segments, task)


def small(p: Gtsv, steps: GpuRecorder) -> None:
    m, wave = p.a.rows, steps.limits.wave
    require(m <= LONGEST_SMALL, f"m is {m}; one block takes at most {LONGEST_SMALL}")
    lanes = 1 if m <= ROWS_ALONE else min(1 << ceil_log(ceil_div(m, ROWS_SHARED)), wave)
    length = ceil_div(m, lanes) | 1  # odd, which spreads the lanes over the banks
    launch_rows(p, steps, lanes, length, None, ceil_div(p.batch * p.b.cols, wave // lanes), level_of(1))


def partitioned(p: Gtsv, steps: GpuRecorder) -> None:
    systems, wave = p.batch * p.b.cols, steps.limits.wave

    def up_and_down(groups: int, run_level: Callable[[int, Task], None]) -> None:
        if groups == 1:
            return run_level(systems, level_of(1))
        reduced = steps.matrices(p.dtype, systems, REDUCED, groups).address
        ends = steps.matrices(p.dtype, systems, PAIR, groups + 1).address

        def join(blocks: int, level: Task) -> None:
            task: Task = {"runs": groups, "equations": reduced, "ends": ends, "level": level}
            launch(p, steps, "join", blocks, task)

        run_level(systems * groups, level_of(groups, reduced=reduced))
        up_and_down(ceil_div(groups, wave), join)
        run_level(systems * groups, level_of(groups, ends=ends))

    segment = wave * ROWS_SHARED
    require(p.a.rows > segment, f"m is {p.a.rows}; it takes systems longer than {segment}")
    with rescued(p, steps) as (kept, verdicts):
        up_and_down(ceil_div(p.a.rows, segment), partial(launch_rows, kept, steps, wave, ROWS_SHARED, verdicts))


GTSV = (
    Algorithm("small", small, is_own_kernel=True, cost=ON_CHIP),
    Algorithm("partitioned", chunked(partitioned), is_own_kernel=True),
)

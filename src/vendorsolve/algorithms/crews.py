"""Launches a kernel whose blocks share each matrix, as kernels/common/crew.cuh describes."""

from ..kernels import Module
from ..planning.launches import GpuRecorder, Launch
from ..planning.tasks import Task
from ..runtime.dtypes import INT32
from ..runtime.steps import Address


def launch_crews(
    steps: GpuRecorder, module: Module, entry: str, size: int, batch: int, task: Task, *, threads: int,
    more_shared: int = 0,
) -> None:  # fmt: skip
    arrivals = steps.zeros(INT32, batch) if size > 1 else None
    launch = Launch(module, entry, (size, batch, 1), threads, module.size_of() + more_shared, is_cooperative=size > 1)
    steps.launch(launch, {**task, "arrivals": arrivals})


def search_boards(steps: GpuRecorder, module: Module, size: int, batch: int) -> Address | None:
    """Where the blocks of each crew offer their pivots, as kernels/structured/best.cuh describes."""
    return steps.scratch(batch * (2 * size * module.size_of("Best"))) if size > 1 else None

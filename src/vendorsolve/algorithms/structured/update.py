"""The rank-1 update of a Cholesky factor, by kernels/structured/update.cu."""

from ...kernels import Module
from ...planning.algorithm import Algorithm
from ...planning.compound import CholeskyUpdate
from ...planning.launches import GpuRecorder
from ...planning.recorder import Recorder
from ...planning.tasks import Task
from ...planning.wrappers import chunked
from ..crews import launch_crews

SOURCE, ENTRY = "structured/update", "update_cholesky"
FEW_THREADS, MOST_THREADS = 128, 512


def prepare(p: CholeskyUpdate, steps: Recorder) -> Task:
    """The task lacks only `arrivals`."""
    steps.copy(p.a, p.source)
    return {"a": p.a, "w": steps.copy_of(p.w), "n": p.a.rows}


def by_rotations(p: CholeskyUpdate, steps: GpuRecorder) -> None:
    n, wave = p.a.rows, steps.limits.wave
    threads = wave if n <= 2 * wave else FEW_THREADS if n <= 2 * FEW_THREADS else MOST_THREADS
    module = Module.of(SOURCE, p.dtype, wave, THREADS=threads)
    launch_crews(steps, module, ENTRY, 1, p.batch, prepare(p, steps), threads=threads)


ALGORITHMS = {"cholesky_update": (Algorithm("rotations", chunked(by_rotations), takes_any_batch=True),)}

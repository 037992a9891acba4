"""The own kernel for sparse products so small that launching is most of their time."""

from ...kernels import Module, constants
from ...planning.algorithm import Algorithm, require
from ...planning.launches import MAX_GRID, GpuRecorder, Launch
from ...planning.sparse import Spmm, Spmv
from ...planning.tasks import Task
from ...runtime.builder import ceil_div, ceil_log
from ...runtime.dtypes import NAMES

LARGEST = 1 << 17  # rows, and entries; one block may have to sum them all
[THREADS] = constants("sparse/spmv.cu", "THREADS")


def small(p: Spmm, steps: GpuRecorder) -> None:
    a, wave = p.indices, steps.limits.wave
    require(isinstance(p, Spmv) or p.a.batch > 1, "it takes spmm only with a batch")
    require(not p.c.is_empty, "there is nothing to multiply")
    require(a.is_csr and p.trans == "N", "it takes only a Csr pattern, with no transpose")
    require(p.dtype in NAMES and p.dtype == p.b.dtype, "it takes neither narrow nor mixed dtypes")
    require(a.nnz and max(a.m, a.nnz) <= LARGEST, f"it takes 1 to {LARGEST} entries, in at most as many rows")
    lanes = min(1 << ceil_log(ceil_div(a.nnz, 2 * a.m)), wave)
    task: Task = {
        "pattern": a.fields, "values": p.a, "x": p.b, "y": p.c, "alpha": p.alpha, "beta": p.beta, "lanes": lanes,
        "columns": p.c.cols, "count": p.a.batch * p.c.cols,
    }  # fmt: skip
    module = Module.of("sparse/spmv", p.dtype, wave)
    layers = ceil_div(p.a.batch * p.c.cols, MAX_GRID[1])
    grid = ceil_div(a.m * lanes, THREADS), ceil_div(p.a.batch * p.c.cols, layers), layers
    steps.launch(Launch(module, "spmv", grid, THREADS, module.size_of()), task)


SMALL_SPMV = Algorithm("small", small, is_own_kernel=True)

"""Launches a kernel of kernels/small, which is compiled for one size of matrix and one team of threads."""

from ...kernels import Module
from ...planning.launches import GpuRecorder, Launch
from ...planning.tasks import Task
from ...planning.views import View
from ...runtime.builder import ceil_div
from .teams import Team

WORKING_REGISTERS = 56  # what a thread needs beside its share of the matrix
MOST_BLOCKS = 16  # on a multiprocessor; asking for more would only cost registers


def launch(
    steps: GpuRecorder,
    name: str,
    a: View,
    team: Team,
    shared: int,
    task: Task,
    *,
    words: int = 0,
    slabs: int = 1,
    **macros: int,
) -> None:
    """`words` is the number of registers in which each thread holds its share of the matrix."""
    blocks = min(max(steps.limits.registers // (team.threads * (words + WORKING_REGISTERS)), 1), MOST_BLOCKS)
    blocks = min(blocks, max(steps.limits.shared_bytes // shared, 1))
    shape = {"TEAM_ROWS": team.rows, "TEAM_COLS": team.cols, "SHARED_BYTES": shared, "MIN_BLOCKS": blocks}
    module = Module.of(f"small/{name}", a.dtype, team.wave, **macros, **shape)
    grid = ceil_div(a.batch, team.per_block) * slabs, 1, 1
    steps.launch(Launch(module, name, grid, team.threads, shared), {"batch": a.batch, **task})


def launch_in_registers(
    steps: GpuRecorder, name: str, held: View, team: Team, shared: int, task: Task, *, triangular: bool = False,
    slabs: int = 1, **macros: int,
) -> None:  # fmt: skip
    """`held` is what a team keeps in registers, and `shared` the bytes of shared memory beside the staging tile."""
    m, n, size = held.rows, held.cols, held.dtype.itemsize
    # A triangle takes half the registers but a whole tile, so a large tile would halve the blocks that fit.
    room = steps.limits.shared_bytes // (4 if triangular else 1)
    staged = team.per_block > 1 or shared + team.tile_bytes(size, m, n) <= room
    shared += team.tile_bytes(size, m, n) if staged else 16
    words = team.words(m, n, held.dtype, triangular)
    launch(steps, name, held, team, shared, task, words=words, slabs=slabs, M=m, N=n, STAGED=staged, **macros)

"""Launches a kernel of kernels/small, which is compiled for one class of sizes and one team of threads."""

from typing import NamedTuple

from ...kernels import Module
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Batched
from ...planning.tasks import Task
from ...runtime.dtypes import INT32
from ...runtime.varying import shifted_down
from .classes import TINY
from .teams import Team

WORKING_REGISTERS = 56  # what a thread needs beside its share of the matrix
MOST_BLOCKS = 16  # on a multiprocessor; asking for more would only cost registers

WHOLE, PARTIAL, MIXED = 1, 2, 4  # as in kernels/small/sizes.cuh
LARGEST_TWICE = 32  # the side up to which a kernel in registers has a twin, for a matrix that fills its class


class Shape(NamedTuple):
    """kernels/small/sizes.cuh says what these are."""

    m: int
    n: int
    depth: int


class Fit(NamedTuple):
    """A problem's sizes, and those that its kernel has room for."""

    sizes: Shape
    room: Shape
    slabs: int = 0  # of right-hand sides; 0 for a kernel that has none


def _expected(p: Batched, fit: Fit, is_in_registers: bool) -> int:
    longest = max(fit.room.m, 0 if fit.slabs else fit.room.n)
    if p.orders:
        return MIXED
    if longest <= TINY and fit.sizes == fit.room:
        return WHOLE
    return WHOLE | PARTIAL if is_in_registers and longest <= LARGEST_TWICE else PARTIAL


def launch(
    steps: GpuRecorder, name: str, p: Batched, fit: Fit, team: Team, shared: int, task: Task, *, words: int,
    is_in_registers: bool = False, **macros: int,
) -> None:  # fmt: skip
    """`words` is the number of registers in which each thread holds its share of the matrix."""
    blocks = min(max(steps.limits.registers // (team.threads * (words + WORKING_REGISTERS)), 1), MOST_BLOCKS)
    blocks = min(blocks, max(steps.limits.shared_bytes // shared, 1))
    expected = _expected(p, fit, is_in_registers)
    entry = f"whole_{name}" if expected & WHOLE and fit.sizes == fit.room else name
    module = Module.of(
        f"small/{name}", p.dtype, team.wave, **macros, M=fit.room.m, N=fit.room.n, K=fit.room.depth,
        SIZES=expected, HAS_SLABS=fit.slabs > 0, TEAM_ROWS=team.rows, TEAM_COLS=team.cols,
        SHARED_BYTES=shared, MIN_BLOCKS=blocks,
    )  # fmt: skip
    slabs = max(fit.slabs, 1)
    grid = shifted_down((p.batch + team.per_block - 1) * slabs, team.per_block.bit_length() - 1), 1, 1
    if p.orders and team.per_block > 1:
        shared += team.per_block * INT32.itemsize
    sizes: Task = {"batch": p.batch, "slabs": slabs, **fit.sizes._asdict(), "orders": p.orders and p.orders.address}
    steps.launch(Launch(module, entry, grid, team.threads, shared), {"sizes": sizes, **task})


def launch_in_registers(
    steps: GpuRecorder, name: str, p: Batched, fit: Fit, team: Team, shared: int, task: Task, *,
    triangular: bool = False, **macros: int,
) -> None:  # fmt: skip
    """`shared` is the bytes of shared memory beside the staging tile."""
    (m, n, _), size = fit.room, p.dtype.itemsize
    # A triangle takes half the registers but a whole tile, so a large tile would halve the blocks that fit.
    room = steps.limits.shared_bytes // (4 if triangular else 1)
    staged = team.per_block > 1 or shared + team.tile_bytes(size, m, n) <= room
    shared += team.tile_bytes(size, m, n) if staged else 16
    words = team.words(m, n, p.dtype, triangular)
    launch(steps, name, p, fit, team, shared, task, words=words, is_in_registers=True, STAGED=staged, **macros)

"""Launches a kernel of kernels/small, which is compiled for one class of sizes and one team of threads."""

from typing import NamedTuple

from ...kernels import Module, constants
from ...planning.launches import GpuRecorder, Launch
from ...planning.problems import Batched
from ...planning.tasks import Task
from ...runtime.dtypes import INT32
from ...runtime.varying import shifted_down
from .classes import TINY
from .teams import Team

WORKING_REGISTERS = 56  # what a thread needs beside its share of the matrix
MOST_BLOCKS = 16  # on a multiprocessor; asking for more would only cost registers

WHOLE, PARTIAL, MIXED = constants("small/sizes.cuh", "WHOLE", "PARTIAL", "MIXED")
LARGEST_TWICE = 32  # up to this order, a matrix that fills its size class exactly has a kernel of its own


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


def shared_bytes(name: str, p: Batched, fit: Fit, team: Team, **macros: int) -> int:
    return _module(name, p, fit, team, **macros).size_of()


def _module(name: str, p: Batched, fit: Fit, team: Team, **macros: int) -> Module:
    m, n, k = fit.room
    return Module.of(
        f"small/{name}", p.dtype, team.wave, M=m, N=n, K=k, TEAM_ROWS=team.rows, TEAM_COLS=team.cols, **macros
    )


def launch(
    steps: GpuRecorder, name: str, p: Batched, fit: Fit, team: Team, task: Task, *, words: int,
    is_in_registers: bool = False, **macros: int,
) -> None:  # fmt: skip
    """`words` is the number of registers in which each thread holds its share of the matrix."""
    shared = shared_bytes(name, p, fit, team, **macros)
    blocks = min(max(steps.limits.registers // (team.threads * (words + WORKING_REGISTERS)), 1), MOST_BLOCKS)
    blocks = min(blocks, max(steps.limits.shared_bytes // shared, 1))
    expected = _expected(p, fit, is_in_registers)
    entry = f"whole_{name}" if expected & WHOLE and fit.sizes == fit.room else name
    module = _module(name, p, fit, team, **macros, SIZES=expected, HAS_SLABS=fit.slabs > 0, MIN_BLOCKS=blocks)
    slabs = max(fit.slabs, 1)
    grid = shifted_down((p.batch + team.per_block - 1) * slabs, team.per_block.bit_length() - 1), 1, 1
    if p.orders and team.per_block > 1:
        shared += team.per_block * INT32.itemsize
    sizes: Task = {"batch": p.batch, "slabs": slabs, **fit.sizes._asdict(), "orders": p.orders and p.orders.address}
    steps.launch(Launch(module, entry, grid, team.threads, shared), {"sizes": sizes, **task})


def launch_in_registers(
    steps: GpuRecorder, name: str, p: Batched, fit: Fit, team: Team, task: Task, *, triangular: bool = False,
    **macros: int,
) -> None:  # fmt: skip
    """The matrix passes through a tile of shared memory, if there is room for one."""
    # A triangle takes half the registers but a whole tile, so a large tile would halve the blocks that fit.
    room = steps.limits.shared_bytes // (4 if triangular else 1)
    staged = team.per_block > 1 or shared_bytes(name, p, fit, team, STAGED=1, **macros) <= room
    words = team.words(fit.room.m, fit.room.n, p.dtype, triangular)
    launch(steps, name, p, fit, team, task, words=words, is_in_registers=True, STAGED=staged, **macros)

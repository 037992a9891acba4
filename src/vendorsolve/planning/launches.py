"""The recorder for any GPU, which writes kernel launches as steps."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from math import inf, prod
from typing import NamedTuple

from ..errors import UnsupportedError
from ..kernels import Module, constants, entries, with_includes
from ..runtime.builder import ceil_div, ceil_log
from ..runtime.dtypes import INT32, INT64, NAMES, DType, real_of
from ..runtime.steps import Address, Pack
from ..runtime.varying import at_most, shifted_down
from .device import Device
from .recorder import Recorder, region_of
from .tasks import Task, Value, bind
from .views import ALL, Band, View

MAX_GRID = (2**31 - 1, 65535, 65535)
HELPER_THREADS, BOX_LOG = constants("common/regions.cuh", "THREADS", "BOX_LOG")  # a block visits 2**BOX_LOG elements
HELPER_SOURCES: tuple[str, ...] = "common/copies", "common/helpers", "common/compound"
HELPER_SOURCES += "structured/blocks", "structured/inertia", "structured/periodic", "structured/unpacking"
SPARSE_BLOCKS = 1 << 16  # many times what a card runs at once
PIECE = 2048  # the most of a dense row that one block compresses
RESCUE_THREADS = 256
RESCUE_SHAPE = {"TEAM_ROWS": RESCUE_THREADS, "TEAM_COLS": 1, "AHEAD": 8}
FEWEST_PADDING_BLOCKS = 256  # that write a compressed matrix, whose padding may far outnumber its rows
FLOAT_OF_SIZE = {dtype.itemsize: dtype for dtype in NAMES if dtype.kind == "f"}


class Limits(NamedTuple):
    """What a GPU offers a kernel."""

    wave: int  # threads in a wavefront
    shared_bytes: int
    registers: int  # of 32 bits
    together: int = 1  # blocks of a cooperative launch: one for each multiprocessor, where the GPU has such launches
    has_warpgroups: bool = False  # whether it has what kernels/large/tensor_cores.cuh uses, at full speed

    def can_split(self, dtype: DType) -> bool:
        """Whether the `split` product is offered."""
        return self.has_warpgroups and real_of(dtype).itemsize == 4


class Launch(NamedTuple):
    module: Module
    entry: str
    grid: tuple[int, int, int]
    threads: int
    shared_bytes: int = 0
    is_cooperative: bool = False  # whether all its blocks must run at once, since they wait for each other


@lru_cache(maxsize=256)
def box_of(rows: int, cols: int) -> tuple[int, int]:
    """The logarithms of the rows and columns that a helper's block visits in each matrix."""
    log_cols = min(ceil_log(cols), BOX_LOG - min(ceil_log(rows), BOX_LOG // 2))
    return min(ceil_log(rows), BOX_LOG - log_cols), log_cols


@cache
def helper_source(name: str, dtype: DType) -> tuple[str, DType]:
    """And the dtype to compile it for. Integers move as floats of their size, which keeps every bit."""
    source = next(source for source in HELPER_SOURCES if name in entries(source))
    return source, dtype if dtype in NAMES else FLOAT_OF_SIZE[dtype.itemsize]


class GpuRecorder(Recorder):
    def __init__(self, device: Device, capturable: bool, limits: Limits) -> None:
        super().__init__(device, capturable)
        self.limits = limits
        self.allowance = inf  # bytes of workspace, past which an algorithm that only saves time gives way

    def narrow(self, multiprocessors: int) -> None:
        self.limits = self.limits._replace(together=multiprocessors)

    @abstractmethod
    def add_launch(self, launch: Launch, task: Pack) -> None: ...

    @abstractmethod
    def clear(self, address: Address, size: int) -> None:
        """Set `size` bytes to zero."""

    def clear_scratch(self, first: View, last: View | None = None) -> None:
        """Zeroes a view that `matrices` gave, or in one call all from `first` to `last`."""
        last = last or first
        self.clear(first.address, last.address.offset - first.address.offset + last.batch * last.matrix_bytes)

    def check_limits(self, launch: Launch) -> None:
        (x, y, z), needed, offered = map(int, launch.grid), launch.shared_bytes, self.limits.shared_bytes
        if x > MAX_GRID[0] or y > MAX_GRID[1] or z > MAX_GRID[2]:
            raise UnsupportedError(f"{launch.entry} needs a grid of {launch.grid} blocks; the limit is {MAX_GRID}")
        if needed > offered:
            raise UnsupportedError(f"it needs {needed} bytes of shared memory; the device has {offered}")

    def launch(self, launch: Launch, task: Task) -> None:
        """`task` has a value for each member of the structure that the kernel takes."""
        self.check_limits(launch)
        name = launch.module.name
        if launch.is_cooperative:
            self.together = max(self.together, prod(map(int, launch.grid)))
        self.add_launch(launch, bind(with_includes(f"{name}.cu"), entries(name)[launch.entry], task))

    def run_helper(self, name: str, over: View, band: Band, fields: Task) -> None:
        source, dtype = helper_source(name, over.dtype)
        self.launch_over(Module.of(source, dtype, self.limits.wave), name, over, band, fields)

    def launch_over(self, module: Module, entry: str, over: View, band: Band, fields: Task) -> None:
        """Launch a kernel that visits elements as kernels/common/regions.cuh does."""
        log_rows, log_cols = box_of(int(over.rows), int(over.cols))
        log_batch = BOX_LOG - log_rows - log_cols
        boxes = ceil_div(over.cols, 1 << log_cols), shifted_down(over.batch + (1 << log_batch) - 1, log_batch)
        grid = ceil_div(over.rows, 1 << log_rows), min(boxes[0], MAX_GRID[1]), at_most(boxes[1], MAX_GRID[2])
        region = {**region_of(over, band), "log_rows": log_rows, "log_cols": log_cols}
        self.launch(Launch(module, entry, grid, HELPER_THREADS), {"region": region, **fields})

    def sparse_helper(self, name: str, items: int, /, **fields: Value) -> None:
        wave = self.limits.wave
        grid = min(max(ceil_div(items, wave), 1), SPARSE_BLOCKS), 1, 1
        self.launch(Launch(Module("sparse/sparse", (("WAVE", wave),)), name, grid, wave), fields)

    def compress(self, m: int, n: int, /, **fields: Value) -> None:
        pieces = max(ceil_div(n, PIECE), 1)
        fields |= {"starts": self.matrices(INT64, 1, m * pieces).address, "pieces": pieces}
        for name, blocks in (
            ("count_entries", m * pieces),
            ("sum_counts", 1),
            ("write_entries", max(m * pieces, FEWEST_PADDING_BLOCKS)),
        ):
            self.sparse_helper(name, blocks * self.limits.wave, **fields)

    def fill(self, to: View, diagonal: complex = 0, band: Band = ALL) -> None:
        if to.dtype == INT32 and not diagonal and band == ALL:
            self.zero(to)
        else:
            super().fill(to, diagonal, band)

    def zero(self, to: View) -> None:
        """With no kernel, if the view has no gaps."""
        if to.is_packed and not to.is_empty:
            self.clear(to.address, to.batch * to.matrix_bytes)
        else:
            super().fill(to)

    def zeros(self, dtype: DType, batch: int, length: int = 1) -> View:
        vectors = self.matrices(dtype, batch, length)
        self.clear(vectors.address, batch * vectors.matrix_bytes)
        return vectors

    def pointers(self, view: View) -> Address:
        """An array of the matrices' addresses. It is built on the device, since an upload would wait."""
        array = self.matrices(INT64, view.batch, 1)
        self.helper("point", view.block(1, 1), pointers=array, at=view)
        return array.address

    @contextmanager
    def writing_wide(self, integers: View) -> Iterator[View]:
        """Packed int64 for a 64-bit routine to write, which are afterwards narrowed to `integers`."""
        yield (wide := self.matrices(INT64, integers.batch, integers.rows))
        self.copy(integers, wide.real_parts(INT32))

    def widened(self, integers: View) -> View:
        """A packed int64 copy of int32 that are not negative."""
        self.fill(wide := self.matrices(INT64, integers.batch, integers.rows))
        self.copy(wide.real_parts(INT32), integers)
        return wide

    def per_column(self, entry: str, over: View, /, **fields: Value) -> None:
        module = Module.of("common/columns", over.dtype, self.limits.wave)
        self.launch(Launch(module, entry, (over.cols, over.batch, 1), self.limits.wave), {"rows": over.rows, **fields})

    def per_matrix(self, entry: str, over: View, /, **fields: Value) -> None:
        """Launch a kernel of kernels/common/rescue.cu."""
        module = Module.of("common/rescue", over.dtype, self.limits.wave, **RESCUE_SHAPE)
        self.launch(Launch(module, entry, (over.batch, 1, 1), RESCUE_THREADS, module.size_of()), fields)

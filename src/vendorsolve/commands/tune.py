"""`vendorsolve tune`: times every algorithm over sizes and batches, for the table by which a card ranks them."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from ..backends.cuda.device import CudaDevice
from ..devices import device as open_device
from ..errors import UnsupportedError, refuse
from ..kernels import disk_cache
from ..ops.operation import OPERATIONS
from ..runtime.dtypes import INT32
from ..runtime.plan import Plan
from ..tuning.timings import BATCH_RATIO, Entry, Table, table_text
from ..tuning.tuned import file_name, read_tuned
from ..verify.samples import Array, Arrays, Sampler
from ..verify.staging import fed_buffer
from . import grid
from .grid import LARGE_BATCH, LARGE_ORDER, LONG, RIVALS
from .shared import check_names, with_progress, writable_cache

LARGEST_SAMPLED = 2048**2  # elements; the host would take longer over a larger sample than the card over its runs
PERIOD = 1_048_573  # a prime; so many random numbers repeat through a larger matrix, whose columns then all differ
BUFFERS, WORKSPACE_BUFFERS = 6, 12  # the most that a plan has, and the workspace's size in buffers
LARGEST_BUFFER, MEMORY_SHARE = 4 << 30, 0.6  # bytes; and of the card, for all of them
LARGEST_BATCH = 1 << 30  # bytes
DISTINCT, LARGEST_DISTINCT = 16, 64**2  # matrices which repeat over the batch, if they have at most so many elements
SHORT, FULL = 150, 4  # the card is full once a run takes SHORT µs, and FULL times the last batch's
# The operations that take a factor, or for `potrf` a definite matrix; and the buffer whose diagonal must be large
FACTORS = {"potrf": "source", "potri": "source", "trsm": "a", "getrs": "a", "potrs": "a", "orgqr": None, "ormqr": None}
STEADY = 200_000  # microseconds; a run this long is not repeated


class Bench:
    """Times plans, in memory that it allocates once."""

    def __init__(self, gpu: CudaDevice, resources: ExitStack) -> None:
        def allocate(size: int) -> int:
            resources.callback(gpu.memory.free, address := gpu.memory.allocate(size))
            return address

        self.gpu = gpu
        self.room = min(int(gpu.driver.total_bytes * MEMORY_SHARE) // (BUFFERS + WORKSPACE_BUFFERS), LARGEST_BUFFER)
        self.buffers = [allocate(self.room) for _ in range(BUFFERS)]
        self.workspace = allocate(WORKSPACE_BUFFERS * self.room)

    def plan(self, entry: Entry, dtype: str, n: int, algorithm: str, batch: int = 1) -> Plan | None:
        """None if the algorithm does not apply, or needs too much memory."""
        planner = OPERATIONS[entry.operation].planner
        options = {"pivot": False} if entry.operation == "gtsv" else {}  # so that all its algorithms apply
        try:
            plan: Plan = planner(
                self.gpu, dtype, *grid.sizes(entry, n), batch=batch, source="F", algorithm=algorithm, **options
            )
        except UnsupportedError:
            return None
        fits = all(buffer.nbytes <= self.room for buffer in plan.buffers)
        return plan if fits and plan.workspace_bytes <= WORKSPACE_BUFFERS * self.room else None

    def prepare(self, entry: Entry, dtype: str, n: int) -> Arrays:
        """Compiles, and makes the sample."""
        for algorithm in (rivals := grid.rivals(entry)):
            self.plan(entry, dtype, n, algorithm)
        if n <= 64 and "small" in rivals:  # a large batch may have another kernel
            self.plan(entry, dtype, n, "small", LARGE_BATCH)
        if (elements := grid.elements(entry, n)) > LARGEST_SAMPLED and entry.operation != "gtsv":
            return {}
        sampler = Sampler(np.dtype(dtype), DISTINCT if elements <= LARGEST_DISTINCT else 1)
        return OPERATIONS[entry.operation].sample(sampler, *grid.sizes(entry, n), is_of_full_rank=True)

    def _repeat(self, address: int, done: int, total: int) -> None:
        while done < total:
            self.gpu.driver.copy(address + done, address, min(done, total - done))
            done *= 2

    def fill(self, plan: Plan, inputs: Arrays, batch: int) -> None:
        for name, values in inputs.items():
            address = self.buffers[plan.buffers.index(fed_buffer(plan, name))]
            self.gpu.memory.upload(address, first := np.ascontiguousarray(values[:batch].swapaxes(1, -1)))
            self._repeat(address, first.nbytes, values[0].nbytes * batch)

    def fill_at_random(self, plan: Plan, operation: str, n: int, batch: int) -> None:
        """With valid pivots, and factors near the identity: a result that overflows would slow the split product."""
        for buffer, address in zip(plan.buffers, self.buffers, strict=False):
            if buffer.access != "read":
                continue
            values: Array
            if buffer.dtype == INT32:
                values = np.random.default_rng(0).integers(np.arange(n), n, dtype=INT32) + 1
            else:
                values = Sampler(buffer.dtype, 1).normal(PERIOD, 1) / (n if operation in FACTORS else 1)
            self.gpu.memory.upload(address, values)
            self._repeat(address, values.nbytes, buffer.nbytes)
            if buffer.name == FACTORS.get(operation):
                self.gpu.memory.upload(address, heavy := np.full(1, 3, buffer.dtype))
                for k in range(1, n):
                    self.gpu.driver.copy(address + k * (n + 1) * heavy.nbytes, address, heavy.nbytes)
            self._repeat(address, buffer.nbytes, buffer.nbytes * batch)

    def microseconds(self, plan: Plan) -> float:
        addresses = [None if b.access == "unused" else at for b, at in zip(plan.buffers, self.buffers, strict=False)]
        times: list[float] = []
        while sum(times) < STEADY and len(times) < 5 and (len(times) < 2 or sum(times[1:]) < 1000):
            start = time.perf_counter()
            plan(*addresses, workspace=self.workspace)
            self.gpu.wait(0)
            times.append(1e6 * (time.perf_counter() - start))
        return max(int(float(f"{min(times):.3g}")), 1)

    def row(self, entry: Entry, dtype: str, n: int, algorithm: str, most: int) -> list[float]:
        """Times at growing batches, until they grow in proportion."""
        times: list[float] = []
        while (batch := BATCH_RATIO ** len(times)) <= most and (plan := self.plan(entry, dtype, n, algorithm, batch)):
            times.append(self.microseconds(plan))
            is_full = len(times) > 1 and times[-1] > FULL * times[-2] and times[-1] > SHORT
            # XsyevBatched loops over a few large matrices, and takes more of them together.
            may_improve = (entry.operation, algorithm) == ("syevd", "batched") and len(times) < 3
            if (times[-1] > LONG or is_full) and not may_improve:
                break
        return times

    def rows(self, entry: Entry, dtype: str, n: int, names: Sequence[str], sample: Arrays) -> dict[str, list[float]]:
        if not (plan := next(filter(None, (self.plan(entry, dtype, n, name) for name in names)), None)):
            return {}
        largest = max(buffer.nbytes for buffer in plan.buffers)
        most = max(min(min(self.room, LARGEST_BATCH) // largest, BATCH_RATIO**4), 1)
        self.fill(plan, sample, most) if sample else self.fill_at_random(plan, entry.operation, n, most)
        return {name: row for name in names if (row := self.row(entry, dtype, n, name, most))}

    def table(self, name: str, dtype: str, known: Table, first: int) -> Table:
        """Of the entry with that name. Orders below `first` keep what is `known` of them."""
        orders = grid.orders(entry := Entry.named(name))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            samples = list(pool.map(lambda n: self.prepare(entry, dtype, n) if n >= first else {}, orders))
        table: Table = {}
        keys = {algorithm: f"{name} {dtype} {algorithm}" for algorithm in grid.rivals(entry)}
        running = waiting = list(keys)  # the latter for a size at which they apply
        for n, sample in zip(orders, samples, strict=True):
            if len(running) < 2 and n >= first:
                break
            kept = {algorithm: row for algorithm, key in keys.items() if (row := known.get(key, {}).get(str(n)))}
            rows = kept if n < first else self.rows(entry, dtype, n, running, sample)
            for algorithm, row in rows.items():
                table.setdefault(keys[algorithm], {})[str(n)] = row
            waiting = [algorithm for algorithm in waiting if algorithm not in rows]
            if n >= LARGE_ORDER and rows:
                running = grid.still_worth_timing(entry.operation, n, rows) + waiting
        return table


def measured(
    gpu: CudaDevice, table: Table, operations: Sequence[str], dtypes: Sequence[str], first_order: int = 0
) -> Iterator[Table]:
    """Yields `table` with new times, after each operation and dtype, so that an interrupted run keeps what it has."""
    check_names(operations, RIVALS)
    jobs = [(operation, dtype) for operation in dict.fromkeys(operations or RIVALS) for dtype in dict.fromkeys(dtypes)]
    with ExitStack() as resources:
        bench = Bench(gpu, resources)
        for operation, dtype in with_progress("timing", jobs, len(jobs)):
            for entry in grid.entries(operation):
                others = {key: rows for key, rows in table.items() if key.split()[:2] != [entry, dtype]}
                table = others | bench.table(entry, dtype, table, first_order)
            yield table


def tune(operations: Sequence[str], dtypes: Sequence[str], device: str) -> None:
    check_names(operations, RIVALS)
    if not isinstance(gpu := open_device(device), CudaDevice):
        raise refuse("--device", device, "an NVIDIA GPU; other devices try their algorithms in a fixed order")
    path = writable_cache() / file_name(gpu.driver.describe(), gpu.tuning_versions())
    for table in measured(gpu, read_tuned(path), operations, dtypes):
        disk_cache.store(path, table_text(gpu.driver.describe(), table).encode())
    print(f"{gpu.driver.describe()}: timings are in {path}")

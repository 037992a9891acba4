"""`vendorsolve tune`: times every algorithm over sizes and batches, for the table by which a card ranks them."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from math import exp

import numpy as np

from ..backends.cuda.device import ALGORITHMS, CudaDevice
from ..devices import device as open_device
from ..errors import UnsupportedError, refuse
from ..kernels import disk_cache
from ..ops.operation import OPERATIONS
from ..runtime.dtypes import INT32
from ..runtime.plan import Plan
from ..tuning.ranking import is_timed
from ..tuning.timings import BATCH_RATIO, Table, at_batch, table_text
from ..tuning.tuned import file_name, read_tuned
from ..verify.samples import Arrays, Sampler
from ..verify.staging import fed_buffer
from .shared import check_names, with_progress, writable_cache

ORDERS = (2, 4, 8, 16, 32, 48, 64, 96, 128, 160, 256, 512, 1024, 2048, 4096, 6144, 8192, 12288, 16384)
LAST_ORDERS = {"gtsv": 4096, "gesvd": 4096, "geev": 4096}  # past these, a size changes no choice
LARGEST_SAMPLED = 2048  # the host would take longer over a larger sample than the card over its runs
PERIOD = 1_048_573  # a prime; so many random numbers repeat through a larger matrix, whose columns then all differ
# Orders where cuSOLVER changes its method, and where a matrix outgrows the chip
CLIFFS = {"syevd": (33, 129, 1536, 2560, 3072), "sytrd": (1536, 2560, 3072), "gesvd": (33, 3072)}
WITH_RHS = ("getrs", "potrs", "trsm", "ormqr", "gtsv")
BUFFERS, WORKSPACE_BUFFERS = 6, 12  # the most that a plan has, and the workspace's size in buffers
LARGEST_BUFFER, MEMORY_SHARE = 4 << 30, 0.6  # bytes; and of the card, for all of them
LARGEST_BATCH = 1 << 30  # bytes
DISTINCT = 16  # small matrices, which repeat over the batch
LARGE_BATCH = LARGE_ORDER = 256
LONG = 30_000  # microseconds; a run this long is not repeated on a larger batch
SHORT, FULL = 150, 4  # the card is full once a run takes SHORT µs, and FULL times the last batch's
HOPELESS = 3  # an algorithm this much slower than the best on large matrices is not tried on larger ones
HUGE_ORDER, BEATEN = 8192, 1.3  # and from this order on, one that is this much slower
STEADY = 200_000  # microseconds; a run this long is not repeated
TIMED = {
    operation: [each.name for each in algorithms if is_timed(each)] for operation, algorithms in ALGORITHMS.items()
}
RIVALS = {operation: names for operation, names in TIMED.items() if len(names) > 1}

# The vendor's eigensolvers are taken only where own kernels are off.
SECOND_CHOICES = {"syevd": [each.name for each in ALGORITHMS["syevd"] if not each.is_own_kernel]}


def _sizes(entry: str, n: int) -> tuple[int, ...]:
    operation, _, nrhs = entry.partition("/")
    return (n, 1 if nrhs == "1" else n, n)[: len(OPERATIONS[operation].sizes)]


def _still_worth_timing(operation: str, n: int, rows: Mapping[str, list[float]]) -> list[str]:
    alone = {
        name: row[0]
        for name, row in rows.items()
        if n < 2 * LARGEST_SAMPLED or name not in SECOND_CHOICES.get(operation, ())
    }
    if n >= HUGE_ORDER:
        return [name for name in alone if alone[name] < BEATEN * min(alone.values())]
    rows = {name: rows[name] for name in alone}
    each = {name: exp(at_batch(row, LARGE_BATCH)) for name, row in rows.items()}
    names = [name for name in rows if any(by[name] < HOPELESS * min(by.values()) for by in (alone, each))]
    names = [name for name in names if alone[name] < max(LONG, HOPELESS * min(alone.values()))]
    # An algorithm that keeps its matrix on the chip slows down past some order, so it needs a rival there.
    rivals = [name for name in sorted(alone, key=alone.__getitem__) if name not in ("resident", "small")]
    return list(dict.fromkeys(names + rivals[: "resident" in names]))


class Bench:
    """An entry is an operation's name, with "/1" or "/n" for its number of right-hand sides if it has any."""

    def __init__(self, gpu: CudaDevice, resources: ExitStack) -> None:
        def allocate(size: int) -> int:
            resources.callback(gpu.memory.free, address := gpu.memory.allocate(size))
            return address

        self.gpu = gpu
        self.room = min(int(gpu.driver.total_bytes * MEMORY_SHARE) // (BUFFERS + WORKSPACE_BUFFERS), LARGEST_BUFFER)
        self.buffers = [allocate(self.room) for _ in range(BUFFERS)]
        self.workspace = allocate(WORKSPACE_BUFFERS * self.room)

    def plan(self, entry: str, dtype: str, n: int, algorithm: str, batch: int = 1) -> Plan | None:
        """None if the algorithm does not apply, or needs too much memory."""
        planner = OPERATIONS[entry.partition("/")[0]].planner
        options = {"pivot": False} if entry.startswith("gtsv") else {}  # so that all its algorithms apply
        try:
            plan: Plan = planner(
                self.gpu, dtype, *_sizes(entry, n), batch=batch, source="F", algorithm=algorithm, **options
            )
        except UnsupportedError:
            return None
        fits = all(buffer.nbytes <= self.room for buffer in plan.buffers)
        return plan if fits and plan.workspace_bytes <= WORKSPACE_BUFFERS * self.room else None

    def prepare(self, entry: str, dtype: str, n: int) -> Arrays:
        """Compiles, and makes the sample."""
        operation = entry.partition("/")[0]
        for algorithm in RIVALS[operation]:
            self.plan(entry, dtype, n, algorithm)
        if n <= 64 and "small" in RIVALS[operation]:  # a large batch may have another kernel
            self.plan(entry, dtype, n, "small", LARGE_BATCH)
        if n > LARGEST_SAMPLED and operation != "gtsv":
            return {}
        return OPERATIONS[operation].sample(Sampler(np.dtype(dtype), DISTINCT if n <= 64 else 1), *_sizes(entry, n))

    def _repeat(self, address: int, done: int, total: int) -> None:
        while done < total:
            self.gpu.driver.copy(address + done, address, min(done, total - done))
            done *= 2

    def fill(self, plan: Plan, inputs: Arrays, batch: int) -> None:
        for name, values in inputs.items():
            address = self.buffers[plan.buffers.index(fed_buffer(plan, name))]
            self.gpu.memory.upload(address, first := np.ascontiguousarray(values[:batch].swapaxes(1, -1)))
            self._repeat(address, first.nbytes, values[0].nbytes * batch)

    def fill_at_random(self, plan: Plan, n: int, batch: int, is_definite: bool) -> None:
        """Only a Cholesky factorisation stops early, and so needs more of its input than valid pivots."""
        for buffer, address in zip(plan.buffers, self.buffers, strict=False):
            if buffer.access != "read":
                continue
            if buffer.dtype == INT32:
                values = np.random.default_rng(0).integers(np.arange(n), n, dtype=INT32) + 1
            else:
                values = Sampler(buffer.dtype, 1).normal(PERIOD, 1)
            self.gpu.memory.upload(address, values)
            self._repeat(address, values.nbytes, buffer.nbytes)
            if is_definite:
                self.gpu.memory.upload(address, heavy := np.full(1, 3 * n, buffer.dtype))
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

    def row(self, entry: str, dtype: str, n: int, algorithm: str, most: int) -> list[float]:
        """Times at growing batches, until they grow in proportion."""
        times: list[float] = []
        while (batch := BATCH_RATIO ** len(times)) <= most and (plan := self.plan(entry, dtype, n, algorithm, batch)):
            times.append(self.microseconds(plan))
            is_full = len(times) > 1 and times[-1] > FULL * times[-2] and times[-1] > SHORT
            # XsyevBatched loops over a few large matrices, and takes more of them together.
            may_improve = (entry, algorithm) == ("syevd", "batched") and len(times) < 3
            if (times[-1] > LONG or is_full) and not may_improve:
                break
        return times

    def rows(self, entry: str, dtype: str, n: int, names: Sequence[str], sample: Arrays) -> dict[str, list[float]]:
        if not (plan := next(filter(None, (self.plan(entry, dtype, n, name) for name in names)), None)):
            return {}
        largest = max(buffer.nbytes for buffer in plan.buffers)
        most = max(min(min(self.room, LARGEST_BATCH) // largest, BATCH_RATIO**4), 1)
        self.fill(plan, sample, most) if sample else self.fill_at_random(plan, n, most, entry == "potrf")
        return {name: row for name in names if (row := self.row(entry, dtype, n, name, most))}

    def entries(self, entry: str, dtype: str, known: Table, first: int) -> Table:
        """Orders below `first` keep what is `known` of them."""
        operation = entry.partition("/")[0]
        orders = [n for n in sorted(ORDERS + CLIFFS.get(entry, ())) if n <= LAST_ORDERS.get(operation, n)]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            samples = list(pool.map(lambda n: self.prepare(entry, dtype, n) if n >= first else {}, orders))
        table: Table = {}
        names = waiting = RIVALS[operation]  # the latter for a size at which they apply
        for n, sample in zip(orders, samples, strict=True):
            if len(names) < 2 and n >= first:
                break
            kept = {
                name: row for name in RIVALS[operation] if (row := known.get(f"{entry} {dtype} {name}", {}).get(str(n)))
            }
            rows = kept if n < first else self.rows(entry, dtype, n, names, sample)
            for name, row in rows.items():
                table.setdefault(f"{entry} {dtype} {name}", {})[str(n)] = row
            waiting = [name for name in waiting if name not in rows]
            if n >= LARGE_ORDER and rows:
                names = _still_worth_timing(operation, n, rows) + waiting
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
            for entry in (f"{operation}/1", f"{operation}/n") if operation in WITH_RHS else (operation,):
                others = {key: rows for key, rows in table.items() if key.split()[:2] != [entry, dtype]}
                table = others | bench.entries(entry, dtype, table, first_order)
            yield table


def tune(operations: Sequence[str], dtypes: Sequence[str], device: str) -> None:
    check_names(operations, RIVALS)
    if not isinstance(gpu := open_device(device), CudaDevice):
        raise refuse("--device", device, "an NVIDIA GPU; other devices try their algorithms in a fixed order")
    path = writable_cache() / file_name(gpu.driver.describe(), gpu.tuning_versions())
    for table in measured(gpu, read_tuned(path), operations, dtypes):
        disk_cache.store(path, table_text(gpu.driver.describe(), table).encode())
    print(f"{gpu.driver.describe()}: timings are in {path}")

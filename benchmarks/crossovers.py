"""Measures every algorithm over sizes and batches, and rewrites the table by which the cuda backend ranks them."""

import argparse
import json
import os
import time
from concurrent.futures import ThreadPoolExecutor
from math import exp
from pathlib import Path

import numpy as np

import vendorsolve as vs
from vendorsolve.backends.cuda import driver
from vendorsolve.backends.cuda.device import ALGORITHMS
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.runtime.dtypes import NAMES
from vendorsolve.tuning.ranking import TIMINGS, is_timed
from vendorsolve.tuning.timings import BATCH_RATIO, at_batch
from vendorsolve.verify.samples import Sampler
from vendorsolve.verify.staging import fed_buffer

ORDERS = (2, 4, 8, 16, 32, 48, 64, 96, 128, 160, 256, 512, 1024, 2048, 4096)
# Orders where cuSOLVER changes its method, and where a matrix outgrows the chip
CLIFFS = {"syevd": (33, 129, 1536, 2560, 3072), "sytrd": (1536, 2560, 3072), "gesvd": (33, 3072)}
WITH_SIDES = ("getrs", "potrs", "trsm", "ormqr", "gtsv")
BUFFER_BYTES, WORKSPACE_BYTES = 1 << 30, 12 << 30
DISTINCT = 16  # matrices, which repeat over the batch
LARGE_BATCH = 256
LONG = 30_000  # microseconds; a run this long is not repeated on a larger batch
SHORT, FULL = 150, 4  # a run longer than the first, and so many times the last batch's, fills the card
HOPELESS = 3  # an algorithm this much slower than the best on large matrices is not tried on larger ones
TIMED = {
    operation: [each.name for each in algorithms if is_timed(each)] for operation, algorithms in ALGORITHMS.items()
}
RIVALS = {operation: names for operation, names in TIMED.items() if len(names) > 1}


def sizes_of(family, n):
    operation, _, sides = family.partition("/")
    return (n, 1 if sides == "1" else n, n)[: len(OPERATIONS[operation].sizes)]


class Bench:
    def __init__(self):
        self.gpu = vs.device("cuda:0")
        self.buffers = [self.gpu.memory.allocate(BUFFER_BYTES) for _ in range(6)]
        self.workspace = self.gpu.memory.allocate(WORKSPACE_BYTES)

    def plan(self, family, dtype, n, algorithm, batch=1):
        planner = getattr(vs, family.partition("/")[0])
        options = {"pivot": False} if planner is vs.gtsv else {}  # so that all its algorithms apply
        try:
            return planner(
                self.gpu, dtype, *sizes_of(family, n), batch=batch, source="F", algorithm=algorithm, **options
            )
        except vs.UnsupportedError:
            return None

    def prepare(self, family, dtype, n):
        operation = family.partition("/")[0]
        for algorithm in RIVALS[operation]:
            self.plan(family, dtype, n, algorithm)  # compiles
        return OPERATIONS[operation].sample(Sampler(dtype, DISTINCT if n <= 64 else 1), *sizes_of(family, n))

    def fill(self, plan, inputs, batch):
        for name, values in inputs.items():
            address = self.buffers[plan.buffers.index(fed_buffer(plan, name))]
            self.gpu.memory.upload(address, np.ascontiguousarray(values.swapaxes(1, -1)))
            done, total = values.nbytes, values[0].nbytes * batch
            while done < total:
                driver.call("cuMemcpyDtoD", address + done, address, min(done, total - done))
                done *= 2

    def microseconds(self, plan):
        addresses = [None if b.access == "unused" else at for b, at in zip(plan.buffers, self.buffers, strict=False)]
        times = []
        while len(times) < 2 or (len(times) < 5 and sum(times[1:]) < 1000):
            start = time.perf_counter()
            plan(*addresses, workspace=self.workspace)
            driver.call("cuStreamSynchronize", 0)
            times.append(1e6 * (time.perf_counter() - start))
        return float(f"{min(times):.2g}" if min(times) < 100 else f"{min(times):.3g}")

    def row(self, family, dtype, n, algorithm, most):
        """Times at growing batches, until they grow in proportion."""
        times, batch = [], 1
        while batch <= most and (plan := self.plan(family, dtype, n, algorithm, batch)):
            assert plan.workspace_bytes <= WORKSPACE_BYTES, plan
            times.append(self.microseconds(plan))
            is_full = len(times) > 1 and times[-1] > FULL * times[-2] and times[-1] > SHORT
            # XsyevBatched loops over a few large matrices, and takes more of them together.
            may_improve = (family, algorithm) == ("syevd", "batched") and len(times) < 3
            if (times[-1] > LONG or is_full) and not may_improve:
                break
            batch *= BATCH_RATIO
        return [int(time) for time in times]

    def rows(self, family, dtype, samples):
        names = RIVALS[family.partition("/")[0]]
        waiting = set(names)  # for a size at which they apply
        for n in samples:
            if len(names) < 2:
                return
            most = min(BUFFER_BYTES // max(values[0].nbytes for values in samples[n].values()), BATCH_RATIO**4)
            self.fill(self.plan(family, dtype, n, None), samples[n], most)
            rows = {name: row for name in names if (row := self.row(family, dtype, n, name, most))}
            yield from ((name, n, row) for name, row in rows.items())
            waiting -= rows.keys()
            if n >= 256:
                alone = {name: row[0] for name, row in rows.items()}
                each = {name: exp(at_batch(row, LARGE_BATCH)) for name, row in rows.items()}
                names = [name for name in rows if any(by[name] < HOPELESS * min(by.values()) for by in (alone, each))]
                names = [name for name in names if alone[name] < max(LONG, HOPELESS * min(alone.values()))]
                names += waiting
                # An algorithm that keeps its matrix on the chip slows down past some order, so it needs a rival there.
                rivals = [name for name in sorted(alone, key=alone.get) if name not in ("resident", "small")]
                if "resident" in names and rivals and rivals[0] not in names:
                    names.append(rivals[0])


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.crossovers", description=__doc__)
    parser.add_argument("operations", nargs="*", help="only these; the rest of the table is kept")
    parser.add_argument("--output", type=Path, default=TIMINGS)
    options = parser.parse_args()
    operations = options.operations or list(RIVALS)
    families = [f"{name}{sides}" for name in operations for sides in (("/1", "/n") if name in WITH_SIDES else ("",))]
    table = json.loads(TIMINGS.read_text())["microseconds"]
    table = {key: rows for key, rows in table.items() if key.split()[0] not in families}

    bench = Bench()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = {
            (f, dtype): {n: pool.submit(bench.prepare, f, dtype, n) for n in sorted(ORDERS + CLIFFS.get(f, ()))}
            for f in families
            for dtype in NAMES
        }
    with bench.gpu.driver.current():
        for (family, dtype), futures in jobs.items():
            for name, n, row in bench.rows(family, dtype, {n: future.result() for n, future in futures.items()}):
                table.setdefault(f"{family} {dtype} {name}", {})[n] = row
            lines = ",\n".join(f'"{key}": {json.dumps(table[key], separators=(",", ":"))}' for key in sorted(table))
            options.output.write_text(
                f'{{"device": "{bench.gpu.driver.describe()}", "microseconds": {{\n{lines}\n}}}}\n'
            )


if __name__ == "__main__":
    main()

"""Programs whose shapes and batches change: `python -m benchmarks.changing`. It starts from an empty kernel cache."""

import logging
import os
import statistics
import tempfile
import time

import numpy as np

from vendorsolve import linalg

from .timing import median_ms

SITES, BOND, STEPS = 16, 20, 15
SHAMPOO = {128: 16, 256: 16, 384: 8, 512: 8, 768: 4, 1024: 4, 2048: 1}  # how many preconditioners have each order


def spin_chain_shapes():
    """Those of the SVDs in the time evolution of a chain of spins, whose bonds grow unevenly from 1."""
    bonds, random = [1] * (SITES + 1), np.random.default_rng(0)
    for _ in range(STEPS):
        for site in (*range(1, SITES, 2), *range(2, SITES, 2)):
            yield (shape := (2 * bonds[site - 1], 2 * bonds[site + 1]))
            bonds[site] = min(*shape, BOND, bonds[site] + int(random.integers(1, 4)))


class Compiles(logging.Handler):
    count = 0

    def emit(self, record):
        self.count += 1


def seconds(function, *arguments, **options):
    start = time.perf_counter()
    function(*arguments, **options)
    return time.perf_counter() - start


def main():
    import torch

    def timed(function):
        return median_ms(lambda: (function(), torch.cuda.synchronize()), 0.05)

    def normal(*shape, dtype=torch.float32):
        return torch.randn(shape, dtype=dtype, device="cuda")

    logger = logging.getLogger("vendorsolve")
    logger.setLevel(logging.INFO)
    logger.addHandler(compiles := Compiles())
    chain = [normal(*shape, dtype=torch.complex128) for shape in spin_chain_shapes()]
    cold, warm = (seconds(lambda: [linalg.svd(a, False) for a in chain]) for _ in range(2))
    shapes = len({a.shape for a in chain})
    print(f"{len(chain)} SVDs in {shapes} shapes: {compiles.count} kernels, and {cold - warm:.1f} s of stalls")

    def on_an_idle_card(a, b):
        torch.cuda.synchronize()
        return 1e6 * seconds(linalg.solve, a, b, check=False)

    a, b = normal(4096, 6, 6), normal(4096, 6, 1)
    linalg.solve(a, b)
    times = []
    for batch in np.random.default_rng(0).permutation(np.arange(1, 4096))[:400].tolist():
        times.append([on_an_idle_card(a[:batch], b[:batch]) for _ in range(2)])
    for average in (statistics.median, statistics.mean):
        new, seen = map(average, zip(*times, strict=True))
        print(f"solve of 6 × 6, {average.__name__}: {new:.1f} µs with a new batch, and {seen:.1f} with one seen")

    grams = [x @ x.T for n, count in SHAMPOO.items() for x in normal(count, n, n // 2)]
    ours, theirs = timed(lambda: linalg.each(linalg.eigh, grams)), timed(lambda: list(map(torch.linalg.eigh, grams)))
    print(f"each of {len(grams)} eigh: {ours:.1f} ms, and {theirs:.0f} in PyTorch's loop: {theirs / ours:.1f} times")

    a = torch.eye(3, device="cuda").repeat(10**7, 1, 1)
    checked, unchecked = (timed(lambda check=check: linalg.cholesky(a, check=check)) for check in (True, False))
    print(f"check=True on 10⁷ matrices of 3 × 3: {checked - unchecked:.3f} ms more")

    a, b = normal(2, 1, 400, 400, dtype=torch.float64), normal(1, 100, 400, 1, dtype=torch.float64)
    torch.cuda.reset_peak_memory_stats()
    before, ms = torch.cuda.memory_allocated(), timed(lambda: linalg.solve(a, b))
    print(f"a broadcast solve: {ms:.2f} ms, and {(torch.cuda.max_memory_allocated() - before) / 2**20:.0f} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["VENDORSOLVE_CACHE"]:
        os.environ["CUDA_CACHE_DISABLE"] = "1"  # the driver may finish a compile, and has a cache of its own
        main()

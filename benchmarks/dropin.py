"""The two sides of a comparison in PyTorch, JAX or CuPy: the same code as it is, and after `install()`."""

import os
import statistics
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np

import vendorsolve as vs

from . import report
from .__main__ import current_commit
from .timing import median_ms

TURNS, PATIENT_MS = 5, 1500

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the card


class Sides:
    """`ours` and `stock` each run and wait. The first needs `installed`."""

    def times(self, seconds, turns=TURNS):
        """The sides take turns, so that a host whose speed drifts is fair to both."""
        found = []
        for _ in range(turns):
            with self.installed():
                ours = median_ms(self.ours, seconds, fewest=0)
            found.append((ours, median_ms(self.stock, seconds, fewest=0)))
        return tuple(map(statistics.median, zip(*found, strict=True)))

    def once(self):
        """Each side's results, and the milliseconds of one run. Our first also plans, so it counts only if long."""

        def timed(run):
            start = time.perf_counter()
            return run(), 1000 * (time.perf_counter() - start)

        with self.installed():
            ours = timed(self.ours)
            if ours[1] < PATIENT_MS:
                del ours  # so that the next run finds its memory in the allocator
                ours = timed(self.ours)
        return ours, timed(self.stock)

    def results(self):
        with self.installed():
            ours = self.ours()
        stock = self.stock()
        return self.on_host(ours), self.on_host(stock)


class Torch(Sides):
    def __init__(self, function, device):
        import torch

        self._function, self._device = function, device
        self._wait = torch.cuda.synchronize if device == "cuda" else lambda: None

    @classmethod
    def of_program(cls, program, device, **size):
        import torch

        torch.manual_seed(0)
        return cls(program(device, **size), device)

    def installed(self):
        return vs.torch.install([self._device])

    def stock(self):
        results = self._function()
        self._wait()
        return results

    ours = stock

    def on_host(self, results):
        return [result.numpy(force=True) for result in results]


class Jax(Sides):
    """A compiled program keeps the solvers that it was lowered with."""

    installed = nullcontext

    def __init__(self, function, arguments, device):
        import jax

        self._jax = jax
        has_doubles = any(each.dtype == np.float64 for each in jax.tree.leaves(arguments))
        with jax.enable_x64(jax.config.jax_enable_x64 or has_doubles):
            self._compile(function, jax.tree.map(jax.numpy.asarray, arguments), device)

    def _compile(self, function, arguments, device):
        jax, self._arguments = self._jax, arguments
        with jax.default_matmul_precision("highest"):  # TF32 would round both sides' results apart
            self._stock = jax.jit(function).lower(*arguments).compile()
            with vs.jax.install([device]):
                self._ours = jax.jit(function).lower(*arguments).compile()

    @classmethod
    def of_program(cls, program, device, **size):
        import jax

        with jax.default_device(jax.devices(device)[0]):
            return cls(*program(**size), device)

    def stock(self):
        return self._jax.block_until_ready(self._stock(*self._arguments))

    def ours(self):
        return self._jax.block_until_ready(self._ours(*self._arguments))

    def on_host(self, results):
        return list(map(np.asarray, self._jax.tree.leaves(results)))


class Cupy(Sides):
    def __init__(self, function):
        import cupy

        self._function, self._cupy = function, cupy

    @classmethod
    def of_program(cls, program, device, **size):
        return cls(program(**size))

    def installed(self):
        return vs.cupy.install()

    def stock(self):
        results = self._function()
        self._cupy.cuda.runtime.deviceSynchronize()
        return results

    ours = stock

    def on_host(self, results):
        return [result.get() for result in results]

    def traced(self):
        """One run's results, its milliseconds, and the most bytes that it holds of the pool."""
        held = [0]

        class Hook(self._cupy.cuda.MemoryHook):
            def malloc_postprocess(self, mem_size, **_):
                held.append(held[-1] + mem_size)

            def free_postprocess(self, mem_size, **_):
                held.append(held[-1] - mem_size)

        start = time.perf_counter()
        with Hook():
            results = self.stock()
        return results, 1000 * (time.perf_counter() - start), max(held)


SIDES = {"torch": Torch, "jax": Jax, "cupy": Cupy}


def versions():
    import cupy
    import jax
    import torch

    named = {"vendorsolve": vs.__version__} | {each.__name__: each.__version__ for each in (torch, jax, cupy)}
    return {"device": torch.cuda.get_device_name(), "versions": named | {"CUDA": torch.version.cuda}}


def add_recording_options(parser, seconds):
    parser.add_argument("--seconds", type=float, default=seconds, help="for each of a side's turns")
    parser.add_argument("--commit", default=current_commit(), help="to record, where git cannot tell")
    parser.add_argument("--output", type=Path, help="a subset updates this file; a whole run defaults to results/")


def recorded(cases, options, whole_output, is_subset):
    """The run's results, which it also saves as those options say."""
    results = versions() | {"commit": options.commit, "cases": cases}
    if output := options.output or (not is_subset and whole_output):
        report.save(report.with_recorded(results, output) if is_subset else results, output)
    return results

"""What the library itself costs: importing, compiling, planning, a call from Python, and memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial

import vendorsolve as vs
from vendorsolve._ffi import ffi, lib
from vendorsolve.backends.cuda.driver import call
from vendorsolve.verify.staging import Staged

from .cases import TARGETS, Case
from .ours import make_plans
from .timing import median_ms

ROUNDS = 15
BURST = 200  # launches; few enough never to fill the stream's queue


def import_ms():
    code = "import numpy, time; start = time.perf_counter(); import vendorsolve; print(time.perf_counter() - start)"
    return 1000 * statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(5))


def planning_ms(gpu, is_new):
    """Each case's median in each round. Going round spreads a case's runs over the host's faster and slower spells."""

    def timed(case):
        kept = []  # dropping a plan is no part of planning

        def plan():
            if is_new:
                gpu.forget_answers()
            kept.append(make_plans(gpu, case))

        return median_ms(plan, 0.005)

    cases = {name: Case.named(name) for name in TARGETS if "lstm" not in name}
    rounds = [{name: timed(case) for name, case in cases.items()} for _ in range(ROUNDS)]
    return {name: [times[name] for times in rounds] for name in cases}


def first_plan_seconds(gpu):
    """The own kernels' largest matrices, square, tall and wide, are the slowest to compile. Two usual ones follow."""
    times = {}
    with tempfile.TemporaryDirectory() as os.environ["VENDORSOLVE_CACHE"]:
        for planner, dtype, *sizes in (
            (vs.getrf, "float64", 159, 159),
            (vs.getrf, "float64", 1535, 15),
            (vs.getrf, "complex64", 639, 39),
            (vs.geqrf, "complex64", 159, 159),
            (vs.geqrf, "complex64", 63, 383),
            (vs.geqrf, "complex128", 15, 767),
            (vs.potrf, "complex64", 207),
            (vs.gesvd, "float32", 31, 31),
            (vs.geev, "float64", 31),
        ):
            start = time.perf_counter()
            plan = planner(gpu, dtype, *sizes, algorithm="small")
            times[repr(plan)] = time.perf_counter() - start
    del os.environ["VENDORSOLVE_CACHE"]
    return times


def call_microseconds(gpu):
    """A plan's call, and the runner's with nothing to convert. The latter still includes one cffi call."""
    plan = vs.potrf(gpu, "float32", 2, algorithm="small")
    with Staged(gpu, plan, {}) as staged:
        a, info = staged.addresses
        c_plan, buffers = ffi.cast("vs_plan *", plan.c_entry.plan), ffi.new("uintptr_t[]", [a, info])
        ways = {"plan": partial(plan, a, info), "runner": partial(lib.vs_run_addresses, c_plan, buffers, 0, 0)}
        times = {name: [] for name in ways}
        for _ in range(50):
            for name, way in ways.items():
                start = time.perf_counter()
                for _ in range(BURST):
                    way()
                times[name].append(1e6 * (time.perf_counter() - start) / BURST)
                call("cuStreamSynchronize", 0)
    return {name: statistics.median(values) for name, values in times.items()}


def run_ms(gpu, name):
    case = Case.named(name)
    [plan] = make_plans(gpu, case)
    with Staged(gpu, plan, case.inputs()) as staged:
        return median_ms(lambda: (staged.run(), call("cuStreamSynchronize", 0)), 0.1)


def main():
    print(f"import, after NumPy: {import_ms():.1f} ms")
    gpu = vs.device("cuda:0")
    with gpu.driver.current():
        for label, is_new in (("planning", False), ("planning, asking cuSOLVER afresh", True)):
            rounds = planning_ms(gpu, is_new)
            times = {name: statistics.median(values) for name, values in rounds.items()}
            print(f"{label}: median {statistics.median(times.values()):.2f} ms; the slowest:")
            for name in sorted(times, key=times.get)[-4:]:
                print(f"  {name}: {times[name]:.2f}, in rounds of {min(rounds[name]):.2f} to {max(rounds[name]):.2f}")
        for plan, seconds in first_plan_seconds(gpu).items():
            print(f"first compile: {seconds:.1f} s for {plan}")
        print("a call, µs:", ", ".join(f"{name} {value:.2f}" for name, value in call_microseconds(gpu).items()))
        for template, batch in (
            ("getrf f32 {}x8x8", 100_000),
            ("syevd f32 {}x32x32", 2000),
            ("getrf f64 {}x300x300", 16),
        ):
            small, large = (run_ms(gpu, template.format(count)) for count in (batch, 10 * batch))
            print(f"ten times the batch of {template.format(batch)}: {large / small:.1f} times the time")
        held, free = gpu.memory_held, call("cuMemGetInfo")[0]
        gpu.release()
        freed = call("cuMemGetInfo")[0] - free
        print(f"handles: {held >> 20} MiB counted, {freed >> 20} MiB freed, limit {gpu.memory_limit >> 20} MiB")


if __name__ == "__main__":
    main()

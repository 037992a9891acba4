"""Which kernels and runtime calls one run of each named dense case spends its time in, by PyTorch's profiler."""

import json
import sys
import tempfile
from collections import defaultdict
from math import prod

import torch

import vendorsolve as vs
from vendorsolve.verify.staging import Staged

from .cases import Case
from .ours import make_plans

SHOWN = 6


def events_of(run):
    with tempfile.NamedTemporaryFile("r", suffix=".json") as trace:
        torch.cuda.synchronize()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            run()
            torch.cuda.synchronize()
        profile.export_chrome_trace(trace.name)
        with open(trace.name) as written:
            return json.load(written)["traceEvents"]


def kernel_times(run):
    """The name and the milliseconds of each kernel that `run` launches, through any library."""
    return [(event["name"], event["dur"] / 1000) for event in events_of(run) if event.get("cat") == "kernel"]


def events_of_one_run(case):
    gpu = vs.device("cuda:0")
    [plan] = make_plans(gpu, case)
    with Staged(gpu, plan, case.inputs()) as staged:
        staged.run()
        return events_of(staged.run)


def main(name):
    events, by_name = events_of_one_run(Case.named(name)), defaultdict(list)
    kernels = [event for event in events if event.get("cat") == "kernel"]
    for kernel in kernels:
        by_name[kernel["name"]].append(kernel)
    span = max(kernel["ts"] + kernel["dur"] for kernel in kernels) - min(kernel["ts"] for kernel in kernels)
    total = sum(kernel["dur"] for kernel in kernels)
    print(f"{name}: {len(kernels)} kernels in {span / 1000:.2f} ms, {total / span:.2f} at a time")
    for label, runs in sorted(by_name.items(), key=lambda item: -sum(run["dur"] for run in item[1]))[:SHOWN]:
        time, blocks = sum(run["dur"] for run in runs), max(prod(run["args"]["grid"]) for run in runs)
        print(
            f"{time / total:4.0%} {len(runs):5} launches of {time / len(runs):7.1f} µs, {blocks} blocks: {label[:60]}"
        )
    calls = defaultdict(list)
    for event in events:
        if event.get("cat") in ("cuda_runtime", "cuda_driver"):
            calls[event["name"]].append(event["dur"])
    for label, times in sorted(calls.items(), key=lambda item: -sum(item[1]))[:SHOWN]:
        print(f"host: {sum(times) / 1000:6.2f} ms in {len(times):5} calls of {label}")


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        main(argument)

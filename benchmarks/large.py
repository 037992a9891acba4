"""Time the large cases, or the sweep of large orders, in one process that makes and checks them on the card."""

import argparse
import re
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch

import vendorsolve as vs
from vendorsolve.verify.residuals import LIMIT

from . import on_device, report
from .__main__ import add_case_options
from .cases import LARGE, Case, large_sweep
from .peers import PEERS
from .worker import unless_failed

THREADS = 8
LONG_MS = 2000  # a first run that takes longer is the only one


def milliseconds(run_and_wait, seconds):
    def once():
        start = time.perf_counter()
        run_and_wait()
        return 1000 * (time.perf_counter() - start)

    if (first := once()) > LONG_MS:
        return first
    times = [once()]
    while sum(times) < 1000 * seconds:
        times.append(once())
    return statistics.median(times)


def peer_function(peer, case):
    """None if the peer sits the case out. At these sizes every other SVD takes several times as long as the polar."""
    function = peer.operations.get(case.operation)
    if not hasattr(peer, "jax") or not function:
        return None if case.operation == "gesvd" else function
    if case.operation == "gesvd":
        function = peer.polar_svd
    shape = peer.jax.ShapeDtypeStruct((case.batch, case.m, case.n), case.dtype)
    return peer.jax.jit(function).lower(*[shape] * (1 + (case.operation in ("gemm", "trsm")))).compile()


def prepare(gpu, peers, case):
    """It compiles, and needs no quiet GPU."""
    on_device.plan_for(gpu, case.operation, case.dtype, case.batch, case.m, case.n)
    return {name: found for name, peer in peers.items() if (found := unless_failed(peer_function, peer, case))}


def time_peer(peer, function, inputs, seconds):
    arrays = list(map(peer.share, inputs.values()))
    ms = unless_failed(lambda function: milliseconds(lambda: peer.wait(function(*arrays)), seconds), function)
    peer.free_cache()
    return {"error": repr(ms)[:200]} if isinstance(ms, Exception) else ms


def measure(gpu, peers, case, functions, seconds):
    """A wrong answer has no time."""
    run = on_device.Run(gpu, case.operation, inputs := on_device.inputs_of_case(case))
    torch.cuda.synchronize()
    record = {"algorithm": run.plan.algorithm, "workspace_bytes": run.plan.workspace_bytes}
    record |= {"ms": milliseconds(run, seconds), "residual": on_device.worst_ratio(case.operation, inputs, run.outputs)}
    if not record["residual"] <= LIMIT:
        record = {"error": f"wrong answer: residual {record['residual']:.3g}", "algorithm": record["algorithm"]}
    del run
    torch.cuda.empty_cache()
    return record | {"peers": {name: time_peer(peers[name], each, inputs, seconds) for name, each in functions.items()}}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large", description=__doc__)
    parser.add_argument("cases", nargs="*", help='names such as "potrf f64 1x9000x9000" (default: all with a target)')
    parser.add_argument("--sweep", action="store_true", help="run the sweep instead")
    add_case_options(parser, seconds=0.15)
    parser.add_argument("--output", type=Path, help="is updated; without named cases it defaults to results/")
    options, gpu = parser.parse_args(), vs.device("cuda:0")
    names = options.cases or (large_sweep() if options.sweep else LARGE)
    cases = {name: Case.named(name) for name in names if re.search(options.match, name)}
    peers = {name: PEERS[name]() for name in options.peers}
    with ThreadPoolExecutor(THREADS) as pool:
        prepared = list(pool.map(partial(prepare, gpu, peers), cases.values()))
    versions = {"vendorsolve": vs.__version__, **dict(gpu.components())}
    versions |= {name: version for peer in peers.values() for name, version in peer.versions.items()}
    results = {"device": versions.pop("GPU"), "versions": versions, "commit": options.commit, "cases": {}}
    output = options.output or (not options.cases and (report.LARGE_SWEEP if options.sweep else report.LATEST))
    for (name, case), functions in zip(cases.items(), prepared, strict=True):
        with torch.device("cuda"):
            results["cases"][name] = measure(gpu, peers, case, functions, options.seconds)
        if output:  # after each case, since all take minutes
            report.save(report.with_recorded(results, output), output)
    print(report.sweep_summary(results) if options.sweep else report.table(results))
    return any("error" in record for record in results["cases"].values())


if __name__ == "__main__":
    sys.exit(main())

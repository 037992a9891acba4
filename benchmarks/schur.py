"""Time general eigenvalues and matrix functions: the cases with targets, a sweep over orders, or hard matrices."""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import vendorsolve as vs
from vendorsolve.ops.operation import WITH_PRIVATE
from vendorsolve.verify.residuals import LIMIT, judge
from vendorsolve.verify.samples import Sampler, adjoint
from vendorsolve.verify.schur import sylvester_error
from vendorsolve.verify.staging import Staged

from . import matrices, report, schur_cases
from .__main__ import current_commit
from .cases import DTYPES, Case
from .peers import Torch
from .timing import median_ms

THREADS, JUDGED = 12, 4  # matrices of a batch, beside the `info` of all
LYAPUNOV = "solve_continuous_lyapunov"


@judge
def judge_lyapunov(given, got, **_):
    return [sylvester_error(given["a"], adjoint(given["a"]), given["c"], got["c"])]


def operation_of(case):
    return WITH_PRIVATE["lyapunov" if case.operation == LYAPUNOV else case.operation]


def plan_for(gpu, case, algorithm=None):
    return operation_of(case).planner(gpu, case.dtype, case.n, batch=case.batch, source="C", algorithm=algorithm)


def inputs_of(case):
    """Standard normal for `geev`, and else G/√n + 3I."""
    sampler = Sampler(case.dtype, case.batch)
    a = sampler.normal(case.n, case.n)
    if case.operation != "geev":
        a = (a / case.n**0.5 + 3 * np.eye(case.n)).astype(case.dtype)
    return {"a": a} | ({"c": sampler.normal(case.n, case.n)} if case.operation == LYAPUNOV else {})


def run(gpu, plan, inputs, seconds):
    """The time, whether any matrix failed, and some of the inputs and outputs."""
    with Staged(gpu, plan, inputs) as staged:
        ms, outputs = median_ms(lambda: (staged.run(), gpu.wait(0)), seconds, 1), staged.outputs()
    every = -(-len(inputs["a"]) // JUDGED)
    return ms, outputs["info"].any(), *({k: v[::every].copy() for k, v in side.items()} for side in (inputs, outputs))


def record_of(case, plan, ms, has_failed, inputs, outputs):
    """A wrong answer has no time."""
    residual = (judge_lyapunov if case.operation == LYAPUNOV else operation_of(case).judge)(inputs, outputs)
    if has_failed or residual > LIMIT:
        return {"algorithm": plan.algorithm, "error": f"wrong answer: residual {residual:.3g}", "peers": {}}
    sizes = {"workspace_bytes": plan.workspace_bytes}
    return {"algorithm": plan.algorithm, **sizes, "ms": ms, "residual": residual, "peers": {}}


def measure(gpu, jobs, seconds, algorithm=None):
    """`jobs` has a case and its inputs by name. Judging waits until all are timed, so that the host is quiet."""
    with ThreadPoolExecutor(THREADS) as pool:
        plans = list(pool.map(lambda job: plan_for(gpu, job[0], algorithm), jobs.values()))
        runs = [(case, plan, *run(gpu, plan, x, seconds)) for (case, x), plan in zip(jobs.values(), plans, strict=True)]
        return dict(zip(jobs, pool.map(lambda each: record_of(*each), runs), strict=True))


def swept():
    orders = sorted({n + more for n in schur_cases.SWEPT_ORDERS for more in (0, 1)})
    for dtype in DTYPES:
        for batch in (1, schur_cases.SWEPT_BATCH):
            yield from (
                f"geev {dtype} {batch}x{n}x{n}" for n in orders if batch == 1 or n <= schur_cases.LARGEST_BATCHED
            )


def jobs_for(name, is_hard):
    """A hard family fills the whole batch."""
    case = Case.named(name)
    jobs = {name: (case, inputs_of(case))}
    if is_hard:
        families, inputs = matrices.inputs_of(case.operation, case.dtype, (case.n,))
        for family, a in zip(families, inputs["a"], strict=True):
            jobs[f"{name} {family}"] = case, {"a": np.broadcast_to(a, (case.batch, *a.shape))}
    return jobs


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.schur", description=__doc__)
    parser.add_argument("cases", nargs="*", help='names such as "gees c64 8x300x300" (default: all with a target)')
    parser.add_argument("--sweep", action="store_true", help="`geev` from order 3 to 2048; alone, against PyTorch")
    parser.add_argument("--hard", action="store_true", help="each family of hard matrices, beside random ones")
    parser.add_argument("--algorithm", help="to force")
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    parser.add_argument("--seconds", type=float, default=0.02, help="to spend timing each case")
    parser.add_argument("--commit", default=current_commit(), help="to record, where git cannot tell")
    parser.add_argument("--output", type=Path, help="is updated; for the default cases it is in results/")
    options, gpu = parser.parse_args(), vs.device("cuda:0")
    names, path, table = schur_cases.STATED, report.LATEST, report.stated_table
    if options.sweep:
        names, path, table = swept(), report.GENERAL_SWEEP, report.general_sweep_table
    elif options.hard:
        names, path, table = schur_cases.HARD, report.GENERAL_HARD, report.hard_table
    names = [name for name in options.cases or names if re.search(options.match, name)]
    with ThreadPoolExecutor(THREADS) as pool:
        jobs = {
            k: job for found in pool.map(lambda name: jobs_for(name, options.hard), names) for k, job in found.items()
        }
    records = measure(gpu, jobs, options.seconds, options.algorithm)

    versions, peer = {"vendorsolve": vs.__version__, **dict(gpu.components())}, options.sweep and Torch()
    for name, (case, inputs) in jobs.items():
        if peer and case.batch == 1:
            records[name]["peers"] = {
                "torch": peer.measure(case, options.seconds / 4, (peer.operations["geev"], [inputs["a"]]))
            }
            versions |= peer.versions
        elif not peer and name in schur_cases.STATED:
            records[name]["peers"] = {"stated": float(schur_cases.STATED[name][0])}
    results = {"device": versions.pop("GPU"), "versions": versions, "commit": options.commit, "cases": records}
    if output := options.output or (not (options.cases or options.algorithm) and path):
        report.save(report.with_recorded(results, output), output)
    print(table(results))
    return any("error" in record for record in records.values())


if __name__ == "__main__":
    sys.exit(main())

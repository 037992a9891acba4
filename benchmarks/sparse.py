"""Time sparse solves: factoring, solving for one right-hand side and refining, with the analysis done."""

import argparse
import re
import sys
import time
from pathlib import Path

import numpy as np

import vendorsolve as vs
from vendorsolve.verify import sparse_solves
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.samples import Sampler
from vendorsolve.verify.staging import Staged

from . import report
from .__main__ import current_commit
from .cases import DTYPES
from .sparse_cases import STATED, batch_of_values, matrix
from .timing import median_ms

JUDGED = 8  # systems of a batch, beside the `info` of all


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), 1000 * (time.perf_counter() - start)


def measure(device, analysis, inputs, seconds, algorithm=None):
    """A wrong answer has no time."""
    batch, dtype = len(inputs["b"]), inputs["b"].dtype
    plan, plan_ms = timed(vs.spsolve, device, dtype, analysis, 1, batch=batch, algorithm=algorithm)
    with Staged(device, plan, inputs) as staged:
        ms, outputs = median_ms(lambda: (staged.run(), device.wait(0)), seconds), staged.outputs()
    some = {name: array[:: -(-batch // JUDGED)] for name, array in (inputs | outputs).items()}
    residual = sparse_solves.judge(some, some, analysis)
    if outputs["info"].any() or residual > LIMIT:
        return {"algorithm": plan.algorithm, "error": f"wrong answer: residual {residual:.3g}"}
    sizes = {"workspace_bytes": plan.workspace_bytes, "fill": analysis.fill}
    return {"algorithm": plan.algorithm, "plan_ms": plan_ms, **sizes, "ms": ms, "residual": residual}


def peers_of(name, device, a, inputs):
    from scipy.sparse.linalg import splu

    if device.kind == "cpu":
        columns, [b, *_] = a.tocsc().astype(inputs["b"].dtype), inputs["b"]
        return {"scipy": len(inputs["b"]) * median_ms(lambda: splu(columns).solve(b), 0.1, 1)}
    return {"stated": float(STATED[name][0])} if name in STATED else {}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sparse", description=__doc__)
    parser.add_argument("cases", nargs="*", help='names such as "spsolve f32 64 cube9 lu" (default: all with a target)')
    parser.add_argument("--matrices", type=Path, help="the folder of Matrix Market files; without it, only grids run")
    parser.add_argument("--device", help='"cpu" is timed against SciPy (default: the first GPU)')
    parser.add_argument("--algorithm", help="to force")
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    parser.add_argument("--seconds", type=float, default=0.1, help="to spend timing each case")
    parser.add_argument("--commit", default=current_commit(), help="to record, where git cannot tell")
    parser.add_argument("--output", type=Path, help="is updated; for a GPU's default cases it is results/latest.json")
    options = parser.parse_args()
    device = vs.device(options.device)
    versions = {"vendorsolve": vs.__version__, **dict(device.components())}
    results = {"device": versions.pop("GPU", "cpu"), "versions": versions, "commit": options.commit, "cases": {}}
    vs.analyse([0, 2, 4], [0, 1, 0, 1], [0, 1, 1, 0])  # for its imports
    for name in options.cases or STATED:
        _, dtype, batch, file, kind = name.split()
        if not re.search(options.match, name) or (a := matrix(file, options.matrices)) is None:
            continue
        analysis, analysis_ms = timed(vs.analyse, a.indptr, a.indices, a.data, kind=kind)
        sampler = Sampler(np.dtype(DTYPES[dtype]), int(batch))
        inputs = {"values": batch_of_values(a, sampler.batch, sampler.dtype), "b": sampler.normal(analysis.n, 1)}
        record = measure(device, analysis, inputs, options.seconds, options.algorithm)
        results["cases"][name] = record | {"analysis_ms": analysis_ms, "peers": peers_of(name, device, a, inputs)}
    is_recorded = not (options.cases or options.algorithm or device.kind == "cpu")
    if output := options.output or (is_recorded and report.LATEST):
        report.save(report.with_recorded(results, output), output)
    print(report.sparse_table(results))
    return any("error" in record for record in results["cases"].values())


if __name__ == "__main__":
    sys.exit(main())

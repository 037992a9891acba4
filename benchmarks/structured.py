"""Time the banded, block-tridiagonal, indefinite and rank-revealing cases, with one right-hand side."""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

import vendorsolve as vs
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.ops.pivoted import pivoted_qr
from vendorsolve.verify import banded, orthogonal
from vendorsolve.verify.lu import judge_solve
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.samples import Sampler
from vendorsolve.verify.staging import Staged

from . import report
from .__main__ import current_commit
from .cases import STRUCTURED, STRUCTURED_WITHOUT_PEER, Case
from .timing import median_ms

THREADS, JUDGED = 12, 4  # matrices of a batch, beside the `info` of all


def stages_of(gpu, case, algorithm, is_general):
    """Each plan with its inputs, and the judge of the whole."""
    dtype, m, n, sampler = case.dtype, case.m, case.n, Sampler(case.dtype, case.batch)
    common = {"batch": case.batch, "source": "F"}
    chosen = common | {"algorithm": algorithm}
    if case.operation == "gbsv":
        stage = vs.gbsv(gpu, dtype, m, n, n, 1, **chosen, source_b="F"), banded.sample_gbsv(sampler, m, n, n, 1)
        return [stage], lambda given, got: banded.judge_gbsv(given, got, kl=n, ku=n)
    if case.operation == "pbsv":
        stage = vs.pbsv(gpu, dtype, m, n, 1, **chosen, source_b="F"), banded.sample_pbsv(sampler, m, n, 1)
        return [stage], banded.judge_pbsv
    if case.operation == "btsv":
        promise = {"positive_definite": not is_general}
        stage = (
            vs.btsv(gpu, dtype, m, n, 1, **chosen, order="C", **promise),
            banded.sample_btsv(sampler, m, n, 1, **promise),
        )
        return [stage], lambda given, got: banded.judge_btsv(given, got, **promise)
    if case.operation == "ldl_solve":
        plans = vs.sytrf(gpu, dtype, n, **common), vs.sytrs(gpu, dtype, n, 1, **chosen)
        return list(zip(plans, ({"a": sampler.hermitian(n)}, {"b": sampler.normal(n, 1)}), strict=True)), judge_solve
    if case.operation == "geqp3":

        def judge(given, got):
            return orthogonal.judge_qr({"a": np.take_along_axis(given["a"], got["perm"][:, None], 2)}, got)

        return [(pivoted_qr(gpu, dtype, m, n, **chosen), {"a": sampler.normal(m, n)})], judge
    stage = vs.pstrf(gpu, dtype, m, rank=n, batch=case.batch), {"a": sampler.definite(m)}
    return [stage], lambda given, got: OPERATIONS["pstrf"].judge(given, got, rank=n)


def timed(gpu, stages, seconds):
    """The time, and all the inputs and outputs."""
    with ExitStack() as stack:
        staged = [stack.enter_context(Staged(gpu, *stage)) for stage in stages]
        if len(staged) == 2:  # the solve reads the factors
            staged[1].addresses[1:-1] = staged[0].addresses[1:-1]
        ms = median_ms(lambda: ([each.run() for each in staged], gpu.wait(0)), seconds)
        outputs = {name: values for each in staged for name, values in each.outputs().items()}
    return ms, {name: values for _, inputs in stages for name, values in inputs.items()}, outputs


def record_of(name, stages, judge, ms, inputs, outputs):
    """A wrong answer has no time."""
    every = -(-Case.named(name).batch // JUDGED)
    residual = judge(*({key: values[::every] for key, values in side.items()} for side in (inputs, outputs)))
    record = {"algorithm": "+".join(plan.algorithm for plan, _ in stages), "peers": {}}
    if np.any(outputs.get("info", 0)) or residual > LIMIT:
        return record | {"error": f"wrong answer: residual {residual:.3g}"}
    record |= {"workspace_bytes": max(plan.workspace_bytes for plan, _ in stages), "ms": ms, "residual": residual}
    return record | {"peers": {"stated": float(STRUCTURED[name][0])} if name in STRUCTURED else {}}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.structured", description=__doc__)
    parser.add_argument("cases", nargs="*", help='such as "pbsv f32 9x500x3" or "btsv f64 2x99x8 general"')
    parser.add_argument("--algorithm", help="to force")
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    parser.add_argument("--seconds", type=float, default=0.02, help="to spend timing each case")
    parser.add_argument("--commit", default=current_commit(), help="to record, where git cannot tell")
    parser.add_argument("--output", type=Path, help="is updated; for the default cases it is results/latest.json")
    options, gpu = parser.parse_args(), vs.device("cuda:0")
    names = options.cases or [*STRUCTURED, *STRUCTURED_WITHOUT_PEER]
    names = [name for name in names if re.search(options.match, name)]

    def prepare(name):
        return stages_of(gpu, Case.named(name), options.algorithm, name.endswith("general"))

    with ThreadPoolExecutor(THREADS) as pool:
        prepared = list(pool.map(prepare, names))
        runs = [
            (name, *each, *timed(gpu, each[0], options.seconds)) for name, each in zip(names, prepared, strict=True)
        ]
        records = dict(zip(names, pool.map(lambda run: record_of(*run), runs), strict=True))
    versions = {"vendorsolve": vs.__version__, **dict(gpu.components())}
    results = {"device": versions.pop("GPU"), "versions": versions, "commit": options.commit, "cases": records}
    if output := options.output or (not (options.cases or options.algorithm) and report.LATEST):
        report.save(report.with_recorded(results, output), output)
    print(report.stated_table(results))
    return any("error" in record for record in records.values())


if __name__ == "__main__":
    sys.exit(main())

"""Each case through plans, on `int` addresses."""

import time
from contextlib import ExitStack

import numpy as np

import vendorsolve as vs
from vendorsolve.backends.cuda import driver
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.ops.sparse import poisson_sizes
from vendorsolve.verify import sparse
from vendorsolve.verify.lu import judge_solve
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.staging import Staged

from .cases import FUNCTIONS, SOLVES
from .timing import median_ms

MOST_CHECKED = 1021  # matrices of a batch, evenly spread, whose residuals are computed
SMALL_ORDER, GEMM_ORDER = 128, 4096


def make_plans(gpu, case):
    """Inputs are row-major and stay unchanged: the written one comes from `source`, and trsm reads `a` as it is."""
    if case.is_sparse:
        return [getattr(vs, case.operation)(gpu, case.dtype, *poisson_sizes(case.operation, case.m, case.n))]
    common = {"batch": case.batch, "source": "C"}
    common |= {"source_b": "C"} if "source_b" in case.first.defaults else {}
    if case.operation not in SOLVES:
        order = "C" if case.operation == "trsm" else "F"
        return [getattr(vs, case.operation)(gpu, case.dtype, *case.sizes, **common, order=order)]
    factor, solve = (getattr(vs, name) for name in SOLVES[case.operation])
    return [factor(gpu, case.dtype, *case.sizes, **common), solve(gpu, case.dtype, case.n, 1, **common)]


class Ours:
    def __init__(self):
        self.gpu = vs.device("cuda:0")
        self.versions = {"vendorsolve": vs.__version__, **dict(self.gpu.components())}
        self.rates = {}
        self.synchronize = driver.bindings().cuStreamSynchronize

    def prepare(self, case):
        if case.operation in FUNCTIONS:
            return None
        make_plans(self.gpu, case)  # compiles
        return case.inputs()

    def measure(self, case, seconds, inputs):
        if inputs is None:
            return None
        self.gpu.release()  # so that no case runs among the streams of an earlier one's strands
        make_plans(self.gpu, case)
        self.gpu.families.clear()  # or planning would only look its steps up
        start = time.perf_counter()
        plans = make_plans(self.gpu, case)
        record = {
            "algorithm": "+".join(plan.algorithm for plan in plans),
            "plan_ms": 1000 * (time.perf_counter() - start),
            "workspace_bytes": max(plan.workspace_bytes for plan in plans),
        }
        with ExitStack() as stack:
            stack.enter_context(self.gpu.driver.current())
            parts = [inputs] if len(plans) == 1 else [{"a": inputs["a"]}, {"b": inputs["b"]}]
            stages = [stack.enter_context(Staged(self.gpu, *pair)) for pair in zip(plans, parts, strict=True)]
            if len(stages) == 2:  # the solve reads the factors
                stages[1].addresses[1:-1] = stages[0].addresses[1:-1]

            if case.is_sparse:
                values, rows, cols, *dense = stages[0].addresses
                stages[0].plan, stages[0].addresses = plans[0].bind(rows=rows, cols=cols), [values, *dense]
            record["ms"] = self.time(stages, seconds)
            outputs = {name: values for stage in stages for name, values in stage.outputs().items()}
            if not case.is_sparse and (case.batch > 1 or case.m > SMALL_ORDER):
                record["copy_ms"] = self.copy_ms(next(iter(inputs.values())).nbytes, seconds)
                if case.flops:
                    record["limit_ms"] = max(record["copy_ms"], case.flops / self.flops_per_ms(case.dtype))
        record["flagged"] = int(np.count_nonzero(outputs.get("info", 0)))
        if case.batch == 1:
            return record, inputs, outputs
        checked = np.unique(np.linspace(0, case.batch - 1, MOST_CHECKED).astype(int))
        return record, *({name: values[checked] for name, values in side.items()} for side in (inputs, outputs))

    def time(self, stages, seconds):
        def run_and_wait():
            for stage in stages:
                stage.run()
            self.synchronize(0)

        return median_ms(run_and_wait, seconds)

    def flops_per_ms(self, dtype):
        """Of the vendor's large product, which is as fast as the card computes in that dtype."""
        if dtype not in self.rates:
            n, ones = GEMM_ORDER, np.ones((1, GEMM_ORDER, GEMM_ORDER), dtype)
            plan = vs.gemm(self.gpu, dtype, n, n, n, algorithm="batched")
            with Staged(self.gpu, plan, {"a": ones, "b": ones}) as staged:
                self.rates[dtype] = 2 * n**3 / self.time([staged], 0.02)
        return self.rates[dtype]

    def copy_ms(self, size, seconds):
        both = self.gpu.memory.allocate(2 * size)
        copy = driver.bindings().cuMemcpyDtoDAsync
        ms = median_ms(lambda: (copy(both, both + size, size, 0), self.synchronize(0)), seconds / 4)
        self.gpu.memory.free(both)
        return ms

    def finish(self, case, measured):
        if measured is None:
            return {}
        record, inputs, outputs = measured
        if case.is_sparse:
            record["residual"] = sparse.residual(case.operation, inputs, outputs)
        else:
            judge = judge_solve if case.operation in SOLVES else OPERATIONS[case.operation].judge
            record["residual"] = judge(inputs, outputs)
        if record.pop("flagged") or not record["residual"] <= LIMIT:
            return {"error": f"wrong answer: residual {record['residual']:.3g} n·eps", "algorithm": record["algorithm"]}
        return record

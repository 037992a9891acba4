"""The sparse direct solver on the cpu, by the loops of helpers/multifrontal.hpp."""

from functools import cache
from pathlib import Path

from ...algorithms.sparse import tables
from ...kernels import included
from ...planning.algorithm import Algorithm
from ...planning.direct import DIRECT_OPERATIONS, Direct
from ...planning.tasks import Task, bind
from ...planning.wrappers import one_by_one
from ...raw import cblas
from ...runtime.dtypes import INT32
from ...runtime.routines import family_of
from .recorder import FLOPS_PER_STRAND, OPENBLAS, CpuRecorder

BLOCK = 32  # pivots
FLOPS_PER_STORED = 20  # what an element of the factors costs in time


@cache
def _source() -> str:
    text = (Path(__file__).parent / "helpers" / "multifrontal.hpp").read_text(encoding="utf-8")
    return included(text) + text


def multifrontal(p: Direct, steps: CpuRecorder) -> None:
    s, gemm, largest = p.structure, family_of(cblas.gemm), int(p.structure.fronts.orders.max())
    strands = min(steps.cores, int(p.batch * (2 * s.terms + FLOPS_PER_STORED * s.length) / FLOPS_PER_STRAND))
    steps.fill(p.info)
    with one_by_one(p, steps, max(strands, 1), threaded=True) as p:
        steps.handle(OPENBLAS, "openblas")

        def room(**lengths: int) -> Task:
            return {name: steps.matrices(p.dtype, 1, length).address for name, length in lengths.items()}

        factors = p.factors or steps.matrices(p.dtype, 1, s.length)
        common: Task = {"tree": tables.tree(steps, s), "values": p.a.address, "factors": factors.address}
        if p.factorises:
            task: Task = {
                **common, "placements": tables.placements(steps, s), "length": s.length, "is_definite": s.is_definite,
                **room(updates=s.fronts.updates[1], square=largest**2, multipliers=largest * BLOCK),
                "places": steps.matrices(INT32, 1, largest).address, "info": p.info.address, "block": BLOCK,
                "gemm": gemm.address(gemm.routine(p.dtype), steps.library(gemm.library)),
            }  # fmt: skip
            steps.call_compiled("factor_fronts", p.dtype, bind(_source(), "Factorise", task), "multifrontal.hpp")
        if p.nrhs:
            task = {
                **common, "a": tables.system(steps, p), "nrhs": p.nrhs, "transposed": p.is_transposed, "b": p.b,
                "x": p.x, **room(y=s.n, residual=s.n, part=largest), "info": p.info.address,
            }  # fmt: skip
            steps.call_compiled("solve_fronts", p.dtype, bind(_source(), "Substitute", task), "multifrontal.hpp")


ALGORITHMS = dict.fromkeys(DIRECT_OPERATIONS, (Algorithm("multifrontal", multifrontal),))

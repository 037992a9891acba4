"""Tridiagonal solves on the CPU."""

from math import nan

from ...planning.algorithm import Algorithm
from ...planning.problems import Gtsv
from ...planning.views import ALL, View
from ...raw import lapack
from ...runtime.dtypes import INT32
from ...runtime.steps import Load
from .recorder import CpuRecorder


def _by_lapack(p: Gtsv, b: View, steps: CpuRecorder) -> None:
    m = p.a.rows
    diagonals = {"dl": p.dl.block(m - 1, 1, top=1), "d": p.a, "du": p.du.block(m - 1, 1)}
    copies = {name: steps.like(diagonal) for name, diagonal in diagonals.items()}  # LAPACK overwrites them
    for name, copy in copies.items():
        steps.copy(copy, diagonals[name])
    info, addresses = steps.matrices(INT32, 1, 1), {name: copy.address for name, copy in copies.items()}
    steps.lapack(lapack.gtsv, p.dtype, info, n=m, nrhs=b.cols, **addresses, b=b.address, ldb=b.ld)
    with steps.unless_zero(Load(info.address, 4)):  # at a zero pivot LAPACK stops, and leaves b finite
        steps.update(b, ALL, None, alpha=0, beta=nan, hermitian=False)


def gtsv(p: Gtsv, steps: CpuRecorder) -> None:
    with steps.each(p) as p, steps.writing(p.b, p.source) as b:
        has_sum = steps.matrices(INT32, 1, 1)
        with steps.scope():
            rows = steps.matrices(p.dtype, 1, p.a.rows, 2)
            steps.helper("solve_balanced", b, dl=p.dl, d=p.a, du=p.du, b=b, pivot_rows=rows, has_sum=has_sum)
        with steps.unless_zero(Load(has_sum.address, 4)):
            _by_lapack(p, b, steps)


ALGORITHMS = {"gtsv": (Algorithm("pivoting", gtsv),)}

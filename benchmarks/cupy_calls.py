"""Time single calls of CuPy's solvers before and after `install()`, and measure their peak memory."""

import argparse
import itertools
import json
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np
import scipy.sparse

import vendorsolve as vs

from . import calls, report
from .checks import disagreement
from .dropin import TURNS, Cupy, add_recording_options, recorded

SHAPES = [*calls.SHAPES, ("f64", 1, 2048, 2048), ("f32", 1, 4096, 4096)]
WARMED_SIZE = 400**2
QUICK_MS, LONG_STOCK_MS = 20, 1500  # of stock's run: below the first, several turns; above the second, no other run
# Stock's sparse solves are partly the host's, and drift by a tenth, so they get more turns: up to so many, or to so
# many milliseconds at one run each. A turn is longer too, since the first few calls after `install()` are slow.
SPARSE_TURNS, SPARSE_MS, SPARSE_PATIENCE = 61, 1200, 8
GRIDS = 3, 10, 30, 70, 150  # the sides of the sparse systems' meshes


def dense_calls(a, b):
    import cupy
    import cupyx.scipy.linalg as more

    la, tall, small = cupy.linalg, b if b.shape[-2] >= b.shape[-1] else b.mT.copy(), a / a.shape[-1]
    factor = la.cholesky(a)
    found = {
        "cholesky": lambda: la.cholesky(a), "solve": lambda: la.solve(a, b), "inv": lambda: la.inv(a),
        "det": lambda: la.det(a), "slogdet": lambda: la.slogdet(a), "qr": lambda: la.qr(b),
        "solve_triangular": lambda: more.solve_triangular(factor, b, lower=True), "eigh": lambda: la.eigh(a),
        "eigvalsh": lambda: la.eigvalsh(a), "svd": lambda: la.svd(b, False), "pinv": lambda: la.pinv(b),
        "svdvals": lambda: la.svd(b, compute_uv=False),
    }  # fmt: skip
    if a.size <= 384**2 and a.size <= 64 * a.shape[-1] ** 2:  # CuPy's takes long, for each matrix
        found["eig"] = lambda: la.eig(a)
    if a.ndim > 2:
        return found
    factors = more.lu_factor(a)
    return found | {
        "lstsq": lambda: la.lstsq(tall, tall[:, :1]), "lu_factor": lambda: more.lu_factor(a), "lu": lambda: more.lu(a),
        "lu_solve": lambda: more.lu_solve(factors, b), "expm": lambda: more.expm(small),
    }  # fmt: skip


def changing_patterns(a):
    """`a` with two more entries, which are 0, in more places than are remembered."""
    places = np.argwhere(a[:9, :9].toarray() == 0)[:18]
    for pair in itertools.combinations(places, 2):
        rows, cols = np.hstack([a.tocoo().coords, np.transpose(pair)])
        yield scipy.sparse.csr_matrix((np.append(a.data, [0, 0]), (rows, cols)))


class Changing(Cupy):
    """Each side goes through the matrices by itself, so that ours does not meet one again soon."""

    def __init__(self, solve, matrices):
        super().__init__(lambda: solve(next(self._cycles[0])))
        self._cycles = [itertools.cycle(matrices), itertools.cycle(matrices)]

    @contextmanager
    def installed(self):
        self._cycles.reverse()
        with super().installed():
            yield
        self._cycles.reverse()


def sparse_sides(side):
    """Of convection and diffusion on a square."""
    import cupy
    import cupyx.scipy.sparse.linalg as solvers
    from cupyx.scipy.sparse import csr_matrix

    line = scipy.sparse.diags([-1.2, 2.1, -0.8], [-1, 0, 1], (side, side))
    mesh, b = scipy.sparse.kronsum(line, line, "csr"), cupy.asarray(np.cos(np.arange(side**2)))
    a, *others = matrices = list(map(csr_matrix, [mesh, *changing_patterns(mesh)]))
    for each in matrices:
        each.sum_duplicates()  # or the side that meets it first would
    for name, solve in {"spsolve": lambda a: solvers.spsolve(a, b), "splu": lambda a: solvers.splu(a).solve(b)}.items():
        yield name, Cupy(partial(solve, a)), b[:, None]
        yield f"{name} new", Changing(solve, others), b[:, None]


def cases():
    """By name: the two sides, and their operands."""
    import cupy

    for shape in SHAPES:
        given = list(map(cupy.asarray, calls.operands(*shape)))
        for name, call in dense_calls(*given).items():
            yield "cupy {} {} {}x{}x{}".format(name, *shape), Cupy(call), given
    for side in GRIDS:
        yield from ((f"cupy {name} f64 {side**2}", sides, [b, b]) for name, sides, b in sparse_sides(side))


def as_tensors(results):
    """CuPy would compile a kernel for each step of a comparison."""
    import torch

    return [torch.from_dlpack(each) for each in (results if isinstance(results, tuple | list) else [results])]


def measure(name, sides, given, seconds):
    """A wrong answer has no time."""
    with sides.installed():
        vs.cupy.sparse.PATTERNS.forget()
        for _ in range(2):  # a sparse pattern is analysed at its second call
            sides.ours()
        ours, ms, peak = sides.traced()
    stock, stock_ms, stock_peak = sides.traced()
    if (distance := disagreement(name.split()[1], *map(as_tensors, (ours, stock)), *as_tensors(given))) > 1:
        return {"error": f"wrong answer: {distance:.3g} times as far from stock as is allowed"}
    del ours, stock
    if name.split()[1] in ("spsolve", "splu"):
        turns = max(TURNS, min(SPARSE_TURNS, int(SPARSE_MS / stock_ms)))
        ms, stock_ms = sides.times(SPARSE_PATIENCE * seconds, turns)
    elif ms < calls.LONG_MS and stock_ms < LONG_STOCK_MS:
        ms, stock_ms = sides.times(seconds, TURNS if stock_ms < QUICK_MS else 1)
    elif stock_ms < LONG_STOCK_MS:
        stock_ms = sides.traced()[1]  # the first may have compiled
    return {"ms": ms, "peers": {"stock": stock_ms}, "peaks": {"ours": peak, "stock": stock_peak}}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cupy_calls", description=__doc__)
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    add_recording_options(parser, seconds=0.004)
    options = parser.parse_args()
    every = {name: (sides, given) for name, sides, given in cases() if re.search(options.match, name)}
    with vs.cupy.install(), ThreadPoolExecutor(calls.THREADS) as pool:  # kernels compile side by side
        list(pool.map(lambda case: case[0].ours() is None, every.values()))
    with ThreadPoolExecutor(calls.THREADS) as pool:  # and so do CuPy's, which the small cases all meet
        list(pool.map(lambda case: case[1][0].size > WARMED_SIZE or case[0].stock() is None, every.values()))
    records = {}
    for name, case in every.items():
        records[name] = measure(name, *case, options.seconds)
        print(json.dumps({name: records[name]}), file=sys.stderr)
    results = recorded(records, options, report.CUPY_CALLS, is_subset=options.match)
    print(report.cupy_table(results))
    return any("error" in record for record in records.values())


if __name__ == "__main__":
    sys.exit(main())

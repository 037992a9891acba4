"""Time single calls of PyTorch's and JAX's solvers before and after `install()`, from the smallest to the largest."""

import argparse
import re
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from . import report
from .__main__ import current_commit
from .cases import DTYPES
from .dropin import Jax, Torch, versions

THREADS = 12
# A dtype, a batch, an order, and the other side: of right-hand sides, or of a matrix that need not be square.
SHAPES = [
    ("f32", 1, 3, 3), ("f32", 1, 16, 1), ("c64", 1, 48, 48), ("f32", 1, 200, 200), ("f64", 1, 200, 1),
    ("f32", 1, 1024, 1024), ("f64", 1, 1024, 16), ("f32", 64, 8, 8), ("f32", 4096, 6, 1), ("f64", 16, 100, 100),
    ("f32", 4, 384, 32), ("f32", 1, 16, 20000), ("f64", 1, 1024, 1), ("f32", 1, 384, 384), ("c128", 1, 256, 256),
    ("f32", 1, 64, 1000), ("c128", 1, 3000, 1), ("c64", 1, 1536, 1536), ("f32", 1, 2, 100000),
]  # fmt: skip
JAX_SHAPES = SHAPES[1:14:2]


def operands(dtype, batch, n, k):
    """`a` is Hermitian and positive definite, and so are its triangles' diagonals; `b` is n × k."""
    random, leading = np.random.default_rng(0), (batch,) * (batch > 1)
    a, b = (random.standard_normal((*leading, n, width, 2)) @ [1, 1j] for width in (n, k))
    a = a + a.conj().mT + 9 * n**0.5 * np.eye(n)
    return [(x if dtype[0] == "c" else x.real).astype(DTYPES[dtype]) for x in (a, b)]


def torch_calls(a, b):
    import torch

    la, tall = torch.linalg, b if b.shape[-2] >= b.shape[-1] else b.mT.contiguous()
    small = a / a.shape[-1]
    factor, (lu, piv), (reflectors, tau) = la.cholesky(a), la.lu_factor(a), torch.geqrf(tall)
    return {
        "cholesky_ex": lambda: la.cholesky_ex(a), "cholesky": lambda: la.cholesky(a),
        "cholesky_solve": lambda: torch.cholesky_solve(b, factor),
        "cholesky_inverse": lambda: torch.cholesky_inverse(factor), "lu_factor_ex": lambda: la.lu_factor_ex(a),
        "lu_solve": lambda: la.lu_solve(lu, piv, b), "solve_ex": lambda: la.solve_ex(a, b),
        "solve_ex right": lambda: la.solve_ex(a, b.mT, left=False), "inv_ex": lambda: la.inv_ex(a),
        "det": lambda: la.det(a), "slogdet": lambda: la.slogdet(a),
        "solve_triangular": lambda: la.solve_triangular(factor, b, upper=False),
        "solve_triangular adjoint": lambda: la.solve_triangular(factor.mH, b, upper=True),
        "solve_triangular right": lambda: la.solve_triangular(factor, b.mT, upper=False, left=False),
        "triangular_solve": lambda: torch.triangular_solve(b, a), "qr": lambda: la.qr(b),
        "geqrf": lambda: torch.geqrf(b), "householder_product": lambda: la.householder_product(reflectors, tau),
        "ormqr": lambda: torch.ormqr(reflectors, tau, tall), "lstsq": lambda: la.lstsq(tall, tall[..., :1]),
        "eigh": lambda: la.eigh(a), "eigvalsh": lambda: la.eigvalsh(a), "svd": lambda: la.svd(b, full_matrices=False),
        "svdvals": lambda: la.svdvals(b), "pinv": lambda: la.pinv(b), "matrix_exp": lambda: la.matrix_exp(small),
        **({"qr tall": lambda: la.qr(tall), "geqrf tall": lambda: torch.geqrf(tall)} if tall is not b else {}),
        **({"eig": lambda: la.eig(a)} if a.numel() <= 200**2 else {}),
    }  # fmt: skip


def jax_calls():
    import jax

    la = jax.numpy.linalg
    return {
        "cholesky": lambda a, b: la.cholesky(a), "solve": la.solve, "slogdet": lambda a, b: la.slogdet(a),
        "solve_triangular": jax.scipy.linalg.solve_triangular, "qr": lambda a, b: la.qr(b),
        "eigh": lambda a, b: la.eigh(a), "svd": lambda a, b: la.svd(b, full_matrices=False),
    }  # fmt: skip


def cases(pattern):
    import jax
    import torch

    found = {}
    for shape in SHAPES:
        arrays, label = operands(*shape), "{} {}x{}x{}".format(*shape)
        for name, call in torch_calls(*(torch.from_numpy(x).cuda() for x in arrays)).items():
            found[f"torch {name} {label}"] = partial(Torch, call, "cuda")
        for name, call in jax_calls().items() if shape in JAX_SHAPES else ():
            found[f"jax {name} {label}"] = partial(Jax, call, list(map(jax.numpy.asarray, arrays)), "cuda")
    return {name: make() for name, make in found.items() if re.search(pattern, name)}


def main():
    import jax

    parser = argparse.ArgumentParser(prog="python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    parser.add_argument("--seconds", type=float, default=0.004, help="for each of a side's turns")
    parser.add_argument("--commit", default=current_commit(), help="to record, where git cannot tell")
    parser.add_argument("--output", type=Path, help="a whole run defaults to results/")
    options = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    every, records = cases(options.match), {}
    with Torch(None, "cuda").installed(), ThreadPoolExecutor(THREADS) as pool:  # kernels compile side by side
        list(pool.map(lambda sides: sides.ours(), every.values()))
    for name, sides in every.items():
        ours, stock = sides.times(options.seconds)
        records[name] = {"ms": ours, "peers": {"stock": stock}}
    results = versions() | {"commit": options.commit, "cases": records}
    if output := options.output or (not options.match and report.CALLS):
        report.save(results, output)
    print(report.calls_table(results))
    print(f"The geometric mean is {statistics.geometric_mean(report.speedups(results).values()):.2f}.")


if __name__ == "__main__":
    main()

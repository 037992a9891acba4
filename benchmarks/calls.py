"""Time single calls of PyTorch's and JAX's solvers before and after `install()`, from the smallest to the largest."""

import argparse
import re
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf

import numpy as np

import vendorsolve as vs

from . import report
from .cases import DTYPES
from .checks import disagreement
from .dropin import TURNS, Jax, Torch, add_recording_options, recorded

THREADS = 12
# A dtype, a batch, an order, and the other side: of right-hand sides, or of a matrix that need not be square.
SHAPES = [
    ("f32", 1, 3, 3), ("f32", 1, 16, 1), ("c64", 1, 48, 48), ("f32", 1, 200, 200), ("f64", 1, 200, 1),
    ("f32", 1, 1024, 1024), ("f64", 1, 1024, 16), ("f32", 64, 8, 8), ("f32", 4096, 6, 1), ("f64", 16, 100, 100),
    ("f32", 4, 384, 32), ("f32", 1, 16, 20000), ("f64", 1, 1024, 1), ("f32", 1, 384, 384), ("c128", 1, 256, 256),
    ("f32", 1, 64, 1000), ("c128", 1, 3000, 1), ("c64", 1, 1536, 1536), ("f32", 1, 2, 100000),
]  # fmt: skip
JAX_SHAPES = SHAPES[1:14:2]
# With --large. Stock's SVD takes minutes past 4096, and its general eigenvalues past 2048.
LARGE_SHAPES = [(dtype, 1, n, n) for dtype in ("f32", "f64") for n in (4096, 5120, 8192, 16384)] + [
    ("c64", 1, 2048, 2048), ("c128", 1, 2048, 2048), ("c64", 1, 6144, 6144), ("c128", 1, 4096, 4096),
    ("f32", 1, 6144, 1), ("f64", 1, 10240, 1), ("f32", 1, 11000, 1),
]  # fmt: skip
LARGE_JAX_SHAPES = [("f32", 1, 5120, 5120), ("f64", 1, 8192, 8192)]
LARGEST = {"svd": 4096, "svdvals": 4096, "pinv": 4096, "eig": 2048}
LONG_MS = 150  # a call that takes longer is timed once


def operands(dtype, batch, n, k):
    """`a` is Hermitian and positive definite, and so are its triangles' diagonals; `b` is n × k."""
    random, leading = np.random.default_rng(0), (batch,) * (batch > 1)
    a, b = (random.standard_normal((*leading, n, width, 2)) @ [1, 1j] for width in (n, k))
    a = a + a.conj().mT + 9 * n**0.5 * np.eye(n)
    return [(x if dtype[0] == "c" else x.real).astype(DTYPES[dtype]) for x in (a, b)]


def large_operands(dtype, batch, n, k):
    """As `operands`, but made on the card."""
    import torch

    torch.manual_seed(0)
    a, b = (torch.randn(n, width, dtype=getattr(torch, DTYPES[dtype]), device="cuda") for width in (n, k))
    a = a + a.mH
    a.diagonal().add_(9 * n**0.5)
    return a, b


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
        **({"eig": lambda: la.eig(a)} if a.numel() <= 200**2 or a.shape[-1] == LARGEST["eig"] else {}),
    }  # fmt: skip


def jax_calls():
    import jax

    la = jax.numpy.linalg
    return {
        "cholesky": lambda a, b: la.cholesky(a), "solve": la.solve, "slogdet": lambda a, b: la.slogdet(a),
        "solve_triangular": jax.scipy.linalg.solve_triangular, "qr": lambda a, b: la.qr(b),
        "eigh": lambda a, b: la.eigh(a), "svd": lambda a, b: la.svd(b, full_matrices=False),
    }  # fmt: skip


def cases(shape, pattern, is_large):
    """By name: the two sides, and their operands."""
    import jax
    import torch

    arrays, label = large_operands(*shape) if is_large else operands(*shape), "{} {}x{}x{}".format(*shape)
    tensors = [torch.as_tensor(x, device="cuda") for x in arrays]
    found = {
        f"torch {name} {label}": (partial(Torch, call, "cuda"), tensors) for name, call in torch_calls(*tensors).items()
    }
    if shape in (LARGE_JAX_SHAPES if is_large else JAX_SHAPES):
        given = list(map(jax.dlpack.from_dlpack, tensors))
        found |= {
            f"jax {name} {label}": (partial(Jax, call, given, "cuda"), given) for name, call in jax_calls().items()
        }
    return {
        name: (make(), given)
        for name, (make, given) in found.items()
        if re.search(pattern, name) and min(shape[2:]) <= LARGEST.get(name.split()[1], inf)
    }


def passed_on():
    """PyTorch's calls so far. One that is passed on only times stock against itself."""
    return sum(calls.passed_on for calls in vs.torch.calls().values())


def measure(name, sides, given, seconds, turns):
    """A wrong answer has no time."""
    import jax

    before = passed_on()
    (ours, ms), (stock, stock_ms) = sides.once()
    with jax.default_matmul_precision("highest"):
        distance = disagreement(name.split()[1], ours, stock, *given)
    if distance > 1:
        return {"error": f"wrong answer: {distance:.3g} times as far from stock as is allowed"}
    del ours, stock
    if min(ms, stock_ms) < LONG_MS:
        ms, stock_ms = sides.times(seconds, turns)
    return {"ms": ms, "peers": {"stock": stock_ms}} | ({"is_passed_on": True} if passed_on() > before else {})


def main():
    import jax
    import torch

    parser = argparse.ArgumentParser(prog="python -m benchmarks.calls", description=__doc__)
    parser.add_argument("--large", action="store_true", help="single matrices of orders 2048 to 16384 instead")
    parser.add_argument("--match", default="", help="only the cases in whose name this regular expression is found")
    add_recording_options(parser, seconds=0.004)
    options, records = parser.parse_args(), {}
    jax.config.update("jax_enable_x64", True)
    for shapes in [[shape] for shape in LARGE_SHAPES] if options.large else [SHAPES]:
        every = {name: case for shape in shapes for name, case in cases(shape, options.match, options.large).items()}
        if not options.large:  # kernels compile side by side
            with Torch(None, "cuda").installed(), ThreadPoolExecutor(THREADS) as pool:
                list(pool.map(lambda case: case[0].ours() is None, every.values()))
        for name, case in every.items():
            records[name] = measure(name, *case, options.seconds, 1 if options.large else TURNS)
            if options.large:  # which takes minutes
                print(name, records[name], file=sys.stderr)
        del every
        torch.cuda.empty_cache()
    results = recorded(records, options, report.LARGE_CALLS if options.large else report.CALLS, is_subset=options.match)
    print(report.calls_table(results))
    print(f"The geometric mean is {statistics.geometric_mean(report.speedups(results).values()):.2f}.")
    return any("error" in record for record in records.values())


if __name__ == "__main__":
    sys.exit(main())

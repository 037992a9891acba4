"""Sparse matrices with the patterns and the numbers that trouble a direct solver, and a judge that is SciPy alone."""

import numpy as np
import scipy.sparse as sp

import vendorsolve as vs
from benchmarks.sparse_cases import grid

KINDS = ["lu", "cholesky", "ldl"]


def normal(dtype, *shape, seed=0):
    parts = np.random.default_rng(seed).standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def on_pattern(pattern, dtype, kind="lu", seed=0):
    """It needs no pivoting: its diagonal dominates, and for "ldl" has both signs."""
    a = sp.csr_array(pattern, dtype=np.promote_types(dtype, float), copy=True)
    a.data = normal(a.dtype, a.nnz, seed=seed)
    a = a if kind == "lu" else a + a.conj().T
    signs = (-1) ** np.arange(a.shape[0]) if kind == "ldl" else 1
    return sp.csr_array(a + sp.diags_array(signs * (2 * abs(a).sum(1) + 1)), dtype=dtype)


def scattered(n, each, seed=0):
    return sp.random_array((n, n), density=min(each / n, 1), rng=seed, format="csr")


def arrow(n):
    a = sp.eye_array(n, format="lil")
    a[0, :] = a[:, 0] = 1
    return a.tocsr()


def shuffled(a, seed=0):
    return a[np.random.default_rng(seed).permutation(a.shape[0])]


def saddle(n, dtype, seed=0):
    """A KKT matrix, with zeros on a third of its diagonal."""
    h, j = on_pattern(scattered(n, 2, seed), dtype, "cholesky", seed), on_pattern(scattered(n, 2, seed + 1), dtype)
    return sp.block_array([[h, j[: n // 2].conj().T], [j[: n // 2], None]], format="csr")


def untidy(a, seed=0):
    """Each entry in two halves, with stored zeros, in no order within a row."""
    a, random, n = a.tocoo(), np.random.default_rng(seed), a.shape[0]
    rows, cols = (np.concatenate([each, each, random.integers(0, n, n)]) for each in a.coords)
    values = np.concatenate([a.data / 2, a.data / 2, np.zeros(n, a.dtype)])
    order = np.lexsort((random.random(len(rows)), rows))
    return sp.csr_array((values[order], cols[order], np.searchsorted(rows[order], np.arange(n + 1))), a.shape)


def graded(a, decades, is_hermitian=False):
    rows, cols = 10 ** np.random.default_rng(0).uniform(-decades, decades, (2, a.shape[0]))
    return sp.csr_array(sp.diags_array(rows) @ a @ sp.diags_array(rows if is_hermitian else cols), dtype=a.dtype)


def families(dtype, kind):
    """Among them are fronts of several tiles, and one with more children than a front may have."""
    patterns = {
        "one": sp.eye_array(1), "diagonal": sp.eye_array(70), "grid": grid(12, 2), "arrow": arrow(400),
        "components": sp.block_diag([grid(3, 2)] * 12),
        "cliques": sp.kron(arrow(3), np.ones((67, 67))) if kind != "ldl" else np.ones((65, 65)),
    }  # fmt: skip
    named = {name: on_pattern(pattern, dtype, kind) for name, pattern in patterns.items()}
    tiny = float(np.finfo(dtype).smallest_normal)
    named |= {
        "untidy": untidy(named["grid"]),
        "graded": graded(named["grid"], -np.log10(tiny) / 3, kind != "lu"),
        "tiny": named["components"] * tiny**0.5 * (tiny**0.5 * 4),
    }
    if kind != "cholesky":
        named["saddle"] = saddle(60, dtype)
    if kind == "lu":
        named["shuffled"] = shuffled(named["grid"])
        named["no dominance"] = sp.csr_array(on_pattern(scattered(90, 12), dtype).multiply(1 - np.eye(90) * 0.999))
    return {name: sp.csr_array((a.data.astype(dtype), a.indices, a.indptr), a.shape) for name, a in named.items()}


def analysed(a, kind="lu", **options):
    return vs.analyse(a.indptr, a.indices, a.data, kind=kind, **options)


def with_values(a, values):
    return sp.csr_array((values, a.indices, a.indptr), a.shape, copy=True)


def backward_error(a, x, b, trans="N"):
    """In eps, row by row."""
    eps, a = np.finfo(x.dtype).eps, sp.csr_array(a, dtype=np.promote_types(x.dtype, float), copy=True)
    a = a if trans == "N" else a.T if trans == "T" else a.conj().T
    x, b = x.reshape(len(x), -1), b.reshape(len(b), -1)
    with np.errstate(over="ignore"):
        residual, size = np.abs(a @ x - b), np.outer(abs(a).sum(1), np.abs(x).max(0)) + np.abs(b)
    return np.nan_to_num((residual / np.where(residual == 0, 1, size)).max() / eps, nan=np.inf)

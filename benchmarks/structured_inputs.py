"""The inputs of the banded, block-tridiagonal and indefinite solves, cut from a batch of dense matrices."""

import numpy as np
import scipy.linalg

OPERATIONS = "gbtrf", "gbtrs", "gbsv", "pbtrf", "pbtrs", "pbsv", "btsv", "sytrs"


def band_storage(a, kl, ku, fill=0):
    n = a.shape[-1]
    ab = np.zeros((len(a), fill + kl + ku + 1, n), a.dtype)
    for below in range(-min(ku, n - 1), min(kl, n - 1) + 1):
        ab[:, fill + ku + below, max(-below, 0) : n - max(below, 0)] = np.diagonal(a, -below, 1, 2)
    return ab


def stacked_blocks(a, size):
    blocks = a.shape[-1] // size
    parts, own = a.reshape(len(a), blocks, size, blocks, size).swapaxes(2, 3), np.arange(blocks)
    places = {"lower": (own[1:], own[:-1]), "diagonal": (own, own), "upper": (own[:-1], own[1:])}
    return {name: parts[:, i, j].reshape(len(a), -1, size) for name, (i, j) in places.items()}


def _factors(routine, arrays, *arguments, **options):
    [function] = scipy.linalg.get_lapack_funcs([routine], [arrays])
    return [np.array(parts) for parts in zip(*(function(x, *arguments, **options) for x in arrays), strict=True)]


def inputs_of(operation, a, x, sizes):
    """Which matrices are kept, and their inputs. A solve leaves out those that are singular."""
    offsets = np.subtract.outer(*[np.arange(a.shape[-1])] * 2)
    if operation.startswith("pb"):  # this taper keeps a matrix positive definite
        a = (a * np.maximum(1 - np.abs(offsets) / (sizes[1] + 1), 0)).astype(a.dtype)
    elif operation.startswith("gb"):
        a = a * ((offsets <= sizes[1]) & (-offsets <= sizes[2]))
    elif operation == "btsv":
        a = a * (np.abs(np.subtract.outer(*[np.arange(a.shape[-1]) // sizes[1]] * 2)) <= 1)
    kept = np.ones(len(a), bool)
    if not operation.startswith("pb") and operation != "gbtrf":
        s = np.linalg.svd(a.astype(complex), compute_uv=False)
        kept = s[:, -1] > s[:, 0] * np.finfo(a.dtype).eps * 10
    a, inputs = a[kept], {} if operation.endswith("trf") else {"b": a[kept] @ x[kept]}
    if operation == "btsv":
        return kept, stacked_blocks(a, sizes[1]) | inputs
    if operation == "sytrs":
        packed, ipiv, _ = _factors("hetrf" if np.iscomplexobj(a) else "sytrf", a, lower=True)
        return kept, {"a": packed, "ipiv": ipiv} | inputs
    ab = band_storage(a, sizes[1], sizes[2], sizes[1]) if operation.startswith("gb") else band_storage(a, sizes[1], 0)
    if operation == "gbtrs":
        ab, piv, _ = _factors("gbtrf", ab, *sizes[1:3])
        inputs["ipiv"] = piv + 1
    elif operation == "pbtrs":
        ab, _ = _factors("pbtrf", ab, lower=True)
    return kept, {"ab": ab} | inputs

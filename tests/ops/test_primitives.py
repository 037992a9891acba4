"""The operations that only `install()` needs."""

import numpy as np
import pytest

from vendorsolve.ops.primitives import cholesky_update, permutation, spoil
from vendorsolve.verify.residuals import LIMIT

from ..running import run


@pytest.mark.parametrize(("m", "k"), [(1, 1), (70, 33)])
def test_swaps_become_a_permutation(device, m, k):
    ipiv = np.random.default_rng(0).integers(-2, m + 2, (3, k), np.int32)  # a row that does not exist is skipped
    expected = np.tile(np.arange(m), (3, 1))
    for rows, swaps in zip(expected, ipiv, strict=True):
        for row, other in enumerate(swaps):
            if 0 <= other < m:
                rows[[row, other]] = rows[[other, row]]
    got = run(device, permutation(device, "float32", m, k, batch=3), {"ipiv": ipiv})["rows"]
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize(
    ("part", "dtype", "stored"),
    [("diagonal", "float32", "f"), ("real values", "complex64", "f"), ("complex values", "float32", "F")],
)
def test_only_a_failed_matrix_is_spoilt(device, part, dtype, stored):
    a = np.ones((3, 5, 5) if part == "diagonal" else (3, 5), stored)
    expected, failed = a.copy(), np.array([2, 0, -1], np.int32)
    expected[::2] = np.where(np.eye(5) if part == "diagonal" else True, np.nan, 1)
    got = run(device, spoil(device, dtype, 5, part=part, batch=3), {"a": a, "failed": failed})["a"]
    np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"n": 257}, {"n": 600})
@pytest.mark.parametrize("n", [1, 33, 64, 65, 257, 600])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_cholesky_update(device, dtype, n):
    """Plain, graded, of low rank, zero, huge, tiny, and with nothing to add. Each column has its own error."""
    random, limits = np.random.default_rng(n), np.finfo(dtype)
    r, w = np.triu(random.standard_normal((7, n, n))), random.standard_normal((7, n))
    r[:, range(n), range(n)] = abs(r[:, range(n), range(n)])
    r[2, n // 3 :] = r[3] = w[6] = 0
    scales = np.ones((7, n))
    scales[1], scales[4], scales[5] = np.logspace(0, -20, n), float(limits.max) ** 0.8, float(limits.tiny) ** 0.8
    given = {"a": (r * scales[:, None]).astype(dtype), "w": (w * scales).astype(dtype)}
    got = run(device, cholesky_update(device, dtype, n, batch=7, order="C"), given)["a"]
    assert not np.tril(got, -1).any() and (got.diagonal(0, 1, 2) >= 0).all()
    np.testing.assert_array_equal(got[6], given["a"][6])
    got, expected = got / scales[:, None], r.mT @ r + w[..., None] * w[:, None]
    sizes = np.sqrt(expected.diagonal(0, 1, 2))
    assert (abs(got.mT @ got - expected) <= LIMIT * limits.eps * sizes[..., None] * sizes[:, None]).all()

"""The residuals that every other test leans on can fail."""

import numpy as np
import pytest
import scipy.linalg

from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.residuals import LIMIT

from .ops.test_conformance import SIZES, middling
from .running import destroyed, sample, solved


@pytest.mark.parametrize("spoil", [lambda x: x * 1.001, lambda x: x * float("nan")])
@pytest.mark.parametrize("operation", SIZES)
def test_one_wrong_element_in_any_output_shows(cpu, operation, spoil):
    sizes = middling(operation)
    inputs, widths = sample(operation, "complex128", sizes), OPERATIONS[operation].widths(sizes)
    _, outputs = solved(cpu, operation, inputs, sizes)[0]
    for name in outputs.keys() - {"info", "ipiv", "jpvt", "piv", "rank"} - destroyed(operation, "complex128", sizes):
        row = sum(widths.values()) if name == "ab" else 0  # the first rows of LU's storage are outside the matrix there
        wrong, place = outputs[name].copy(), (2, row, 0)[: outputs[name].ndim]
        wrong[place] = spoil(wrong[place])
        assert OPERATIONS[operation].judge(inputs, outputs | {name: wrong}, **widths) > LIMIT, name


def in_tf32(a):
    return (np.ascontiguousarray(a).view(np.uint32) + 0x1000 & 0xFFFFE000).view(np.float32)


def ratio(operation, inputs, outputs):
    return OPERATIONS[operation].judge(*({k: v[None] for k, v in side.items()} for side in (inputs, outputs)))


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.mark.parametrize("shape", [(262_144, 16), (600, 600), (8, 100_000), (3, 3)], ids=str)
def test_a_halved_factor_or_one_in_tf32_fails_at_any_shape(shape):
    a = normal(*shape)
    (q, r), (u, s, vh) = np.linalg.qr(a), np.linalg.svd(a, full_matrices=False)
    assert max(ratio("qr", {"a": a}, {"q": q, "r": r}), ratio("gesvd", {"a": a}, {"u": u, "s": s, "vh": vh})) <= LIMIT
    for wrong in ({"q": q, "r": r / 2}, {"q": in_tf32(q), "r": r}, {"r": r / 2})[: 2 + (len(a) > 8)]:
        assert ratio("qr", {"a": a}, wrong) > LIMIT
    for wrong in ({"u": in_tf32(u), "s": s, "vh": in_tf32(vh)}, {"s": s * 1.001}):
        assert ratio("gesvd", {"a": a}, wrong) > LIMIT


@pytest.mark.parametrize(("m", "n", "k"), [(4, 4, 4), (500, 500, 500), (8, 8, 200_000), (100_000, 4, 8)])
def test_a_product_in_tf32_fails_at_any_shape(m, n, k):
    a, b = normal(m, k), normal(k, n)
    inputs = {"a": a, "b": b}
    assert ratio("gemm", inputs, {"c": a @ b}) <= LIMIT < ratio("gemm", inputs, {"c": in_tf32(a) @ in_tf32(b)})


def test_a_solve_with_a_matrix_in_tf32_fails():
    a, b = normal(1000, 1000), normal(1000, 2)
    definite = a @ a.T + 100 * np.eye(1000, dtype=np.float32)
    for rounded in (np.asarray, in_tf32):
        factors, pivots = scipy.linalg.lu_factor(rounded(a))
        solved = {"a": scipy.linalg.lu_factor(a)[0], "ipiv": scipy.linalg.lu_factor(a)[1] + 1}
        ratios = [
            ratio("getrf", {"a": a}, {"a": factors, "ipiv": pivots + 1}),
            ratio("gesv", {"a": a, "b": b}, solved | {"b": scipy.linalg.lu_solve((factors, pivots), b)}),
            ratio("potrf", {"a": definite}, {"a": rounded(np.linalg.cholesky(definite))}),
        ]
        assert [each > LIMIT for each in ratios] == [rounded is in_tf32] * 3, ratios


def test_a_wrong_fit_to_many_rows_fails():
    a, b = normal(262_144, 8), normal(262_144, 1)
    x, rank = scipy.linalg.lstsq(a, b)[0], np.int32(8)
    assert ratio("lstsq", {"a": a, "b": b}, {"x": x, "rank": rank}) <= LIMIT
    assert ratio("lstsq", {"a": a, "b": b}, {"x": x * 1.01, "rank": rank}) > LIMIT

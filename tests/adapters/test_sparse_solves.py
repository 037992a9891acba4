"""`linalg.spsolve` and `splu`, against dense solves."""

import numpy as np
import pytest
import scipy.sparse as sp

import vendorsolve as vs
from benchmarks.sparse_cases import grid
from vendorsolve import linalg
from vendorsolve.adapters import analyses

from ..running import DTYPES
from ..sparse.systems import (
    KINDS,
    analysed,
    backward_error,
    families,
    normal,
    on_pattern,
    saddle,
    shuffled,
    with_values,
)


def densely(a, values):
    matrices = [with_values(a, each).toarray() for each in values.reshape(-1, a.nnz)]
    return np.reshape(matrices, (*values.shape[:-1], *a.shape))


def sparse_matrix(library, a, form="csr"):
    if library.name == "numpy":
        return a.asformat(form)
    if library.name == "cupy":
        return pytest.importorskip("cupyx.scipy.sparse").csr_matrix(sp.csr_matrix(a)).asformat(form)
    return getattr(library.put(a.toarray()), f"to_sparse_{form}")()


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_each_librarys_matrices(library, dtype, form):
    a, b = shuffled(on_pattern(grid(6, 2), dtype)), normal(dtype, 36)
    x = library.get(linalg.spsolve(sparse_matrix(library, a, form), library.put(b)))
    assert (x.shape, x.dtype) == (b.shape, b.dtype) and backward_error(a, x, b) <= 10


@pytest.mark.parametrize(
    ("batch", "shape"),
    [
        ((), (9, 2)),
        ((3,), (9,)),
        ((), (4, 9, 2)),
        ((3, 1), (4, 9, 2)),
        ((3,), (2, 1, 9, 1)),
        ((0,), (9,)),
        ((), (0, 9, 1)),
    ],
)
def test_batches_broadcast_as_in_solve(library, batch, shape):
    a = on_pattern(grid(3, 2), float)
    values, b = (a.data * (1 + 0.1 * normal(float, *batch, a.nnz))).T.copy().T, normal("complex64", *shape).T.copy().T
    factors = linalg.splu(a, values=library.put(values))
    dense = densely(a, values)
    np.testing.assert_allclose(
        library.get(linalg.spsolve(a, library.put(b), values=library.put(values))), np.linalg.solve(dense, b)
    )
    np.testing.assert_allclose(
        library.get(factors.solve(library.put(b), "T")), np.linalg.solve(dense.swapaxes(-1, -2), b)
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_determinants_and_refactoring(library, kind, dtype):
    for name, a in families(dtype, kind).items():
        values = library.put(a.data.copy())
        factors = linalg.splu(a, values=library.put(2 * a.data), kind=kind).refactor(values)
        values *= 0
        sign, logarithm = map(library.get if library.name != "numpy" else np.asarray, factors.slogdet())
        expected, eps = np.linalg.slogdet(a.toarray().astype(complex)), np.finfo(dtype).eps
        assert sign.dtype == dtype and abs(sign - expected.sign) < 1e4 * eps, name
        assert abs(logarithm - expected.logabsdet) < 1e3 * eps * (a.shape[0] + abs(expected.logabsdet)), name


def test_systems_whose_pivots_fail_are_analysed_afresh(library):
    a = on_pattern(grid(4, 2), float)
    analysis, b, is_diagonal = analysed(a), normal(float, 16, 2), np.equal(*a.tocoo().coords)
    values = normal(float, 6, a.nnz) * np.where(is_diagonal, np.array([[9], [0], [1e-300], [0], [1e-9], [9]]), 1)
    given, dense = (library.put(values), library.put(b)), densely(a, values)
    assert np.isnan(library.get(linalg.spsolve(analysis, given[1], values=given[0], check=False))[1]).any()
    factors = linalg.splu(analysis, values=given[0])
    for trans, x in (("N", linalg.spsolve(analysis, given[1], values=given[0])), ("C", factors.solve(given[1], "C"))):
        assert max(backward_error(*pair, b, trans) for pair in zip(dense, library.get(x), strict=True)) <= 100
    np.testing.assert_allclose([*map(library.get, factors.slogdet())], np.linalg.slogdet(dense), 1e-11)


def test_only_a_bad_matrix_raises(library):
    a = sp.csr_array([[2.0, 1], [1, 2]])

    def solve(*values, b=((1.0,), (2.0,)), **options):
        return library.get(linalg.spsolve(a, library.put(np.array(b)), values=library.put(np.array(values)), **options))

    for bad, kind, message in (
        ([1, 1, 1, 1], "lu", "is singular"),
        ([0, 0, 0, 0], "ldl", "is singular"),
        ([1, 0, 0, np.nan], "lu", "is not finite"),
        ([1, 2, 2, 1], "cholesky", "is not positive definite"),
    ):
        with pytest.raises(linalg.LinAlgError, match=f"the matrix at index 1 {message}"):
            solve(a.data, bad, kind=kind)
        with pytest.raises(linalg.LinAlgError, match=f"the matrix {message}"):
            linalg.splu(a, values=library.put(np.float64(bad)), kind=kind)
    np.testing.assert_allclose(solve(0, 1.0, 1, 0, b=[[np.inf, 1], [0, 2]]), [[np.nan, 2], [np.nan, 1]])


def test_bad_input_is_named():
    a, b = saddle(4, float), np.ones(6)
    for arguments, options, message in (
        ((a.toarray(), b), {}, "a is a ndarray; it must be a sparse matrix"),
        ((a[:5], b), {}, r"a has shape \(5, 6\); its matrices must be square"),
        ((a, b[1:]), {}, "b has shape .* must have length 6"),
        ((a, b), {"values": b}, f"values has shape .* must have length {a.nnz}"),
        ((a, np.ones((2, 6, 1))), {"values": np.ones((3, a.nnz))}, "do not broadcast"),
        ((a, b.astype("O")), {}, "b has dtype object"),
        ((a, b), {"kind": "qr"}, "kind is 'qr'"),
        ((analysed(a), b), {}, "values is None"),
        ((analysed(a), b), {"values": a.data, "kind": "ldl"}, "kind is 'ldl'"),
    ):
        with pytest.raises(vs.ArgumentError, match=message):
            linalg.spsolve(*arguments, **options)
    with pytest.raises(linalg.LinAlgError, match="structurally singular"):
        linalg.spsolve(sp.csr_array([[1, 0], [1, 0]]), [1, 2])
    assert linalg.spsolve(sp.csr_array([[0, 2], [1, 0]]), [1, 2]).tolist() == [2, 0.5]


def test_patterns_are_remembered_within_a_bound(monkeypatch):
    linalg.clear_cache()
    made, analyse = [], analyses.analyse
    monkeypatch.setattr(
        analyses, "analyse", lambda *arguments, **options: made.append(1) or analyse(*arguments, **options)
    )
    for n in (3, 4, 3, 4, *range(5, 5 + analyses.MOST_PATTERNS), 3):
        assert linalg.spsolve(n * sp.eye_array(n), np.ones(n)) == pytest.approx(1 / n)
    assert len(made) == 3 + analyses.MOST_PATTERNS
    monkeypatch.setattr(analyses, "MOST_PATTERN_ENTRIES", 2)
    linalg.splu(sp.eye_array(3))
    assert [each.n for each in analyses._remembered] == [3]

"""The array functions on the Schur form, and those of structured matrices, on input that is hard for them."""

import numpy as np
import pytest
import scipy.linalg

from benchmarks.matrices import nonnormal_families
from benchmarks.structured_inputs import stacked_blocks
from vendorsolve import linalg
from vendorsolve.verify.samples import Sampler, adjoint

from ..running import DTYPES


def norm(a):
    return np.linalg.norm(a, axis=(-2, -1))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [6, 70])
def test_equations_with_defective_and_non_normal_matrices(library, dtype, n):
    families, sampler = nonnormal_families(dtype, n), Sampler(np.dtype(dtype), 1)
    names = "Jordan block", "rotated Jordan block", "Grcar", "exact repeats", "weakly coupled swaps"
    a = np.array([families[name] / 4 for name in names]).astype(dtype)
    stable, q = a - np.eye(n, dtype=dtype), sampler.normal(n, n)[0]
    b, c = stable[2, :5, :5].T.copy(), q[:, :5]
    wide = a.astype(complex)

    def check(function, arrays, residual, size):
        x = library.get(function(*map(library.put, arrays)))
        assert x.dtype == dtype
        assert (norm(residual(x.astype(complex))) <= 100 * np.finfo(dtype).eps * size * norm(x)).all()

    check(linalg.solve_sylvester, (stable, b, c), lambda x: stable @ x + x @ b - c, 2)
    check(linalg.solve_continuous_lyapunov, (stable, q), lambda x: stable @ x + x @ adjoint(stable) - q, 2)
    check(linalg.solve_discrete_lyapunov, (a, q), lambda x: wide @ x @ adjoint(wide) - x + q, 2)


def test_a_matrix_that_the_batch_shares(library):
    sampler = Sampler(np.dtype(float), 4)
    a, q = sampler.normal(9, 9)[0] - 5 * np.eye(9), sampler.normal(9, 9)
    x = library.get(linalg.solve_continuous_lyapunov(library.put(a), library.put(q)))
    np.testing.assert_allclose(x, [scipy.linalg.solve_continuous_lyapunov(a, each) for each in q], atol=1e-13)


def rotated(*values):
    q = np.linalg.qr(Sampler(np.dtype(float), 1).normal(len(values), len(values))[0])[0]
    return q * values @ q.T


@pytest.mark.parametrize(
    ("call", "bad", "reason"),
    [
        (lambda a: linalg.solve_sylvester(a, a, a), (1, -1, 3), "a and -b share an eigenvalue"),
        (lambda a: linalg.solve_continuous_lyapunov(a, a), (0, 2, 3), "has a singular equation"),
        (lambda a: linalg.solve_discrete_lyapunov(a, a), (2, 0.5, 3), "has a singular equation"),
        (linalg.sqrtm, (1, -2, 3), "its square root is complex: pass a complex matrix"),
        (linalg.logm, (1, -2, 3), "its logarithm is complex: pass a complex matrix"),
        (linalg.logm, (0, 0, 0), "is singular"),
        (linalg.schur, (1, np.nan, 3), "is not finite"),
    ],
)
def test_a_matrix_that_fails_is_named_with_its_reason(library, call, bad, reason):
    with pytest.raises(linalg.LinAlgError, match=f"the matrix at index 1 .*{reason}"):
        call(library.put(np.array([rotated(2, 3, 4), rotated(*bad)])))


def test_eig_ex_returns_info_instead(library):
    w, _, info = map(library.get, linalg.eig_ex(library.put(np.array([rotated(2, 3, 4), rotated(1, np.nan, 3)]))))
    assert info.tolist() == [0, 2**31 - 1]
    np.testing.assert_allclose(np.sort(w[0]), [2, 3, 4])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [9, 150])
def test_inertia_counts_rounded_zeros_and_ignores_the_rows_units(library, dtype, n):
    sampler, signs = Sampler(np.dtype(dtype), 1), np.resize([1, -1, 0, 1], n)
    q = np.linalg.qr(sampler.normal(n, n)[0].astype(np.promote_types(dtype, float)))[0]
    units, regular = np.logspace(-6, 6, n), q * (signs + (signs == 0)) @ adjoint(q)
    matrices = np.array([q * signs @ adjoint(q), regular, units[:, None] * regular * units, 0 * q]).astype(dtype)
    positive, negative, zero = ((signs == sign).sum() for sign in (1, -1, 0))
    expected = [[positive, negative, zero], *[[positive + zero, negative, 0]] * 2, [0, 0, n]]
    assert np.transpose([*map(library.get, linalg.inertia(library.put(matrices)))]).tolist() == expected


@pytest.mark.parametrize("positive_definite", [False, True])
def test_block_tridiagonal_systems_are_numpys(library, positive_definite):
    sampler, near = Sampler(np.dtype(complex), 2), np.abs(np.subtract.outer(*[np.arange(15) // 3] * 2)) <= 1
    a, b = (sampler.definite(15) if positive_definite else sampler.normal(15, 15)) * near, sampler.normal(15, 2)[0]
    blocks = [library.put(each.reshape(2, -1, 3, 3)) for each in stacked_blocks(a, 3).values()]
    x = linalg.solve_block_tridiagonal(*blocks, library.put(b.reshape(5, 3, 2)), positive_definite=positive_definite)
    np.testing.assert_allclose(library.get(x), np.linalg.solve(a, b).reshape(2, 5, 3, 2), atol=1e-12)

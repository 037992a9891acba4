"""The general eigenproblem: matrices that are defective, reducible or badly scaled, or on which shifts cycle."""

import numpy as np
import pytest
import scipy.linalg
from scipy.optimize import linear_sum_assignment

from vendorsolve.verify.samples import adjoint

from ..running import DTYPES, assert_right, results, sample, solved
from .test_values import batch_of, unitary

NO_LEFT_VECTORS = 2**31 - 2


def noise(dtype, n):
    return sample("geev", dtype, (n,), 1)["a"][0]


def badly_scaled(a):
    scales = 2.0 ** np.random.default_rng(0).integers(-12, 12, len(a))
    return scales[:, None] * a / scales


def shuffled(a):
    order = np.random.default_rng(0).permutation(len(a))
    return a[order][:, order]


def hard_matrices(dtype, n):
    a, q, identity, shift = noise(dtype, n), unitary(dtype, n, 3), np.eye(n), np.eye(n, k=1)
    turns = np.kron(identity, [[0, 1], [-1, 0]])[:n, :n]
    reducible = np.where((np.arange(n)[:, None] == n - 1) | (np.arange(n) == 0), np.triu(a), a)
    defective = [identity + shift, shift.T, turns + np.eye(n, k=2)]
    cycling = [np.roll(identity, 1, 0), identity[::-1], shift - shift.T]
    others = [0 * a, np.ones((n, n)), turns, shuffled(reducible), badly_scaled(a)]
    return batch_of(dtype, *defective, *(q @ matrix @ adjoint(q) for matrix in defective), *cycling, *others)


def worst_distance(found, expected):
    distances = np.abs(found[:, None] - expected)
    return distances[linear_sum_assignment(distances)].max()


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [3, 13, 32])
def test_hard_matrices_get_both_vectors(device, dtype, n):
    inputs = hard_matrices(dtype, n)
    for plan, outputs in results(device, "geev", inputs, left=True):
        is_derived = (device.kind, plan.algorithm) == ("cuda", "qr_iteration")
        good = outputs["info"] != (NO_LEFT_VECTORS if is_derived else -1)
        assert good.sum() >= 4, plan
        assert_right("geev", plan, {"a": inputs["a"][good]}, {name: v[good] for name, v in outputs.items()})
        assert_right("geev", plan, inputs, {"w": outputs["w"], "vr": outputs["vr"]})


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvalues_are_scipys_however_the_matrix_is_scaled(device, dtype):
    a = noise(dtype, 13)
    expected = scipy.linalg.eigvals(a.astype(complex))
    for plan, outputs in solved(device, "geev", batch_of(dtype, a, badly_scaled(a))):
        for found in outputs["w"]:
            assert worst_distance(found, expected) < 1000 * np.finfo(dtype).eps, plan


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_shuffled_triangle_gives_its_diagonal_exactly(device, dtype):
    triangle = np.tril(noise(dtype, 13))
    for plan, outputs in solved(device, "geev", batch_of(dtype, shuffled(triangle))):
        assert worst_distance(outputs["w"][0], np.diag(triangle)) == 0, plan


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [3, 13])
def test_a_real_matrix_has_exact_pairs_with_the_positive_one_first(device, dtype, n):
    for plan, outputs in solved(device, "geev", sample("geev", dtype, (n,), 9)):
        w, vectors = outputs["w"].ravel(), outputs["vr"].swapaxes(1, 2).reshape(-1, n)
        first, real = np.flatnonzero(w.imag > 0), w.imag == 0
        assert 0 < 2 * len(first) == len(w) - real.sum(), plan
        assert (w[first + 1] == w[first].conj()).all() and (vectors[first + 1] == vectors[first].conj()).all(), plan
        assert not vectors[real].imag.any(), plan

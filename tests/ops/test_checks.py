"""A vendor's routine that is wrong with a clean status: its matrix is solved again, or is reported in `info`."""

import itertools

import numpy as np
import pytest

import vendorsolve as vs

from ..running import assert_right, run, sample

pytestmark = pytest.mark.parametrize("device", ["simulated"], indirect=True)

N = 13
ERROR = 1e-3  # in float32, 650 n·eps


def with_element(array, index, change):
    array = array.copy()
    array[index] = change(array[index])
    return array


# Each takes the values and one set of vectors, and returns them spoilt.
FAULTS = {
    "a value is off": lambda w, v: (with_element(w, 4, lambda x: x + ERROR * abs(w).max()), v),
    "a value is NaN": lambda w, v: (with_element(w, 4, lambda x: np.nan), v),
    "an element is off": lambda w, v: (w, with_element(v, (7, 2), lambda x: x + 10 * ERROR)),
    "an element is NaN": lambda w, v: (w, with_element(v, (7, 2), lambda x: np.nan)),
    "two vectors are swapped": lambda w, v: (w, v[:, [2, 1, 0, *range(3, N)]]),
}


def spoil(monkeypatch, device, operation, fault, calls):
    """Spoils the results of those calls of the stand-in, counted from 0."""
    name = {"syevd": "eigh", "gesvd": "svd", "geev": "eig"}[operation]
    solve, numbers = getattr(device.driver.vendors, name), itertools.count()

    def spoilt(*arguments):
        results = solve(*arguments)
        if next(numbers) not in calls:
            return results
        return (*fault(results[1], results[0])[::-1], results[2]) if operation == "gesvd" else fault(*results)

    monkeypatch.setattr(device.driver.vendors, name, spoilt)


def planned(device, operation, algorithm):
    sizes = (N, N) if operation == "gesvd" else (N,)
    plan = getattr(vs, operation)(device, "complex64", *sizes, batch=3, algorithm=algorithm)
    return plan, sample(operation, "complex64", sizes, 3)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("operation", "algorithm"),
    [
        ("syevd", "divide_conquer"),
        ("syevd", "jacobi"),
        ("gesvd", "qr_iteration"),
        ("gesvd", "polar"),
        ("geev", "qr_iteration"),
    ],
)
def test_a_plan_that_blocks_the_host_solves_the_matrix_again(device, monkeypatch, operation, algorithm, fault):
    plan, inputs = planned(device, operation, algorithm)
    spoil(monkeypatch, device, operation, FAULTS[fault], {1})
    assert_right(operation, plan, inputs, run(device, plan, inputs))
    spoil(monkeypatch, device, operation, FAULTS[fault], range(12))  # `geev` tries twice more, without balancing
    assert run(device, plan, inputs)["info"].tolist() == [N + 1] * 3


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("operation", "algorithm"), [("syevd", "batched"), ("syevd", "jacobi_batched"), ("gesvd", "jacobi_batched")]
)
def test_a_capturable_plan_reports_the_matrix(device, monkeypatch, operation, algorithm, fault):
    plan, inputs = planned(device, operation, algorithm)
    spoil(monkeypatch, device, operation, FAULTS[fault], {1})
    outputs = run(device, plan, inputs)
    assert outputs["info"].tolist() == [0, N + 1, 0] and plan.capturable
    assert_right(operation, plan, *({name: v[::2] for name, v in side.items()} for side in (inputs, outputs)))


def test_eigenvectors_that_solve_the_problem_but_are_not_orthogonal_are_reported(device, monkeypatch):
    plan, _ = planned(device, "syevd", "batched")
    spoil(monkeypatch, device, "syevd", lambda w, v: (w, v[:, [1, *range(1, N)]]), {0})
    assert run(device, plan, {"a": np.ones((3, N, N))})["info"].tolist() == [N + 1, 0, 0]


def test_eigenvalues_out_of_order_are_sorted(device, monkeypatch):
    plan, inputs = planned(device, "syevd", "batched")
    spoil(monkeypatch, device, "syevd", lambda w, v: (w[::-1], v[:, ::-1]), {1})
    assert_right("syevd", plan, inputs, run(device, plan, inputs))


@pytest.mark.parametrize(
    ("operation", "algorithm", "routine", "output"),
    [
        ("getrf", "blocked", "getrf", "A"),
        ("getrf", "batched", "getrf", "A"),
        ("geqrf", "batched", "xgeqrf", "tau"),
        ("sytrd", "blocked", "sytrd", "tau"),
        ("gtsv", "pivoting", "gtsv2", "B"),
    ],
)
def test_a_factorisation_that_gives_nan_is_made_again(device, monkeypatch, operation, algorithm, routine, output):
    vendors, sizes = device.driver.vendors, (N,) if operation == "sytrd" else (N, N)
    solve = getattr(vendors, routine)

    def spoilt(dtype, *arguments, **named):
        solve(dtype, *arguments, **named)
        vendors.vector(named[output] if named else arguments[2 if output == "A" else 4], dtype)[0] = np.nan

    monkeypatch.setattr(vendors, routine, spoilt)
    plan = getattr(vs, operation)(device, "complex64", *sizes, batch=3, algorithm=algorithm)
    inputs = sample(operation, "complex64", sizes, 3)
    assert_right(operation, plan, inputs, run(device, plan, inputs))

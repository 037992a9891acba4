"""`linalg` on arrays whose batches and shapes change."""

import tracemalloc

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs
from vendorsolve import linalg
from vendorsolve.adapters import portions
from vendorsolve.linalg import dispatch
from vendorsolve.verify.samples import Sampler

from ..runtime.streams import capture_mode
from .cases import cases, close, mapped

SHAPES = [(5, 5), (3, 3), (5, 5), (2, 4, 4), (1, 1), (3, 3), (0, 0), (70, 70), (5, 5), (2, 4, 4), (40, 40), (6, 6)]


def definite(shape, seed=0, dtype="float64"):
    return Sampler(np.dtype(dtype), int(np.prod(shape[:-2])), seed).definite(shape[-1]).reshape(shape)


@pytest.mark.parametrize("inner", [(), (2,)])
def test_a_new_batch_is_right_and_is_not_traced_again(library, monkeypatch, inner):
    linalg.clear_cache()
    for length in (3, 2, 21):
        for call, arrays, check in cases("float32", (length, *inner), 5).values():
            check(mapped(library.get, call(linalg, *map(library.put, arrays))))
        monkeypatch.setattr(portions, "Recipe", lambda *_: pytest.fail("a new batch was traced"))


def test_a_new_batch_names_its_failed_matrix_and_checks_its_shapes(library):
    linalg.solve(*map(library.put, (definite((4, 3, 3)), np.ones((4, 3, 1)))))
    with pytest.raises(vs.ArgumentError, match="do not broadcast"):
        linalg.solve(*map(library.put, (definite((6, 3, 3)), np.ones((7, 3, 1)))))
    for length in (9, dispatch.FEW_REPORTS + 1):
        a = definite((length, 3, 3))
        close(library.get(linalg.solve(library.put(a), library.put(a[..., :1].copy())))[:, 0], np.ones((length, 1)), 3)
        a[-2] = 0
        with pytest.raises(np.linalg.LinAlgError, match=f"index {length - 2} is singular"):
            linalg.solve(library.put(a), library.put(a[..., :1].copy()))


def test_a_large_batch_that_is_sound_is_not_copied_to_the_host(library, monkeypatch):
    a = library.put(definite((dispatch.FEW_REPORTS + 1, 2, 2)))
    monkeypatch.setattr(dispatch, "raise_first", lambda *_: pytest.fail("the reports were copied"))
    assert linalg.cholesky(a).shape == linalg.solve_triangular(a, a).shape == a.shape


@pytest.mark.parametrize(("of_a", "of_b"), [((2, 1), (1, 5)), ((3,), (4, 2, 3)), ((2, 1, 3), (4, 1)), ((1, 3), (2, 3))])
def test_matrices_that_are_shared_along_some_axes(library, of_a, of_b):
    a, b = definite((*of_a, 4, 4)), np.random.default_rng(0).standard_normal((*of_b, 4, 2))
    lower, (on_a, on_b) = np.linalg.cholesky(a), map(library.put, (a, b))
    for x in (
        linalg.solve(on_a, on_b),
        linalg.lu_solve(linalg.lu_factor(on_a), on_b),
        linalg.cho_solve((library.put(lower), True), on_b),
    ):
        close(library.get(x), np.linalg.solve(a, b), 4)
    close(library.get(linalg.solve_triangular(library.put(lower), on_b, lower=True)), np.linalg.solve(lower, b), 4)


def test_a_shared_matrix_is_not_copied_for_each_right_hand_side():
    a, b = definite((2, 1, 100, 100)), np.ones((1, 100, 100, 1))
    linalg.solve(a, b)
    tracemalloc.start()
    linalg.solve(a, b)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 6 * a.nbytes
    a[1] = 0
    with pytest.raises(np.linalg.LinAlgError, match=r"index \(1, 0\) is singular"):
        linalg.solve(a, b)


@pytest.mark.parametrize(
    ("function", "options", "reference"),
    [
        (linalg.eigvalsh, {"UPLO": "U"}, np.linalg.eigvalsh),
        (linalg.cholesky, {"upper": True}, lambda a: np.linalg.cholesky(a).swapaxes(-1, -2)),
        (linalg.inv, {"check": False}, np.linalg.inv),
        (linalg.svd, {"compute_uv": False}, lambda a: np.linalg.svd(a, compute_uv=False)),
        (lambda a: linalg.inv(a), {}, np.linalg.inv),
    ],
)
def test_each_is_the_loop(library, function, options, reference):
    arrays = [definite(shape, seed, "float32" if seed == 8 else "float64") for seed, shape in enumerate(SHAPES)]
    for got, a in zip(linalg.each(function, map(library.put, arrays), **options), arrays, strict=True):
        close(library.get(got), reference(a), a.shape[-1])


def test_each_keeps_the_form_of_the_results(library):
    arrays = [definite(shape, seed) for seed, shape in enumerate(SHAPES[:6])]
    given = list(map(library.put, arrays))
    for a, eigh, slogdet, det in zip(
        arrays, *(linalg.each(f, given) for f in (linalg.eigh, linalg.slogdet, linalg.det)), strict=True
    ):
        w, v = library.get(eigh.eigenvalues), library.get(eigh.eigenvectors)
        close(v * w[..., None, :] @ v.swapaxes(-1, -2), a, a.shape[-1])
        assert det.shape == slogdet.sign.shape == a.shape[:-2]
        np.testing.assert_allclose(det.tolist(), np.linalg.det(a), rtol=1e-13)
    [(lu, piv)] = linalg.each(linalg.lu_factor, given[:1])
    close(library.get(lu), scipy.linalg.lu_factor(arrays[0])[0], 5)
    [x] = linalg.each(linalg.solve, given[:1], b=given[0])
    assert piv.shape == (5,) and np.allclose(library.get(x), np.eye(5)) and linalg.each(linalg.inv, []) == []


def test_each_runs_one_batch_for_each_shape(monkeypatch):
    batches = []
    monkeypatch.setattr("vendorsolve.adapters.recipe.run_batch", lambda plan, batch, *_: batches.append(batch))
    linalg.each(linalg.cholesky, [np.eye(n) for n in (2, 3, 2, 4, 2, 3)], check=False)
    assert batches == [1, 2, 3]


def test_each_names_the_first_matrix_that_failed(library):
    arrays = [definite(shape) for shape in SHAPES]
    arrays[7][:], arrays[9][1], arrays[3][1] = 0, 0, 0
    with pytest.raises(np.linalg.LinAlgError, match=r"index \(3, 1\) is not positive definite") as caught:
        linalg.each(linalg.cholesky, map(library.put, arrays))
    assert caught.value.index == (3, 1)


@pytest.mark.parametrize(
    ("function", "arrays", "message"),
    [
        (linalg.inv, [np.eye(2), np.ones(2), np.ones(2)], r"arrays\[1\] has shape \(2,\)"),
        (linalg.inv, [np.ones((2, 3))] * 2, r"a has shape \(2, 3\)"),
        (linalg.inv, [np.eye(2), "text"], r"arrays\[1\] is a str"),
        (linalg.inv, 3, "arrays is 3"),
        ("inv", [], "function is 'inv'"),
    ],
)
def test_each_refuses(function, arrays, message):
    with pytest.raises(vs.ArgumentError, match=message):
        linalg.each(function, arrays)


@pytest.mark.parametrize("library", ["torch-cuda"], indirect=True)
def test_each_can_be_captured(library):
    torch, arrays = library.module, [definite(shape) for shape in SHAPES]
    given, graph = [library.put(2 * a) for a in arrays], torch.cuda.CUDAGraph()
    linalg.each(linalg.eigvalsh, given)
    with torch.cuda.graph(graph, capture_error_mode=capture_mode()):
        results = linalg.each(linalg.eigvalsh, given)
    for tensor in given:
        tensor /= 2
    graph.replay()
    for got, a in zip(results, arrays, strict=True):
        close(library.get(got), np.linalg.eigvalsh(a), a.shape[-1])

"""`vendorsolve.linalg` on each library's arrays."""

import itertools
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import vendorsolve as vs
from vendorsolve import linalg
from vendorsolve.linalg import dispatch

from ..running import DTYPES
from ..runtime.streams import capture_mode
from .cases import BAD_CALLS, cases, close, mapped


def strided(library, array, layout):
    if layout == "columns" and array.ndim > 1:
        return library.put(array.swapaxes(-1, -2).copy().swapaxes(-1, -2))
    if layout == "padded":
        return library.put(np.pad(array, [(1, 0)] * array.ndim))[(slice(1, None),) * array.ndim]
    if layout == "stepped":
        return library.put(np.repeat(array, 2, -1))[..., ::2]
    return library.put(np.asfortranarray(array) if layout == "fortran" else array)


@pytest.mark.parametrize(
    ("dtype", "batch", "n", "layout"),
    [
        *((dtype, (2, 3), 5, "rows") for dtype in DTYPES),
        *(("complex64", batch, 5, layout) for batch in [(), (4,)] for layout in ("columns", "padded", "stepped")),
        ("float32", (2, 3), 5, "fortran"),
        ("float64", (1,), 1, "rows"),
        ("float64", (0, 2), 5, "rows"),
        pytest.param("float64", (2,), 170, "rows", marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_every_function_follows_numpy_and_leaves_its_input(library, dtype, batch, n, layout):
    for name, (call, arrays, check) in cases(dtype, batch, n).items():
        print(name)
        given_arrays = [strided(library, array, layout) for array in arrays]
        check(mapped(library.get, call(linalg, *given_arrays)))
        for array, after in zip(arrays, given_arrays, strict=True):
            np.testing.assert_array_equal(library.get(after), array)


def test_matrices_of_order_zero(library):
    empty = library.put(np.zeros((2, 0, 0)))
    assert library.get(linalg.det(empty)).tolist() == [1, 1]
    assert linalg.inv(empty).shape == linalg.cholesky(empty).shape == linalg.eigh(empty)[1].shape == (2, 0, 0)
    assert library.get(linalg.svd(library.put(np.zeros((2, 0)))).U).tolist() == [[1, 0], [0, 1]]


def test_batches_broadcast_and_dtypes_promote(library):
    @given(mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3), st.sampled_from(["int32", *DTYPES]))
    def check(shapes, dtype):
        random, (first, second) = np.random.default_rng(0), shapes.input_shapes
        a = np.triu(random.integers(0, 3, (*first, 5, 5)) + 9 * np.eye(5)).astype(dtype)
        b = random.random((*second, 5, 3), np.float32)
        for solve in (linalg.solve, linalg.solve_triangular, lambda a, b: linalg.lu_solve(linalg.lu_factor(a), b)):
            close(library.get(solve(library.put(a), library.put(b))), np.linalg.solve(a, b), 5)

    check()


def test_numpys_odd_arrays_and_lists():
    a = np.array([[4.0, 1], [2, 3]])
    unaligned = np.ndarray((2, 2), float, bytearray(33), 1)
    unaligned[:] = a
    for odd in (a.astype(">f8"), a[::-1, ::-1].copy()[::-1, ::-1], unaligned, a.astype(int).tolist()):
        close(linalg.solve(odd, [1, 2]), np.linalg.solve(a, [1, 2]), 2)
    assert isinstance(linalg.det(a), np.float64)
    assert linalg.det(np.diag([1e200, 1e200, 1e-200, -1e-200])) == pytest.approx(-1)
    assert linalg.det(np.ones((2, 2))) == 0 and linalg.slogdet(np.ones((2, 2), complex)) == (0, -np.inf)


@pytest.mark.parametrize(
    ("call", "value", "message"),
    [
        (linalg.inv, 0, "is singular: pivot 1 is zero"),
        (linalg.lu_factor, 0, "is singular"),
        (lambda a, **k: linalg.solve(a, a, **k), 0, "is singular"),
        (lambda a, **k: linalg.solve_triangular(a, a, **k), 0, "is singular"),
        (lambda a, **k: linalg.solve_tridiagonal(0 * a[..., 0], a.sum(-1), 0 * a[..., 0], a, **k), 0, "is singular"),
        (linalg.cholesky, -1, "is not positive definite"),
        *((call, np.nan, "is not finite") for call in (linalg.eigh, linalg.eigvalsh, linalg.svd, linalg.eig)),
        *((call, np.nan, "is not finite") for call in (linalg.pinv, linalg.polar, linalg.expm, linalg.matrix_rank)),
        (lambda a, **k: linalg.eigh(a, b=a, **k), -1, "did not converge, or its b is not positive definite"),
    ],
)
def test_a_failed_matrix_raises_with_its_index(library, call, value, message):
    a = np.tile(np.eye(5), (2, 3, 1, 1))
    a[1, 0] = a[1, 2] = value
    with pytest.raises(np.linalg.LinAlgError, match=rf"at index \(1, 0\) {message}.* \(2 of 6 failed\)") as caught:
        call(library.put(a))
    assert isinstance(caught.value, vs.Error) and pickle.loads(pickle.dumps(caught.value)).index == (1, 0)
    call(library.put(a), check=False)


@pytest.mark.parametrize(("call", "message"), BAD_CALLS)
def test_bad_shapes_and_options_are_named(library, call, message):
    with pytest.raises(vs.ArgumentError, match=message):
        call(linalg, lambda *shape: library.put(np.zeros(shape)))


def test_the_ex_functions_return_info_and_do_not_raise(library):
    a = np.tile(4 * np.eye(3), (2, 2, 1, 1))
    a[1, 0, 2, 2] = 0
    given, wide = library.put(a), library.put(np.ones((5, 2, 2, 3, 1)))
    for results, first in [
        (linalg.cholesky_ex(given), 2), (linalg.inv_ex(given), 0.25), (linalg.lu_factor_ex(given), 4),
        (linalg.solve_ex(given, given), 1), (linalg.solve_ex(given, wide), 0.25),
    ]:  # fmt: skip
        assert library.get(results[-1]).tolist() == [[0, 0], [3, 0]] and library.get(results[0]).flat[0] == first
    a[1, 0, 2, 2] = np.nan
    for function, count in ((linalg.eigh_ex, 2), (linalg.svd_ex, 3)):
        *results, info = function(library.put(a))
        assert len(results) == count and library.get(info).tolist() == [[0, 0], [2**31 - 1, 0]]


def test_a_singular_matrix_has_an_infinite_condition_and_an_lu(library):
    a = np.array([np.zeros((2, 2)), [[1, 2], [2, 4]], [[np.nan, 0], [0, 1]]])
    np.testing.assert_array_equal(library.get(linalg.cond(library.put(a), 1)), [np.inf, np.inf, np.nan])
    assert library.get(linalg.cond(library.put(a)))[0] == np.inf
    places, lower, upper = map(library.get, linalg.lu(library.put(a[1]), p_indices=True))
    np.testing.assert_array_equal(lower[places] @ upper, a[1])


def test_numpys_conventions_of_least_squares_and_rank():
    for a, b in itertools.product((np.eye(3, 2), np.ones((3, 2)), np.eye(3, 0)), (np.arange(3.0), np.ones((3, 2)))):
        for got, expected in zip(linalg.lstsq(a, b, 1e-9), np.linalg.lstsq(a, b, 1e-9), strict=True):
            assert got.shape == np.shape(expected)
            np.testing.assert_allclose(got, expected, atol=1e-14)
    assert linalg.lstsq([[2]], [4], -1)[0] == 2 and linalg.pinv([[2], [0]]).tolist() == [[0.5, 0]]
    assert [linalg.matrix_rank(a) for a in (0, 1, [0, 2], np.zeros(3), np.zeros((0, 2)))] == [0, 1, 1, 0, 0]


def test_bad_dtypes_and_pivots(library):
    with pytest.raises(vs.ArgumentError, match="a has dtype <U1; it must be an integer or one of float16"):
        linalg.inv(np.array([["a"]]))
    factors, b = (library.put(np.eye(2)), library.put(np.array([0, 10**6]))), library.put(np.ones(2))
    with pytest.raises(vs.ArgumentError, match="piv holds 1000000; pivots must be from 0 to 1"):
        linalg.lu_solve(factors, b)
    assert library.get(linalg.lu_solve(factors, b, check=False)).tolist() == [1, 1]


def test_half_precision_is_computed_and_returned_in_single(library):
    a, b = np.array([[3, 1], [1, 2]], np.float16), np.array([1, 0], np.float16)
    given = [[library.put(a), library.put(b)]]
    given += [[each.bfloat16() for each in given[0]]] if library.name == "torch" else []
    for matrix, vector in given:
        close(library.get(linalg.solve(matrix, vector)), np.array([0.4, -0.2], np.float32), 1)
        close(library.get(linalg.eigvalsh(matrix)), np.linalg.eigvalsh(a.astype(np.float32)), 1)
        close(library.get(linalg.cond(matrix, 1)), np.array(3.2, np.float32), 1)


@pytest.mark.parametrize(
    ("a", "advice"),
    [
        (scipy.sparse.eye_array(2), r"call vendorsolve.linalg.spsolve or splu; for anything else, pass a.toarray\(\)"),
        (SimpleNamespace(__cuda_array_interface__={}), r"Pass cupy.asarray\(a\)"),
        (SimpleNamespace(__dlpack__=None), r"Pass from_dlpack\(a\)"),
        (SimpleNamespace(__array__=None), r"Pass numpy.asarray\(a\)"),
    ],
    ids=["sparse", "on a GPU", "dlpack", "convertible"],
)
def test_a_foreign_array_is_told_what_to_call(a, advice):
    with pytest.raises(vs.ArgumentError, match=advice):
        linalg.inv(a)


def test_what_is_particular_to_tensors():
    torch = pytest.importorskip("torch")
    a = torch.tensor([[2, 1j], [0, 1]])
    assert torch.allclose(linalg.inv(a.conj()), torch.linalg.inv(a.conj()))
    with pytest.raises(vs.ArgumentError, match="no memory of its own"):
        torch.vmap(linalg.inv)(a[None])
    learnt = torch.nn.Parameter(a)
    with torch.no_grad():
        assert torch.allclose(linalg.solve(learnt, a), torch.eye(2, dtype=a.dtype))
    with torch.autograd.forward_ad.dual_level():
        for wrong, message in [
            (learnt, "b needs gradients"),
            (torch.autograd.forward_ad.make_dual(a, a), "b needs gradients"),
            (a.numpy(), "a is PyTorch's and b is NumPy's"),
            (a.to_sparse(), r"b is sparse.*call vendorsolve.linalg.spsolve.*b.to_dense\(\)"),
            (a.to("meta"), r"b is on meta.*b.cpu\(\)"),
            (a.real.to(torch.float8_e5m2), "b has dtype float8_e5m2"),
        ]:
            with pytest.raises(vs.ArgumentError, match=message):
                linalg.solve(a, wrong)


def test_the_cache_is_bounded():
    for batch in range(dispatch.MOST_RECIPES + 20):
        linalg.cholesky(np.ones((batch, 1, 1)))
    assert dispatch.portion_for.cache_info().currsize == dispatch.MOST_RECIPES
    linalg.clear_cache()
    assert dispatch.portion_for.cache_info().currsize == 0


def test_arrays_on_different_devices_are_named(gpu):
    torch = pytest.importorskip("torch")
    with pytest.raises(vs.ArgumentError, match="a is on cuda:0 and b is on cpu"):
        linalg.solve(torch.eye(2).cuda(), torch.ones(2))


@pytest.mark.parametrize("library", ["torch-cuda", "cupy-cuda"], indirect=True)
def test_work_follows_the_librarys_current_stream(library):
    xp, a = library.module, library.put(np.eye(5))
    stream = xp.cuda.Stream() if library.name == "torch" else xp.cuda.Stream(non_blocking=True)
    slow = library.put(np.zeros((4096, 4096)))
    linalg.inv(a), slow @ slow, library.get(a + slow[:5, :5])
    with xp.cuda.stream(stream) if library.name == "torch" else stream:
        a += 3 * a + (slow @ slow @ slow @ slow)[:5, :5]  # on any other stream, the inverse would not wait for this
        assert library.get(linalg.inv(a, check=False)).diagonal().tolist() == [0.25] * 5


@pytest.mark.parametrize("library", ["torch-cuda"], indirect=True)
@pytest.mark.parametrize("n", [5, 70])
def test_a_graph_replays_on_new_data(library, n):
    torch = library.module
    for name, (call, arrays, check) in cases("float32", (2,), n).items():
        print(name)
        held, graph = [library.put(2 * array) for array in arrays], torch.cuda.CUDAGraph()
        call(linalg, *held)
        with torch.cuda.graph(graph, capture_error_mode=capture_mode()):
            result = call(linalg, *held)
        linalg.clear_cache()
        for tensor, array in zip(held, arrays, strict=True):
            tensor.copy_(library.put(array))
        graph.replay()
        check(mapped(library.get, result))


@pytest.mark.parametrize("library", ["torch-cuda"], indirect=True)
@pytest.mark.parametrize("shape", [(6, 600, 600), (4096, 4096)])
@pytest.mark.parametrize("function", [linalg.eigh, linalg.svd])
def test_spectra_of_large_matrices_replay_on_new_data(library, function, shape):
    torch = library.module
    a, graph = torch.ones(shape, dtype=torch.float64, device="cuda"), torch.cuda.CUDAGraph()
    function(a)
    with torch.cuda.graph(graph, capture_error_mode=capture_mode()):
        results = function(a)
    noise = torch.randn(shape, dtype=a.dtype, device="cuda", generator=torch.Generator("cuda").manual_seed(0))
    a.copy_(noise + noise.mT)
    graph.replay()
    u, values, vh = results if function is linalg.svd else (results[1], results[0], results[1].mT)
    allowed, identity = 30 * shape[-1] * torch.finfo(a.dtype).eps, torch.eye(shape[-1], device="cuda")
    for error, size in (
        (u * values[..., None, :] @ vh - a, a),
        (u.mT @ u - identity, identity),
        (vh @ vh.mT - identity, identity),
    ):
        assert (torch.linalg.matrix_norm(error, 1) <= allowed * torch.linalg.matrix_norm(size, 1)).all()


@pytest.mark.parametrize("order", ["vendorsolve torch cupy jax", "jax cupy torch vendorsolve"])
def test_all_three_libraries_share_a_process(gpu, order):
    for name in order.split():
        pytest.importorskip(name)
    printed = subprocess.check_output([sys.executable, "-m", "tests.adapters.together", *order.split()], text=True)
    assert printed.split() == order.split()


def test_determinants_whose_partial_products_leave_the_range(library):
    small = 4.5e-23
    a = library.put(np.diag([small, small, 1 / small, 1 / small]).astype(np.float32))
    assert library.get(linalg.det(a)) == pytest.approx(1, rel=1e-6)
    q = np.linalg.qr(np.random.default_rng(0).standard_normal((8, 350, 350)))[0]
    np.testing.assert_allclose(library.get(linalg.det(library.put(q.astype(np.float32)))), np.linalg.det(q), rtol=1e-3)
    sign, logarithm = linalg.slogdet(library.put(np.diag([1e-40 + 1e-40j, 1]).astype(np.complex64)))
    assert library.get(sign) == pytest.approx((1 + 1j) / 2**0.5, rel=1e-6)
    assert library.get(logarithm) == pytest.approx(np.log(2**0.5 * 1e-40), rel=1e-6)


@pytest.mark.parametrize("function", [linalg.inv, linalg.det, linalg.cholesky, linalg.eigh])
def test_a_matrix_that_is_not_square_raises_numpys_error_too(function):
    with pytest.raises(np.linalg.LinAlgError, match="must be square"):
        function(np.ones((2, 3)))


def test_pytorchs_tracing_is_refused():
    torch = pytest.importorskip("torch")
    from torch.fx.experimental.proxy_tensor import make_fx

    with pytest.raises(vs.UnsupportedError, match="PyTorch is tracing"):
        make_fx(lambda a: linalg.inv(a))(torch.eye(2))

"""`vendorsolve.cupy.install()`, against CuPy itself."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve.verify.samples import adjoint

from ..ops.test_sparse import random
from .cases import close

cupy = pytest.importorskip("cupy")
cupyx, scipy_like = pytest.importorskip("cupyx"), pytest.importorskip("cupyx.scipy.linalg")
sparse, solvers = cupyx.scipy.sparse, pytest.importorskip("cupyx.scipy.sparse.linalg")
la, vc, pytestmark = cupy.linalg, vs.cupy, pytest.mark.usefixtures("gpu")


def gram(a):
    return a @ adjoint(a)


def by_svd(u, s, vh):
    k = s.shape[-1]
    return s, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], gram(adjoint(u)), gram(vh)


def by_spectrum(w, v):
    return ((v * w[..., None, :]) @ adjoint(v),)


def itself(*results):
    return results


# Each gets a square matrix and a tall one, and has what makes its results unique.
BATCHED = {
    "cholesky": (lambda a, b: la.cholesky(gram(a)), itself),
    "qr": (lambda a, b: la.qr(b), itself),
    "qr complete": (lambda a, b: la.qr(b, mode="complete"), itself),
    "qr r": (lambda a, b: la.qr(adjoint(b), "r"), lambda r: [gram(adjoint(r))]),
    "qr raw": (lambda a, b: la.qr(b, "raw"), itself),
    "svd": (lambda a, b: la.svd(b), by_svd),
    "svd wide": (lambda a, b: la.svd(adjoint(b), full_matrices=False), by_svd),
    "svd values": (lambda a, b: la.svd(a, compute_uv=False), itself),
    "eigh": (lambda a, b: la.eigh(gram(a)), by_spectrum),
    "eigvalsh": (lambda a, b: la.eigvalsh(gram(a), UPLO="U"), itself),
    "eig": (lambda a, b: la.eig(a), by_spectrum),
    "eigvals": (lambda a, b: la.eigvals(a), lambda w: [(w**3).sum(-1)]),
    "solve": (lambda a, b: la.solve(a, b), itself),
    "solve vector": (lambda a, b: la.solve(a, b.reshape(-1)[: a.shape[-1]]), itself),
    "inv": (lambda a, b: la.inv(a), itself),
    "inv transposed": (lambda a, b: la.inv(a.swapaxes(-1, -2)), itself),
    "det": (lambda a, b: la.det(a), itself),
    "slogdet": (lambda a, b: la.slogdet(a[..., ::-1, :]), itself),
    "pinv": (lambda a, b: la.pinv(b), itself),
    "solve_triangular": (lambda a, b: scipy_like.solve_triangular(a, b, lower=True), itself),
    "solve_triangular vectors": (
        lambda a, b: scipy_like.solve_triangular(a, b[..., 0], "C", unit_diagonal=True),
        itself,
    ),
}
SINGLE = {
    "lstsq": (lambda a, b: la.lstsq(b, a), itself),
    "lstsq vector": (lambda a, b: la.lstsq(b, a[0], rcond=-1), itself),
    "lstsq wide": (lambda a, b: la.lstsq(adjoint(b), a[: b.shape[1]]), itself),
    "lu_factor": (lambda a, b: scipy_like.lu_factor(a[::-1]), itself),
    "lu": (lambda a, b: scipy_like.lu(a[::-1]), itself),
    "lu permuted": (lambda a, b: scipy_like.lu(b, permute_l=True), itself),
    "lu_solve": (lambda a, b: scipy_like.lu_solve(scipy_like.lu_factor(a[::-1]), b, trans=2), itself),
    "lu_solve vector": (lambda a, b: scipy_like.lu_solve(scipy_like.lu_factor(a), b[:, 0]), itself),
    "expm": (lambda a, b: scipy_like.expm(a), itself),
}


def stock_and_ours(name, function, *arguments):
    theirs, before = function(*arguments), vc.calls()
    with vc.install():
        ours = function(*arguments)
    assert vc.calls()[name].taken > before[name].taken
    assert all(now.passed_on == before[each].passed_on for each, now in vc.calls().items())
    return theirs, ours


def agree(name, a, b):
    function, unique = (BATCHED | SINGLE)[name]
    kept = a.copy(), b.copy()
    theirs, ours = stock_and_ours(name.split()[0], function, a, b)
    assert type(ours) is type(theirs) and (a == kept[0]).all() and (b == kept[1]).all()
    theirs, ours = (each if isinstance(each, tuple) else (each,) for each in (theirs, ours))
    for got, expected in zip(ours, theirs, strict=True):
        assert (type(got), got.shape, got.dtype) == (type(expected), expected.shape, expected.dtype)
        assert got.flags.c_contiguous >= expected.flags.c_contiguous, name
        assert got.flags.f_contiguous >= expected.flags.f_contiguous, name
    for got, expected in zip(unique(*ours), unique(*theirs), strict=True):
        close(got.get(), expected.get(), a.shape[-1])


def operands(dtype, batch, n):
    a = random(dtype, *batch, n, n) / (4 * n) + np.diag(np.linspace(0.5, 1.5, n)).astype(dtype)
    return cupy.asarray(a), cupy.asarray(random(dtype, *batch, n, 3, seed=1))


@pytest.mark.parametrize(
    ("dtype", "batch", "n"),
    [
        ("float32", (), 5),
        ("complex128", (), 40),
        ("float64", (2, 3), 5),
        ("complex64", (2,), 40),
        ("float32", (2,), 40),
    ],
    ids=str,
)
@pytest.mark.parametrize("name", BATCHED)
def test_results_dtypes_and_layouts(name, dtype, batch, n):
    agree(name, *operands(dtype, batch, n))


@pytest.mark.parametrize(("dtype", "n"), [("float32", 5), ("complex128", 40)])
@pytest.mark.parametrize("name", SINGLE)
def test_what_takes_one_matrix(name, dtype, n):
    agree(name, *operands(dtype, (), n))


@settings(max_examples=12)
@given(st.sampled_from(["solve", "inv", "qr", "slogdet"]), st.permutations(range(3)), st.sampled_from([1, 2, -1]))
def test_odd_layouts(name, axes, step):
    def relaid(x):
        room = cupy.zeros([2 * x.shape[axis] for axis in axes], x.dtype).transpose(np.argsort(axes).tolist())
        view = room[:, ::step][tuple(map(slice, x.shape))]
        view[...] = x
        return view

    agree(name, *map(relaid, operands("float32", (2,), 5)))


@pytest.mark.parametrize(("first", "second"), [("i", "?"), ("f", "l"), ("f", "D"), ("d", "f")])
def test_promotion(first, second):
    a, b = cupy.array([[2, 1], [0, 4]], first), cupy.ones((2, 1), second)
    theirs, ours = stock_and_ours("solve", la.solve, a, b)
    close(ours.get(), theirs.get(), 1)


def errors(a, has_full_rank):
    """Each function's, for a tall matrix of float32."""
    wide, n = a.get().astype(float), a.shape[1]
    square, b, gram32 = wide[:n], random("float32", len(a), 2), cupy.asarray((wide.T @ wide).astype("f"))

    def distance(x, exact):
        return np.linalg.norm(x - exact) / np.linalg.norm(exact)

    def on_host(results):
        return [each.get().astype(float) for each in results]

    (q, r), (u, s, vh), (w, v) = map(on_host, (la.qr(a), la.svd(a, False), la.eigh(gram32)))
    p, lower, upper = on_host(scipy_like.lu(a[:n]))
    found = {
        "qr": max(distance(q @ r, wide), distance(q.T @ q, np.eye(n))),
        "svd": max(distance(u * s @ vh, wide), distance(u.T @ u, np.eye(n))),
        "eigh": max(distance(v * w @ v.T, gram32.get()), distance(v.T @ v, np.eye(n))),
        "lu": distance(p @ lower @ upper, square),
        "expm": distance(scipy_like.expm(a[:n] / 16).get(), scipy.linalg.expm(square / 16)),
        "pinv": distance(la.pinv(a, 1e-6 if has_full_rank else 1e-4).get(), np.linalg.pinv(wide, 1e-6)),
    }
    if not has_full_rank:
        return found
    x, fitted = on_host([la.solve(a[:n], cupy.asarray(b[:n])), la.lstsq(a, cupy.asarray(b), 1e-6)[0]])
    return found | {
        "singular values": abs(s / np.linalg.svdvals(wide) - 1).max(),
        "lstsq": distance(fitted, np.linalg.lstsq(wide, b)[0]),
        "solve": np.linalg.norm(square @ x - b[:n]) / np.linalg.norm(abs(square) @ abs(x)),
        "inv": distance(la.inv(a[:n]).get(), np.linalg.inv(square)),
    }


@pytest.mark.parametrize("n", [4, 30, 100, 300])
def test_no_error_is_far_above_stocks(n):
    from .test_against_stock import EPS, matrices

    for name, tensor in matrices(2 * n, n).items():
        stock = errors(a := cupy.asarray(tensor.float().numpy()), name != "low rank")
        with vc.install():
            ours = errors(a, name != "low rank")
        worse = {key: (ours[key], stock[key]) for key in ours if not ours[key] <= max(10 * stock[key], 30 * EPS)}
        assert not worse, name


def test_least_squares_of_low_rank():
    a, b = random("float64", 9, 2) @ random("float64", 2, 4, seed=1), random("float64", 9, 3, seed=2)
    _, ours = stock_and_ours("lstsq", la.lstsq, cupy.asarray(a), cupy.asarray(b))
    for got, expected in zip(ours, np.linalg.lstsq(a, b), strict=True):
        np.testing.assert_allclose(got.get(), expected, atol=1e-13, strict=False)


def outcome(call):
    """The error, or else the results' kinds, and the warnings."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            results = call()
        except Exception as error:
            return type(error), str(error)
    kinds = [(each.shape, each.dtype) for each in (results if isinstance(results, tuple) else [results])]
    return kinds, [(each.category, str(each.message)) for each in warned]


def test_errors_warnings_and_empty_arrays_are_cupys():
    a, wide, singular = cupy.eye(3), cupy.ones((2, 3)), cupy.ones((3, 3))
    csr = sparse.csr_matrix(a)
    calls = [
        lambda: la.inv(wide), lambda: la.inv(np.eye(2)), lambda: la.inv(a.astype("e")), lambda: la.eigh(a.astype("e")),
        lambda: la.inv(a[0]), lambda: la.solve(a, wide), lambda: la.solve(a, wide[:, 0]), lambda: la.solve(a, a[0, 0]),
        lambda: la.solve(a, a[None]), lambda: la.solve(a), lambda: la.qr(a, "full"), lambda: la.qr(a, []),
        lambda: la.eigh(a, "l"), lambda: la.svd(a[0]), lambda: la.svd(a[:0]), lambda: la.det(a[:0, :0]),
        lambda: la.lstsq(a[None], a), lambda: la.lstsq(a, wide), lambda: la.lstsq(a.astype("f"), a),
        lambda: la.pinv(a, cupy.array(0.1)), lambda: la.pinv(a, -1), lambda: la.cholesky(a[None][:0]),
        lambda: scipy_like.lu_factor(singular), lambda: scipy_like.lu(singular), lambda: scipy_like.lu(a[None]),
        lambda: scipy_like.lu_factor(a * np.nan), lambda: scipy_like.lu_factor(a.astype(int)),
        lambda: scipy_like.lu_solve(scipy_like.lu_factor(a), a, trans=3), lambda: scipy_like.expm(wide),
        lambda: scipy_like.solve_triangular(a, wide), lambda: scipy_like.solve_triangular(a, a + 1j),
        lambda: scipy_like.solve_triangular(a, a * np.nan, check_finite=True), lambda: solvers.spsolve(a, a),
        lambda: solvers.spsolve(csr, wide), lambda: solvers.spsolve(csr.tocsc(), a), lambda: solvers.splu(csr[:2]),
        lambda: solvers.splu(sparse.csr_matrix(singular)), lambda: solvers.splu(csr).solve(a, "C"),
    ]  # fmt: skip
    expected = list(map(outcome, calls))
    with vc.install():
        for _ in range(2):  # the second time, sparse patterns are taken
            assert list(map(outcome, calls)) == expected


@pytest.mark.parametrize("n", [2, 200])
@pytest.mark.parametrize("name", ["cholesky", "inv", "solve"])
def test_a_failed_matrix_raises_only_where_errstate_asks(name, n):
    a = cupy.stack([4 * cupy.eye(n), cupy.zeros((n, n))])
    arguments = (a, cupy.ones(n)) if name == "solve" else (a,)
    with vc.install():
        good, bad = getattr(la, name)(*arguments)
        assert cupy.isfinite(good).all() and not cupy.isfinite(bad).all()
        with cupyx.errstate(linalg="raise"), pytest.raises(np.linalg.LinAlgError, match="Error reported by"):
            getattr(la, name)(a[1], *arguments[1:])
        assert la.det(a)[1] == 0 and [float(each[1]) for each in la.slogdet(a)] == [0, -np.inf]


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("batch", [3, 5])
def test_only_a_failed_matrix_has_nan_for_its_spectrum_or_diagonal(batch, dtype):
    a = cupy.stack([cupy.eye(4, dtype=dtype)] * batch)
    a[1, 3, 3] = np.nan
    with vc.install():
        values = la.svd(a)[1], la.svd(a, compute_uv=False), la.eigh(a)[0], la.eigvalsh(a), la.eig(a)[0], la.eigvals(a)
        diagonal = la.cholesky(a).diagonal(0, 1, 2)
    for each in (*values, diagonal):
        np.testing.assert_array_equal(each.get(), [[np.nan if at == 1 else 1] * 4 for at in range(batch)])


def test_names_that_were_imported_earlier_are_taken_and_put_back():
    from cupy.linalg import inv

    code, signature, before = inv.__code__, inspect.signature(inv), vc.calls()
    with vc.install(), vc.install(["cuda", "cpu"]):
        assert inspect.signature(inv) == signature and pickle.loads(pickle.dumps(inv)) is inv
        inv(a=cupy.eye(2)), np.linalg.inv(cupy.eye(2)), la.matrix_rank(cupy.eye(2))
    inv(cupy.eye(2))
    assert inv.__code__ is code and vc.calls()["inv"].taken == before["inv"].taken + 2
    assert vc.calls()["svd"].taken == before["svd"].taken + 1


def test_a_skipped_function_is_cupys_all_the_way_down():
    before = vc.calls()
    with vc.install(skip="pinv"):
        la.pinv(cupy.eye(2)), la.det(cupy.eye(2))
    assert {name for name, now in vc.calls().items() if now.taken > before[name].taken} == {"det"}


def test_the_pool_the_stream_and_a_graph():
    a, b = operands("float32", (3,), 70)
    pool, stream, expected = cupy.cuda.MemoryPool(), cupy.cuda.Stream(non_blocking=True), la.solve(a, b).get()
    with vc.install(), cupy.cuda.using_allocator(pool.malloc), stream:
        x = la.solve(a, b)
        assert x.nbytes <= pool.used_bytes() < x.nbytes + 512
        stream.begin_capture()
        y = la.solve(a, b)
        graph = stream.end_capture()
        b *= 2
        graph.launch()
        close(y.get(), 2 * expected, 70)
        pool.free_all_blocks()
        pool.set_limit(pool.total_bytes() + 512)
        with pytest.raises(cupy.cuda.memory.OutOfMemoryError):
            la.inv(cupy.broadcast_to(a, (99, *a.shape)))


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_sparse_solves(dtype):
    a = (scipy.sparse.random(50, 50, 0.1, rng=0, dtype=dtype) + 4 * scipy.sparse.eye(50, dtype=dtype)).tocsr()[::-1]
    b, matrix, dense = random(dtype, 50, 2), sparse.csr_matrix(a), a.toarray()
    matrix.sum_duplicates()
    vc.sparse.PATTERNS.forget()
    with vc.install():
        before = vc.calls()["spsolve"]
        solvers.spsolve(matrix, cupy.asarray(b))
        assert vc.calls()["spsolve"] == (before.taken, before.passed_on + 1)
    for rhs in (b, b[:, 0]):
        theirs, ours = stock_and_ours("spsolve", solvers.spsolve, matrix, cupy.asarray(rhs))
        close(ours.get(), np.linalg.solve(dense, rhs), 1)
        assert ours.flags.f_contiguous and ours.dtype == theirs.dtype
    theirs, ours = stock_and_ours("splu", solvers.splu, matrix)
    matrix.data[:] = 0
    for trans, op in {"N": dense, "T": dense.T, "H": dense.conj().T}.items():
        close(ours.solve(cupy.asarray(b), trans).get(), np.linalg.solve(op, b), 1)
    assert isinstance(ours, solvers.SuperLU) and (ours.shape, ours.nnz) == (theirs.shape, theirs.nnz)
    assert (ours.L.toarray() == theirs.L.toarray()).all() and (ours.perm_r == theirs.perm_r).all()
    close(pickle.loads(pickle.dumps(ours)).solve(cupy.asarray(b)).get(), np.linalg.solve(dense, b), 1)


@pytest.mark.filterwarnings("ignore:CSR format is required")
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia"])
def test_each_sparse_format_when_new_and_when_familiar(form):
    a = scipy.sparse.diags([-1.2, 2.1, -0.8], [-2, 0, 1], (30, 30))
    b, matrix = random("float64", 30), getattr(sparse, f"{form}_matrix")(a.asformat(form))
    for solve in (solvers.spsolve, lambda a, b: solvers.splu(a).solve(b)):
        vc.sparse.PATTERNS.forget()
        for _ in range(2):
            with vc.install():
                close(solve(matrix, cupy.asarray(b)).get(), np.linalg.solve(a.toarray(), b), 30)


def test_a_pattern_that_stays_is_taken_after_many_that_did_not():
    vc.sparse.PATTERNS.forget()
    before = vc.calls()["spsolve"].taken
    with vc.install():
        for n in [*range(1, 28), *[30] * 16]:
            assert solvers.spsolve(2 * sparse.eye(n, format="csr"), cupy.ones(n)).tolist() == [0.5] * n
            assert n == 30 or vc.calls()["spsolve"].taken == before
    assert vc.calls()["spsolve"].taken > before


def test_a_new_patterns_factors_become_ours_once_they_are_reused():
    vc.sparse.PATTERNS.forget()
    with vc.install():
        solve = solvers.factorized(sparse.csc_matrix(cupy.array([[0.0, 2], [4, 1]])))
    for is_ours in (False, False, True, True):
        assert solve(cupy.array([2.0, 5])).tolist() == [1, 1] and bool(solve.__self__._own) == is_ours

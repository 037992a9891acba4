"""`vendorsolve.torch.install()`: what PyTorch's own samples do not show."""

import subprocess
import sys
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve.adapters.names import FUNCTIONS
from vendorsolve.verify.residuals import LIMIT

from ..runtime.streams import capture_mode
from .test_layouts import definite, lagged

torch = pytest.importorskip("torch")
la, vt = torch.linalg, vs.torch


def random(kind, *shape, dtype=torch.float64, seed=0):
    """Well conditioned, if it is square."""
    values = torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))
    return (values + 3 * shape[-1] ** 0.5 * torch.eye(*shape[-2:]) * (shape[-1] == shape[-2])).to(kind)


def totals():
    return tuple(map(sum, zip(*vt.calls().values(), strict=True)))


def stock_and_ours(kind, function, *arguments):
    """The second must have been taken whole."""
    theirs, (taken, passed_on) = function(*arguments), totals()
    with vt.install([kind]):
        ours = function(*arguments)
    assert totals()[0] > taken and totals()[1] == passed_on
    return theirs, ours


def agree(kind, function, *arguments):
    torch.testing.assert_close(*stock_and_ours(kind, function, *arguments))


def loss(a):
    gram = a @ a.mT
    u, s, vh = la.svd(a)
    w, v = la.eigh(gram)
    solved = la.solve(a, gram) + la.inv(a) + la.solve_triangular(la.cholesky(gram), a, upper=False)
    return (
        (solved + u @ vh + (v * w.sqrt()[..., None, :]) @ v.mT + la.qr(a).R.abs()).sum()
        + s.sum()
        + la.slogdet(a)[1].sum()
    )


def test_installing_again_changes_nothing_and_uninstalling_puts_all_back():
    a = torch.eye(2)

    def is_taken():
        before = vt.calls()["linalg_inv_ex"]
        la.inv(a)
        return vt.calls()["linalg_inv_ex"] == (before.taken + 1, before.passed_on)

    with warnings.catch_warnings():
        warnings.filterwarnings("error", "(?s).*Overriding")
        with vt.install(["cpu"]):
            with vt.install(["cpu", "cuda"]):
                assert is_taken()
            assert is_taken()
    assert not is_taken()
    with vt.install():
        assert not is_taken()
    vt.install(["cpu"])
    vt.uninstall()
    vt.uninstall()
    assert not is_taken() and "torch/registration" not in torch._C._dispatch_dump("aten::linalg_inv_ex")


def test_switches(kind):
    a = random(kind, 3, 3)

    def taken():
        before = vt.calls()
        la.solve(a, a), la.pinv(a), la.det(a)
        return {name for name, now in vt.calls().items() if now.taken > before[name].taken}

    with vt.install([kind], skip=("solve", "pinv")):  # PyTorch's own go on to its LU and its SVD, which are left too
        assert taken() == {"_linalg_det"}
        with vt.install([kind], only="pinv"):
            assert taken() == {"linalg_pinv"}
        vt.install([kind])
        assert taken() == {"_linalg_det"}
    with vt.install([kind], only=()):
        assert not taken()
    with vt.install([kind]):
        assert len(taken()) == 3
    assert vt.leaves.SWITCHES.keys() == {*vt.leaves.LEAVES, "_spsolve"}
    assert {name for names in vt.leaves.SWITCHES.values() for name in names} <= FUNCTIONS.keys()


@pytest.mark.parametrize("names", [["svd", "gesvd"], "SVD", 3, [None]], ids=str)
@pytest.mark.parametrize("switch", ["only", "skip"])
def test_an_unknown_name_is_refused_and_nothing_is_installed(switch, names):
    with pytest.raises(vs.ArgumentError, match=f"a name in {switch} is .*; it must be one of cho_factor"):
        vt.install(["cpu"], **{switch: names})
    assert "torch/registration" not in torch._C._dispatch_dump("aten::linalg_inv_ex")


@pytest.mark.parametrize("devices", [["cuda:0"], "gpu", 3, None, [torch.device("cpu")]], ids=str)
def test_an_unknown_device_is_refused(devices):
    with pytest.raises(vs.ArgumentError, match=r'devices is .*; it must be a tuple of "cuda", "cpu"'):
        vt.install(devices)


def test_an_untested_version_gets_a_warning(monkeypatch):
    monkeypatch.setattr(vt._takeover, "_version", "2.99.0")
    with pytest.warns(UserWarning, match=r"tested with PyTorch 2\.11.*this is 2\.99\.0"), vt.install(["cpu"]):
        pass


def test_a_version_without_the_mechanism_is_refused(monkeypatch):
    monkeypatch.delattr(torch.library, "get_kernel")
    with pytest.raises(vs.UnsupportedError, match="cannot replace the kernels of PyTorch"):
        vt.install(["cpu"])


def test_importing_vendorsolve_imports_no_framework():
    code = "import sys, vendorsolve.linalg, vendorsolve.cli; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_function_transforms(kind):
    a = random(kind, 3, 4, 4)
    agree(kind, torch.func.vmap(torch.func.grad(loss)), a)
    agree(kind, torch.func.jacfwd(torch.func.jacrev(loss)), a[0])
    agree(kind, torch.func.functionalize(loss), a)


def test_autocast_and_inference_mode(kind):
    a = random(kind, 3, 4, 4, dtype=torch.float32)
    with torch.autocast(kind, torch.bfloat16):
        agree(kind, lambda: (la.inv(a), la.svdvals(a), la.cholesky(a + a.mT)))
    with torch.inference_mode():
        agree(kind, lambda: (la.solve(a, a.mT), la.det(a), la.inv(a, out=a.new_empty(0))))


def test_a_trace_holds_pytorchs_operation(kind):
    from torch.fx.experimental.proxy_tensor import make_fx

    a = random(kind, 4, 4)
    with vt.install([kind]):
        graph = make_fx(lambda a: la.inv_ex(a)[0])(a)
    assert "linalg_inv_ex" in graph.code and "empty" not in graph.code
    agree(kind, graph, 2 * a)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_compiled_whole(kind, backend):
    """Inductor checks each result's strides against those that it planned for."""

    def leaves(a, gram):
        lu, piv, _ = la.lu_factor_ex(a)
        factor = la.cholesky_ex(gram)[0]
        solves = la.lu_solve(lu, piv, a), la.solve_ex(a, gram)[0], la.solve_triangular(factor.mT, a, upper=True)
        return factor, *solves, la.inv_ex(a)[0], *la.qr(a), la.eigh(gram)[0], la.svd(a[..., :3], full_matrices=False)[1]

    a = random(kind, 3, 4, 4)
    function, arguments = (leaves, (a, a @ a.mT)) if backend == "inductor" else (loss, (a.requires_grad_(),))
    compiled = torch.compile(function, fullgraph=True, backend=backend)
    torch.testing.assert_close(stock_and_ours(kind, compiled, *arguments)[1], function(*arguments))
    if backend == "aot_eager":
        agree(kind, lambda: torch.autograd.grad(compiled(a), a))


@pytest.mark.slow
def test_the_compiler_leaves_a_kernels_own_frames_alone(kind):
    graphs, eager = [], torch.compiler.disable(lambda a: la.inv(a), recursive=False)
    compiled = torch.compile(lambda a: eager(a), backend=lambda graph, _: graphs.append(graph) or graph)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*Dynamo")
        agree(kind, compiled, random(kind, 4, 4))
    assert not graphs


def test_any_strides(kind):
    def viewed(data, a):
        """The same values."""
        if data.draw(st.booleans()):
            a = a.mT.contiguous().mT
        if data.draw(st.booleans()):
            a = a.new_zeros(*a.shape[:-2], a.shape[-2] + 1, 2 * a.shape[-1])[..., 1:, ::2].copy_(a)
        if data.draw(st.booleans()):
            a = a.conj().resolve_conj().conj()
        return torch._neg_view(-a) if data.draw(st.booleans()) else a

    batches = st.sampled_from([(), (1,), (3,), (2, 1), (2, 3)])

    @given(st.data(), batches, batches, st.booleans(), st.booleans())
    def check(data, own, other, left, flag):
        a, b = (random(kind, *shape, dtype=torch.complex128) for shape in ((*own, 5, 5), (*other, 5, 2)))
        a, b = viewed(data, a), viewed(data, b if left else b.mT)
        lu, piv = la.lu_factor(a)

        def solves():
            triangular = la.solve_triangular(a, b, upper=flag, left=left)
            return triangular, la.lu_solve(viewed(data, lu), piv, b, left=left, adjoint=flag), la.inv(a)

        theirs, ours = stock_and_ours(kind, solves)
        torch.testing.assert_close(ours, theirs)
        assert [x.is_contiguous() for x in ours] == [x.is_contiguous() for x in theirs]

    check()


def test_an_out_is_written_where_it_lies_even_if_it_is_the_input(kind):
    a = random(kind, 3, 4, 4)
    expected, room = la.inv(a), a.new_zeros(100)
    with vt.install([kind]):
        la.inv(a, out=room[2:2])
        torch.testing.assert_close(room[2:50].view(3, 4, 4).mT, expected)
        assert not room[:2].any() and not room[50:].any()
        for same in (a.clone(), a.mT.contiguous().mT):
            assert la.inv(same, out=same) is same
            torch.testing.assert_close(same, expected)
        with pytest.warns(UserWarning, match="resized"):
            torch.testing.assert_close(la.inv(a, out=a.new_empty(5)), expected)


REFUSED = {
    "a vector": lambda a: la.inv(a[0, 0]),
    "not square": lambda a: la.cholesky(a[:, :2]),
    "integers": lambda a: la.svd(a.long()),
    "halves": lambda a: la.qr(a.half()),
    "two dtypes": lambda a: la.solve(a, a.float()),
    "too few rows": lambda a: la.solve_triangular(a, a[:, :2], upper=True),
    "a vector to a triangle": lambda a: la.solve_triangular(a[0], a[0, 0], upper=True),
    "batches that differ": lambda a: la.solve(a[:2], a),
    "wide pivots": lambda a: la.lu_solve(a, torch.ones(3, 4, dtype=torch.int64, device=a.device), a),
    "pivots of another batch": lambda a: la.lu_solve(a, torch.ones(4, dtype=torch.int32, device=a.device), a),
    "wide reflectors": lambda a: la.householder_product(a[:, :2], a[:, 0, :2]),
    "too many reflectors": lambda a: torch.ormqr(a[..., :2], a[:, 0], a),
    "a mode": lambda a: la.qr(a, "raw"),
    "a triangle": lambda a: la.eigh(a, "X"),
    "singular": lambda a: la.inv(0 * a),
    "singular, checked": lambda a: la.solve_ex(0 * a, a, check_errors=True),
    "indefinite": lambda a: la.cholesky(-a),
    "not finite": lambda a: la.eig(a * torch.nan),
    "an out of integers": lambda a: la.inv(a, out=a.long()),
}


@pytest.mark.parametrize("name", REFUSED)
def test_errors_are_pytorchs(kind, name):
    a = random(kind, 3, 4, 4)
    with pytest.raises((RuntimeError, IndexError)) as theirs:
        REFUSED[name](a)
    with vt.install([kind]), pytest.raises(theirs.type) as ours:
        REFUSED[name](a)
    assert str(ours.value) == str(theirs.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("function", [la.eigvalsh, la.svdvals])
def test_a_matrix_that_is_not_finite_raises_as_in_pytorch_or_gives_nan(kind, function):
    a = torch.tensor([[[torch.nan, 1], [1, 2]], [[2, 0], [0, 2]]], device=kind)
    try:
        function(a)
    except la.LinAlgError:
        with vt.install([kind]), pytest.raises(la.LinAlgError):
            function(a)
    else:
        values = stock_and_ours(kind, function, a)[1]
        assert values[0].isnan().all() and values[1].tolist() == [2, 2]


@pytest.mark.parametrize("shape", [(3, 9, 4), (3, 12, 20), (300, 140)], ids=str)
def test_least_squares_of_low_rank_is_of_least_norm(kind, shape):
    """On a GPU, PyTorch's own assumes full rank."""
    a, b = random(kind, *shape[:-1], 3) @ random(kind, 3, shape[-1], seed=1), random(kind, *shape[:-1], 2, seed=2)
    with vt.install([kind]):
        x = la.lstsq(a, b, driver="gels").solution
    torch.testing.assert_close(x.cpu(), la.lstsq(a.cpu(), b.cpu(), driver="gelsd").solution)


def test_info_is_pytorchs(kind):
    a = random(kind, 3, 4, 4)
    a[1, :, 2] = a[1, 2] = 0
    agree(kind, lambda: (la.lu_factor_ex(a).info, la.inv_ex(a).info, la.cholesky_ex(a + a.mT).info))


def test_what_is_not_supported_is_passed_on(kind):
    a = random(kind, 4, 4)
    unsupported = [lambda: la.inv(a[:0, :0])]
    if kind == "cuda":
        unsupported += [lambda: la.lu_factor(a, pivot=False), lambda: la.svd(a, driver="gesvd")]
    for call in unsupported:
        expected, (taken, passed_on) = call(), totals()
        with vt.install([kind]):
            torch.testing.assert_close(call(), expected, rtol=0, atol=0)
        assert totals()[0] == taken and totals()[1] > passed_on


def test_a_vendors_failure_is_passed_on_and_not_remembered(monkeypatch):
    def fail(*_):
        raise vs.VendorError("cuMemAlloc", "CUDA_ERROR_OUT_OF_MEMORY")

    with vt.install(["cpu"]):
        with monkeypatch.context() as patch:
            patch.setattr("vendorsolve.adapters.strict.find_portion", fail)
            assert la.svdvals(torch.eye(2)).tolist() == [1, 1]
        before = vt.calls()["_linalg_svd"].taken
        la.svdvals(torch.eye(2))
    assert vt.calls()["_linalg_svd"].taken == before + 1


@pytest.mark.parametrize("n", [45, 200])
def test_hard_matrices_get_orthogonal_vectors(kind, n):
    """On a GPU, PyTorch's own eigenvectors of the first are not."""
    graded = random(kind, n, n) * torch.logspace(0, -14, n, dtype=torch.float64, device=kind)
    a, identity = torch.stack([torch.ones_like(graded), graded.mT @ graded]), torch.eye(n, device=kind)
    with vt.install([kind]):
        (w, v), (u, s, vh), (q, r) = la.eigh(a), la.svd(a), la.qr(a)
    bound = LIMIT * n * torch.finfo(a.dtype).eps
    for vectors in (v, u, vh, q):
        assert la.matrix_norm(vectors.mT @ vectors - identity, 1).max() < bound
    for product in (v * w[:, None] @ v.mT, u * s[:, None] @ vh, q @ r):
        assert (la.matrix_norm(product - a, 1) < bound * la.matrix_norm(a, 1)).all()


@pytest.mark.parametrize("n", [6, 200])
def test_spectra_can_be_captured_on_a_side_stream(gpu, n):
    def work():
        w, v = la.eig(a)  # in no set order, and with any phases
        general = w.real.sort().values, w.imag.sort().values, (a.to(v.dtype) @ v - v * w[:, None]).abs()
        return la.eigvalsh(a + a.mT), la.eigh(a + a.mT)[0], la.svd(a)[1], la.pinv(a), la.inv_ex(a)[0], *general

    a, graph = random("cuda", 3, n, n), torch.cuda.CUDAGraph()
    with vt.install():
        work()
        with torch.cuda.graph(graph, capture_error_mode=capture_mode()):
            results = work()
    a.copy_(random("cuda", 3, n, n, seed=1))
    graph.replay()
    torch.testing.assert_close(results, work())


def test_memory_and_stream_are_pytorchs(gpu):
    a, side = random("cuda", 8, 300, 300), torch.cuda.Stream()
    expected = la.inv(2 * a)
    with vt.install(), torch.cuda.stream(side):
        la.inv_ex(a)
        before = torch.cuda.memory_allocated()
        torch.cuda._sleep(50_000_000)
        inverse = la.inv_ex(2 * a)[0]
        assert not side.query() and torch.cuda.memory_allocated() - before >= a.nbytes
    side.synchronize()
    torch.testing.assert_close(inverse, expected)


def test_operands_may_overlap(kind):
    series, expected = lagged()
    series, a = torch.from_numpy(series).to(kind), torch.from_numpy(definite()).to(kind)
    calls = [la.solve, torch.cholesky_solve, torch.triangular_solve, lambda a, b: la.lstsq(a, b, driver="gels")[0]]
    calls += [lambda a, b: la.solve_triangular(a, b, upper=True), lambda a, b: torch.ormqr(a, b[0], b)]
    stock, (_, passed_on) = [call(a, a) for call in calls], totals()
    with vt.install([kind]):
        np.testing.assert_allclose(la.lstsq(series[:-1], series[1:], driver="gels")[0].cpu(), expected, atol=1e-10)
        torch.testing.assert_close([call(a, a) for call in calls], stock)
    assert totals()[1] == passed_on

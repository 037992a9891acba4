"""`vendorsolve.jax.install()`, against JAX itself."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import vendorsolve as vs

from ..ops.test_sparse import random
from ..running import in_process
from .cases import close
from .test_jax import projectors

jax = pytest.importorskip("jax")
jnp, lax, vj, scipy = jax.numpy, jax.lax.linalg, vs.jax, pytest.importorskip("jax.scipy.linalg")


def hermitian(a):
    return a @ a.conj().mT


def spectrum(w, v):
    return w, projectors(v)


def thin(u, s, vh):
    return s, u[..., : s.shape[-1]] @ vh[..., : s.shape[-1], :], hermitian(u), hermitian(vh.mT)


def reflected(a, b):
    reflectors, tau = jnp.linalg.qr(a[..., :3], "raw")
    products = (lax.ormqr(reflectors.mT, tau, c, left=left, transpose=left) for left, c in ((True, b), (False, b.mT)))
    return reflectors, tau, lax.householder_product(reflectors.mT, tau), *products


def general(a):
    w, v = jnp.linalg.eig(a)
    product = jnp.matmul(v * w[..., None, :], v.conj().mT, precision="highest")  # a GPU's default is TF32
    return product, (jnp.linalg.eigvals(a) ** 3).sum(-1)


def triangular(a, b):
    flags = [(True, False, False), (True, False, True), (False, True, False), (False, True, True)]
    return [
        lax.triangular_solve(
            a, b if left else b.mT, left_side=left, lower=conjugate, transpose_a=transpose, conjugate_a=conjugate,
            unit_diagonal=transpose and not conjugate,
        )
        for left, transpose, conjugate in flags
    ]  # fmt: skip


# By the primitive that each must reach. It gets a matrix of order 5, and right-hand sides.
FUNCTIONS = {
    "cholesky": lambda a, b: scipy.cho_solve(scipy.cho_factor(hermitian(a)), b),
    "lu": lambda a, b: (jnp.linalg.solve(a[..., ::-1, :], b), jnp.linalg.slogdet(a), lax.lu(b), lax.lu(b.mT)),
    "triangular_solve": triangular,
    "qr": lambda a, b: (jnp.linalg.qr(a), jnp.linalg.qr(b)),
    "eigh": lambda a, b: (
        spectrum(*jnp.linalg.eigh(hermitian(a))),
        lax.eigh(a, lower=False, symmetrize_input=False)[1],
    ),
    "svd": lambda a, b: (thin(*jnp.linalg.svd(b.mT, False)), jnp.linalg.svdvals(a), jnp.linalg.pinv(b)),
    "tridiagonal_solve": lambda a, b: lax.tridiagonal_solve(
        a[..., 0].at[..., 0].set(0), a[..., 1] + 20, a[..., 2].at[..., -1].set(0), b
    ),
}
UNDIFFERENTIATED = {
    "geqrf": reflected,
    "eig": lambda a, b: general(a),
    "tridiagonal": lambda a, b: lax.tridiagonal(hermitian(a))[1:],
    "svd": lambda a, b: thin(*jnp.linalg.svd(b)),
    "qr": lambda a, b: (jnp.linalg.qr(b, "complete"), jnp.linalg.qr(b.mT, "r"), scipy.qr(b.mT, pivoting=True)),
}


def arguments(dtype, *batch):
    return random(dtype, *batch, 5, 5) + np.diag(np.arange(4, 14, 2)).astype(dtype), random(dtype, *batch, 5, 2, seed=1)


def agree(platform, function, given, names):
    function = jax.jit(function)
    expected, before = function(*given), vj.calls()
    with vj.install([platform]):
        results = function(*given)
    assert all(vj.calls()[name].taken > before[name].taken for name in names)
    assert all(now.passed_on == before[name].passed_on for name, now in vj.calls().items())
    for got, theirs in zip(jax.tree.leaves(results), jax.tree.leaves(expected), strict=True):
        assert (got.shape, got.dtype) == (theirs.shape, theirs.dtype)
        close(np.asarray(got), np.asarray(theirs), 5)


@pytest.mark.parametrize(("dtype", "batch"), [("float32", (2, 3)), ("complex128", ())], ids=str)
def test_values(platform, dtype, batch):
    def every(a, b):
        return [function(a, b) for function in (*FUNCTIONS.values(), *UNDIFFERENTIATED.values())]

    agree(
        platform,
        every,
        arguments(dtype, *batch),
        vj.calls().keys() - {"spsolve", "schur", "hessenberg", "cholesky_update"},
    )


@pytest.mark.parametrize(("dtype", "n"), [("float32", 5), ("complex128", 90)])
def test_what_jax_has_only_on_the_cpu(platform, dtype, n):
    a = random(dtype, 2, n, n) / (2 * n**0.5) + 3 * np.eye(n, dtype=dtype)
    with vj.install([platform]):
        (t, z), (h, q), root = scipy.schur(a), scipy.hessenberg(a, calc_q=True), scipy.sqrtm(a[0])
        w, left, _ = map(np.asarray, lax.eig(a))
        with pytest.raises(NotImplementedError):
            lax.schur(a, sort_eig_vals=True)
    assert not np.tril(t, -2).any() and not np.tril(h, -2).any()
    for form, basis in np.asarray([(t, z), (h, q)]):
        close(basis @ form @ basis.conj().mT, a, n)
    close(np.asarray(root) @ np.asarray(root), a[0].astype(root.dtype), n)
    close(left.conj().mT @ a, w[..., None] * left.conj().mT, n)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_cholesky_update_alone_and_under_vmap(platform, dtype):
    a, w = random(dtype, 3, 6, 6), random(dtype, 3, 6, seed=1)
    r = np.linalg.cholesky(hermitian(a) + np.eye(6, dtype=dtype), upper=True)
    expected = np.linalg.cholesky(r.mT @ r + w[..., None] * w[..., None, :], upper=True)
    agree(platform, lax.cholesky_update, (r[0], w[0]), ["cholesky_update"])
    with vj.install([platform]):
        close(np.asarray(jax.vmap(lax.cholesky_update, (2, 0))(r.transpose(1, 2, 0), w)), expected, 6)
        twice = jax.vmap(jax.vmap(lax.cholesky_update, (None, 0)), (0, None))
        close(np.asarray(twice(r, w))[range(3), range(3)], expected, 6)
    with pytest.raises(NotImplementedError, match="Batching rule"):
        jax.vmap(lax.cholesky_update)(r, w)


def test_switches(platform):
    def targets():
        text = jax.jit(lambda a: (jnp.linalg.pinv(a), jnp.linalg.qr(a))).lower(np.eye(3)).as_text()
        return {name for name in ("gesvd", "qr", "geqrf", "orgqr") if f'"[\\22{name}\\22' in text}

    with vj.install([platform], only=["pinv", "qr"], skip="qr"):
        assert targets() == {"gesvd"}
        with vj.install([platform], skip=["svd"]):
            assert targets() == {"qr"}
        assert targets() == {"gesvd"}
    with vj.install([platform]):
        assert targets() == {"gesvd", "qr"}
    assert vj.leaves.SWITCHES.keys() == vj.leaves.LEAVES.keys()


def test_batched_gradients_inside_a_scan(platform):
    def loss(a, b):
        def step(b, scale):
            results = jax.tree.leaves([function(scale * a, b) for function in FUNCTIONS.values()])
            return b / 2, sum((jnp.abs(result) ** 2).sum() for result in results)

        return jax.lax.scan(step, b, jnp.arange(1.0, 3))[1].sum()

    agree(platform, jax.vmap(jax.grad(loss, (0, 1))), arguments("complex128", 3), FUNCTIONS)


def test_a_failed_matrix_is_nan_as_in_jax(platform):
    a = np.array([[[4.0, 0], [0, 4]], [[1, 2], [2, 1]]])
    expected = jnp.linalg.cholesky(a)
    with vj.install([platform]):
        np.testing.assert_array_equal(jnp.linalg.cholesky(a), expected)


def test_what_is_not_supported_is_passed_on(platform):
    a = arguments("float64")[0]
    unsupported = {
        "svd": lambda: lax.svd(a, algorithm=lax.SvdAlgorithm.QR),
        "eig": lambda: lax.eig(a, implementation=lax.EigImplementation.LAPACK),
        "cholesky": lambda: lax.cholesky(jnp.zeros((0, 3, 3))),
    }
    if platform == "cuda":
        unsupported["triangular_solve"] = lambda: scipy.solve_triangular(np.eye(300), np.eye(300, 9000))
    for name, call in unsupported.items():
        expected, before = call(), vj.calls()[name]
        with vj.install([platform]):
            jax.tree.map(np.testing.assert_allclose, call(), expected)
        assert vj.calls()[name] == (before.taken, before.passed_on + 1)


def test_an_exported_program_does_not_need_vendorsolve(platform):
    with vj.install([platform]):
        exported = jax.export.export(jax.jit(jnp.linalg.inv), platforms=[platform])(np.eye(3))
    assert "@vendorsolve_" not in exported.mlir_module()


def test_installing_again_changes_nothing_and_uninstalling_puts_all_back(platform):
    function = jax.jit(lambda a: jnp.linalg.solve(a, a))

    def custom_calls():
        return function.lower(np.eye(3)).as_text().count("@vendorsolve_")

    stock = function.lower(np.eye(3)).as_text()
    with vj.install([platform]):
        with vj.install([platform]):
            assert custom_calls() == 4
        assert custom_calls() == 4
    vj.install([platform])
    vj.uninstall()
    assert function.lower(np.eye(3)).as_text() == stock


def test_other_versions_get_a_warning_or_a_refusal(monkeypatch):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        monkeypatch.setattr(vj.installing._takeover, "_version", "0.99.1")
        with pytest.warns(UserWarning, match=r"tested with JAX 0\.10.*this is 0\.99\.1"), vj.install(["cpu"]):
            pass
        monkeypatch.delattr("jax._src.interpreters.mlir._platform_specific_lowerings")
        with pytest.raises(vs.UnsupportedError, match="cannot find the lowering rules"):
            vj.install(["cpu"])


def test_plans_are_bounded(platform):
    requests, a = vj.requests, np.tile(9 * np.eye(2), (9, 1, 1))
    requests.lib.vs_xla_set_planner((*requests.CALLBACKS, 3))
    try:
        for batch in (5, 6, 7, 8, 9, 5):
            assert vj.cholesky(a[:batch])[-1, 1, 1] == 3
        assert len(requests._kept) == 3
    finally:
        requests.lib.vs_xla_set_planner((*requests.CALLBACKS, requests.MOST_PLANS))


def test_double_precision_that_is_enabled_locally(platform):
    def spectra(a):
        with jax.enable_x64(True):
            a = a.astype(jnp.float64) + 1e-9 * jnp.eye(3)
            return jnp.linalg.cholesky(a), jnp.linalg.eigh(a)[0], jnp.linalg.svd(a)[1], jnp.linalg.inv(a)

    with jax.enable_x64(False), vj.install([platform]):
        factor, w, s, inverse = map(np.asarray, jax.jit(spectra)(np.eye(3, dtype=np.float32)))
    np.testing.assert_allclose([factor.diagonal() ** 2, w, s, 1 / inverse.diagonal()], 1 + 1e-9, rtol=1e-14)


def test_a_consistent_neumann_system(platform):
    ones, b = np.ones(256), np.cos(np.pi * (np.arange(256) + 0.5) / 256)[:, None]
    below, above = -ones * (np.arange(256) > 0), -ones * (np.arange(256) < 255)
    with vj.install([platform]):
        x = np.asarray(jax.lax.linalg.tridiagonal_solve(below, -below - above, above, b))
    np.testing.assert_allclose(x - x.mean(), b / (2 * np.sin(np.pi / 512)) ** 2, atol=1e-7)


def factor_with_little_room():
    a = jnp.asarray(np.random.default_rng(0).standard_normal((4096, 4096), np.float32))
    planned, asked = vj.requests.planned, []

    def greedy(text, device, batch, is_lean):
        asked.append(is_lean)
        plan, slots = planned(text, device, batch, is_lean)
        return plan if is_lean else SimpleNamespace(c_entry=plan.c_entry, workspace_bytes=1 << 40), slots

    vj.requests.planned = greedy
    with vj.install():
        r = jnp.linalg.qr(a)[1]
    assert asked == [False, True] and abs(jnp.linalg.norm(r) / jnp.linalg.norm(a) - 1) < 1e-4


def test_a_workspace_that_xla_refuses_gives_way_to_the_least(gpu):
    done = in_process(factor_with_little_room)
    assert done.returncode == 0, done.stderr

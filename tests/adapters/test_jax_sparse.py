"""Sparse solves in JAX, against its dense ones."""

import gc

import numpy as np
import pytest

import vendorsolve as vs
from benchmarks.sparse_cases import grid

from ..sparse.systems import analysed, backward_error, normal, on_pattern, saddle, shuffled, untidy, with_values

jax = pytest.importorskip("jax")
jnp, vj = jax.numpy, pytest.importorskip("vendorsolve.jax")


def assert_close(got, expected):
    jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, 1e-9, 1e-11), got, expected)


@pytest.mark.parametrize(("dtype", "kind"), [("float64", "lu"), ("complex128", "ldl")])
def test_derivatives_and_vmap(platform, dtype, kind, monkeypatch):
    monkeypatch.setattr("vendorsolve.jax.primitive.MOST_BROADCAST_BYTES", 0 if kind == "ldl" else 1 << 20)
    a = untidy(saddle(4, dtype) if kind == "ldl" else shuffled(on_pattern(grid(2, 2), dtype)))
    analysis, n, (rows, cols) = analysed(a, kind), a.shape[0], a.tocoo().coords
    values, b = a.data * (1 + 0.1 * normal(float, 3, a.nnz)), normal(dtype, n, 2)

    def dense(values, b):
        whole = jnp.zeros((*values.shape[:-1], n, n), dtype).at[..., rows, cols].add(values)
        if kind == "ldl":
            whole = jnp.tril(whole, -1) + jnp.tril(whole, -1).mT.conj() + whole.real * np.eye(n)
        return jnp.linalg.inv(whole) @ b

    def results(function):
        gradient = jax.grad(lambda *given: (abs(function(*given)) ** 3).sum(), (0, 1))
        return (
            function(values, b[:, 0]), jax.vmap(gradient, (0, None))(values, b),
            jax.vmap(function, (None, 1))(values, b), jax.jvp(gradient, (values, b), (values[::-1], b[::-1])),
        )  # fmt: skip

    assert_close(*(jax.jit(results, static_argnums=0)(f) for f in (lambda *given: vj.spsolve(analysis, *given), dense)))


def test_one_factorisation_serves_a_gradient_and_a_miss_is_nan(platform):
    a, b = on_pattern(grid(5, 1), float), np.ones(5)
    gradient = jax.jit(jax.grad(lambda values: vj.spsolve(analysed(a, permutation=range(5)), values, b).sum()))
    values = np.stack([a.data, a.data * (np.arange(a.nnz) > 0)])
    compiled = gradient.lower(values).compile()
    assert [compiled.as_text().count(f"sparse_{name}\\") for name in ("factor", "solve")] == [1, 2]
    del gradient
    jax.clear_caches()
    gc.collect()
    assert np.isfinite(compiled(values)).all(1).tolist() == [True, False]
    with pytest.raises(vs.ArgumentError, match="b has shape"):
        vj.spsolve(analysed(a), a.data, b[1:])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_install_runs_jaxs_own(platform, dtype):
    from jax.experimental.sparse.linalg import spsolve

    a, b, before = on_pattern(grid(4, 2), dtype), normal(dtype, 16), vj.calls()["spsolve"].taken
    solve = jax.jit(lambda values, b: spsolve(values, a.indices, a.indptr, b))
    gradient = jax.grad(lambda *given: solve(*given).real.sum(), (0, 1))
    expected = gradient(a.data, b)
    with vj.install([platform]):
        for values in (a.data, a.data * np.not_equal(*a.tocoo().coords)):
            assert backward_error(with_values(a, values), np.asarray(solve(values, b)), b) <= 10
        jax.tree.map(lambda x, y: np.testing.assert_allclose(x, y, atol=1e-5), gradient(a.data, b), expected)
        assert np.isnan(solve(a.data * np.nan, b)).all()
        if platform == "cpu":
            assert np.isnan(solve(a.data * 0, b)).all()
    assert vj.calls()["spsolve"].taken > before


def test_products_take_a_batch_of_values_in_one_call(platform):
    a = on_pattern(grid(3, 2), float)[:7]
    pattern, (rows, cols) = vs.Csr(7, 9, a.nnz), a.tocoo().coords
    values, b = normal(float, 2, 3, a.nnz), normal(float, 3, 9, 2)

    def results(product):
        batched = jax.vmap(jax.vmap(product), (0, None))
        return batched(values, b), jax.grad(lambda *given: (batched(*given) ** 2).sum(), (0, 1))(values, b)

    def ours(values, b):
        return vj.spmm(pattern, values, a.indptr, a.indices, b)

    assert_close(results(ours), results(lambda values, b: jnp.zeros((7, 9)).at[rows, cols].add(values) @ b))
    assert "while" not in jax.jit(jax.vmap(ours)).lower(values[0], b).as_text()

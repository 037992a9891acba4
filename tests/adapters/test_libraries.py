"""Programs and other libraries' models run unchanged after `install()`, and give the results that they gave before."""

import numpy as np
import pytest

import vendorsolve as vs
from benchmarks.dropin import Jax, Torch
from benchmarks.programs import TARGETS
from benchmarks.programs.__main__ import MOST_DIFFERENCE, compared

pytestmark = pytest.mark.slow


def taken(framework):
    return sum(calls.taken for calls in getattr(vs, framework).calls().values())


@pytest.mark.parametrize("name", TARGETS)
def test_the_benchmarks_programs(kind, name):
    framework, program = name.split()
    pytest.importorskip(program if program in ("lineax", "numpyro", "gpytorch", "diffrax") else framework)
    if (framework, kind) == ("cupy", "cpu"):
        pytest.skip("CuPy needs a GPU")
    before = taken(framework)
    _, difference = compared(name, kind, size=128 if program in ("shampoo", "soap") else 6)
    assert difference <= MOST_DIFFERENCE and taken(framework) > before


def assert_unchanged(framework, make_sides):
    before = taken(framework)
    for ours, theirs in zip(*make_sides().results(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9 * np.abs(theirs).max())
    assert taken(framework) > before


@pytest.mark.parametrize("is_variational", [False, True], ids=["exact", "variational"])
def test_gpytorch(kind, is_variational):
    gpytorch, torch = pytest.importorskip("gpytorch"), pytest.importorskip("torch")
    x = torch.linspace(0, 1, 30, dtype=torch.float64, device=kind)[:, None]
    y, variational = (6 * x[:, 0]).sin(), gpytorch.variational

    class Model(gpytorch.models.ApproximateGP if is_variational else gpytorch.models.ExactGP):
        def __init__(self, likelihood):
            strategy = variational.VariationalStrategy(self, x[::6], variational.CholeskyVariationalDistribution(5))
            super().__init__(*([strategy] if is_variational else [x, y, likelihood]))
            self.kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel())

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(0 * x[:, 0], self.kernel(x))

    def train_and_predict():
        torch.manual_seed(0)
        likelihood = gpytorch.likelihoods.GaussianLikelihood().to(x)
        model = Model(likelihood).to(x)
        bound = gpytorch.mlls.VariationalELBO if is_variational else gpytorch.mlls.ExactMarginalLogLikelihood
        objective = bound(likelihood, model, *[len(y)] * is_variational)
        optimiser = torch.optim.SGD(model.parameters(), 0.05)
        for _ in range(5):
            optimiser.zero_grad()
            (-objective(model(x), y)).backward()
            optimiser.step()
        prediction = model.eval()(x[:7] + 0.01)
        return [prediction.mean.detach(), prediction.variance.detach()]

    assert_unchanged("torch", lambda: Torch(train_and_predict, kind))


def test_lineax(platform):
    jax, lineax = pytest.importorskip("jax"), pytest.importorskip("lineax")
    values = np.random.default_rng(0).standard_normal((3, 6, 7))

    def loss(a, b):
        general, gram = lineax.MatrixLinearOperator(a), a @ a.T
        problems = [
            (general, lineax.LU()),
            (lineax.MatrixLinearOperator(a[:, :4]), lineax.QR()),
            (general, lineax.SVD()),
        ]
        problems.append((lineax.MatrixLinearOperator(gram, lineax.positive_semidefinite_tag), lineax.Cholesky()))
        problems.append((lineax.TridiagonalLinearOperator(9 + a[0], a[1, 1:], a[2, 1:]), lineax.Tridiagonal()))
        return sum((lineax.linear_solve(operator, b, solver).value ** 2).sum() for operator, solver in problems)

    arguments = values[..., :6] + 5 * np.eye(6), values[..., 6]
    assert_unchanged("jax", lambda: Jax(jax.vmap(jax.grad(loss)), arguments, platform))


def test_optimistix(platform):
    jax, optimistix = pytest.importorskip("jax"), pytest.importorskip("optimistix")
    t = np.linspace(0, 2, 12)

    def fitted(data):
        def residuals(p, _):
            return p[0] * jax.numpy.exp(-p[1] * t) - data

        solver = optimistix.LevenbergMarquardt(rtol=1e-12, atol=1e-12)
        return optimistix.least_squares(residuals, solver, jax.numpy.ones(2)).value

    data = np.array([[2], [3]]) * np.exp(-0.7 * t)
    assert_unchanged("jax", lambda: Jax(jax.vmap(lambda y: (fitted(y), jax.jacrev(fitted)(y))), [data], platform))


def test_numpyro(platform):
    jax, numpyro = pytest.importorskip("jax"), pytest.importorskip("numpyro")
    from benchmarks.programs.jax_numpyro import model

    def inferred(x):
        guide = numpyro.infer.autoguide.AutoMultivariateNormal(model)
        inference = numpyro.infer.SVI(model, guide, numpyro.optim.Adam(0.05), numpyro.infer.Trace_ELBO())
        result = inference.run(jax.random.key(0), 10, x, jax.numpy.sin(x), progress_bar=False)
        return result.losses, result.params["auto_loc"]

    assert_unchanged("jax", lambda: Jax(inferred, [np.linspace(-3, 3, 8)], platform))

"""Sparse solves in PyTorch, against its dense ones."""

import pytest

from benchmarks.sparse_cases import grid
from vendorsolve import linalg

from ..runtime.streams import capture_mode
from ..sparse.systems import analysed, normal, on_pattern, saddle, shuffled, untidy

torch = pytest.importorskip("torch")
vt = pytest.importorskip("vendorsolve.torch")


def problem(kind, dtype, method):
    """Our function, the dense one, and their arguments."""
    a = untidy(saddle(4, dtype) if method == "ldl" else shuffled(on_pattern(grid(2, 2), dtype)))
    analysis, n, (rows, cols) = analysed(a, method), a.shape[0], a.tocoo().coords
    places = torch.as_tensor(rows * n + cols, device=kind).long()

    def dense(values, b):
        whole = values.new_zeros(*values.shape[:-1], n * n).index_add(-1, places, values).unflatten(-1, (n, n))
        if method == "ldl":
            whole = whole.tril(-1) + whole.tril(-1).mH + whole.diagonal(0, -2, -1).real.diag_embed()
        return whole.inverse() @ b

    arrays = a.data * (1 + 0.1 * normal(float, 3, a.nnz)), normal(dtype, n, 2)
    return lambda *given: vt.spsolve(analysis, *given), dense, *(torch.as_tensor(each, device=kind) for each in arrays)


@pytest.mark.parametrize(("dtype", "method"), [("float64", "lu"), ("complex128", "lu"), ("complex128", "ldl")])
def test_derivatives_and_vmap(kind, dtype, method):
    ours, dense, values, b = problem(kind, dtype, method)

    def results(function):
        def loss(values, b):
            return function(values, b).abs().pow(3).sum()

        gradient = torch.func.grad(loss, (0, 1))
        return (
            function(values, b[:, 0]), gradient(values, b), torch.vmap(gradient, (0, None))(values, b),
            torch.vmap(function, (None, 1))(values, b),
            torch.func.jvp(gradient, (values, b), (values.flip(0), b.flip(0))),
            torch.func.grad(lambda values: gradient(values, b)[0].abs().sum())(values),
            torch.func.jacrev(lambda b: function(values, b + 0 * values[0, 0]).real)(b.real),
            torch.func.jvp(lambda b: function(values, b), (b,), (b,)),
        )  # fmt: skip

    torch.testing.assert_close(results(ours), results(dense))


def test_the_backward_pass_reuses_the_factors(kind):
    ours, _, values, b = problem(kind, "float64", "lu")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        ours(values.requires_grad_(), b).sum().backward()
    names = [event.name for event in profile.events()]
    assert (names.count("vendorsolve::sparse_factor"), names.count("vendorsolve::sparse_solve")) == (1, 2)


def test_it_compiles_whole(kind):
    ours, dense, values, b = problem(kind, "float64", "lu")
    values.requires_grad_()
    found = torch.compile(ours, backend="aot_eager", fullgraph=True)(values, b), dense(values, b)
    torch.testing.assert_close(*((x, torch.autograd.grad(x.square().sum(), values)) for x in found))


def test_install_runs_pytorchs_own(kind):
    dense = torch.as_tensor(shuffled(on_pattern(grid(3, 2), float)).toarray(), device=kind).requires_grad_()
    b, before = torch.arange(9.0, device=kind).double(), vt.calls()["_spsolve"].taken
    with vt.install([kind]):
        x = torch.sparse.spsolve(dense.to_sparse_csr(), b)
        with torch.inference_mode():
            a = dense.detach().to_sparse_csr()
            torch.testing.assert_close(torch.sparse.spsolve(a, b, left=False) @ dense, b)
            with pytest.raises(linalg.LinAlgError, match="singular"):
                torch.sparse.spsolve(torch.ones_like(dense).to_sparse_csr(), b)
    expected = torch.linalg.solve(dense, b)
    gradients = [torch.autograd.grad(each.sum(), dense)[0].to_dense() * (dense != 0) for each in (x, expected)]
    torch.testing.assert_close((x, gradients[0]), (expected, gradients[1]))
    assert vt.calls()["_spsolve"].taken == before + 3


def test_a_first_call_can_be_captured(gpu):
    ours, dense, values, b = problem("cuda", "float32", "lu")
    values, graph = values.float(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode=capture_mode()):
        x = ours(values, b)
    values *= 2
    graph.replay()
    torch.testing.assert_close(x, dense(values, b))

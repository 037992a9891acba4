"""`vendorsolve.jax`: values against NumPy, derivatives against differences, and the programs that XLA makes."""

import itertools
import math
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.commands.survey import Survey
from vendorsolve.commands.warm import CARDS, limits_of
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.ops.planning import request_of
from vendorsolve.ops.programs import recorded

from ..ops.test_sparse import matrix, random
from ..running import DTYPES
from .cases import BAD_CALLS, cases, close, mapped

jax = pytest.importorskip("jax")
jnp, vj = jax.numpy, vs.jax
check_grads = pytest.importorskip("jax.test_util").check_grads
pytestmark = pytest.mark.usefixtures("platform")


@pytest.mark.parametrize(
    ("dtype", "batch", "n"), [("complex128", (), 5), ("float32", (2, 3), 5), ("float64", (0,), 3)], ids=str
)
def test_every_function_follows_numpy(dtype, batch, n):
    every = cases(dtype, batch, n)
    results = jax.jit(
        lambda given: [case.call(vj, *arrays) for case, arrays in zip(every.values(), given, strict=True)]
    )([case.arrays for case in every.values()])
    for (name, case), result in zip(every.items(), results, strict=True):
        print(name)
        case.check(mapped(np.asarray, result))


def test_large_matrices_get_a_workspace_from_xla():
    every = cases("float64", (2,), 170)
    for name in ("solve", "cholesky U", "svd tall False", "eigh L"):
        every[name].check(mapped(np.asarray, every[name].call(vj, *every[name].arrays)))


@pytest.mark.parametrize("platform", ["cpu"], indirect=True)
@pytest.mark.parametrize("architecture", CARDS)
def test_what_xla_may_put_in_a_graph_is_one_launch_without_a_workspace(architecture):
    card = Survey(limits_of(CARDS[architecture]), CARDS[architecture])
    for (name, longest), dtype, batch in itertools.product(vj.requests.ONE_LAUNCH.items(), DTYPES, (1, 1000)):
        operation = OPERATIONS[name]
        for sizes in itertools.product((1, 5, longest), repeat=len(operation.sizes)):
            options = {"order": "C", "source": "C", "batch": batch, "algorithm": "small"}
            recorder, _ = recorded(request_of(operation, card, dtype, *sizes, **options))
            assert (len(recorder.launched), recorder.workspace_bytes) == (1, 0)


def test_vmap_makes_one_batched_call():
    a, b = cases("float64", (2, 3), 5)["solve"].arrays
    twice = jax.jit(jax.vmap(jax.vmap(vj.solve, (0, None)), (1, 2)))
    close(np.asarray(twice(a, b[0, 0, :, None])), np.linalg.solve(a.swapaxes(0, 1), b[0, 0].T[:, None, :, None]), 5)
    text = twice.lower(a, b[0, 0, :, None]).compile().as_text()
    assert text.count('custom_call_target="vendorsolve') == 2 and "while" not in text


def test_a_large_shared_matrix_is_not_copied_for_each_member(monkeypatch):
    monkeypatch.setattr(vj.primitive, "MOST_BROADCAST_BYTES", 0)
    a, b = cases("float64", (7,), 6)["solve"].arrays
    close(np.asarray(vj.solve(a[0], b)), np.linalg.solve(a[0], b), 6)
    assert "7x6x6" not in jax.jit(vj.solve).lower(a[0], b).as_text()


def test_a_failed_matrix_is_nan_and_harms_no_neighbour():
    factors = np.asarray(vj.cholesky(np.array([[[4.0]], [[-1.0]]])))
    assert factors[0] == 2 and np.isnan(factors[1])


def projectors(vectors):
    """Free of the vectors' phases."""
    return vectors[..., None, :] * vectors[..., None, :, :].conj()


DIFFERENTIABLE = {
    "solve": (vj.solve, (4, 4), (4, 2)),
    "inv": (vj.inv, (4, 4)),
    "det": (vj.det, (4, 4)),
    "slogdet": (lambda a: tuple(vj.slogdet(a)), (4, 4)),
    "lu_factor": (lambda a, b: (vj.lu_factor(a[::-1])[0], vj.lu_factor(b)[0]), (5, 3), (3, 5)),
    "lu_solve": (lambda a, b: vj.lu_solve((a, jnp.array([2, 1, 3, 3])), b, "T"), (4, 4), (4,)),
    "cholesky": (lambda a: (vj.cholesky(a), vj.cholesky(a, upper=True)), (4, 4)),
    "cho_solve": (lambda c, b: vj.cho_solve((c + c.conj() * jnp.eye(4), False), b), (4, 4), (4, 2)),
    "triangular": (lambda a, b: vj.solve_triangular(a, vj.solve_triangular(a, b, "C"), 1, True, True), (4, 4), (4, 2)),
    "tridiagonal": (lambda a, b: vj.solve_tridiagonal(a[:, 1], a[:, 0] + 9, a[:, 2], b), (4, 3), (4, 2)),
    "qr": (lambda a, b: (*vj.qr(a), *vj.qr(b), vj.qr(a, "r")), (5, 3), (3, 5)),
    "lstsq": (lambda a, b: (*vj.lstsq(a, b)[:2], vj.lstsq(a.mT, b[..., :3, :])[::3]), (5, 3), (5, 2)),
    "pinv": (lambda a, b: (vj.pinv(a), vj.pinv(a @ b, 1e-6)), (5, 3), (3, 4)),
    "polar": (lambda a: (vj.polar(a), vj.polar(a.mT, "left")), (5, 3)),
    "expm": (lambda a: vj.expm(a / 4), (3, 3)),
    "eigvals": (lambda a: (vj.eigvals(a) ** 3).sum(), (4, 4)),
    "eig": (vj.eig, (3, 3)),
    "sqrtm and logm": (lambda a: (vj.sqrtm(a), vj.logm(a)), (3, 3)),
    "solve_sylvester": (vj.solve_sylvester, (3, 3), (2, 2), (3, 2)),
    "lyapunov": (lambda a, q: (vj.solve_continuous_lyapunov(a, q), vj.solve_discrete_lyapunov(a, q)), (3, 3), (3, 3)),
    "solve_banded": (  # neighbouring rows must be swapped
        lambda a, b: vj.solve_banded((1, 2), a.at[1, 1::2].add(30).at[3, ::2].add(30), b), (4, 4), (4, 2),
    ),
    "solveh_banded": (
        lambda a, b: (vj.solveh_banded(a[:2].at[0].add(30), b, lower=True), vj.solveh_banded(a[:2].at[1].add(30), b)),
        (4, 4), (4, 2),
    ),
    "solve_block_tridiagonal": (
        lambda a, lower, upper, b: [
            vj.solve_block_tridiagonal(lower, jnp.stack([a, 2 * a, a.T]), upper, b, positive_definite=promise)
            for promise in (False, True)
        ],
        (2, 2), (2, 2, 2), (2, 2, 2), (3, 2, 1),
    ),
    "periodic": (lambda a, b: vj.solve_tridiagonal(a[1], a[0] + 30, a[2], b, periodic=True), (3, 3), (3, 2)),
    "lu and cond": (lambda a: (vj.lu(a[::-1], True), vj.cond(a), vj.cond(a, "fro")), (4, 4)),
    "eigh with b": (lambda b, a: projectors(vj.eigh(a, b=b)[1]), (3, 3), (3, 3)),
    "eigh": (lambda a: (vj.eigvalsh(a, "U"), projectors(vj.eigh(a)[1])), (4, 4)),
    **{
        f"svd {shape}": (
            lambda a: (vj.svdvals(a), (lambda u, s, vh: u[..., None] * vh[..., None, :, :])(*vj.svd(a, False))), shape,
        )
        for shape in [(5, 3), (3, 5)]
    },
}  # fmt: skip


@pytest.mark.parametrize(("dtype", "batch", "order"), [("complex128", (), 1), ("float64", (2,), 2)], ids=str)
@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_derivatives_match_differences(name, dtype, batch, order):
    function, *shapes = DIFFERENTIABLE[name]
    arrays = [random(dtype, *batch, *shape, seed=seed) for seed, shape in enumerate(shapes)]
    arrays[0] += np.eye(*shapes[0]) * (6 + 2 * np.arange(shapes[0][1]))
    function = jax.jit(jax.vmap(function) if batch else function)
    check_grads(function, arrays, 1, ["fwd", "rev"])
    if order == 2 and name in ("solve", "cholesky", "eigh", "sqrtm and logm", "lyapunov"):
        check_grads(function, arrays, 2, ["rev"])


def test_the_determinant_has_derivatives_at_a_singular_matrix_and_at_the_identity():
    np.testing.assert_allclose(jax.hessian(vj.det)(np.eye(3)), jax.hessian(jnp.linalg.det)(np.eye(3)), atol=1e-14)
    np.testing.assert_allclose(jax.grad(vj.det)(np.array([[1.0, 2], [2, 4]])), [[4, -2], [-2, 1]], atol=1e-14)


def test_a_rotations_polar_factor_has_a_derivative():
    change = random("float64", 3, 3)
    np.testing.assert_allclose(jax.jvp(vj.polar, (np.eye(3),), (change,))[1][0], (change - change.T) / 2, atol=1e-14)


def leibniz(a):
    """The determinant as a polynomial, which JAX differentiates exactly."""
    orders = np.array(list(itertools.permutations(range(len(a)))))
    signs = np.round(np.linalg.det(np.eye(len(a))[orders]))
    return (signs * math.prod(a[row, orders[:, row]] for row in range(len(a)))).sum()


@pytest.mark.parametrize(
    "a", [np.arange(1.0, 10).reshape(3, 3), np.array([[1.0, 2], [2, 4]]), np.ones((3, 3)), np.zeros((2, 2))], ids=str
)
def test_the_determinants_second_derivative_at_singular_matrices(a):
    np.testing.assert_allclose(jax.jit(jax.hessian(vj.det))(a), jax.jit(jax.hessian(leibniz))(a), atol=1e-12)


def test_determinants_whose_partial_products_leave_the_range():
    a = np.diag([4.5e-23, 4.5e-23, 1 / 4.5e-23, 1 / 4.5e-23]).astype(np.float32)
    assert vj.det(a) == pytest.approx(1, rel=1e-6) and vj.slogdet(a)[1] == pytest.approx(0, abs=1e-5)


SCALARS = {
    "cholesky": lambda m, a: m.cholesky(a @ a.T).sum(),
    "eigh": lambda m, a: (m.eigh(a + a.T)[1][0] ** 2 * jnp.arange(3.0)).sum(),
    "svd": lambda m, a: (m.svd(a, full_matrices=False)[0][0] ** 2 * jnp.arange(3.0)).sum(),
    "qr": lambda m, a: (m.qr(a)[1] ** 4).sum(),
    "slogdet": lambda m, a: m.slogdet(a)[1] + m.det(a),
}


@pytest.mark.parametrize("name", SCALARS)
@pytest.mark.slow
def test_second_derivatives_inside_a_scan(name):
    a, direction = random("float64", 3, 3) + 4 * np.eye(3), random("float64", 3, 3, seed=1)

    def curvature(module):
        def loss(t):
            return jax.lax.scan(lambda x, _: (t * x, SCALARS[name](module, a + t * x)), direction, length=2)[1].sum()

        return float(jax.jit(jax.grad(jax.grad(loss)))(0.5))

    assert curvature(vj) == pytest.approx(curvature(jnp.linalg), rel=1e-9)


def test_every_function_and_gradient_works_under_strict_promotion():
    def work(arguments):
        def sizes(function, arrays):
            return sum(jnp.abs(result).sum() for result in jax.tree.leaves(jax.vmap(function)(*arrays)))

        return vj.inv(arguments["inv"][0]), [
            jax.grad(sizes, 1)(DIFFERENTIABLE[name][0], a) for name, a in arguments.items()
        ]

    names = DIFFERENTIABLE.keys() - {"cho_solve"}  # whose own test function promotes
    arguments = {
        name: [jax.ShapeDtypeStruct((2, *shape), "complex64") for shape in DIFFERENTIABLE[name][1:]] for name in names
    }
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        inverse, gradients = jax.eval_shape(work, arguments)
    assert inverse.shape == (2, 4, 4) and {leaf.dtype.name for leaf in jax.tree.leaves(gradients)} == {"complex64"}


@pytest.mark.parametrize(
    "function", [lambda a: vj.schur(a[:2])[0], lambda a: vj.svd(a)[0], lambda a: vj.qr(a, "complete")[0]]
)
def test_a_missing_derivative_is_refused(function):
    with pytest.raises(vs.UnsupportedError, match="no derivative"):
        jax.grad(lambda a: function(a).sum())(np.ones((3, 2)))


@pytest.mark.parametrize(
    ("kind", "trans", "dtype"), [(vs.Csr, "N", "float64"), (vs.Csr, "C", "complex128"), (vs.Coo, "T", "float64")]
)
def test_sparse_products(kind, trans, dtype):
    pattern, parts, a = matrix(kind, dtype, 9, 7, 20)
    a = {"N": a, "T": a.T, "C": a.T.conj()}[trans].toarray()
    values, rows, cols, b = *parts.values(), random(dtype, a.shape[1], 3)

    def spmv(values, x):
        return vj.spmv(pattern, values, rows, cols, x, trans=trans)

    def spmm(values, b):
        return vj.spmm(pattern, values, rows, cols, b, trans=trans)

    for got in (
        spmm(values, b),
        jax.vmap(spmv, (None, 1), 1)(values, b),
        jax.vmap(spmv, 1, 1)(np.stack([values] * 3, 1), b),
    ):
        close(np.asarray(got), a @ b, 7)
    check_grads(jax.jit(spmv), (values, b[:, 0]), 2, ["fwd", "rev"])
    check_grads(jax.jit(spmm), (values, b), 1, ["fwd", "rev"])
    with pytest.raises(vs.ArgumentError, match=r"x has shape \(2,\)"):
        spmv(values, b[:2, 0])


@pytest.mark.parametrize(
    "options",
    [{}, {"num_layers": 2, "bidirectional": True, "batch_first": True, "proj_size": 3, "bias": False}],
    ids=str,
)
def test_the_lstm_and_its_gradients_are_pytorchs(platform, options):
    if platform == "cpu":
        with pytest.raises(vs.UnsupportedError, match="the cpu has no rnn"):
            vj.lstm(np.ones((2, 1, 3)), {"weight_hh_l0": np.ones((4, 1))})
        return
    torch = pytest.importorskip("torch")
    model, lengths = torch.nn.LSTM(5, 8, **options, dtype=torch.float64), [2, 4, 1, 3]
    layout, x = {"batch_first": model.batch_first}, torch.randn(4, 4, 5, dtype=torch.float64, requires_grad=True)
    state = [part.detach().requires_grad_() for part in model(x)[1]]
    y, (h, c) = model(torch.nn.utils.rnn.pack_padded_sequence(x, lengths, **layout, enforce_sorted=False), state)
    y = torch.nn.utils.rnn.pad_packed_sequence(y, **layout)[0]
    ((y**2).sum() + h.sum() + (c**3).sum()).backward()

    def loss(x, parameters, state):
        y, (h, c) = vj.lstm(x, parameters, state, lengths=lengths, **layout)
        return (y**2).sum() + h.sum() + (c**3).sum()

    tensors = x, dict(model.named_parameters()), state
    given = jax.tree.map(lambda tensor: tensor.detach().numpy(), tensors)
    gradients = jax.jit(jax.grad(loss, (0, 1, 2)))(*given)
    jax.tree.map(lambda got, tensor: close(np.asarray(got), tensor.grad.numpy(), 8), gradients, tensors)
    twice = jax.vmap(lambda x: vj.lstm(x, *given[1:], lengths=lengths, **layout)[0])(np.stack([given[0]] * 2))
    close(np.asarray(twice[1]), y.detach().numpy(), 8)


@pytest.mark.parametrize(("call", "message"), BAD_CALLS)
def test_bad_shapes_and_options_are_named(call, message):
    with pytest.raises(vs.ArgumentError, match=message):
        call(vj, lambda *shape: jnp.zeros(shape))


def test_python_plans_a_shape_once(monkeypatch):
    a = np.tile(9 * np.eye(2), (11, 1, 1))
    vj.cholesky(a).block_until_ready()
    monkeypatch.setattr(vj.requests, "planned", None)
    assert vj.cholesky(a)[0, 0, 0] == 3
    with pytest.raises(Exception, match="vendorsolve: TypeError"):  # which also shows that an error gets through XLA
        vj.cholesky(a[:10]).block_until_ready()


THROUGH_EITHER = pytest.mark.parametrize("installed", ["", "yes"], ids=["vendorsolve.jax", "install"])


def program(*arguments, **environment):
    command = [sys.executable, "-m", "tests.adapters.jax_programs", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)


def last_line(process):
    printed = process.communicate(timeout=200)[0]
    assert process.returncode == 0
    return printed.splitlines()[-1]


def test_a_second_process_takes_the_program_from_the_persistent_cache(platform, tmp_path):
    runs = [last_line(program("cached", tmp_path, JAX_PLATFORMS=platform)) for _ in range(2)]
    assert runs == ["0 hits", "1 hits"]


@pytest.mark.parametrize("platform", ["cpu"], indirect=True)
@THROUGH_EITHER
def test_a_batch_is_solved_where_it_lies_on_four_devices(installed):
    assert last_line(program("sharded", installed, JAX_PLATFORMS="cpu")) == "batches [2]"


@pytest.mark.parametrize("platform", ["cpu"], indirect=True)
@THROUGH_EITHER
def test_a_batch_is_solved_where_it_lies_in_two_processes(installed):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    processes = [program("distributed", port, rank, installed, JAX_PLATFORMS="cpu") for rank in range(2)]
    try:
        assert list(map(last_line, processes)) == ["batches [2]"] * 2
    finally:
        for process in processes:
            process.kill()


@pytest.mark.parametrize("trans", ["N", "T"])
def test_a_bad_index_gives_nan_and_is_never_followed(platform, trans):
    def product(pattern, rows, cols):
        rows, cols = np.int32(rows), np.int32(cols)
        return jax.jit(lambda *indices: vj.spmv(pattern, jnp.ones(3), *indices, jnp.ones(2), trans=trans))(rows, cols)

    csr, coo = vs.Csr(2, 2, 3), vs.Coo(2, 2, 3)
    for bad in (10**9, -1):
        for pattern, rows, cols in (
            (csr, [0, 1, 3], [0, bad, 1]), (csr, [0, bad, 3], [0, 0, 1]), (csr, [0, 1, bad], [0, 0, 1]),
            (coo, [0, 1, bad], [0, 0, 1]), (coo, [0, 1, 1], [bad, 0, 1]),
        ):  # fmt: skip
            assert np.isnan(product(pattern, rows, cols)).all()
    assert product(csr, [0, 1, 3], [0, 0, 1]).tolist() == ([1, 2] if trans == "N" else [2, 1])


def test_a_lean_plan_has_the_least_workspace(stand_in):
    request = vj.requests.StoredRequest("geqrf", "float32", (3000, 3000), (), ("source",), ("a", "tau"))
    assert request.plan(stand_in, 1, is_lean=True).workspace_bytes < request.plan(stand_in, 1).workspace_bytes

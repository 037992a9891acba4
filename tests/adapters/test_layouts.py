"""Every front end agrees with stock, for any strides, broadcast, batch of one and vector right-hand side."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve import linalg

N = 5
BATCHES = st.sampled_from([(), (1,), (3,), (1, 1), (2, 1), (1, 3), (2, 3), (N,)])


def values(*shape):
    """Well conditioned, if it is square."""
    a = np.random.default_rng([*shape, 1]).standard_normal(shape)
    return a + 4 * np.eye(N) if shape[-2:] == (N, N) else a


def definite(*batch):
    a = values(*batch, N, N)
    return a @ a.swapaxes(-1, -2)


@st.composite
def strided(draw, array, put):
    """The library's array of those values: with its axes in any order in memory, and with gaps."""
    order, gaps = draw(st.permutations(range(array.ndim))), draw(st.tuples(*[st.integers(0, 2)] * array.ndim))
    room = np.full([2 * length + 1 if gap else length for length, gap in zip(array.shape, gaps, strict=True)], np.nan)
    room = room.transpose(order).copy().transpose(np.argsort(order).astype(int))
    cut = tuple(
        slice(1, None, 2) if gap == 2 else slice(gap, gap + n) for n, gap in zip(array.shape, gaps, strict=True)
    )
    room[cut] = array
    return put(room)[cut]


def broadcasts(*shapes):
    try:
        return np.broadcast_shapes(*shapes) is not None
    except ValueError:
        return False


PAIRS = st.tuples(BATCHES, BATCHES).filter(lambda pair: broadcasts(*pair))


def torch_calls(torch):
    """Of a general matrix, a definite one, a tall one, and right-hand sides for each."""
    la = torch.linalg

    def multiplied(u, s, vh):
        return s, u * s[..., None, :] @ vh

    return {
        "solve": lambda a, b, **_: la.solve(a, b),
        "solve vectors": lambda a, vectors, **_: la.solve(a, vectors),
        "solve right": lambda a, b, **_: la.solve(a, b.mT, left=False),
        "lstsq": lambda tall, tall_b, **_: la.lstsq(tall, tall_b, driver="gels").solution,
        "lstsq vectors": lambda tall, tall_vectors, **_: la.lstsq(tall, tall_vectors, driver="gels").solution,
        "lstsq square": lambda a, vectors, **_: la.lstsq(a, vectors).solution,
        "lu_solve": lambda a, b, **_: la.lu_solve(*la.lu_factor(a), b),
        "cholesky_solve": lambda a, b, **_: (torch.cholesky_solve(b, a), torch.cholesky_inverse(a)),
        "triangular": lambda a, b, **_: (la.solve_triangular(a, b, upper=True), *torch.triangular_solve(b, a)),
        "factors": lambda a, gram, **_: (*la.lu_factor(a), la.inv(a), *la.slogdet(a), la.det(a), la.cholesky(gram)),
        "qr": lambda tall, **_: (*la.qr(tall), *la.qr(tall.mT), *torch.geqrf(tall)),
        "reflectors": lambda tall, vectors, **_: (
            la.householder_product(tall, vectors), torch.ormqr(tall, vectors, tall)
        ),
        "spectra": lambda tall, gram, **_: (
            la.eigvalsh(gram), la.eigh(gram)[1].abs(), la.eigvals(gram).real.sort()[0],
            *multiplied(*la.svd(tall, full_matrices=False)), la.svdvals(tall.mT),
        ),
        "functions": lambda a, tall, **_: (*map(la.pinv, (tall, tall.mT, a)), la.matrix_exp(a.reshape(-1, N, N))),
    }  # fmt: skip


@pytest.mark.filterwarnings("ignore")
def test_pytorch(kind):
    torch = pytest.importorskip("torch")

    def put(array):
        order = np.argsort([-stride for stride in array.strides], kind="stable").tolist()
        return torch.from_numpy(array.transpose(order).copy()).to(kind).permute(np.argsort(order).tolist())

    @settings(max_examples=60)
    @given(st.data(), PAIRS, st.sampled_from([1, 2, N]))
    def check(data, batches, sides):
        own, other = batches
        arrays = {
            "a": values(*own, N, N), "gram": definite(*own), "tall": values(*own, N + 2, N), "vectors": values(*own, N),
            "b": values(*other, N, sides), "tall_b": values(*own, N + 2, sides), "tall_vectors": values(*own, N + 2),
        }  # fmt: skip
        tensors = {name: data.draw(strided(array, put)) for name, array in arrays.items()}
        for name in data.draw(st.sets(st.sampled_from(list(arrays)))) if own else ():
            tensors[name] = tensors[name][:1].expand_as(tensors[name])
        calls = torch_calls(torch)
        if tensors["b"].mT.shape == tensors["a"].shape[:-1]:  # PyTorch takes it for vectors, and refuses
            del calls["solve right"]
        expected = {name: call(**tensors) for name, call in calls.items()}
        with vs.torch.install([kind]):
            torch.testing.assert_close({name: call(**tensors) for name, call in calls.items()}, expected)

    check()


def test_a_batch_of_one_vector(kind):
    torch = pytest.importorskip("torch")
    identity, b = torch.eye(3, device=kind)[None], torch.tensor([[1.0, 10], [2, 20], [3, 30]], device=kind)
    with vs.torch.install([kind]):
        for vectors in (b.T[:1], b.T[:1].contiguous()):
            assert torch.linalg.solve(identity, vectors).tolist() == [[1, 2, 3]]
            torch.testing.assert_close(torch.linalg.lstsq(identity, vectors).solution, vectors)


def lagged():
    """A series with dependent columns, to be regressed on its own past, and the solution of least norm."""
    series = np.repeat(values(30, 2), 2, axis=1)
    return series, np.linalg.pinv(series[:-1], 1e-10) @ series[1:]


def test_linalgs_operands_may_overlap(library):
    (series, expected), a = lagged(), library.put(definite())
    series = library.put(series)
    np.testing.assert_allclose(library.get(linalg.lstsq(series[:-1], series[1:])[0]), expected, atol=1e-10)
    np.testing.assert_allclose(library.get(linalg.solve(a, a)), np.eye(N), atol=1e-10)
    np.testing.assert_allclose(library.get(linalg.eigh(a, b=a)[0]), 1)


def test_jaxs_operands_may_be_one_array(platform):
    import jax

    for function in (lambda a: vs.jax.lstsq(a, a)[0], lambda a: vs.jax.solve(a, a)):
        np.testing.assert_allclose(jax.jit(function)(definite()), np.eye(N), atol=1e-10)


def each(function, *ranks):
    """SciPy's function of one matrix, with broadcasting."""

    def broadcast(*arrays):
        batch = np.broadcast_shapes(*(a.shape[:-rank] for a, rank in zip(arrays, ranks, strict=True)))
        wide = [np.broadcast_to(a, batch + a.shape[-rank:]) for a, rank in zip(arrays, ranks, strict=True)]
        results = np.array([function(*(a[index] for a in wide)) for index in np.ndindex(batch)])
        return results.reshape(batch + results.shape[1:])

    return broadcast


def test_linalg(library):
    @settings(max_examples=40)
    @given(st.data(), PAIRS, st.sampled_from([(), (1,), (2,), (N,)]))
    def check(data, batches, sides):
        own, other = batches[0], batches[1] if sides else ()
        arrays = values(*own, N, N), definite(*own), values(*own, N + 2, N)
        arrays += values(*other, N, *sides), values(*other, N + 2, *sides)
        a, gram, tall, b, tall_b = (data.draw(strided(array, library.put)) for array in arrays)

        def with_b(function, matrix, b):
            return each(function, 2, 1 + len(sides))(arrays[matrix], arrays[b])

        for ours, expected in (
            (linalg.solve(a, b), with_b(scipy.linalg.solve, 0, 3)),
            (linalg.solve_triangular(a, b), with_b(scipy.linalg.solve_triangular, 0, 3)),
            (linalg.lu_solve(linalg.lu_factor(a), b), with_b(scipy.linalg.solve, 0, 3)),
            (linalg.cho_solve(linalg.cho_factor(gram), b), with_b(scipy.linalg.solve, 1, 3)),
            (linalg.lstsq(tall, tall_b)[0], with_b(lambda a, b: scipy.linalg.lstsq(a, b)[0], 2, 4)),
            (linalg.pinv(tall), np.linalg.pinv(arrays[2])),
            (linalg.inv(a), np.linalg.inv(arrays[0])),
            (linalg.svd(tall)[1], np.linalg.svd(arrays[2])[1]),
            (linalg.eigh(gram)[0], np.linalg.eigvalsh(arrays[1])),
            (linalg.qr(tall)[1], np.linalg.qr(arrays[2])[1]),
        ):
            np.testing.assert_allclose(library.get(ours), expected, rtol=1e-8, atol=1e-8, strict=True)

    check()


def test_jax(platform):
    """XLA chooses the strides. A transposed operand, a mapped axis and a shared matrix are what sway it."""
    import jax

    la = jax.numpy.linalg

    def solvers(a, b):
        gram = a @ a.T
        solves = la.solve(a, b), jax.scipy.linalg.solve_triangular(a.T, b), la.lstsq(a, b)[0]
        return *solves, la.cholesky(gram), la.qr(a[:, ::2])[1], la.eigvalsh(gram), la.svdvals(a[1:].T)

    @settings(max_examples=4)
    @given(
        st.sampled_from([1, 3]), st.sampled_from([None, 0, 1, 2]), st.integers(0, 1), st.sampled_from([(), (1,), (2,)])
    )
    def check(batch, a_axis, b_axis, sides):
        a = values(N, N) if a_axis is None else np.moveaxis(values(batch, N, N), 0, a_axis)
        b, mapped = np.moveaxis(values(batch, N, *sides), 0, b_axis), jax.vmap(solvers, (a_axis, b_axis))
        expected = jax.jit(mapped)(a, b)
        with vs.jax.install([platform]):
            for ours, theirs in zip(jax.jit(mapped)(a, b), expected, strict=True):
                np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-8, strict=True)

    check()

"""The sparse direct solver's plans, by every algorithm, against SciPy."""

import gc
from unittest.mock import Mock

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.sparse_cases import grid
from vendorsolve.verify.staging import Staged

from ..running import DTYPES, run, run_amid_junk
from ..runtime.streams import captured, new_stream
from ..simulator import HOPPER, SimulatedDevice
from .systems import (
    KINDS,
    analysed,
    arrow,
    backward_error,
    families,
    normal,
    on_pattern,
    saddle,
    scattered,
    shuffled,
    untidy,
    with_values,
)

PROMISED, USUAL = 100, 10  # eps: what `info` stands for, and what refinement reaches

pytestmark = pytest.mark.exhaustive_for({"device": "fake_rocm", "kind": "cholesky"}, {"dtype": "float64"})


def algorithms(device):
    return ["multifrontal"] if device.kind == "cpu" else ["multifrontal", "levels"]


def spsolve(device, analysis, values, b, algorithm, **options):
    plan = vs.spsolve(device, values.dtype, analysis, b.shape[-1], batch=len(b), algorithm=algorithm, **options)
    assert plan.capturable or device.kind == "cpu"
    return run(device, plan, {"values": values, "b": b})


def factored(device, analysis, values, algorithm, **options):
    plan = vs.sparse_factor(device, values.dtype, analysis, batch=len(values), algorithm=algorithm, **options)
    return run(device, plan, {"values": values})


def solved(device, analysis, values, factors, b, algorithm, **options):
    plan = vs.sparse_solve(device, b.dtype, analysis, b.shape[-1], batch=len(b), algorithm=algorithm, **options)
    return run(device, plan, {"values": values, "factors": factors, "b": b})


def assert_solved(a, values, b, outputs, trans="N", note=""):
    assert not outputs["info"].any(), note
    for own, x, given_b in zip(values, outputs["x"], b, strict=True):
        assert backward_error(with_values(a, own), x, given_b, trans) <= USUAL, note


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_family(device, kind, dtype):
    for name, a in families(dtype, kind).items():
        analysis, values = analysed(a, kind), a.data[None]
        b = (a.copy() @ normal(dtype, a.shape[0], 1))[None]
        for algorithm in algorithms(device):
            outputs = spsolve(device, analysis, values, b, algorithm)
            assert_solved(a, values, b, outputs, note=f"{name} {algorithm}")
            wide, [x] = a.astype(complex), outputs["x"]  # by each row's own terms, which no scaling hides
            assert (abs(wide @ x - b[0]) <= PROMISED * np.finfo(dtype).eps * (abs(wide) @ abs(x))).all(), name


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("kind", KINDS)
def test_either_algorithms_factors_serve_every_solve_unrefined(device, kind, dtype):
    """Refinement would hide slightly wrong factors, so they also face the dense ones."""
    a = saddle(14, dtype) if kind == "ldl" else on_pattern(sp.kron(arrow(3), np.ones((25, 25))), dtype, kind)
    a = shuffled(a) if kind == "lu" else a
    analysis, values, b = analysed(a, kind), np.stack([a.data, 3 * a.data]), normal(dtype, 2, a.shape[0], 5)
    s = analysis.structure
    dense = a.toarray().astype(complex)[s.pivots.rows][:, s.pivots.cols]
    for k in range(s.n):
        dense[k + 1 :, k + 1 :] -= np.outer(dense[k + 1 :, k], dense[k, k + 1 :]) / dense[k, k]
    rows, cols = np.nonzero(np.tril(dense, -1) if s.is_symmetric else dense - np.diag(np.diag(dense)))
    for first, second in zip(algorithms(device), algorithms(device)[::-1], strict=True):
        found, tolerance = factored(device, analysis, values, first, stride_factors=s.length + 3), np.finfo(dtype).eps
        assert not found["info"].any()
        np.testing.assert_allclose(found["factors"][0, : s.n], 1 / np.diag(dense), 1000 * tolerance)
        assert (
            np.abs(found["factors"][0, s.places(rows, cols)] - dense[rows, cols]).max()
            <= 100 * tolerance * abs(dense).max()
        )
        for trans, layout in zip("NTC", ({"order": "C", "ldb": 7}, {"ldx": s.n + 1}, {}), strict=True):
            outputs = solved(device, analysis, values, found["factors"], b, second, trans=trans, **layout)
            assert_solved(a, values, b, outputs, trans)


@pytest.mark.slow_to_simulate
def test_any_pattern(device):
    @settings(max_examples=12)
    @given(st.integers(1, 150), st.floats(0, 5), st.sampled_from(KINDS), st.integers(1, 3), st.integers(0, 99))
    def check(n, each, kind, nrhs, seed):
        a = on_pattern(scattered(n, each, seed), "float32", kind, seed)
        a, b = untidy(shuffled(a, seed) if kind == "lu" else a, seed), normal("float32", 1, n, nrhs)
        for algorithm in algorithms(device):
            assert_solved(a, a.data[None], b, spsolve(device, analysed(a, kind), a.data[None], b, algorithm))

    check()


@pytest.mark.parametrize("dtype", ["complex64"])
@pytest.mark.parametrize("kind", ["cholesky", "ldl"])
def test_only_the_lower_triangle_and_a_real_diagonal_are_read(device, kind, dtype):
    a = saddle(9, dtype) if kind == "ldl" else on_pattern(grid(4, 2), dtype, kind)
    rows, cols = a.tocoo().coords
    junk, b = np.where(rows < cols, np.nan, a.data + 5j * (rows == cols)).astype(dtype), normal(dtype, 1, a.shape[0], 1)
    for algorithm in algorithms(device):
        assert_solved(
            a, a.data[None], b, spsolve(device, analysed(with_values(a, junk), kind), junk[None], b, algorithm)
        )


def test_a_system_that_misses_says_so_and_harms_no_neighbour(device):
    a = sp.csr_array(np.float32([[4, 1, 1], [1, 4, 1], [1, 1, 4]]))
    analysis, b = analysed(a, permutation=[0, 1, 2]), normal("float32", 1, 3, 2).repeat(7, 0)
    values = np.tile(a.data, (7, 1))
    values[1, 0], values[2, 0], values[3, 8], values[4] = 0, 1e-4, np.nan, [1e-12, 3, 5, 7, 2, 1, 3, 9, 4]
    b[5, 0, 1] = np.inf
    for algorithm in algorithms(device):
        outputs = spsolve(device, analysis, values, b, algorithm)
        assert outputs["info"].tolist() in ([0, 1, 0, 3, 4, 4, 0], [0, 1, 0, 3, 3, 4, 0])
        assert np.array_equal(outputs["x"][0], outputs["x"][6]) and np.array_equal(*outputs["x"][[0, 5], :, 0])
        assert backward_error(with_values(a, values[2]), outputs["x"][2], b[2]) <= USUAL  # only by refinement
        definite = analysed(a, "cholesky", permutation=[0, 1, 2])
        assert factored(device, definite, np.stack([a.data, -a.data]), algorithm)["info"].tolist() == [0, 1]


def test_info_is_zero_only_within_the_promise(device):
    """The first pivot shrinks until refinement fails. With other values' factors, refinement does all the work."""
    a = on_pattern(np.ones((6, 6)), "float32")
    analysis, values, b = analysed(a, permutation=range(6)), normal("float32", 24, 36), normal("float32", 24, 6, 1)
    values[:, 0] = 2.0 ** -np.arange(8, 32)
    near = (a.data * (1 + normal("float32", 24, 36) * 2.0 ** -np.arange(24)[:, None])).astype("float32")
    for algorithm in algorithms(device):
        factors = factored(device, analysis, np.tile(a.data, (24, 1)), algorithm)["factors"]
        for own, outputs in (
            (values, spsolve(device, analysis, values, b, algorithm)),
            (near, solved(device, analysis, near, factors, b, algorithm)),
        ):
            errors = np.array(
                [backward_error(with_values(a, v), *rest) for v, *rest in zip(own, outputs["x"], b, strict=True)]
            )
            assert (errors[outputs["info"] == 0] <= PROMISED).all() and (errors[outputs["info"] != 0] > USUAL).all()
            assert 0 < np.count_nonzero(outputs["info"]) < 20


def test_a_batch_in_parts_and_shared_operands(device, monkeypatch):
    monkeypatch.setattr("vendorsolve.tuning.sparse.WORKSPACE_BYTES", 4000)
    a = on_pattern(grid(4, 2), "float32")
    values, b = a.data * np.float32([[1], [2], [3], [4], [5]]), normal("float32", 5, 16, 45)
    for algorithm in algorithms(device):
        assert_solved(a, values, b, spsolve(device, analysed(a), values, b, algorithm))
        shared = values[:1].repeat(5, 0), b[..., :1]
        assert_solved(a, *shared, spsolve(device, analysed(a), *shared, algorithm, stride_values=0))


@pytest.mark.parametrize(("n", "nrhs", "batch"), [(0, 1, 2), (3, 0, 2), (3, 1, 0)])
def test_empty(device, n, nrhs, batch):
    analysis = vs.analyse(np.arange(n + 1), np.arange(n))
    for algorithm in algorithms(device):
        outputs = spsolve(device, analysis, np.ones((batch, n), "f"), np.ones((batch, n, nrhs), "f"), algorithm)
        assert outputs["info"].tolist() == [0] * batch


@pytest.mark.slow
def test_factors_that_leave_the_chip():
    small = SimulatedDevice(HOPPER._replace(shared_bytes=1 << 10, together=1), computes=True)
    a = on_pattern(grid(7, 2), "float32")
    values, b = a.data * np.float32([[1], [2], [3]]), normal("float32", 3, 49, 2)
    assert_solved(a, values, b, spsolve(small, analysed(a), values, b, "levels"))
    assert dict(*(module.macros for module in small.driver.modules))["ON_CHIP"] == 0


def test_tables_are_shared_by_plans_and_freed_with_the_last(stand_in):
    analysis = analysed(on_pattern(grid(5, 2), float, seed=77), permutation=np.roll(np.arange(25), 7))
    plan = vs.spsolve(stand_in, float, analysis, 1, algorithm="multifrontal")
    held = len(stand_in.memory._blocks)
    vs.sparse_factor(stand_in, "float32", analysis, batch=9, algorithm="multifrontal")
    del analysis
    gc.collect()
    stand_in.release()
    assert len(stand_in.memory._blocks) == held > 0
    del plan
    gc.collect()
    stand_in.release()
    assert not stand_in.memory._blocks


@pytest.mark.parametrize("dtype", DTYPES)
def test_large_systems_repeat_bit_for_bit(gpu, dtype):
    cases = (grid(18, 3), "cholesky", 1), (grid(14, 3), "lu", 3), (grid(50, 2), "lu", 300), (arrow(200_000), "ldl", 2)
    for pattern, kind, batch in cases:
        a = on_pattern(pattern, dtype, kind)
        analysis, b = analysed(a, kind), normal(dtype, batch, a.shape[0], 2)
        values = (a.data * np.linspace(1, 2, batch)[:, None]).astype(dtype)
        for name in vs.algorithms(vs.spsolve, gpu, dtype, analysis, 2, batch=batch):
            plan = vs.spsolve(gpu, dtype, analysis, 2, batch=batch, algorithm=name)
            with Staged(gpu, plan, {"values": values, "b": b}) as staged:
                first, *others = (run_amid_junk(staged, junk) for junk in (0xFF, 0, 0x7F))
            assert not first["info"].any() and all(np.array_equal(first["x"], other["x"]) for other in others)
            assert_solved(a, values[-2:], b[-2:], {name: array[-2:] for name, array in first.items()})


@pytest.mark.parametrize("algorithm", ["multifrontal", "levels"])
def test_a_graph_keeps_the_tables_until_it_ends(stand_in, algorithm, monkeypatch):
    def frees():
        gc.collect()
        stand_in.pool.close_retired()
        gc.collect()
        stand_in.pool.free_deferred()
        return free.call_count

    monkeypatch.setattr(stand_in.memory, "free", free := Mock(wraps=stand_in.memory.free))
    plan = vs.spsolve(stand_in, float, analysed(on_pattern(grid(5, 2), float, seed=5)), 1, algorithm=algorithm)
    with Staged(stand_in, plan, {}) as staged:
        stand_in.driver.captures[5], before = 1, frees()
        staged.run(5)
        del plan, staged.plan
        assert frees() == before
        stand_in.driver.destroy_graph(5)
        assert frees() > before


@pytest.mark.parametrize("algorithm", ["multifrontal", "levels"])
def test_a_graph_outlives_its_plan_and_analysis(gpu, algorithm):
    a, b = on_pattern(grid(21, 2), float, seed=5), normal(float, 3, 441, 1)
    plan = vs.spsolve(gpu, float, analysed(a), 1, batch=3, algorithm=algorithm, capturable=True)
    with (
        Staged(gpu, plan, {}) as staged,
        new_stream(gpu) as stream,
        captured(stream, lambda: staged.run(stream)) as replay,
    ):
        staged.plan = vs.spsolve(vs.device("cpu"), float, analysed(a, permutation=range(441)), 1, batch=3)
        del plan
        gc.collect()
        gpu.pool.close_retired()
        gpu.pool.free_deferred()
        for scale in (1, 5, 7):
            values = a.data * np.float64([[1], [2], [scale]])
            staged.load({"values": values, "b": b})
            replay()
            gpu.wait(int(stream))
            assert_solved(a, values, b, staged.outputs())

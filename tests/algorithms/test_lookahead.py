"""The factorisations that look ahead, in blocks small enough to simulate, and on a GPU in their own."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs
from benchmarks.accuracy import square
from vendorsolve.planning.launches import Limits
from vendorsolve.runtime.builder import Builder
from vendorsolve.runtime.steps import Repeat, walk
from vendorsolve.verify.staging import Staged

from ..ops.test_conformance import padding
from ..running import DTYPES, assert_right, run, sample
from ..runtime.streams import captured, new_stream
from ..simulator import HOPPER, SimulatedDevice
from .test_medium import check_hard_matrices, check_other_triangle, checked
from .test_split import SINGLES, with_warpgroups

LAYOUTS = [{}, {"order": "C"}, {"source": "C"}, {"order": "C", "source": "F"}]
CASES = list(itertools.product(("potrf", "getrf", "geqrf"), DTYPES))


@pytest.fixture(scope="session", params=["simulated", "cuda"])
def device(request):
    return with_warpgroups(request)


@pytest.fixture
def small_blocks(monkeypatch):
    sizes = dict.fromkeys(("LARGE_CHOLESKY_BLOCK", "LARGE_LU_BLOCK", "LARGE_QR_BLOCK"), 128)
    sizes |= {"LARGE_CHOLESKY_PANEL": 64, "TALL_THREADS": (128,)}
    for name, size in sizes.items():
        monkeypatch.setattr(f"vendorsolve.tuning.large_blocks.{name}", size)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"})
@pytest.mark.parametrize(("operation", "dtype"), CASES)
def test_sizes_and_layouts(device, small_blocks, operation, dtype):
    squares, oblongs = [(128,), (129,), (384,), (395,)], [(129, 129), (384, 384), (135, 300), (500, 270)]
    every = squares if operation == "potrf" else oblongs
    for sizes, layout, batch in zip(every, LAYOUTS, (2, 1, 1, 1), strict=True):
        gaps = padding(operation, dtype, sizes, **layout) if batch > 1 else {}
        checked(device, operation, sample(operation, dtype, sizes, batch), sizes, "lookahead", **layout, **gaps)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", [*SINGLES, "complex128"])
@pytest.mark.parametrize(("lower", "clean", "source"), [(True, False, None), (False, False, "C"), (False, True, None)])
def test_choleskys_other_triangle_is_kept_or_zeroed(device, small_blocks, lower, clean, source, dtype):
    check_other_triangle(device, sample("potrf", dtype, (270,), 1), "lookahead", clean, lower, source)


def test_cholesky_reports_the_first_bad_minor_of_each_matrix(device, small_blocks):
    inputs, failing = sample("potrf", "float32", (140,), 3), [0, 70, 129]
    for matrix, order in zip(inputs["a"][1:], failing[1:], strict=True):
        matrix[[order - 1, 139], [order - 1, 139]] = -1
    outputs = run(device, plan := vs.potrf(device, "float32", 140, batch=3, algorithm="lookahead"), inputs)
    assert outputs["info"].tolist() == failing
    assert_right("potrf", plan, {"a": inputs["a"][:1]}, {"a": outputs["a"][:1]})


def test_lu_has_lapacks_pivots_and_info(device, small_blocks):
    inputs = sample("getrf", "float64", (270, 270), 3)
    inputs["a"][1, :, [130, 200]] = 0
    inputs["a"][2] = 2 * np.tri(270)[::-1] - np.eye(270)[::-1]  # ties, within a block and between blocks
    outputs = run(device, vs.getrf(device, "float64", 270, 270, batch=3, algorithm="lookahead"), inputs)
    assert outputs["info"].tolist() == [0, 131, 0]
    for at in (0, 2):
        assert (outputs["ipiv"][at] == scipy.linalg.lu_factor(inputs["a"][at])[1] + 1).all()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_reflectors_are_lapacks_however_small_their_tails(device, small_blocks, dtype):
    """The first columns' tails are zeros, or need to be lifted once or twice, beside heads of each size."""
    a, tiny = sample("geqrf", dtype, (200, 8), 1)["a"][0], np.finfo(dtype).smallest_normal
    a[0, 1:] = 1
    for j, scale in enumerate([0, tiny**0.4, tiny**0.9, tiny**0.4, tiny**0.9]):
        a[j + (j < 3) :, j] *= scale
    outputs = checked(device, "geqrf", {"a": a[None]}, a.shape, "lookahead")
    (packed, tau), _ = scipy.linalg.qr(a, mode="raw")
    np.testing.assert_allclose(outputs["tau"][0, :3], tau[:3], rtol=1e-5)
    np.testing.assert_allclose(outputs["a"][0].diagonal()[:3], packed.diagonal()[:3], rtol=1e-5)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", ["potrf", "getrf", "geqrf"])
def test_hard_matrices(device, small_blocks, operation):
    check_hard_matrices(device, operation, square(operation, 150), "lookahead")


@pytest.mark.parametrize(("operation", "dtype"), CASES)
def test_several_full_blocks_repeat_bit_for_bit(gpu, operation, dtype):
    inputs = sample(operation, dtype, sizes := square(operation, 2200), 1)
    first = checked(gpu, operation, inputs, sizes, "lookahead")
    plan = getattr(vs, operation)(gpu, dtype, *sizes, batch=3, algorithm="lookahead")
    once, again = (run(gpu, plan, {"a": inputs["a"].repeat(3, 0)})["a"] for _ in range(2))
    assert once.tobytes() == again.tobytes() and (once == once[0]).all()
    np.testing.assert_allclose(abs(once[0].diagonal()[:100]), abs(first["a"][0].diagonal()[:100]), rtol=1e-3)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize(("operation", "dtype"), [("potrf", "float32"), ("getrf", "float64"), ("geqrf", "float64")])
def test_the_update_may_end_before_the_panel_begins(device, small_blocks, monkeypatch, operation, dtype):
    inputs = sample(operation, dtype, sizes := square(operation, 270), 1)
    usual, fork = checked(device, operation, inputs, sizes, "lookahead"), Builder.side_by_side
    monkeypatch.setattr(Builder, "side_by_side", lambda steps, first, second: fork(steps, second, first))
    device.families.clear()
    assert checked(device, operation, inputs, sizes, "lookahead")["a"].tobytes() == usual["a"].tobytes()


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("operation", ["getrf", "geqrf"])
def test_a_graph_replays_its_forks(gpu, operation, dtype):
    plan = getattr(vs, operation)(gpu, dtype, 1300, 1200, algorithm="lookahead", capturable=True)
    with (
        new_stream(gpu) as stream,
        Staged(gpu, plan, {}) as staged,
        captured(stream, lambda: staged.run(stream)) as replay,
    ):
        for seed in (1, 2):
            staged.load(inputs := sample(operation, dtype, (1300, 1200), 1, seed))
            replay()
            gpu.wait(None)
            assert_right(operation, plan, inputs, staged.outputs())


@pytest.mark.slow
@pytest.mark.parametrize("operation", ["getrf", "geqrf"])
def test_wavefronts_of_64_with_64_kib_of_shared_memory(operation):
    other = SimulatedDevice(Limits(wave=64, shared_bytes=64 << 10, registers=65536, together=4), computes=True)
    checked(other, operation, sample(operation, "complex64", (300, 70), 1), (300, 70), "lookahead")


@pytest.mark.parametrize(("operation", "dtype"), CASES)
def test_steps_kernels_and_workspace_do_not_grow_with_the_order(operation, dtype):
    device, planner = SimulatedDevice(HOPPER._replace(together=132)), getattr(vs, operation)
    for n, layout in zip((4096, 5000, 11111, 32768), itertools.cycle(LAYOUTS)):
        plan = planner(device, dtype, *square(operation, n), algorithm="lookahead", capturable=True, **layout)
        assert len(walk(plan.steps)) < 250
        assert any(isinstance(step, Repeat) and step.strands == 2 for step in walk(plan.steps))
        assert plan.workspace_bytes <= 1.5 * n * n * np.dtype(dtype).itemsize
    assert len(device.driver.modules) <= 8


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("width", [16, 8])
def test_a_taller_qr_panel_is_narrower(device, small_blocks, width, dtype):
    held = 256 // np.dtype(dtype).itemsize
    sizes = device.driver.limits.together * 128 * held // (2 * width) + 1, 19
    assert f"WIDTH={width}" in vs.geqrf(device, dtype, *sizes, algorithm="lookahead").explain()
    checked(device, "geqrf", sample("geqrf", dtype, sizes, 1), sizes, "lookahead")


@pytest.mark.parametrize(("planner", "most"), [(vs.getrf, 4096), (vs.geqrf, 32768)])
def test_a_panel_taller_than_the_cards_registers_is_refused(stand_in, planner, most):
    with pytest.raises(
        vs.UnsupportedError, match=f"m is {most + 1}; the card's registers hold a panel of at most {most} "
    ):
        planner(stand_in, "float32", most + 1, 9, algorithm="lookahead")

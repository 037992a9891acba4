"""The split product, judged element by element."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve.algorithms.large import split
from vendorsolve.commands.warm import limits_of
from vendorsolve.planning.launches import Limits
from vendorsolve.tuning.cards import HOPPER
from vendorsolve.tuning.timings import Timings

from ..conftest import open_device
from ..ops.test_conformance import every_option, padding
from ..running import assert_right, run, sample
from ..simulator import SimulatedDevice

SINGLES = ["float32", "complex64"]
EPS, LEAST = 2.0**-23, 2.0**-149
# In eps of |A||B|. Two numbers' pieces and the term that is left out lose 4 at most, and so can a chunk's 8 sums.
MOST_ERROR = 8


def with_warpgroups(request):
    found = open_device(request.param, request.config)
    if not found.driver.limits.has_warpgroups:
        pytest.skip("the card has no warpgroups")
    return found


@pytest.fixture(scope="session", params=["simulated", "cuda"])
def device(request):
    return with_warpgroups(request)


def factors(family, dtype, m, n, k, seed=0):
    random = np.random.default_rng(seed)
    a, b = (random.standard_normal((*shape, 2)) @ [1, 1j] for shape in ((m, k), (k, n)))
    a, b = (a, b) if dtype == "complex64" else (a.real, b.real)

    def decades(count, span):
        return 10 ** random.uniform(-span, span, count)

    def kernel_matrix(rows, cols):
        return np.exp(-(np.subtract.outer(random.uniform(0, 30, rows), random.uniform(0, 30, cols)) ** 2))

    a, b = {
        "normal": lambda: (a, b),
        "positive": lambda: (abs(a), abs(b)),
        "constant": lambda: (a * 0 + a[0, 0], b * 0 + b[0, 0]),
        "graded lines": lambda: (decades(m, 17)[:, None] * a, b * decades(n, 17)),
        "graded terms": lambda: (a * decades(k, 9), b),
        "gradings that cancel": lambda: (a * (d := decades(k, 30)), b / d[:, None]),
        "mild gradings that cancel": lambda: (np.sign(a) * (d := decades(k, 4)), np.sign(b) / d[:, None]),
        "one term": lambda: (a * decades(k, 3), np.eye(k, n) * b),
        "subnormal and huge": lambda: (a * 1e-41, b * 1e36),
        "subnormal and moderate": lambda: (a * 1e-42, b * 1e9),
        "tiny and huge": lambda: (a * 1e-25, b * 1e30),
        "subnormal results": lambda: (a * 1e-21, b * 1e-21),
        "decaying": lambda: (kernel_matrix(m, k), kernel_matrix(k, n)),
    }[family]()
    return a.astype(dtype), b.astype(dtype)


FAMILIES = [
    "normal", "positive", "constant", "graded lines", "graded terms", "gradings that cancel",
    "mild gradings that cancel", "one term", "subnormal and huge", "subnormal and moderate", "tiny and huge",
    "subnormal results", "decaying",
]  # fmt: skip


def product(device, a, b, algorithm="split"):
    plan = vs.gemm(device, a.dtype, len(a), b.shape[1], len(b), algorithm=algorithm, capturable=True)
    return run(device, plan, {"a": a[None], "b": b[None]})["c"][0]


def worst_error(c, a, b):
    """In eps of |A||B|. A sum may also lose the least subnormal number for each hundred terms."""
    a, b = (x.astype(np.result_type(x, float)) for x in (a, b))
    return (abs(c - a @ b) / (EPS * abs(a) @ abs(b) + LEAST * (1 + len(b) / 100))).max()


@pytest.mark.parametrize("dtype", SINGLES)
@pytest.mark.parametrize("family", FAMILIES)
def test_every_element_is_accurate(device, family, dtype):
    a, b = factors(family, dtype, 70, 50, 150)
    assert worst_error(product(device, a, b), a, b) <= MOST_ERROR


@pytest.mark.parametrize("dtype", SINGLES)
@pytest.mark.parametrize("family", FAMILIES)
def test_long_sums_are_as_accurate_as_the_vendors(gpu, family, dtype):
    if not gpu.driver.limits.has_warpgroups:
        pytest.skip("the card has no warpgroups")
    a, b = factors(family, dtype, 1700, 1500, 4300)
    ours, vendors = (worst_error(product(gpu, a, b, name), a, b) for name in ("split", "batched"))
    assert ours <= max(vendors, MOST_ERROR)


@settings(max_examples=6)
@given(st.integers(-149, 120), st.integers(0, 40), st.integers(0, 2**32))
def test_a_small_number_keeps_its_digits_beside_any_larger(device, exponent, octaves, seed):
    """On both sides of each limit on what is split."""
    random = np.random.default_rng(seed)
    a = np.ldexp(random.uniform(1, 2, (8, 2)), [exponent, exponent - octaves]).astype("float32")
    b = np.float32([[0], [np.ldexp(random.uniform(1, 2), -exponent // 2)]])
    assert worst_error(product(device, a, b), a, b) <= MOST_ERROR / 2


@pytest.mark.parametrize("octaves", [27, 28, 33])
@pytest.mark.parametrize("exponent", [-87, -86, 32, 33, 103, 104])
def test_the_limits_of_what_is_split(device, exponent, octaves):
    a = np.ldexp(np.random.default_rng(0).uniform(1, 2, (64, 2)), [exponent, exponent - octaves]).astype("float32")
    b = np.float32([[0, 1.7], [1.3, 1.1]])
    assert worst_error(product(device, a, b), a, b) <= MOST_ERROR / 2


def test_nan_and_infinity_spread_as_in_any_product(device):
    a, b = factors("normal", "float32", 140, 40, 140)
    a[3, 5], a[7, 135], a[9, :2], b[4, 6], b[5, 8], b[130, 20] = np.inf, np.nan, np.inf, -np.inf, 0, np.inf
    with np.errstate(invalid="ignore"):
        c, expected = product(device, a, b), (a[:, :, None].astype(float) * b).sum(1)
    np.testing.assert_allclose(c, expected, atol=1e-4)
    assert np.isnan(c[3, 8]) and np.isinf(c[3, 9]) and np.isfinite(c[130, 0])


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", SINGLES)
def test_options_layouts_and_several_depths(device, dtype, monkeypatch):
    monkeypatch.setattr(split, "DEEPEST", 128)
    scalars = itertools.cycle([{"alpha": -3, "beta": 0.5}, {}, {"alpha": "device", "beta": "device"}])
    layouts = itertools.cycle([{}, {"order": "C"}, {"source": "C"}, {"order": "C", "source": "F"}])
    every_sizes = itertools.cycle([(131, 9, 129), (5, 130, 390), (1, 1, 1), (9, 70, 256), (3, 2, 7)])
    for each, factor, layout, sizes in zip(every_option("gemm"), scalars, layouts, every_sizes, strict=False):
        inputs, options = sample("gemm", dtype, sizes, 2, **each), each | factor
        inputs |= {name: np.array([[1.5]], dtype) for name, value in factor.items() if value == "device"}
        gaps = padding("gemm", dtype, sizes, **each, **layout)
        plan = vs.gemm(device, dtype, *sizes, batch=2, algorithm="split", **options, **layout, **gaps)
        assert_right("gemm", plan, inputs, run(device, plan, inputs), **options)


@pytest.mark.slow_to_simulate
def test_more_tiles_than_a_stripe_or_a_card_has(device):
    a, b = factors("normal", "float32", 1700, 130, 3)
    assert worst_error(product(device, a, b), a, b) <= MOST_ERROR


def tuned_for_splitting():
    times = {"split": 1, "batched": 2}
    return Timings({f"gemm {dtype} {name}": {"64": [time]} for dtype in SINGLES for name, time in times.items()})


def test_the_products_that_gain_by_it_are_split():
    card = SimulatedDevice(limits_of(HOPPER))
    assert vs.gemm(card, "float32", 8192, 8192, 4096).algorithm == "split"
    assert vs.gemm(card, "complex64", 512, 512, 512, batch=64).algorithm == "split"
    for sizes in ((256, 256, 65536), (8192, 8192, 16), (512, 512, 512)):
        assert vs.gemm(card, "float32", *sizes).algorithm == "batched"


@pytest.fixture
def always(device, monkeypatch):
    """Every product is split, whatever its size."""
    monkeypatch.setattr(device, "tuned", tuned_for_splitting())
    monkeypatch.setattr("vendorsolve.tuning.shapes.LEAST_GAIN", 0)
    monkeypatch.setattr("vendorsolve.tuning.shapes.IDLE_ROUNDS", 0)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", SINGLES)
@pytest.mark.parametrize(
    ("operation", "sizes"), [("potrf", (400,)), ("trsm", (330, 9)), ("qr", (300, 290)), ("potri", (140,))]
)
def test_sizes_that_vary_in_a_loop_over_panels(device, always, monkeypatch, operation, sizes, dtype):
    monkeypatch.setattr(split, "DEEPEST", 128)
    monkeypatch.setattr("vendorsolve.tuning.blocks.cholesky_width", lambda *_: 96)
    monkeypatch.setattr("vendorsolve.tuning.blocks.qr_block", lambda *_: 96)
    monkeypatch.setattr("vendorsolve.tuning.blocks.STRIPPED_BYTES", 0)
    monkeypatch.setattr("vendorsolve.tuning.blocks.sweeps", lambda *_: False)
    plan, inputs = getattr(vs, operation)(device, dtype, *sizes, algorithm="panels"), sample(operation, dtype, sizes, 1)
    assert "multiply_split" in plan.explain()
    assert_right(operation, plan, inputs, run(device, plan, inputs))


@pytest.mark.parametrize("dtype", SINGLES)
def test_each_exponential_gets_its_own_number_of_split_squarings(device, always, dtype):
    a = sample("expm", dtype, (40,), 3)["a"]
    inputs = {"a": np.float32([0.001, 0.3, 3])[:, None, None] * (a - a.conj().swapaxes(1, 2))}
    plan = vs.expm(device, dtype, 40, batch=3, capturable=True)
    assert "finish_square" in plan.explain()
    assert_right("expm", plan, inputs, run(device, plan, inputs))


def test_other_dtypes_and_cards_are_refused(stand_in):
    with pytest.raises(vs.UnsupportedError, match="dtype is float64; it takes float32 or complex64"):
        vs.gemm(stand_in, "float64", 9, 9, 9, algorithm="split")
    older = SimulatedDevice(Limits(wave=32, shared_bytes=227 << 10, registers=65536))
    assert "split" not in vs.algorithms(vs.gemm, older, "float32", 8192, 8192, 8192)

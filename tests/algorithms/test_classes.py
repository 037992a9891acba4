"""Size classes: a small kernel is right for every size that it serves, and programs need few kernels."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.accuracy import square
from benchmarks.changing import spin_chain_shapes
from vendorsolve.algorithms.own import SMALL
from vendorsolve.algorithms.small.classes import FINEST, USUAL, Classes
from vendorsolve.algorithms.small.spectra import FEW_MATRICES

from ..conftest import open_device
from ..ops.test_conformance import every_option, middling, padding
from ..running import DTYPES, assert_right, run, sample
from ..simulator import HOPPER, SimulatedDevice


@pytest.fixture(scope="session", params=["simulated", "cuda", "hip"])
def device(request):
    return open_device(request.param, request.config)


@pytest.fixture
def h100():
    return SimulatedDevice(HOPPER._replace(together=132))


def checked(device, operation, dtype, sizes, batch, **options):
    inputs = sample(operation, dtype, sizes, batch, **options)
    gaps = padding(operation, dtype, sizes, **options)
    plan = getattr(vs, operation)(device, dtype, *sizes, batch=batch, algorithm="small", **options, **gaps)
    assert_right(operation, plan, inputs, run(device, plan, inputs), **options)


@given(st.integers(1, 3000), st.integers(0, FINEST))
def test_a_class_holds_its_sizes_and_is_less_than_half_as_large_again(size, fineness):
    most = Classes(fineness)(size)
    assert size <= most <= USUAL(size) < 1.5 * size and Classes(fineness)(most) == most


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("orders", [(7, 8), (13, 15, 16)], ids=str)
@pytest.mark.parametrize("operation", SMALL)
def test_one_kernel_is_right_for_each_size_of_its_class(device, operation, orders):
    layouts = itertools.cycle([{}, {"order": "C"}, {"source": "C"}])
    for sizes in itertools.product(orders, repeat=len(middling(operation))):
        if len(sizes) < 3 or list(sizes) == sorted(sizes, reverse=True):
            checked(device, operation, "float32", sizes, FEW_MATRICES + 1, **next(layouts))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SMALL)
def test_both_ends_of_each_class_in_a_batch(gpu, operation, dtype):
    choices = itertools.cycle(every_option(operation))
    for n in (5, 6, 17, 32) if operation == "expm" else (5, 6, 17, 33, 64):
        checked(gpu, operation, dtype, square(operation, n), 67, **next(choices))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", ["getrs", "trsm", "ormqr"])
def test_any_number_of_right_hand_sides(device, operation):
    for count in (1, 2, 3, 17, 32, 33):
        checked(device, operation, "float32", (13, count, 13)[: len(middling(operation))], 3)


@pytest.mark.parametrize(
    ("operation", "dtype", "sizes"),
    [
        ("getrf", "float64", (1535, 15)), ("geqrf", "complex128", (15, 767)), ("potrf", "complex64", (207,)),
        ("geev", "float32", (168,)), ("geev", "complex128", (83,)), ("sytrd", "float32", (1024,)),
    ],
)  # fmt: skip
def test_a_matrix_that_fits_is_taken_though_its_class_may_not_fit(h100, operation, dtype, sizes):
    assert "small" in vs.algorithms(getattr(vs, operation), h100, dtype, *sizes)


@pytest.mark.parametrize("dtype", DTYPES)
def test_solving_at_every_order_to_32_takes_24_kernels(h100, dtype):
    for n in range(3, 33):
        vs.getrf(h100, dtype, n, n, batch=1000)
        for count in range(1, 33):
            vs.getrs(h100, dtype, n, count, batch=1000)
    assert len(h100.driver.modules) <= 24


def test_a_spin_chain_takes_eight_kernels(h100):
    for shape in spin_chain_shapes():
        vs.gesvd(h100, "complex128", *shape, source="C")
    assert len(h100.driver.modules) <= 8


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", [*SMALL, "qr"])
def test_every_medium_order_takes_sixteen_kernels(h100, operation, dtype):
    for n in (*range(161, 260), *range(260, 4096, 61), 4096):
        getattr(vs, operation)(h100, dtype, *square(operation, n))
    assert len(h100.driver.modules) <= 16


@pytest.mark.parametrize(
    ("dtype", "n", "sides", "expected"),
    [
        ("float32", 200, 1, "medium/strip.cu"),
        ("float32", 1024, 16, "medium/sweep.cu"),
        ("float32", 1024, 1024, "medium/strip.cu"),
        ("float32", 1024, 20_000, "medium/substitute.cu"),
        ("float32", 96, 20_000, "small/solve.cu"),
        ("complex128", 2048, 2048, "medium/strip.cu"),
        ("complex128", 2048, 4096, "cublasZtrsm"),
    ],
)
def test_one_triangles_kernel_suits_its_number_of_right_hand_sides(h100, dtype, n, sides, expected):
    assert expected in vs.trsm(h100, dtype, n, sides).explain()

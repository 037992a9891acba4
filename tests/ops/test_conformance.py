"""Every operation × algorithm × dtype, on every device."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from benchmarks.accuracy import square
from benchmarks.cases import DENSE
from vendorsolve.algorithms.own import SMALL
from vendorsolve.ops.arguments import RowMajor

from ..running import DTYPES, assert_right, plans, results, run, sample, solved

# A matrix for a thread, for part of a wavefront, for a wavefront and for a block.
SQUARE = [(1,), (3,), (13,), (32,), (70,)]
OBLONG = [(1, 1), (3, 3), (13, 6), (7, 20), (32, 32), (70, 41)]
SOLVES = [(1, 1), (3, 3), (13, 1), (7, 20), (32, 32), (70, 41)]
REFLECTORS = [(1, 1, 1), (3, 3, 3), (13, 6, 4), (32, 32, 32), (70, 41, 41)]
BY_NAMES = {("n",): SQUARE, ("m", "n"): OBLONG, ("n", "k"): OBLONG, ("n", "nrhs"): SOLVES, ("m", "n", "k"): REFLECTORS}
BY_NAMES["m", "n", "nrhs"] = [(1, 1, 1), (3, 3, 3), (13, 6, 2), (7, 20, 3), (32, 32, 32), (70, 41, 1)]
BANDS = [(1, 0, 0, 1), (3, 1, 1, 3), (13, 2, 2, 1), (7, 9, 0, 20), (32, 3, 7, 2), (70, 20, 20, 3)]
BY_NAMES |= {("n", "kl", "ku", "nrhs"): BANDS, ("n", "kl", "ku"): [sizes[:3] for sizes in BANDS]}
BY_NAMES |= {
    ("n", "kd", "nrhs"): [(n, kl, nrhs) for n, kl, _, nrhs in BANDS],
    ("n", "kd"): [sizes[:2] for sizes in BANDS],
}
BY_NAMES["blocks", "size", "nrhs"] = [(1, 1, 1), (2, 3, 3), (5, 2, 2), (8, 1, 20), (7, 17, 2)]
SIZES = {name: BY_NAMES[operation.sizes] for name, operation in DENSE.items()} | {"trsm": SOLVES}
STRUCTURED = [name for name, operation in DENSE.items() if "lda" not in operation.defaults]  # stored by bands or blocks
BOTH = True, False
OPTIONS = {name: dict(operation.choices) for name, operation in DENSE.items() if operation.choices}
OPTIONS["syrk"] |= {"trans": ("N", "T"), "beta": (0, -0.5)}  # `every_option` makes it "C" where that is needed
OPTIONS["gemm"] |= {"beta": (0, -0.5)}
ALL_SIZES = [pytest.param(op, sizes, id=f"{op}-{'x'.join(map(str, sizes))}") for op in SIZES for sizes in SIZES[op]]


def every_option(operation):
    choices = OPTIONS.get(operation, {})
    for values in itertools.product(*choices.values()):
        options = dict(zip(choices, values, strict=True))
        yield {**options, "trans": "C"} if options.get("conjugate") and options["trans"] == "T" else options


def middling(operation):
    return SIZES[operation][2]


def first_operand(operation):
    return DENSE[operation].operands_for(np.dtype(float), middling(operation), {})[0].name


def largest_small(operation):
    return SIZES[operation][-2 if operation == "expm" else -1]


def padding(operation, dtype, sizes, **options):
    """Leading dimensions and strides that leave gaps in every buffer."""
    gaps = {}
    for buffer in getattr(vs, operation)(vs.device("cpu"), dtype, *sizes, **options).buffers:
        if not buffer.name.startswith("source") and buffer.access != "unused":
            longest = max(buffer.shape[1:], default=1)
            gaps[f"stride_{buffer.name}"] = (longest + 3) * longest + 5
            if len(buffer.shape) == 3:
                gaps[f"ld{buffer.name}"] = longest + 3
    return gaps


@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("operation", "sizes"), ALL_SIZES)
def test_batches(device, operation, sizes, dtype):
    batch = 37 if max(sizes) < 16 else 3  # more than one block, and not a whole number of them
    solved(device, operation, sample(operation, dtype, sizes, batch), sizes)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SIZES)
def test_single_matrices_too_large_for_a_block(real_device, operation, dtype):
    sizes = square(operation, 300) if operation in STRUCTURED else (300, 260, 250)[: len(middling(operation))]
    solved(real_device, operation, sample(operation, dtype, sizes, 1), sizes)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("operation", OPTIONS)
def test_options(device, operation, dtype):
    shapes = [middling(operation)] + ([(7, 20)] if operation in ("qr", "gesvd", "potrs") else [])
    for sizes, options, order in itertools.product(shapes, every_option(operation), "FC"):
        solved(device, operation, sample(operation, dtype, sizes, 2, **options), sizes, **options, order=order)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64", "order": "C"}, {"dtype": "complex64", "order": "F"})
@pytest.mark.parametrize("dtype", ["float64", "complex64"])
@pytest.mark.parametrize("operation", SIZES)
@pytest.mark.parametrize("order", "FC")
def test_layouts(device, operation, dtype, order):
    """Poison lies in every gap, and `run` checks that it stays."""
    for sizes, source in itertools.product((middling(operation), SIZES[operation][-1]), (None, "F", "C")):
        layout = {"order": order, "source": source}
        gaps = padding(operation, dtype, sizes, **layout)
        solved(device, operation, sample(operation, dtype, sizes, 2), sizes, **layout, **gaps)


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize(
    ("operation", "name"),
    [
        *((each, "a") for each in ("getrs", "potrs", "trsm", "ormqr")),
        ("trsm", "b"),
        ("gesvd", "vh"),
        ("geev", "vr"),
        ("lstsq", "b"),
        ("lstsq", "x"),
    ],
)
def test_one_row_major_operand_among_column_major_ones(device, operation, name, dtype):
    """As PyTorch's strides need."""
    for sizes in SIZES[operation][2:4]:
        for options in every_option(operation) if operation == "trsm" and sizes[1] > 1 else [{}]:
            inputs = sample(operation, dtype, sizes, 2, **options)
            solved(device, operation, inputs, sizes, **options, order=RowMajor((name,)), source="C")


@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("operation", ["getrs", "potrs", "trsm", "syrk", "gemm", "ormqr"])
def test_one_matrix_serves_the_whole_batch(device, operation, order):
    sizes = middling(operation)
    inputs = sample(operation, "float64", sizes, 5)
    shared = inputs.keys() & {"a", "ipiv", "tau"}
    inputs |= {name: np.broadcast_to(inputs[name][0], inputs[name].shape) for name in shared}
    solved(device, operation, inputs, sizes, order=order, **{f"stride_{name}": 0 for name in shared})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("places", list(itertools.product(BOTH, BOTH)), ids=str)
@pytest.mark.parametrize(
    ("operation", "conjugate"), [("trsm", False), ("syrk", False), ("syrk", True), ("gemm", False)]
)
def test_scalars_on_the_host_or_the_device(device, operation, conjugate, places, dtype):
    scalar_dtype = np.finfo(dtype).dtype if conjugate else np.dtype(dtype)
    values = {"alpha": 0.5 - 2j, "beta": -1.5 + 1j} if scalar_dtype.kind == "c" else {"alpha": 0.5, "beta": -1.5}
    sizes = (7, 20, 5)[: len(middling(operation))]
    inputs, options = sample(operation, dtype, sizes), {"conjugate": True} if conjugate else {}
    for name, on_device in zip(["alpha"] if operation == "trsm" else values, places, strict=False):
        options[name] = "device" if on_device else values[name]
        inputs |= {name: np.array([values[name]], scalar_dtype)} if on_device else {}
    solved(device, operation, inputs, sizes, **options)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("operation", ["getrf", "potrf", "geqrf", "sytrd"])
def test_packed_results_are_lapacks(device, operation, dtype):
    sizes = middling(operation)
    inputs = sample(operation, dtype, sizes, 1)
    a = inputs["a"][0]
    [routine] = scipy.linalg.get_lapack_funcs(
        ["hetrd" if operation == "sytrd" and "complex" in dtype else operation], [a]
    )
    for options in [{"lower": lower} for lower in BOTH] if operation in ("potrf", "sytrd") else [{}]:
        expected = routine(a, **options, **({"clean": False} if operation == "potrf" else {}))
        names = {"getrf": ["a", "ipiv"], "potrf": ["a"], "geqrf": ["a", "tau"], "sytrd": ["a", "d", "e", "tau"]}[
            operation
        ]
        for plan, outputs in solved(device, operation, inputs, sizes, **options):
            for name, values in zip(names, expected, strict=False):
                np.testing.assert_allclose(outputs[name][0], values + (name == "ipiv"), atol=1e-11, err_msg=f"{plan}")


@pytest.mark.parametrize("n", [13, 70])
def test_zero_based_pivots_are_scipys(device, n):
    inputs, gaps = sample("getrf", "float64", (n, n)), {"zero_based": True, "stride_ipiv": n + 3}
    lu, piv = map(np.array, zip(*map(scipy.linalg.lu_factor, inputs["a"]), strict=True))
    for plan, outputs in results(device, "getrf", inputs, **gaps):
        assert np.array_equal(outputs["ipiv"], piv), plan
        assert_right("getrf", plan, inputs, outputs | {"ipiv": piv + 1})
    sizes = next(sizes for sizes in SOLVES if sizes[0] == n)
    inputs = {"a": lu, "ipiv": piv, "b": sample("getrs", "float64", sizes)["b"]}
    for trans in "NT":
        for plan, outputs in results(device, "getrs", inputs, sizes, trans=trans, **gaps):
            assert_right("getrs", plan, inputs | {"ipiv": piv + 1}, outputs, trans=trans)


@pytest.mark.parametrize("operation", SMALL)
def test_own_kernels_repeat_bit_for_bit(gpu, operation):
    sizes = largest_small(operation)
    inputs = sample(operation, "float32", sizes, 1)
    inputs = {name: np.repeat(values, 600, axis=0) for name, values in inputs.items()}
    plan = getattr(vs, operation)(gpu, "float32", *sizes, batch=600, algorithm="small")
    for values in run(gpu, plan, inputs).values():
        assert values.tobytes() == np.repeat(values[:1], 600, axis=0).tobytes()


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", SIZES)
def test_random_requests(real_device, operation):
    # On a GPU each new size is a compile, so there are few.
    lengths = st.integers(1, 24) if real_device.kind == "cpu" else st.sampled_from([2, 17])

    @given(st.data())
    def check(data):
        sizes = [data.draw(lengths) for _ in middling(operation)]
        if operation in ("orgqr", "ormqr"):
            sizes = sorted(sizes, reverse=True)
        dtype = data.draw(st.sampled_from(DTYPES if real_device.kind == "cpu" else ["complex64"]))
        options = data.draw(st.sampled_from(list(every_option(operation))))
        layout = {"order": data.draw(st.sampled_from("FC")), "source": data.draw(st.sampled_from([None, "F", "C"]))}
        inputs = sample(operation, dtype, sizes, data.draw(st.integers(1, 5)), data.draw(st.integers(0, 99)), **options)
        solved(real_device, operation, inputs, sizes, **options, **layout)

    check()


@pytest.mark.parametrize("operation", SIZES)
def test_the_default_is_the_first_listed(real_device, operation):
    sizes = middling(operation)
    best = plans(real_device, operation, "float32", sizes, batch=64)[0]
    assert getattr(vs, operation)(real_device, "float32", *sizes, batch=64).algorithm == best.algorithm


@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("trans", "NTC")
def test_a_large_solve_from_the_right(device, trans, order):
    options = {"left": order == "C", "trans": trans}
    solved(device, "trsm", sample("trsm", "complex64", (200, 193), 2, **options), (200, 193), **options, order=order)

"""Sparse products, conversions and the sparse solve, against SciPy."""

import itertools
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve.ops.sparse import COMBINATIONS
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.staging import Staged

from ..running import DTYPES, assert_only_outputs_changed, plans, run, sample

FORMATS = [vs.Csr, vs.Coo]
STORABLE = [*DTYPES, "float16", "bfloat16", "int8", "int32"]


def stored(values, dtype):
    """bfloat16 is the top half of a float32."""
    if dtype != "bfloat16":
        return np.asarray(values).astype(dtype)
    return (np.asarray(values, np.float32).view(np.uint32) >> 16).astype(np.uint16).view("V2")


def numbers(array):
    if array.dtype.kind == "V":
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32).astype(float)
    return array.astype(np.promote_types(array.dtype, float))


def epsilon(dtype):
    return 2.0**-7 if dtype == "bfloat16" else 0 if "int" in dtype else float(np.finfo(dtype).eps)


def random(dtype, *shape, seed=0):
    values = sample("getrf", "complex128", (int(np.prod(shape)), 1), 1, seed)["a"].reshape(shape)
    return stored(values if "complex" in dtype else np.rint(9 * values.real) if "int" in dtype else values.real, dtype)


def matrix(kind, dtype, m, n, nnz, index_dtype="int32", seed=0):
    """Every third row is empty, columns are in no order, and some entries are duplicates."""
    generator = np.random.default_rng(seed)
    rows = np.sort(generator.choice(np.flatnonzero(np.arange(max(m, 1)) % 3 != 1), nnz))
    cols, values = generator.integers(0, max(n, 1), nnz), random(dtype, nnz, seed=seed)
    reference = scipy.sparse.coo_array((numbers(values), (rows, cols)), (m, n))
    rows = np.searchsorted(rows, np.arange(m + 1)) if kind is vs.Csr else rows
    return (
        kind(m, n, nnz, index_dtype),
        {"values": values, "rows": rows.astype(index_dtype), "cols": cols.astype(index_dtype)},
        reference,
    )


def run_bound(device, plan, inputs):
    """Binds the pattern while the other buffers hold poison, and runs twice."""
    with Staged(device, plan, {name: inputs[name] for name in ("rows", "cols")}) as staged:
        values, rows, cols, *others = staged.addresses
        bound = plan.bind(rows=rows, cols=cols)
        assert bound.workspace_bytes <= plan.workspace_bytes
        for given_now in (inputs | {"values": np.zeros_like(inputs["values"])}, inputs):
            staged.load(given_now)
            bound(values, *others, workspace=staged.workspace)
            assert_only_outputs_changed(staged)
        return staged.outputs()


def check_product(device, dtype, made, k=None, scalars_on_device=(), **options):
    """By every algorithm, bound and not. Returns their names."""
    pattern, inputs, reference = made
    trans, alpha, beta = options.get("trans", "N"), options.get("alpha", 1), options.get("beta", 0)
    x_dtype = options.get("x_dtype", dtype)
    out = options.get("out_dtype", x_dtype)
    a = reference if trans == "N" else reference.T if trans == "T" else reference.conj().T
    operation, names, tail = ("spmv", "xy", ()) if k is None else ("spmm", "bc", (k,))
    x, y = random(x_dtype, a.shape[1], *tail, seed=1), random(out, a.shape[0], *tail, seed=2)
    inputs = inputs | {names[0]: x} | ({names[1]: y} if beta else {})
    for name in scalars_on_device:
        inputs[name], options[name] = np.array([options[name]], options.get("compute_dtype", out)), "device"
    expected = alpha * (a @ numbers(x)) + beta * numbers(y)
    sizes = scipy.sparse.coo_array((np.abs(a.data), a.coords), a.shape)
    bound = LIMIT * epsilon(options.get("compute_dtype", out)) + 2 * epsilon(out)
    bound *= abs(alpha) * (sizes @ np.abs(numbers(x))) + np.abs(beta * numbers(y))

    every = plans(device, operation, dtype, (pattern, *tail), **options)
    for plan, runner in itertools.product(every, (run, run_bound)):
        assert np.all(np.abs(numbers(runner(device, plan, inputs)[names[1]]) - expected) <= bound), (plan, runner)
    return [plan.algorithm for plan in every]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("trans", "NTC")
def test_products(device, trans, kind, dtype):
    made = matrix(kind, dtype, 37, 23, 200)
    scalars = {"alpha": 0.5 - 2j, "beta": 1j} if "complex" in dtype else {"alpha": -0.5, "beta": 3}
    for options in ({}, scalars):  # with beta 0, the output starts as NaN
        assert check_product(device, dtype, made, trans=trans, **options)
        for k, order in itertools.product((1, 5), "CF"):
            check_product(device, dtype, made, k, trans=trans, order=order, **options)
    for k, order in itertools.product((1, 5), "CF"):
        check_product(device, dtype, made, k, trans=trans, order=order, ldb=41, ldc=39)


@pytest.mark.parametrize("types", COMBINATIONS, ids="-".join)
@pytest.mark.parametrize("kind", FORMATS)
def test_dtypes_and_device_scalars(device, kind, types):
    options = dict(zip(("x_dtype", "out_dtype", "compute_dtype"), types[1:], strict=True))
    made = matrix(kind, types[0], 37, 23, 200)
    for k, trans, on_device, beta in [
        (None, "N", (), 2), (None, "C", ("alpha", "beta"), 0), (None, "N", ("alpha",), -1),
        (4, "N", ("alpha", "beta"), 2), (4, "T", (), 0), (4, "N", ("beta",), 0),
    ]:  # fmt: skip
        check_product(device, types[0], made, k, on_device, trans=trans, alpha=-3, beta=beta, **options)


@pytest.mark.parametrize("index_dtype", ["uint16", "int64"])
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("k", [None, 3])
def test_index_dtypes(device, k, kind, index_dtype):
    check_product(device, "float32", matrix(kind, "float32", 20, 65536 if k is None else 30, 99, index_dtype), k)


@pytest.mark.parametrize("shape", [(5, 4, 0), (0, 4, 0), (5, 0, 0), (1, 1, 1), (2, 2, 9)], ids=str)
@pytest.mark.parametrize("kind", FORMATS)
def test_no_entries_and_more_entries_than_places(device, kind, shape):
    for k, trans, beta in itertools.product((None, 0, 2), "NT", (0, 2)):
        assert check_product(device, "float64", matrix(kind, "float64", *shape), k, trans=trans, beta=beta)


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_a_few_full_rows_among_short_ones(device, dtype):
    dense = np.diag(random(dtype, 700))
    dense[[0, 3, 699]] = random(dtype, 3, 700)
    a = scipy.sparse.csr_array(dense)
    inputs = {"values": a.data, "rows": a.indptr, "cols": a.indices}
    check_product(device, dtype, (vs.Csr(700, 700, a.nnz), inputs, scipy.sparse.coo_array(numbers(dense))), beta=2)


@pytest.mark.parametrize("order", "CF")
def test_more_columns_than_spmm_takes(gpu, order):
    assert len(check_product(gpu, "float32", matrix(vs.Csr, "float32", 3, 2, 4), 1_048_600, order=order, beta=2)) > 1


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("k", [None, 7])
def test_deterministic_products_repeat_bit_for_bit(real_device, k, kind):
    made = pattern, inputs, _ = matrix(kind, "float32", 40, 9000, 100_000)
    check_product(real_device, "float32", made, k, deterministic=True)
    planner, name, tail = (vs.spmv, "x", ()) if k is None else (vs.spmm, "b", (k,))
    plan, inputs = (
        planner(real_device, "float32", pattern, *tail, deterministic=True),
        inputs | {name: random("float32", 9000, *tail)},
    )
    assert len({output.tobytes() for _ in range(8) for output in run(real_device, plan, inputs).values()}) == 1


def test_an_unbound_plan_serves_any_pattern_from_any_thread(real_device):
    plan = vs.spmv(real_device, "float64", vs.Csr(3000, 3000, 150_000))

    def work(first_seed):
        with Staged(real_device, plan, {}) as staged:  # the same addresses and workspace for each pattern
            for seed in range(first_seed, first_seed + 3):
                (_, inputs, a), x = matrix(vs.Csr, "float64", 3000, 3000, 150_000, seed=seed), random("float64", 3000)
                staged.load(inputs | {"x": x})
                staged.run()
                np.testing.assert_allclose(staged.outputs()["y"], a @ x, atol=1e-12)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(0, 12, 3)))


def test_random_products(real_device):
    @given(st.data())
    def check(data):
        m, n, nnz, seed = (data.draw(st.integers(low, 40)) for low in (1, 1, 0, 0))
        dtype, kind, trans = (data.draw(st.sampled_from(options)) for options in (DTYPES, FORMATS, "NTC"))
        k, beta = data.draw(st.none() | st.integers(1, 9)), data.draw(st.sampled_from([0, 1, -2]))
        check_product(real_device, dtype, matrix(kind, dtype, m, n, nnz, seed=seed), k, trans=trans, beta=beta)

    check()


@pytest.mark.parametrize("dtype", STORABLE)
@pytest.mark.parametrize("kind", FORMATS)
def test_to_dense_adds_duplicates(device, kind, dtype):
    for shape, order in itertools.product([(9, 7, 40), (9, 7, 0), (0, 3, 0)], "CF"):
        pattern, inputs, reference = matrix(kind, dtype, *shape)
        inputs = {name: values[::-1] for name, values in inputs.items()} if kind is vs.Coo else inputs
        dense = run(device, vs.to_dense(device, dtype, pattern, order=order, lddense=11), inputs)["dense"]
        np.testing.assert_allclose(numbers(dense), reference.toarray(), rtol=0, atol=8 * epsilon(dtype))


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_every_16_bit_number_survives_a_conversion(device, dtype):
    bits = np.arange(0, 65536, 1 if device.is_host else 7, dtype=np.uint16)
    values = (
        bits.astype(np.uint32).view(dtype) if dtype == "float32" else bits.view("V2" if dtype == "bfloat16" else dtype)
    )
    inputs = {"values": values, "rows": np.zeros(len(bits), np.int32), "cols": np.arange(len(bits), dtype=np.int32)}
    dense = run(device, vs.to_dense(device, dtype, vs.Coo(1, len(bits), len(bits))), inputs)["dense"]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(numbers(dense[0]), numbers(values))


def test_narrow_sums_round_to_even_and_overflow(device):
    pairs = np.array([[2048, 1], [2048, 3], [65504, 16], [65504, 15], [2**-24, 2**-24]], np.float16)
    inputs = {"values": pairs.ravel(), "rows": np.arange(0, 11, 2, dtype=np.int32), "cols": np.zeros(10, np.int32)}
    dense = run(device, vs.to_dense(device, "float16", vs.Csr(5, 1, 10)), inputs)["dense"]
    assert dense[:, 0].tolist() == [2048, 2052, np.inf, 65504, 2**-23]


@pytest.mark.parametrize(("dtype", "index_dtype"), list(zip(STORABLE, itertools.cycle(["int32", "int64", "uint16"]))))
@pytest.mark.parametrize("kind", FORMATS)
def test_from_dense_counts_all_and_writes_only_nnz(device, kind, dtype, index_dtype):
    for (m, n), order in [((70, 9), "C"), ((3, 4500), "F"), ((0, 2), "C"), ((2, 0), "C")]:
        dense = stored(matrix(vs.Coo, dtype, m, n, min(m * n, 150))[2].toarray(), dtype)
        found = scipy.sparse.coo_array(numbers(dense))
        for nnz in {found.nnz, found.nnz // 2, found.nnz + 5 * bool(m * n), 0}:
            got = run(device, vs.from_dense(device, dtype, kind(m, n, nnz, index_dtype), order=order), {"dense": dense})
            values, rows, cols = (
                np.concatenate([part, [filler] * 5])[:nnz]
                for part, filler in zip((found.data, *found.coords), (0, m - 1, n - 1), strict=True)
            )
            assert got["count"] == found.nnz
            np.testing.assert_array_equal(numbers(got["values"]), values)
            np.testing.assert_array_equal(got["cols"], cols)
            np.testing.assert_array_equal(got["rows"], np.searchsorted(rows, range(m + 1)) if kind is vs.Csr else rows)


def test_from_dense_keeps_nan_and_drops_minus_zero(device):
    dense = np.array([[-0.0, np.nan, 1e-45j, 0]], np.complex64)
    got = run(device, vs.from_dense(device, "complex64", vs.Coo(1, 4, 2)), {"dense": dense})
    assert (got["count"], got["cols"].tolist()) == (2, [1, 2])


def solve_by_qr(gpu, dense, b, **options):
    a = scipy.sparse.csr_array(dense)
    plan = vs.csrlsvqr(gpu, dense.dtype, vs.Csr(*a.shape, a.nnz), **options)
    assert plan.blocks_host == bool(a.nnz)
    return run(gpu, plan, {"values": a.data, "rows": a.indptr, "cols": a.indices, "b": b})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reorder", range(4))
def test_csrlsvqr_solves(gpu, reorder, dtype):
    a, b = (matrix(vs.Csr, dtype, 40, 40, 150)[2].toarray() + 9 * np.eye(40)).astype(dtype), random(dtype, 40)
    got = solve_by_qr(gpu, a, b, reorder=reorder)
    assert got["info"] == 0 and np.abs(a @ got["x"] - b).max() <= LIMIT * 40 * epsilon(dtype) * np.abs(b).max()


def test_csrlsvqr_reports_the_first_singular_column(gpu):
    a, b = np.diag([1, 1, 1e-3, 1e-9]), np.ones(4)
    assert [solve_by_qr(gpu, a, b, tol=tol, reorder=0)["info"] for tol in (1e-2, 1e-6, 0)] == [3, 4, 0]
    assert [solve_by_qr(gpu, np.zeros((n, n)), b[:n])["info"] for n in (4, 0)] == [1, 0]


def test_a_sparse_plan_pickles_as_plain_values(cpu):
    plan = vs.spmv(cpu, np.float16, vs.Coo(3, 4, 5, np.int64), out_dtype=np.float32)
    assert pickle.loads(pickle.dumps(plan)).buffers == plan.buffers and b"numpy" not in pickle.dumps(plan)
    assert pickle.loads(b"cvendorsolve.ops.patterns\nCoo\n(I3\nI4\nI5\nVint64\ntR.") == vs.Coo(3, 4, 5, np.int64)


SMALL = vs.Csr(3, 4, 5)


@pytest.mark.parametrize(
    ("plan", "error", "message"),
    [
        (lambda d: vs.Csr(-1, 2, 0), vs.ArgumentError, "m is -1; it must be at least 0"),
        (
            lambda d: vs.Csr(2, 2, 2**31),
            vs.ArgumentError,
            "nnz is 2147483648; it must be at most 2147483647, for int32",
        ),
        (lambda d: vs.Coo(2, 65537, 1, np.uint16), vs.ArgumentError, "n is 65537; it must be at most 65536"),
        (lambda d: vs.Coo(0, 2, 1), vs.ArgumentError, "nnz is 1; it must be 0 for a 0 × 2 matrix"),
        (lambda d: vs.Coo(2, 2, 1, np.int8), vs.ArgumentError, "index_dtype is int8; it must be one of uint16, int32"),
        (
            lambda d: vs.spmv(d, float, (3, 4, 5)),
            vs.ArgumentError,
            "pattern is (3, 4, 5); it must be a vendorsolve.Csr",
        ),
        (lambda d: vs.spmv(d, bool, SMALL), vs.ArgumentError, "dtype is bool"),
        (lambda d: vs.spmv(d, "int8", SMALL, alpha=0.5), vs.ArgumentError, "alpha is 0.5; it must be an integer"),
        (lambda d: vs.spmv(d, float, SMALL, out_dtype="float16"), vs.UnsupportedError, "these work: float32, float32"),
        (lambda d: vs.spmm(d, float, SMALL, 6, ldb=5), vs.ArgumentError, "ldb is 5; it must be at least 6"),
        (lambda d: vs.csrlsvqr(d, "float32", vs.Csr(3, 3, 5), tol=10**400), vs.ArgumentError, "below 3.40282e+38"),
        (lambda d: vs.spmm(d, float, SMALL, 2**40, algorithm="row_major"), vs.UnsupportedError, "at most 2147483647"),
        (lambda d: vs.csrlsvqr(d, float, SMALL), vs.ArgumentError, "it must be square"),
        (
            lambda d: vs.csrlsvqr(d, float, vs.Csr(3, 3, 5), reorder=4),
            vs.ArgumentError,
            "reorder is 4; it must be at most 3",
        ),
        (
            lambda d: vs.csrlsvqr(d, float, vs.Coo(3, 3, 5)),
            vs.UnsupportedError,
            "only a Csr pattern with int32 indices",
        ),
        (lambda d: vs.csrlsvqr(d, float, vs.Csr(3, 3, 5), capturable=True), vs.UnsupportedError, "blocks the host"),
        (
            lambda d: vs.csrlsvqr(vs.device("cpu"), float, vs.Csr(3, 3, 5)),
            vs.UnsupportedError,
            "the cpu has no csrlsvqr",
        ),
        (
            lambda d: vs.spmv(d, float, SMALL, trans="T", deterministic=True),
            vs.UnsupportedError,
            "fixed order only for 'N'",
        ),
        (
            lambda d: vs.spmv(d, float, SMALL)(64, 128, 192, 256, 328),
            vs.ArgumentError,
            "it must be aligned to 16 bytes",
        ),
    ],
)
def test_bad_requests(stand_in, plan, error, message):
    with pytest.raises(error, match=re.escape(message)):
        plan(stand_in)


@pytest.mark.parametrize(
    ("kind", "rows", "cols", "message"),
    [
        (vs.Csr, [0, 1, 1, 3], [0, 4, 1], "cols[1] is 4; it must be from 0 to 3"),
        (vs.Csr, [0, 1, 1, 3], [0, 1, -9999999], "cols[2] is -9999999"),
        (vs.Csr, [1, 1, 1, 3], [0, 1, 2], "rows[0] is 1; it must be 0"),
        (vs.Csr, [0, 2, 1, 3], [0, 1, 2], "rows[2] is 1; it must be at least the offset before it"),
        (vs.Csr, [0, 1, 1, 9], [0, 1, 2], "rows[3] is 9; it must be nnz, which is 3"),
        (vs.Coo, [0, 1, 3], [0, 1, 2], "rows[2] is 3; it must be from 0 to 2"),
        (vs.Coo, [0, 2, 1], [0, 1, 2], "rows[2] is 1; it must be at least the row before it"),
    ],
)
def test_checking_names_the_bad_index(real_device, monkeypatch, kind, rows, cols, message):
    monkeypatch.setenv("VENDORSOLVE_CHECK", "1")
    plan = vs.spmv(real_device, "float32", kind(3, 4, 3))
    with Staged(real_device, plan, {"rows": np.array(rows), "cols": np.array(cols)}) as staged:
        for use in (staged.run, lambda: plan.bind(rows=staged.addresses[1], cols=staged.addresses[2])):
            with pytest.raises(vs.ArgumentError, match=re.escape(message)):
                use()
    check_product(real_device, "float32", matrix(kind, "float32", 3, 4, 3))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_csrlsvqr_is_indifferent_to_scale(gpu, dtype):
    path = 2 * np.eye(12) - np.eye(12, k=1) - np.eye(12, k=-1) - np.diag(np.arange(12) % 11 == 0)
    grid, b = np.kron(path, np.eye(12)) + np.kron(np.eye(12), path), np.ones(144, dtype)
    for scale in (2e11, 1, 1e-7):
        assert solve_by_qr(gpu, (scale * grid).astype(dtype), b)["info"] > 0
        got = solve_by_qr(gpu, (scale * np.eye(144)).astype(dtype), b)
        assert got["info"] == 0 and np.allclose(got["x"] * scale, 1)


def test_binding_checks_the_indices(real_device):
    plan, rows = vs.spmv(real_device, "float32", vs.Csr(2, 2, 2)), np.int32([0, 1, 2])
    inputs = {"values": np.float32([1, 1]), "rows": rows, "cols": np.int32([0, 10**9]), "x": np.float32([1, 1])}
    with (
        Staged(real_device, plan, inputs) as staged,
        pytest.raises(vs.ArgumentError, match=r"cols\[1\] is 1000000000; it must be from 0 to 1"),
    ):
        plan.bind(rows=staged.addresses[1], cols=staged.addresses[2])


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize(
    ("kind", "k", "trans"), [(vs.Csr, 0, "N"), (vs.Csr, 3, "N"), (vs.Csr, 0, "C"), (vs.Coo, 2, "T")]
)
def test_products_take_a_batch_of_values(device, dtype, kind, k, trans):
    pattern, arrays, reference = matrix(kind, dtype, 7, 5, 16)
    (p, q), columns, (given, result) = (7, 5) if trans == "N" else (5, 7), (k,) * bool(k), "bc" if k else "xy"
    values, x, y = random(dtype, 4, 16), random(dtype, 4, q, *columns, seed=1), random(dtype, 4, p, *columns, seed=2)
    dense = np.stack([scipy.sparse.coo_array((each, reference.coords), (7, 5)).toarray() for each in values])
    dense = dense if trans == "N" else dense.swapaxes(1, 2) if trans == "T" else dense.swapaxes(1, 2).conj()
    expected = np.einsum("bij,bj...->bi...", dense, x) + 2 * y
    planner, inputs = vs.spmm if k else vs.spmv, arrays | {"values": values, given: x, result: y}
    arguments, options = (device, dtype, pattern, *columns), {"trans": trans, "beta": 2, "batch": 4}
    for name in vs.algorithms(planner, *arguments, **options):
        plan = planner(*arguments, **options, algorithm=name)
        for outputs in (run(device, plan, inputs), run_bound(device, plan, inputs)):
            np.testing.assert_allclose(outputs[result], expected, atol=100 * epsilon(dtype))
    assert run(device, planner(*arguments, batch=0), {})[result].size == 0

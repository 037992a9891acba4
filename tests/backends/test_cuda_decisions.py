"""What the cuda planners decide, on a device whose libraries only log their calls."""

import gc
import itertools

import pytest

import vendorsolve as vs
from vendorsolve.algorithms.own import SMALL
from vendorsolve.algorithms.small.spectra import FEW_MATRICES, WAVE_EACH
from vendorsolve.backends.cuda.device import ALGORITHMS
from vendorsolve.planning.launches import Limits
from vendorsolve.runtime.steps import Call, Repeat, walk
from vendorsolve.verify.staging import outputs_of

from ..ops.test_conformance import SIZES, every_option, middling
from ..running import DTYPES, assert_right, plans, sample, valid_indices
from ..simulator import SimulatedDevice

FAR_APART = [(position + 1) << 48 for position in range(9)]


def called(plan):
    """The vendor's routines, less those that only set things up."""
    symbols = [
        step.routine.symbol for step in walk(plan.steps) if isinstance(step, Call) and step.family.library != "cuda"
    ]
    return [symbol for symbol in symbols if "Set" not in symbol]


def run(plan, stream=None):
    plan(*FAR_APART[: len(plan.buffers)], workspace=FAR_APART[-1], stream=stream)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("operation", SIZES)
def test_every_algorithm_plans_and_runs_on_the_callers_stream(stand_in, operation, dtype):
    used, streams = set(), set()
    for sizes, options, order in itertools.product(
        [middling(operation), SIZES[operation][1]], every_option(operation), "FC"
    ):
        for plan in plans(stand_in, operation, dtype, sizes, **options, order=order):
            stand_in.driver.log.clear()
            run(plan, stream=77)
            streams |= {args.get("hStream", args.get("streamId", 77)) for _, args in stand_in.driver.log}
            used.add(plan.algorithm)
    unfit = {"tree", "streamed"}  # which are for tall and for large matrices
    if dtype in ("float64", "complex128"):
        unfit |= {"lookahead"} if operation == "potrf" else {"split"}
    assert used >= {algorithm.name for algorithm in ALGORITHMS[operation]} - unfit
    assert streams == {77}


@pytest.mark.parametrize("operation", SMALL)
def test_small_batches_take_one_launch_whatever_the_batch_and_strides(stand_in, operation, monkeypatch):
    planner, sizes = getattr(vs, operation), (8,) * len(middling(operation))
    plan = planner(stand_in, "float32", *sizes, batch=100_000)
    assert (plan.algorithm, len(plan.steps), plan.workspace_bytes) == ("small", 1, 0)
    least = 1 + (WAVE_EACH if operation in ("gees", "geev") else FEW_MATRICES)  # fewer have a kernel of their own
    planner(stand_in, "float32", *sizes, batch=least, lda=11, stride_a=999, order="C", algorithm="small")
    assert len(stand_in.driver.modules) == 1

    monkeypatch.setenv("VENDORSOLVE_KERNELS", "0")
    if operation in ("gehrd", "gees"):  # cuSOLVER has neither
        with pytest.raises(vs.UnsupportedError, match="VENDORSOLVE_KERNELS is 0"):
            planner(stand_in, "float32", *sizes)
    else:
        assert called(planner(stand_in, "float32", *sizes, batch=100_000))


def test_the_devices_limits_bound_the_own_kernels():
    modest = SimulatedDevice(Limits(wave=32, shared_bytes=48 << 10, registers=65536))
    assert "small" in vs.algorithms(vs.syevd, modest, "float64", 64)
    with pytest.raises(vs.UnsupportedError, match="the device has 49152"):
        vs.syevd(modest, "float64", 100, algorithm="small")
    assert "STAGED=0" in vs.getrf(modest, "float64", 100, 100, algorithm="small").explain()


@pytest.mark.parametrize(
    ("operation", "sizes", "routine"),
    [
        ("getrf", (50_000, 50_000), "cusolverDnXgetrf"),
        ("getrs", (50_000, 1), "cusolverDnXgetrs"),
        ("potrf", (50_000,), "cusolverDnXpotrf"),
        ("trsm", (10, 2**31), "cublasStrsm_v2_64"),
        ("syrk", (2, 2**31), "cublasSsyrk_v2_64"),
        ("geqrf", (2**31, 2), "cusolverDnXgeqrf"),
    ],
)
def test_sizes_beyond_an_int_take_the_64_bit_routine(stand_in, monkeypatch, operation, sizes, routine):
    monkeypatch.setenv("VENDORSOLVE_KERNELS", "0")
    assert called(getattr(vs, operation)(stand_in, "float32", *sizes)) == [routine]


def test_sizes_that_no_routine_takes_name_the_limit(stand_in, monkeypatch):
    monkeypatch.setenv("VENDORSOLVE_KERNELS", "0")
    with pytest.raises(vs.UnsupportedError, match="2147483647"):
        vs.orgqr(stand_in, "float32", 50_000, 50_000, 50_000)
    stand_in.driver.workspace_answer = -5
    with pytest.raises(vs.UnsupportedError, match="bufferSize overflows its limit of 2147483647"):
        vs.ormqr(stand_in, "float32", 9000, 9000, 9000)


@pytest.mark.parametrize(("algorithm", "most"), [("batched", 1024), ("jacobi_batched", 65535)])
def test_batches_are_chunked_with_a_bounded_workspace(stand_in, algorithm, most):
    plan = vs.syevd(stand_in, "float32", 3, batch=3_000_001, algorithm=algorithm)
    run(plan)
    sizes = [args["batchSize"] for name, args in stand_in.driver.log if name in ("xsyev_batched", "syevj_batched")]
    assert sum(sizes) == 3_000_001 and max(sizes) <= most
    assert (
        plan.workspace_bytes == vs.syevd(stand_in, "float32", 3, batch=max(sizes), algorithm=algorithm).workspace_bytes
    )


def test_potrs_batched_takes_one_right_hand_side(stand_in):
    assert called(vs.potrs(stand_in, "float32", 9, 1, batch=9, algorithm="batched")) == ["cusolverDnSpotrsBatched"]
    assert called(vs.potrs(stand_in, "float32", 9, 2, batch=9, algorithm="batched")) == ["cublasStrsmBatched"] * 2


def test_wide_matrices_are_transposed_and_tall_ones_factored_first(stand_in):
    run(vs.gesvd(stand_in, "float64", 300, 400, algorithm="qr_iteration"))
    assert [(args["m"], args["n"]) for args in stand_in.driver.calls("xgesvd")] == [(400, 300)]
    for sizes, algorithm in (((65536, 256), "tree"), ((65536, 300), "qr_first"), ((600, 200), "resident")):
        assert {vs.gesvd(stand_in, "float32", *each).algorithm for each in (sizes, sizes[::-1])} == {algorithm}


@pytest.mark.parametrize(("perturbation", "fails"), [(0, False), (2**-30, False), (0, True)])
def test_a_perturbed_or_failed_polar_result_is_replaced(stand_in, perturbation, fails):
    stand_in.driver.perturbation, stand_in.driver.failing = perturbation, {"xgesvdp": 0} if fails else {}
    run(vs.gesvd(stand_in, "float64", 2048, 2048, algorithm="polar"))
    assert len(stand_in.driver.calls("xgesvd")) == bool(perturbation or fails)


def test_jacobis_limits_choose_it_and_reach_it(stand_in):
    assert vs.syevd(stand_in, "float32", 16, batch=100, tol=0.125, max_sweeps=7).algorithm == "jacobi_batched"
    assert stand_in.driver.calls("xsyevj_set_tolerance")[-1]["tolerance"] == 0.125
    assert stand_in.driver.calls("xsyevj_set_max_sweeps")[-1]["max_sweeps"] == 7


def test_capturable_admits_no_blocking_routine(stand_in, monkeypatch):
    assert vs.algorithms(vs.syevd, stand_in, "float64", 500, capturable=True) == ["resident", "blocked", "batched"]
    monkeypatch.setenv("VENDORSOLVE_KERNELS", "0")
    with pytest.raises(vs.UnsupportedError, match="blocks the host"):
        vs.gesvd(stand_in, "float64", 500, 500, capturable=True)
    with pytest.raises(vs.UnsupportedError, match="n is 600; above 512 it blocks the host"):
        vs.syevd(stand_in, "float32", 600, batch=6, capturable=True)
    assert vs.syevd(stand_in, "float32", 600, batch=6, algorithm="batched").blocks_host


def test_blocking_routines_get_threads(stand_in):
    repeat = next(
        s
        for s in walk(vs.geev(stand_in, "float64", 200, batch=64, algorithm="qr_iteration").steps)
        if isinstance(s, Repeat)
    )
    assert (repeat.count, repeat.strands, repeat.threaded) == (64, 16, True)


def test_cusolver_is_asked_once_for_each_size_and_setting(stand_in):
    def asked(n, **options):
        stand_in.driver.workspace_answer = n << 20
        plan = vs.syevd(stand_in, "float32", n, algorithm="jacobi", **options)
        assert plan.workspace_bytes >= 4 * n << 20
        return len(stand_in.driver.calls("syevj_buffer_size"))

    assert [asked(9), asked(9, batch=50), asked(10), asked(9, vectors=False), asked(9, tol=0.1)] == [1, 1, 2, 3, 4]


def test_an_unknown_major_version_is_refused_by_name(stand_in):
    stand_in.driver.versions["cusolver"] = 99, 0, 0
    with pytest.raises(vs.UnsupportedError, match=r"stand-in cusolver has major version 99, not one of \(11, 12\)"):
        vs.geev(stand_in, "float32", 300, algorithm="qr_iteration")


def test_a_missing_symbol_disables_only_its_algorithm(stand_in):
    every = set(vs.algorithms(vs.syevd, stand_in, "float32", 16))
    stand_in.driver.missing.add("cusolverDnXsyevBatched")
    assert every - set(vs.algorithms(vs.syevd, stand_in, "float32", 16)) == {"batched"}
    with pytest.raises(vs.UnsupportedError, match="has no cusolverDnXsyevBatched"):
        vs.syevd(stand_in, "float32", 16, algorithm="batched")


def test_cublas_gets_the_callers_workspace_after_its_stream(stand_in):
    run(vs.trsm(stand_in, "float32", 999, 999, alpha="device", algorithm="blocked"))
    names = [name for name, _ in stand_in.driver.log if name.startswith(("set_", "trsm"))]
    assert names == ["set_stream", "set_pointer_mode", "set_workspace", "trsm", "set_pointer_mode"]
    assert stand_in.driver.calls("set_workspace")[0]["workspace"] == FAR_APART[-1]


@pytest.mark.parametrize("order", "FC")
def test_cublas_gets_one_vector_from_the_left(order):
    device = SimulatedDevice(computes=True)
    for options in every_option("trsm"):
        sizes = (9, 1) if options["left"] else (1, 9)
        inputs = sample("trsm", "complex128", sizes, 2, **options)
        plan = vs.trsm(device, "complex128", *sizes, batch=2, order=order, algorithm="blocked", **options)
        assert_right("trsm", plan, inputs, outputs_of(device, plan, inputs), **options)
        assert "CUBLAS_SIDE_LEFT" in plan.explain()


def test_tall_least_squares_takes_the_tree(stand_in):
    default, other = (vs.lstsq(stand_in, "float32", 20_000, 32, 1, algorithm=name) for name in (None, "qr_first"))
    assert default.algorithm == vs.lstsq(stand_in, "float32", 20_000, 16, 1).algorithm == "tree"
    assert len(default.steps) < len(other.steps)
    for sizes in ((1500, 16, 1), (16, 20_000, 1)):
        assert vs.lstsq(stand_in, "float32", *sizes).algorithm == "qr_first"


def test_a_few_long_reflectors_take_the_own_kernel(stand_in):
    plans = vs.orgqr(stand_in, "float32", 5000, 2, 2), vs.ormqr(stand_in, "float32", 1, 5000, 2, left=False)
    assert all("medium/reflect.cu" in plan.explain() for plan in plans)


def test_only_nearly_square_least_squares_pays_for_the_sharper_proof_of_rank(stand_in):
    """Frobenius norms would leave a fifth of these square matrices in doubt, and so to an SVD."""

    def pays(m):
        loose, tight = (vs.lstsq(stand_in, "float32", m, 1535, 1, rcond=rcond) for rcond in (2e-6, 1e-12))
        return len(loose.steps) > len(tight.steps)

    assert pays(1535) and not pays(2304)


@pytest.mark.parametrize("trans_a", "NT")
def test_one_product_with_long_sums_gets_room_to_split_them(stand_in, trans_a):
    short, long = (vs.gemm(stand_in, "float32", 16, 16, k, trans_a=trans_a).workspace_bytes for k in (100, 2 << 20))
    assert short < 2 << 20 and long >= 16 << 20


def test_the_panels_of_one_large_float32_qr_get_all_the_room_that_cublas_wants(stand_in):
    small, large = (vs.qr(stand_in, "float32", n, n, algorithm="panels").workspace_bytes for n in (512, 1024))
    assert small < 8 << 20 and large > 32 << 20


@pytest.mark.parametrize("trans_a", "NT")
def test_a_products_workspace_goes_by_its_work_and_not_its_storage(stand_in, trans_a):
    little, much = (
        vs.gemm(stand_in, "float32", *sizes, batch=8, trans_a=trans_a).workspace_bytes
        for sizes in ((512, 512, 8), (128, 512, 512))
    )
    assert little < 2 << 20 and much >= 8 << 20


def test_sparse_algorithms_go_by_layout(stand_in):
    pattern = vs.Csr(9, 9, 20)
    assert [vs.spmm(stand_in, "float32", pattern, 4, order=order).algorithm for order in "CF"] == [
        "row_major",
        "column_major",
    ]
    assert vs.algorithms(vs.spmv, stand_in, "float32", pattern, deterministic=True) == ["small", "ordered", "direct"]
    assert vs.algorithms(vs.spmv, stand_in, "float32", vs.Csr(9, 9, 20, "uint16")) == ["small", "direct"]
    assert not called(vs.spmv(stand_in, "float32", vs.Csr(9, 9, 0)))
    assert vs.algorithms(vs.spmv, stand_in, "float32", vs.Csr(2**32, 2**31, 20, "int64")) == ["direct"]


def test_binding_analyses_once_and_frees_later(stand_in):
    driver, plan = stand_in.driver, vs.spmv(stand_in, "float32", vs.Csr(9, 9, 20), algorithm="balanced")
    rows, cols = valid_indices(stand_in, 9, 20).values()
    bound = plan.bind(rows=rows).bind(cols=cols).bind(values=3 << 20)
    run(bound)
    run(bound)
    [analysis] = driver.calls("spmv_preprocess")
    assert {(call["matA"], call["externalBuffer"]) for call in driver.calls("spmv")} == {
        (analysis["matA"], analysis["externalBuffer"])
    }
    assert bound.workspace_bytes == 0

    del bound
    gc.collect()
    assert {"spMatDescr": analysis["matA"]} not in driver.calls("destroy_sp_mat")
    stand_in.release()
    assert {"spMatDescr": analysis["matA"]} in driver.calls("destroy_sp_mat")


def test_one_release_frees_a_captured_analysis(stand_in):
    stand_in.driver.captures[5] = 1
    run(vs.spmv(stand_in, "float32", vs.Csr(9, 9, 20), algorithm="balanced").bind(**valid_indices(stand_in, 9, 20)), 5)
    [analysis] = stand_in.driver.calls("spmv_preprocess")
    gc.collect()
    stand_in.pool.free_deferred()
    assert {"spMatDescr": analysis["matA"]} not in stand_in.driver.calls("destroy_sp_mat")
    stand_in.release()
    assert {"spMatDescr": analysis["matA"]} in stand_in.driver.calls("destroy_sp_mat")


def test_a_library_without_csrlsvqr_says_so(stand_in):
    stand_in.driver.missing.add("cusolverSpCreate")
    with pytest.raises(vs.UnsupportedError, match="has no cusolverSpCreate"):
        vs.csrlsvqr(stand_in, "float32", vs.Csr(9, 9, 20))


@pytest.mark.parametrize("m", [1, 2, 3, 9999])
def test_gtsv_never_gives_cusparse_fewer_than_three_rows(stand_in, m):
    for plan in plans(stand_in, "gtsv", "float32", (m, 1), pivot=False):
        run(plan)
    assert min(args["m"] for name, args in stand_in.driver.log if name.startswith("gtsv2")) == max(m, 3)
    assert vs.algorithms(vs.gtsv, stand_in, "float32", 10**6, 1) == ["partitioned", "pivoting"]

"""Runs every own kernel once in each of its shapes: `make sanitize` starts this under compute-sanitizer."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import numpy as np

import vendorsolve as vs
from benchmarks.accuracy import square, worst_of_sizes
from benchmarks.matrices import nonnormal_families
from vendorsolve.algorithms.own import SMALL
from vendorsolve.backends.cpu.orders import TAKING_ORDERS
from vendorsolve.ops.schur import lyapunov
from vendorsolve.ops.sparse import poisson_sizes
from vendorsolve.verify import sparse
from vendorsolve.verify.residuals import LIMIT

from ..algorithms.test_split import test_every_element_is_accurate
from ..ops.test_compound import test_a_repair_spans_several_strips
from ..ops.test_conformance import SIZES, every_option, largest_small, middling, test_zero_based_pivots_are_scipys
from ..ops.test_geev import hard_matrices
from ..ops.test_least_squares import test_dependent_columns_among_scaled_ones
from ..ops.test_orders import test_mixed_orders
from ..ops.test_primitives import (
    test_a_cholesky_update,
    test_only_a_failed_matrix_is_spoilt,
    test_swaps_become_a_permutation,
)
from ..ops.test_scaled import test_small_values_of_medium_matrices, test_small_values_of_small_matrices
from ..ops.test_sparse import test_a_few_full_rows_among_short_ones, test_products_take_a_batch_of_values
from ..ops.test_values import test_every_result_of_an_oblong_svd_that_is_not_finite_is_nan
from ..running import assert_right, run, sample
from ..sparse import test_planners as direct


def requests():
    for dtype in ("float32", "complex128"):
        for operation in SMALL:
            every = [sizes for sizes in SIZES[operation] if sizes <= largest_small(operation)]
            yield from ((operation, dtype, sizes, "small", {"source": "C"}) for sizes in every)
            yield operation, dtype, middling(operation), "small", list(every_option(operation))[-1]
    yield "potrf", "float32", (13,), "small", {"clean": True}
    yield from (("geev", dtype, (70,), "small", {"left": True}) for dtype in ("float32", "complex128"))
    yield "geqrf", "complex64", (134, 134), "small", {}  # steps that share their code
    yield "getrf", "complex64", (300, 39), "small", {}
    # Past shared memory
    yield "potrf", "float64", (130,), "small", {"clean": True}
    yield "potrf", "float64", (130,), "small", {"source": "C"}
    yield "getrs", "float64", (160, 70), "small", {"trans": "T"}
    yield "sytrd", "complex128", (125,), "small", {}
    yield from (("gtsv", "complex64", (m, 2), "small", {}) for m in (1, 5, 300))
    yield from (("getrf", "complex128", sizes, "panels", {}) for sizes in ((21, 40), (70, 41), (600, 19)))
    yield "gtsv", "float32", (18_000, 2), "partitioned", {}
    # The medium algorithms
    for dtype in ("float32", "complex128"):
        yield from ((operation, dtype, (200, 200), "panels", {"source": "C"}) for operation in ("getrf", "qr"))
        yield from (
            (operation, dtype, (140, sides), "panels", {}) for operation in ("getrs", "potrs") for sides in (2, 9)
        )
        yield from (("trsm", dtype, sizes, "panels", {"order": "C"}) for sizes in ((300, 2), (270, 300), (40, 9000)))
        yield from (("potrf", dtype, (270,), "panels", options) for options in ({"source": "C"}, {"clean": True}))
        yield from (("ormqr", dtype, sizes, "panels", {}) for sizes in ((140, 9, 129), (1100, 2, 3)))
        yield "orgqr", dtype, (1100, 4, 3), "panels", {}
        yield from ((operation, dtype, (1030, 35), "tree", {}) for operation in ("geqrf", "qr", "gesvd"))
        yield from (("geqrf", dtype, sizes, "thin", {"source": "C"}) for sizes in ((700, 3), (4001, 16)))
        for operation, n in itertools.product(("sytrd", "syevd", "gesvd"), (13, 150)):
            yield operation, dtype, square(operation, n), "resident", {}
        yield "gemm", dtype, (70, 41, 20), "tiled", {"trans_a": "C"}
        yield from (
            ("lstsq", dtype, sizes, "qr_first", {"residuals": True})
            for sizes in ((13, 6, 2), (41, 70, 3), (260, 250, 1))
        )
        yield "lstsq", dtype, (1030, 35, 2), "tree", {}
        yield from ((operation, dtype, (40,), "factored", {}) for operation in ("det", "sygvd"))
        yield "expm", dtype, (70,), "taylor", {}
    # The checks and guards
    yield from (("syevd", "complex64", (40,), "batched", {}), ("gesvd", "float32", (41, 35), "jacobi", {}))
    yield "sytrd", "float32", (40,), "blocked", {}
    # The helpers
    yield "gtsv", "float32", (2, 2), "pivoting", {}
    yield "getrf", "float32", (13, 13), "batched", {"source": "C"}
    yield "potrf", "float32", (13,), "batched", {}
    yield "geqrf", "float32", (13, 6), "batched", {}
    yield "qr", "float32", (13, 6), "householder", {"mode": "full"}
    yield "syrk", "float32", (13, 6), "batched", {}
    yield "geev", "float32", (3,), "qr_iteration", {"left": True}


def large_requests():
    """With `LARGE_BLOCKS`, since a race check is far too slow for their own sizes."""
    yield from (("gemm", dtype, (140, 130, 300), "split", {"beta": 0.5}) for dtype in ("float32", "complex64"))
    for dtype in ("float32", "complex128"):
        yield "potrf", dtype, (400,), "lookahead", {}
        yield from ((operation, dtype, (600, 270), "lookahead", {}) for operation in ("getrf", "geqrf"))
        yield from (("potri", dtype, (70,), algorithm, {}) for algorithm in ("factored", "panels"))
        yield "inverse", dtype, (70,), "panels", {}
        yield "sytrd", dtype, (140,), "streamed", {}
        yield "gesvd", dtype, (150, 70), "streamed", {}


LARGE_BLOCKS = dict.fromkeys(("LARGE_CHOLESKY_BLOCK", "LARGE_LU_BLOCK", "LARGE_QR_BLOCK"), 128)
LARGE_BLOCKS |= {"HANDED_OVER": {False: 0, True: 0}}


def run_all(gpu, every):
    def plan(request):
        operation, dtype, sizes, algorithm, options = request
        batch = 35 if max(sizes) < 8 and algorithm == "small" else 17 if max(sizes) < 32 else 1
        return getattr(vs, operation)(gpu, dtype, *sizes, batch=batch, algorithm=algorithm, **options)

    with ThreadPoolExecutor() as pool:
        plans = list(pool.map(plan, every))
    for (operation, dtype, sizes, _, options), planned in zip(every, plans, strict=True):
        inputs = sample(operation, dtype, sizes, planned.buffers[0].shape[0], **options)
        assert_right(operation, planned, inputs, run(gpu, planned, inputs), **options)
    return plans


def run_sparse_solves(gpu):
    for kind, dtype in (("cholesky", "float32"), ("lu", "complex128")):
        direct.test_every_family(gpu, kind, dtype)
        direct.test_either_algorithms_factors_serve_every_solve_unrefined(gpu, kind, dtype)
    direct.test_a_system_that_misses_says_so_and_harms_no_neighbour(gpu)
    test_products_take_a_batch_of_values(gpu, "float32", vs.Csr, 3, "N")
    print("ran the sparse solves", flush=True)


def run_schur_forms(gpu):
    for dtype in ("float32", "complex128"):
        requests = [("geev", dtype, (n,), "multishift", {"left": True}) for n in (5, 70)]
        requests += [(operation, dtype, (n,), "schur", {}) for operation in ("sqrtm", "logm") for n in (5, 40)]
        requests += [("trsyl", dtype, (67, 40), "tiles", {"trans_a": "C"}), ("gehrd", dtype, (13,), "small", {})]
        run_all(gpu, requests)
        for algorithm, n in (("small", 14), ("multishift", 35)):
            inputs = {"a": nonnormal_families(dtype, n)["nearly triangular"][None].astype(dtype)}
            assert_right("geev", plan := vs.geev(gpu, dtype, n, algorithm=algorithm), inputs, run(gpu, plan, inputs))
        inputs = {"a": sample("sqrtm", dtype, (40,), 1)["a"] / 16, "c": sample("geev", dtype, (40,), 1)["a"]}
        assert not run(gpu, lyapunov(gpu, dtype, 40, is_discrete=True), inputs)["info"].any()
    print("ran the Schur forms", flush=True)


def run_structured(gpu):
    for dtype in ("float32", "complex128"):
        bands = (70, 2, 2, 2), (70, 0, 3, 1), (70, 6, 6, 1), (90, 34, 34, 1)
        requests = [("gbsv", dtype, sizes, None, {}) for sizes in bands]
        requests += [("gbtrs", dtype, sizes, None, {"trans": "C"}) for sizes in bands[::3]]
        requests += [("pbsv", dtype, (70, kd, 2), None, {"lower": False}) for kd in (2, 20)]
        requests += [("btsv", dtype, (5, 17, 2), name, {"positive_definite": True}) for name in ("cyclic", "banded")]
        requests += [("btsv", dtype, (5, 3, 2), "orthogonal", {}), ("gtsv", dtype, (37, 2), None, {"periodic": True})]
        requests += [("sytrs", dtype, (40, 2), name, {"lower": False}) for name in ("columns", "unpacked")]
        requests += [(operation, dtype, (n,), None, {}) for operation in ("sytrf", "pstrf") for n in (13, 70)]
        requests += [("geqp3", dtype, sizes, None, {}) for sizes in ((13, 6), (70, 41))]
        run_all(gpu, requests)
    crews = [
        ("sytrf", (520,), {}),
        ("pstrf", (520,), {"rank": 9}),
        ("geqp3", (1000, 24), {}),
        ("pbtrf", (270, 260), {}),
    ]
    run_all(gpu, [(operation, "float64", sizes, None, options) for operation, sizes, options in crews])
    for n in (5, 70, 600):
        test_a_cholesky_update(gpu, "float32", n)
    test_swaps_become_a_permutation(gpu, 70, 33)
    test_only_a_failed_matrix_is_spoilt(gpu, "diagonal", "float32", "f")
    print("ran the structured factorisations", flush=True)


def main():
    run_sparse_solves(gpu := vs.device("cuda:0"))
    run_schur_forms(gpu)
    run_structured(gpu)
    with patch.multiple("vendorsolve.tuning.large_blocks", **LARGE_BLOCKS):
        plans = run_all(gpu, list(large_requests()))
    for family in ("graded terms", "subnormal and huge"):  # by TF32 pieces, and in double precision
        test_every_element_is_accurate(gpu, family, "float32")
    print("ran the large algorithms", flush=True)
    plans += run_all(gpu, list(requests()))
    for operation in ("spmm", "to_dense", "from_dense"):
        inputs = sparse.inputs(operation, np.dtype(np.complex64), 7, 3)
        plans.append(getattr(vs, operation)(gpu, "complex64", *poisson_sizes(operation, 7, 3), algorithm="direct"))
        assert sparse.residual(operation, inputs, run(gpu, plans[-1], inputs)) <= LIMIT
    with patch.multiple("vendorsolve.tuning.blocks", IDLE_ELEMENTS=0, WIDEST_CHOLESKY=0, CHOLESKY_PANEL_BYTES=128):
        for batch in (1, 16):  # several panels, in each of the taller tiles
            inputs = sample("potrf", "float32", (140,), batch)
            plans.append(vs.potrf(gpu, "float32", 140, batch=batch, algorithm="panels"))
            assert_right("potrf", plans[-1], inputs, run(gpu, plans[-1], inputs))
    test_small_values_of_small_matrices(gpu, 26, "complex64")
    test_small_values_of_medium_matrices(gpu, "float32")
    test_dependent_columns_among_scaled_ones(gpu, "float32")
    test_a_repair_spans_several_strips(gpu, "float32", 70, 70)
    test_a_few_full_rows_among_short_ones(gpu, "complex128")
    test_zero_based_pivots_are_scipys(gpu, 13)
    for operation, n in itertools.product(TAKING_ORDERS, (4, 13, 70)):
        test_mixed_orders(gpu, operation, n, "float32")
    for dtype, n in (("float32", 3), ("complex128", 13), ("float32", 34)):  # every branch of geev
        inputs = hard_matrices(dtype, n)
        plans.append(vs.geev(gpu, dtype, n, left=True, batch=len(inputs["a"]), algorithm="small"))
        assert_right("geev", plans[-1], inputs, run(gpu, plans[-1], inputs))
    for operation, sizes in (("getrf", (33, 33)), ("geqrf", (33, 33)), ("sytrd", (33,)), ("gtsv", (33, 2))):  # rescues
        assert max(worst_of_sizes(gpu, operation, "float32", [sizes]).values())[0] <= LIMIT
    test_every_result_of_an_oblong_svd_that_is_not_finite_is_nan(gpu, (13, 6), "C", "full")
    print(f"ran {len(plans)} plans")


if __name__ == "__main__":
    main()

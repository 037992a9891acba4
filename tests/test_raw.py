import ctypes
import inspect
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pytest
import scipy.linalg

import vendorsolve as vs
from codegen import catalogue
from codegen.model import load_libraries
from vendorsolve.raw import cblas, cublas, cusolver, cusparse, lapack

from .running import DTYPES, sample


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_dtype_picks_the_precision(dtype):
    a = np.array([[4, 2], [2, 5]], dtype)
    assert lapack.potrf(dtype, lapack.LAPACK_COL_MAJOR, uplo="U", n=2, a=a, lda=2) == 0
    np.testing.assert_array_equal(a, [[2, 2], [1, 2]])
    assert cblas.nrm2(dtype, 2, np.array([3, 4], dtype), 1) == 5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 2**31}, "n is 2147483648; scipy_LAPACKE_dpotrf_work takes an int32, from -2147483648 to 2147483647"),
        ({"n": 1.0}, "n is 1.0"),
        ({"a": np.ones(1, np.float32)}, "a has dtype float32; the routine takes float64"),
        ({"a": "matrix"}, "a is a str"),
        ({"dtype": np.int8}, "dtype is int8"),
    ],
)
def test_bad_arguments_never_reach_the_vendor(changes, message):
    arguments = {
        "dtype": float,
        "matrix_layout": lapack.LAPACK_COL_MAJOR,
        "uplo": "L",
        "n": 1,
        "a": np.ones(1),
        "lda": 1,
    }
    with pytest.raises(vs.ArgumentError, match=message):
        lapack.potrf(**arguments | changes)


def test_a_bad_status_raises():
    with pytest.raises(vs.VendorError, match="dpotrf_work failed with info -1"):
        lapack.potrf(float, 0, "L", 1, np.ones(1), 1)


def test_host_memory_is_refused_where_the_device_is_meant():
    with pytest.raises(vs.ArgumentError, match="x is in host memory"):
        cublas.scal(float, 1, 1, np.ones(1), np.ones(1), 1)


def test_a_bad_status_is_named(gpu):
    with gpu.handle("cublas") as handle, pytest.raises(vs.VendorError, match="CUBLAS_STATUS_INVALID_VALUE") as caught:
        cublas.set_pointer_mode(handle, 99)
    assert caught.value.routine == "cublasSetPointerMode_v2"


@pytest.mark.parametrize("dtype", DTYPES)
def test_blas_on_a_borrowed_handle(gpu, dtype):
    a, b = sample("getrf", dtype, (4, 4), 2)["a"]
    two, zero, plain = np.array([2], dtype), np.zeros(1, dtype), cublas.CUBLAS_OP_N
    dot, norm = np.zeros(1, dtype), np.zeros(1, np.finfo(dtype).dtype)
    with ExitStack() as stack:
        at_a, at_b, at_c = addresses = [gpu.memory.allocate(a.nbytes) for _ in range(3)]
        for address, values in zip(addresses, (a, b, b), strict=True):
            stack.callback(gpu.memory.free, address)
            gpu.memory.upload(address, values)
        with gpu.handle("cublas") as handle:
            cublas.gemm(dtype, handle, plain, plain, 4, 4, 4, two, at_a, 4, at_b, 4, zero, at_c, 4)
            cublas.gemv(dtype, handle, plain, 4, 4, two, at_a, 4, at_b, 1, two, at_c, 1)
            cublas.scal(dtype, handle, 16, two, at_c, 1)
            cublas.axpy(dtype, handle, 16, two, at_a, 1, at_c, 1)
            cublas.dot(dtype, handle, 16, at_a, 1, at_c, 1, dot)
            cublas.nrm2(dtype, handle, 16, at_c, 1, norm)
    c = 2 * b @ a  # cuBLAS sees the transposes
    c[0] = 2 * b[0] @ a + 2 * c[0]
    c = 2 * c + 2 * a
    np.testing.assert_allclose([dot[0], norm[0]], [(a * c).sum(), np.linalg.norm(c)], rtol=1e-4)


@pytest.mark.parametrize("library", [each for each in load_libraries() if each.prefix], ids=lambda each: each.name)
def test_every_function_of_the_headers_has_its_name(library):
    module, found = getattr(vs.raw, library.name), library.catalogue()
    assert found.routines.keys() <= set(dir(module)) and len(found.routines) > 300
    for symbol, routine in found.routines.items():
        assert len(inspect.signature(getattr(module, symbol)).parameters) == len(routine.parameters)
    for symbol, reason in found.unbound.items():
        with pytest.raises(AttributeError, match=reason):
            getattr(module, symbol)


def test_the_report_is_current():
    assert catalogue.REPORT.read_text() == catalogue.report(load_libraries())


def test_precisions_are_gathered_under_short_names():
    assert cusolver.sygvd.__doc__ == "cusolverDnSsygvd, cusolverDnDsygvd, cusolverDnChegvd, cusolverDnZhegvd"
    assert cusparse.spsv_buffer_size.__doc__ == "cusparseSpSV_bufferSize" and cublas.cublasDtrmm.__doc__.endswith("_v2")
    assert list(inspect.signature(vs.raw.rocblas.trmv).parameters)[:3] == ["dtype", "handle", "uplo"]
    assert cusparse.CUSPARSE_SPMAT_DIAG_TYPE in cusparse.cusparseSpMatAttribute_t
    with pytest.raises(vs.ArgumentError, match="n is 2147483648; cublasDswap_v2 takes an int32"):
        cublas.swap(float, 1, 2**31, 8, 1, 8, 1)


def test_a_catalogue_is_read_only_when_it_is_needed():
    code = "from vendorsolve.raw import cublas as c; c.gemm; assert not vars(c._catalogue).get('_table'); c.trmm"
    subprocess.run([sys.executable, "-c", code], check=True)


class Resident(ExitStack):
    """Column-major arrays on the GPU."""

    def __init__(self, gpu):
        super().__init__()
        self.memory = gpu.memory

    def put(self, values):
        self.callback(self.memory.free, address := self.memory.allocate(values.nbytes + 1))
        self.memory.upload(address, np.ascontiguousarray(values.T))
        return address

    def get(self, address, like):
        self.memory.download(values := np.empty(like.T.shape, like.dtype), address)
        return values.T


@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_blas_that_no_plan_uses(gpu, dtype):
    a, b = sample("getrf", dtype, (4, 4), 2)["a"]
    one, total, place = np.ones(1, dtype), np.zeros(1, np.finfo(dtype).dtype), ctypes.c_int()
    left, lower, plain, own = (
        cublas.CUBLAS_SIDE_LEFT, cublas.CUBLAS_FILL_MODE_LOWER, cublas.CUBLAS_OP_N, cublas.CUBLAS_DIAG_NON_UNIT,
    )  # fmt: skip
    with Resident(gpu) as memory, gpu.handle("cublas") as handle:
        at_a, at_b, at_c = map(memory.put, (a, b, b))
        cublas.trmm(dtype, handle, left, lower, plain, own, 4, 4, one, at_a, 4, at_b, 4, at_c, 4)
        cublas.geam(dtype, handle, plain, cublas.CUBLAS_OP_T, 4, 4, one, at_c, 4, one, at_a, 4, at_b, 4)
        cublas.dgmm(dtype, handle, left, 4, 4, at_b, 4, at_a, 1, at_c, 4)
        cublas.swap(dtype, handle, 16, at_a, 1, at_c, 1)
        (cublas.cublasSasum if dtype == "float32" else cublas.dzasum)(handle, 16, at_c, 1, total)
        (cublas.cublasIsamax if dtype == "float32" else cublas.cublasIzamax)(handle, 4, at_c, 1, ctypes.byref(place))
        np.testing.assert_allclose(memory.get(at_a, a), a[:, :1] * (np.tril(a) @ b + a.T), atol=1e-4)
    sizes = np.abs(a.real) + np.abs(a.imag)
    assert total[0] == pytest.approx(sizes.sum(), 1e-5) and place.value == 1 + sizes[:, 0].argmax()
    assert cublas.get_status_name(cublas.CUBLAS_STATUS_ALLOC_FAILED) == "CUBLAS_STATUS_ALLOC_FAILED"
    with (
        gpu.handle("cublas") as handle,
        pytest.raises(vs.VendorError, match="trmv_v2 failed with CUBLAS_STATUS_INVALID"),
    ):
        cublas.trmv(dtype, handle, lower, plain, own, -1, None, 1, None, 1)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_solvers_that_no_plan_uses(gpu, dtype):
    a, b = sample("potrf", dtype, (5,), 2)["a"]
    lower, size, w = cusolver.CUBLAS_FILL_MODE_LOWER, ctypes.c_int(), np.zeros(5)
    with Resident(gpu) as memory, gpu.handle("cusolver") as handle:
        at_a, at_b, at_w, info = map(memory.put, (a, b, w, np.ones(1, np.int32)))
        pencil = handle, cusolver.CUSOLVER_EIG_TYPE_1, cusolver.CUSOLVER_EIG_MODE_NOVECTOR, lower, 5, at_a, 5, at_b, 5
        cusolver.sygvd_buffer_size(dtype, *pencil, at_w, ctypes.byref(size))
        cusolver.sygvd(dtype, *pencil, at_w, memory.put(np.zeros(size.value, dtype)), size.value, info)
        cusolver.potri_buffer_size(dtype, handle, lower, 5, at_b, 5, ctypes.byref(size))  # of sygvd's factor
        cusolver.potri(dtype, handle, lower, 5, at_b, 5, memory.put(np.zeros(size.value, dtype)), size.value, info)
        np.testing.assert_allclose(memory.get(at_w, w), scipy.linalg.eigvalsh(a, b))
        np.testing.assert_allclose(np.tril(memory.get(at_b, b)), np.tril(np.linalg.inv(b)), atol=1e-14)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_a_complex_number_is_passed_by_value(gpu, dtype):
    descriptor, kept = ctypes.c_void_p(), ctypes.c_int()
    with Resident(gpu) as memory, gpu.handle("cusparse") as handle:
        cusparse.create_mat_descr(ctypes.byref(descriptor))
        memory.callback(cusparse.destroy_mat_descr, descriptor)
        values, rows, counts = map(memory.put, (np.array([1, 3, 2, 9], dtype), np.int32([0, 2, 4]), np.int32([0, 0])))
        cusparse.nnz_compress(dtype, handle, 2, descriptor, values, rows, counts, ctypes.byref(kept), 2.5 + 0j)
    assert kept.value == 2

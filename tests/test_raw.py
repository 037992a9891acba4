from contextlib import ExitStack

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.raw import cblas, cublas, lapack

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

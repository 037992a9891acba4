"""hipSPARSE, by SciPy."""

import ctypes
from functools import partial

import numpy as np
import scipy.sparse

from vendorsolve.raw import hipsparse

from ..simulator.vendors import by_lapack
from .dense import matrices, vectors
from .machine import demand, machine, store
from .runtime import on_stream

BUFFER = 700
TYPES = {
    hipsparse.HIP_R_32F: np.float32,
    hipsparse.HIP_R_64F: np.float64,
    hipsparse.HIP_C_32F: np.complex64,
    hipsparse.HIP_C_64F: np.complex128,
}
INDICES = {hipsparse.HIPSPARSE_INDEX_32I: np.int32, hipsparse.HIPSPARSE_INDEX_64I: np.int64}


def create(handle):
    machine.create(handle, "hipsparse", scalars_on_device=False)


def destroy(handle):
    machine.destroy(handle, "hipsparse")


def get_version(handle, version):
    machine.find(handle, "hipsparse")
    store(version, 300101, ctypes.c_int)


def set_stream(handle, streamId):
    machine.here(handle, "hipsparse")
    on_stream(streamId)


def set_pointer_mode(handle, mode):
    machine.here(handle, "hipsparse").scalars_on_device = mode == hipsparse.HIPSPARSE_POINTER_MODE_DEVICE


def create_sparse(where, is_csr, shape, nnz, arrays, index, base, values):
    demand(nnz <= shape[0] * shape[1] and all(arrays) and base == hipsparse.HIPSPARSE_INDEX_BASE_ZERO, "bad matrix")
    fields = {"is_csr": is_csr, "shape": shape, "nnz": nnz, "index": INDICES[index], "dtype": TYPES[values]}
    machine.create(where, "sparse", **fields, arrays=arrays, analysis=None, was_asked=False)


def create_csr(
    spMatDescr, rows, cols, nnz, csrRowOffsets, csrColInd, csrValues, csrColIndType, idxBase, valueType, **_
):
    arrays = [csrRowOffsets, csrColInd, csrValues]
    create_sparse(spMatDescr, True, (rows, cols), nnz, arrays, csrColIndType, idxBase, valueType)


def create_coo(spMatDescr, rows, cols, nnz, cooRowInd, cooColInd, cooValues, cooIdxType, idxBase, valueType):
    create_sparse(
        spMatDescr, False, (rows, cols), nnz, [cooRowInd, cooColInd, cooValues], cooIdxType, idxBase, valueType
    )


def csr_set_pointers(spMatDescr, **arrays):
    matrix = machine.find(spMatDescr, "sparse")
    matrix.arrays, matrix.analysis = list(arrays.values()), None


coo_set_pointers = csr_set_pointers


def sp_mat_set_values(spMatDescr, values):
    machine.find(spMatDescr, "sparse").arrays[2] = values


def create_dn_mat(dnMatDescr, rows, cols, ld, values, valueType, order):
    by_rows = order == hipsparse.HIPSPARSE_ORDER_ROW
    demand(values and ld >= (cols if by_rows else rows), "bad dense matrix")
    layout = {"shape": (rows, cols), "strides": (ld, 1) if by_rows else (1, ld)}
    machine.create(dnMatDescr, "dense", values=values, dtype=TYPES[valueType], **layout)


def create_dn_vec(dnVecDescr, size, values, valueType):
    create_dn_mat(dnVecDescr, size, 1, size, values, valueType, hipsparse.HIPSPARSE_ORDER_COL)


def dn_mat_set_values(values, **descriptor):
    machine.find(*descriptor.values(), "dense").values = values


def destroy_dn_mat(**descriptor):
    machine.destroy(*descriptor.values(), "dense")


def destroy_sp_mat(spMatDescr):
    machine.destroy(spMatDescr, "sparse")


dn_vec_set_values, destroy_dn_vec = dn_mat_set_values, destroy_dn_mat


def spmv_buffer_size(handle, matA, bufferSize, **_):
    machine.here(handle, "hipsparse")
    machine.find(matA, "sparse").was_asked = True
    store(bufferSize, BUFFER)


def spmm_preprocess(matA, externalBuffer, **_):
    machine.scribble(externalBuffer, BUFFER)
    machine.find(matA, "sparse").analysis = externalBuffer


def spmv_preprocess(matA, **others):
    demand(machine.find(matA, "sparse").was_asked, "hipSPARSE 4 uses the size that this descriptor's query stored")
    spmm_preprocess(matA, **others)


spmm_buffer_size = spmv_buffer_size


def multiply(handle, opA, alpha, matA, given, beta, result, computeType, externalBuffer, needs_analysis):
    state, a, dtype = machine.here(handle, "hipsparse"), machine.find(matA, "sparse"), TYPES[computeType]
    demand(not needs_analysis or a.analysis == externalBuffer, "the matrix was not preprocessed in this buffer")
    machine.array(externalBuffer, np.uint8, (BUFFER,))
    x, y = (
        machine.array(dense.values, dense.dtype, dense.shape, dense.strides)
        for dense in (machine.find(given, "dense"), machine.find(result, "dense"))
    )
    demand(a.dtype == x.dtype == y.dtype == dtype, "it takes one precision")
    lengths = a.shape[0] + 1 if a.is_csr else a.nnz, a.nnz, a.nnz
    rows, cols, values = map(machine.array, a.arrays, (a.index, a.index, dtype), zip(lengths))
    demand((np.diff(rows) >= 0).all(), "the rows are not sorted")
    rows = np.repeat(np.arange(a.shape[0]), np.diff(rows)) if a.is_csr else rows
    matrix = scipy.sparse.coo_array((values, (rows, cols)), a.shape)
    if opA != hipsparse.HIPSPARSE_OPERATION_NON_TRANSPOSE:
        matrix = matrix.T if opA == hipsparse.HIPSPARSE_OPERATION_TRANSPOSE else matrix.T.conj()
    alpha, beta = (machine.scalar(state, address, dtype) for address in (alpha, beta))
    y[:] = alpha * (matrix @ x) + (beta * y if beta else 0)


def spmv(vecX, vecY, alg, **common):
    is_csr = machine.find(common["matA"], "sparse").is_csr
    demand(("CSR" if is_csr else "COO") in hipsparse.hipsparseSpMVAlg_t(alg).name, "alg is for another format")
    multiply(given=vecX, result=vecY, needs_analysis=alg == hipsparse.HIPSPARSE_SPMV_CSR_ALG1, **common)


def spmm(opB, matB, matC, alg, **common):
    demand(opB == hipsparse.HIPSPARSE_OPERATION_NON_TRANSPOSE, "B would be transposed")
    multiply(given=matB, result=matC, needs_analysis=True, **common)


def gtsv2_buffer_size(dtype, handle, m, pBufferSizeInBytes, **_):
    demand(m >= 2, "m must be at least 2")
    store(pBufferSizeInBytes, BUFFER + 4 * m)


gtsv2_nopivot_buffer_size = gtsv2_strided_batch_buffer_size = gtsv2_buffer_size


def solve(dtype, handle, m, diagonals, stride, sides, pBuffer):
    machine.here(handle, "hipsparse")
    machine.scribble(pBuffer, BUFFER + 4 * m)
    bands = map(partial(vectors, dtype=dtype, length=m, stride=stride, count=len(sides)), diagonals)
    for dl, d, du, b in zip(*bands, sides, strict=True):
        demand(m >= 2 and dl[0] == du[-1] == 0, "the ends of dl and du must be zero")
        *_, x, info = by_lapack(dtype, "gtsv")(dl[1:], d, du[:-1], b)
        b[:] = np.nan if info else x


def gtsv2(dtype, handle, m, n, dl, d, du, B, ldb, pBuffer):
    solve(dtype, handle, m, (dl, d, du), 0, matrices(B, dtype, m, n, ldb), pBuffer)


gtsv2_nopivot = gtsv2


def gtsv2_strided_batch(dtype, handle, m, dl, d, du, x, batchCount, batchStride, pBuffer):
    demand(batchStride >= m, "the systems overlap")
    solve(dtype, handle, m, (dl, d, du), batchStride, matrices(x, dtype, m, 1, m, batchStride, batchCount), pBuffer)

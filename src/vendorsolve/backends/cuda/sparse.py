"""Sparse products by cuSPARSE, and the sparse QR solve by cuSOLVER."""

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from ...errors import UnsupportedError
from ...raw import cusolver, cusparse
from ...runtime.dtypes import BFLOAT16, FLOAT16, INT8, INT32, INT64, name_of
from ...runtime.routines import family_of
from ...runtime.steps import Address, Argument, Load
from ..algorithm import Algorithm, require
from ..gpu.spmv import SMALL_SPMV
from ..sparse import CONVERSIONS, DIRECT, Csrlsvqr, Spmm, Spmv
from ..views import View
from .descriptors import Settings, made
from .recorder import DATA_TYPES, CudaRecorder, require_countable

MOST_COLUMNS = 1_048_560  # SpMM puts 16 columns in a block, on a grid axis of 65535
UNSET = 1 << 12  # an aligned address for a descriptor to hold until a run gives it the real one

TYPES = {
    **DATA_TYPES,
    FLOAT16: cusparse.CUDA_R_16F,
    BFLOAT16: cusparse.CUDA_R_16BF,
    INT8: cusparse.CUDA_R_8I,
    INT32: cusparse.CUDA_R_32I,
}
INDEX_TYPES = {INT32: cusparse.CUSPARSE_INDEX_32I, INT64: cusparse.CUSPARSE_INDEX_64I}
OPERATIONS = {
    "N": cusparse.CUSPARSE_OPERATION_NON_TRANSPOSE,
    "T": cusparse.CUSPARSE_OPERATION_TRANSPOSE,
    "C": cusparse.CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE,
}


def arrays_of(p: Spmm, rows: Argument, cols: Argument, values: Argument) -> dict[str, Argument]:
    names = ("csrRowOffsets", "csrColInd", "csrValues") if p.indices.is_csr else ("cooRowInd", "cooColInd", "cooValues")
    return dict(zip(names, (rows, cols, values), strict=True))


def sparse_descriptor(p: Spmm) -> Settings:
    a, index = p.indices, INDEX_TYPES[p.indices.dtype]
    shape = {
        "rows": a.m,
        "cols": a.n,
        "nnz": a.nnz,
        "idxBase": cusparse.CUSPARSE_INDEX_BASE_ZERO,
        "valueType": TYPES[p.dtype],
    }
    types = {"csrRowOffsetsType": index, "csrColIndType": index, "cooIdxType": index}
    rows, cols = p.bound or (UNSET, UNSET)
    create = cusparse.create_csr if a.is_csr else cusparse.create_coo
    return Settings(create, cusparse.destroy_sp_mat, {**shape, **types, **arrays_of(p, rows, cols, UNSET)})


def dense_descriptor(p: Spmm, view: View) -> Settings:
    common = {"values": UNSET, "valueType": TYPES[view.dtype]}
    if isinstance(p, Spmv):
        return Settings(cusparse.create_dn_vec, cusparse.destroy_dn_vec, {"size": view.rows, **common})
    by_rows = is_row_major(p)
    order, ld = (cusparse.CUSPARSE_ORDER_ROW, view.T.ld) if by_rows else (cusparse.CUSPARSE_ORDER_COL, view.ld)
    shape = {"rows": view.rows, "cols": view.cols, "ld": ld, "order": order}
    return Settings(cusparse.create_dn_mat, cusparse.destroy_dn_mat, {**shape, **common})


def is_row_major(p: Spmm) -> bool:
    return not (p.b.is_column_major and p.c.is_column_major)


def analyse(
    p: Spmm, steps: CudaRecorder, operands: dict[str, Settings], question: dict[str, Any], size: int
) -> tuple[int, int]:
    """A descriptor of the bound pattern, and the buffer that holds its analysis. Both last as long as the plan."""
    device, lasting = steps.device, steps.device.lasting(steps)
    buffer = device.memory.allocate(size)
    lasting.callback(device.memory.free, buffer)
    matrix = lasting.enter_context(made(device, operands["matA"]))
    preprocess = cusparse.spmv_preprocess if isinstance(p, Spmv) else cusparse.spmm_preprocess
    # It does nothing for COO, and SpMV's came with CUDA 12.4.
    if p.indices.is_csr and device.library("cusparse").find(family_of(preprocess).routine(None).symbol):
        device.wait(None)  # for whichever stream writes the indices
        with ExitStack() as stack:
            dense = {name: stack.enter_context(made(device, operands[name])) for name in operands.keys() - {"matA"}}
            handle = stack.enter_context(device.borrow("cusparse", 0))
            device.call(preprocess, handle=handle, **question, matA=matrix, **dense, externalBuffer=buffer)
        device.wait(0)
    return matrix, buffer


def multiply(p: Spmm, steps: CudaRecorder, code: int) -> None:
    is_vector = isinstance(p, Spmv)
    routine, query = (
        (cusparse.spmv, cusparse.spmv_buffer_size) if is_vector else (cusparse.spmm, cusparse.spmm_buffer_size)
    )
    dense = dict(zip(("vecX", "vecY") if is_vector else ("matB", "matC"), (p.b, p.c), strict=True))
    operands = {"matA": sparse_descriptor(p), **{name: dense_descriptor(p, view) for name, view in dense.items()}}
    options = {"opA": OPERATIONS[p.trans], "computeType": TYPES[p.compute], "alg": code}
    options |= {} if is_vector else {"opB": OPERATIONS["N"]}
    size, any_scalar = ctypes.c_size_t(), (ctypes.c_double * 2)(1, 1)
    question = {**options, "alpha": any_scalar, "beta": any_scalar}
    steps.ask("cusparse", query, None, **question, **operands, bufferSize=ctypes.byref(size))

    matrix: Argument
    buffer: Argument
    if p.bound:
        matrix, buffer = analyse(p, steps, operands, question, size.value)
        steps.call(cusparse.sp_mat_set_values, spMatDescr=matrix, values=p.a.address)
    else:
        matrix, buffer = steps.slot(operands["matA"]), steps.scratch(size.value)
        rows, cols = p.indices.rows, p.indices.cols
        if p.indices.is_csr:
            steps.call(cusparse.csr_set_pointers, spMatDescr=matrix, **arrays_of(p, rows, cols, p.a.address))
        else:
            steps.call(
                cusparse.coo_set_pointers, spMatDescr=matrix, cooRows=rows, cooColumns=cols, cooValues=p.a.address
            )
    slots = {name: steps.slot(operands[name]) for name in dense}
    for name, view in dense.items():
        if is_vector:
            steps.call(cusparse.dn_vec_set_values, dnVecDescr=slots[name], values=view.address)
        else:
            steps.call(cusparse.dn_mat_set_values, dnMatDescr=slots[name], values=view.address)
    with steps.scalars("cusparse", {"alpha": (p.alpha, p.compute), "beta": (p.beta, p.compute)}) as scalars:
        handle = steps.handle_of("cusparse")
        steps.call(routine, handle=handle, **options, **scalars, matA=matrix, **slots, externalBuffer=buffer)


def product(csr_code: int, coo_code: int | None, is_ordered: bool, p: Spmm, steps: CudaRecorder) -> None:
    a, code = p.indices, csr_code if p.indices.is_csr else coo_code
    if code is None:
        raise UnsupportedError("it takes only a Csr pattern")
    require(a.nnz and not p.c.is_empty, "there is nothing to multiply")
    require(a.nnz <= a.m * a.n, f"nnz is {a.nnz}; cuSPARSE takes at most m * n, which is {a.m * a.n}")
    require(a.dtype in INDEX_TYPES, f"the indices are {a.dtype}; cuSPARSE takes int32 or int64")
    mixes = p.b.dtype != p.dtype and not isinstance(p, Spmv)
    require(not mixes, f"x_dtype is {name_of(p.b.dtype)}; SpMM takes only the values' dtype")
    is_split = isinstance(p.alpha, Address) != isinstance(p.beta, Address)
    require(not (is_split and p.compute == INT32), "integer alpha and beta must be both constant or both on the device")
    require(is_ordered or not p.deterministic, "deterministic is True; it adds in no fixed order")
    require(not is_ordered or p.trans == "N", f"trans is {p.trans!r}; cuSPARSE adds in a fixed order only for 'N'")
    require_countable(p.c.cols)
    for first in range(0, p.c.cols, MOST_COLUMNS):
        b, c = (view.block(view.rows, min(MOST_COLUMNS, p.c.cols - first), left=first) for view in (p.b, p.c))
        with steps.scope():
            multiply(p.but(b=b, c=c), steps, code)


def vendors(name: str, csr_code: int, coo_code: int | None) -> Algorithm:
    return Algorithm(name, partial(product, csr_code, coo_code, name == "ordered"))


def csrlsvqr(p: Csrlsvqr, steps: CudaRecorder) -> None:
    a, column = p.indices, steps.host_scratch(4)
    require(a.is_csr and a.dtype == INT32, "cuSOLVER takes only a Csr pattern with int32 indices")
    if a.nnz:
        general = steps.slot(Settings(cusparse.create_mat_descr, cusparse.destroy_mat_descr))
        steps.call(
            cusolver.csrlsvqr, p.dtype, handle=steps.handle_of("cusolver_sp"), m=a.m, nnz=a.nnz, descrA=general,
            csrVal=p.a.address, csrRowPtr=a.rows, csrColInd=a.cols, b=p.b.address, tol=p.tol, reorder=p.reorder,
            x=p.x.address, singularity=column,
        )  # fmt: skip
    steps.sparse_helper("report", 1, info=p.info.address, index=Load(column, 4) if a.nnz else 0 if a.m else -1)


SPMV = (
    SMALL_SPMV,
    vendors("balanced", cusparse.CUSPARSE_SPMV_CSR_ALG1, cusparse.CUSPARSE_SPMV_COO_ALG1),
    vendors("ordered", cusparse.CUSPARSE_SPMV_CSR_ALG2, cusparse.CUSPARSE_SPMV_COO_ALG2),
    DIRECT,
)
BY_ROWS = vendors("row_major", cusparse.CUSPARSE_SPMM_CSR_ALG2, cusparse.CUSPARSE_SPMM_COO_ALG4)
BY_COLUMNS = vendors("column_major", cusparse.CUSPARSE_SPMM_CSR_ALG1, cusparse.CUSPARSE_SPMM_COO_ALG1)
# COO_ALG2 of cuSPARSE 12.6 fails on a buffer of the size that it asks for.
ORDERED = vendors("ordered", cusparse.CUSPARSE_SPMM_CSR_ALG3, None)
OTHERS = {"spmv": SPMV, "csrlsvqr": (Algorithm("qr", csrlsvqr),), **CONVERSIONS}


def algorithms(p: Any) -> Sequence[Algorithm]:
    """Ranked as cuSPARSE's manual advises: by the dense operands' layout."""
    if p.operation != "spmm":
        return OTHERS[p.operation]
    return (*((BY_ROWS, BY_COLUMNS) if is_row_major(p) else (BY_COLUMNS, BY_ROWS)), ORDERED, DIRECT)

"""Sparse products by the generic interface of cuSPARSE or hipSPARSE."""

import ctypes
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from ...planning.algorithm import require
from ...planning.sparse import Spmm, Spmv
from ...planning.views import View
from ...planning.wrappers import panels
from ...runtime.dtypes import INT32, INT64, name_of
from ...runtime.routines import Dispatcher, family_of
from ...runtime.steps import Address, Argument
from .calls import UNSET, SparseLibrary, VendorRecorder, require_countable
from .descriptors import Settings, made, sizes_from

MOST_COLUMNS = 1_048_560  # cuSPARSE's SpMM puts 16 columns in a block, on a grid axis of 65535
INDEX_TYPES = {INT32: "INDEX_32I", INT64: "INDEX_64I"}
OPERATIONS = {"N": "OPERATION_NON_TRANSPOSE", "T": "OPERATION_TRANSPOSE", "C": "OPERATION_CONJUGATE_TRANSPOSE"}


def sparse_descriptor(p: Spmm, library: SparseLibrary) -> Settings:
    a, index = p.indices, library.constant(INDEX_TYPES[p.indices.dtype])
    names = ("csrRowOffsets", "csrColInd", "csrValues") if a.is_csr else ("cooRowInd", "cooColInd", "cooValues")
    arguments = {
        "rows": a.m, "cols": a.n, "nnz": a.nnz, "idxBase": library.constant("INDEX_BASE_ZERO"),
        "valueType": library.types[p.dtype], "csrRowOffsetsType": index, "csrColIndType": index, "cooIdxType": index,
        **dict(zip(names, (*(p.bound or (UNSET, UNSET)), UNSET), strict=True)),
    }  # fmt: skip
    routines = library.routines
    return Settings(routines.create_csr if a.is_csr else routines.create_coo, routines.destroy_sp_mat, arguments)


def dense_descriptor(p: Spmm, view: View, library: SparseLibrary) -> Settings:
    routines, common = library.routines, {"values": UNSET, "valueType": library.types[view.dtype]}
    if isinstance(p, Spmv):
        return Settings(routines.create_dn_vec, routines.destroy_dn_vec, {"size": view.rows, **common})
    order, ld = ("ORDER_ROW", view.T.ld) if is_row_major(p) else ("ORDER_COL", view.ld)
    shape = {"rows": view.rows, "cols": view.cols, "ld": ld, "order": library.constant(order)}
    return Settings(routines.create_dn_mat, routines.destroy_dn_mat, {**shape, **common})


def is_row_major(p: Spmm) -> bool:
    return not (p.b.is_column_major and p.c.is_column_major)


def routine_for(p: Spmm, library: SparseLibrary, stage: str = "") -> Dispatcher:
    routine: Dispatcher = getattr(library.routines, p.operation + stage)
    return routine


def analyse(
    p: Spmm, steps: VendorRecorder, operands: dict[str, Settings], question: dict[str, Any], size: int, is_needed: bool
) -> tuple[int, int]:
    """A descriptor of the bound pattern, and the buffer that holds its analysis. Both last as long as the plan."""
    device, library, lasting = steps.device, steps.sparse, steps.device.lasting(steps)
    steps.questions.close()  # their handle may be the only one that fits
    buffer = device.memory.allocate(size) if size else 0  # hipSPARSE 4 refuses a buffer that it did not ask for
    if buffer:
        lasting.callback(device.memory.free, buffer)
    matrix = lasting.enter_context(made(device, operands["matA"]))
    preprocess = routine_for(p, library, "_preprocess")
    # Where it is optional it does nothing for COO, and SpMV's came with CUDA 12.4.
    if is_needed or (
        p.indices.is_csr and device.library(library.name).find(family_of(preprocess).routine(None).symbol)
    ):
        device.wait(None)  # for whichever stream writes the indices
        with ExitStack() as stack:
            dense = {name: stack.enter_context(made(device, operands[name])) for name in operands.keys() - {"matA"}}
            handle = stack.enter_context(device.borrow(library.name, 0))
            # hipSPARSE 4 preprocesses with the size that this very descriptor's query stored.
            query = routine_for(p, library, "_buffer_size")
            sizes_from(device, query, "bufferSize", handle=handle, **question, matA=matrix, **dense)
            device.call(preprocess, handle=handle, **question, matA=matrix, **dense, externalBuffer=buffer)
        device.wait(0)
    return matrix, buffer


def multiply(p: Spmm, steps: VendorRecorder, code: int, needs_analysis: bool) -> None:
    library, routines, is_vector = steps.sparse, steps.sparse.routines, isinstance(p, Spmv)
    dense = dict(zip(("vecX", "vecY") if is_vector else ("matB", "matC"), (p.b, p.c), strict=True))
    operands = {name: dense_descriptor(p, view, library) for name, view in dense.items()}
    operands["matA"] = sparse_descriptor(p, library)
    options = {"opA": library.constant(OPERATIONS[p.trans]), "computeType": library.types[p.compute], "alg": code}
    options |= {} if is_vector else {"opB": library.constant(OPERATIONS["N"])}
    size, any_scalar = ctypes.c_size_t(), (ctypes.c_double * 2)(1, 1)
    question = {**options, "alpha": any_scalar, "beta": any_scalar}
    query = routine_for(p, library, "_buffer_size")
    steps.questions.ask(library.name, query, None, **question, **operands, bufferSize=ctypes.byref(size))
    size.value = size.value or library.least_buffer

    matrix: Argument
    buffer: Argument
    if p.bound:
        matrix, buffer = analyse(p, steps, operands, question, size.value, needs_analysis)
        steps.call_in_order(routines.sp_mat_set_values, matrix, p.a.address)
    else:
        matrix, buffer = steps.slot(operands["matA"]), steps.scratch(size.value) if size.value else None
        set_pointers = routines.csr_set_pointers if p.indices.is_csr else routines.coo_set_pointers
        steps.call_in_order(set_pointers, matrix, p.indices.rows, p.indices.cols, p.a.address)
    slots = {name: steps.slot(operands[name]) for name in dense}
    for name, view in dense.items():
        set_values = routines.dn_vec_set_values if is_vector else routines.dn_mat_set_values
        steps.call_in_order(set_values, slots[name], view.address)
    with steps.scalars(library.name, {"alpha": (p.alpha, p.compute), "beta": (p.beta, p.compute)}) as scalars:
        arguments = {"handle": steps.handle_of(library.name), **options, **scalars, "matA": matrix, **slots}
        for stage in ("_preprocess", "") if needs_analysis and not p.bound else ("",):
            steps.call(routine_for(p, library, stage), **arguments, externalBuffer=buffer)


def require_supported(p: Spmm, steps: VendorRecorder) -> None:
    a, title = p.indices, steps.sparse.title
    require(a.nnz and not p.c.is_empty, "there is nothing to multiply")
    require(a.nnz <= a.m * a.n, f"nnz is {a.nnz}; {title} takes at most m * n, which is {a.m * a.n}")
    require(a.m * a.n < 1 << 63, f"m * n is {a.m * a.n}; {title} takes less than 2**63")
    require(a.dtype in INDEX_TYPES, f"the indices are {a.dtype}; {title} takes int32 or int64")
    mixes = p.b.dtype != p.dtype and not isinstance(p, Spmv)
    require(not mixes, f"x_dtype is {name_of(p.b.dtype)}; SpMM takes only the values' dtype")
    is_split = isinstance(p.alpha, Address) != isinstance(p.beta, Address)
    require(not (is_split and p.compute == INT32), "integer alpha and beta must be both constant or both on the device")
    require_countable(p.c.cols)


def product(p: Spmm, steps: VendorRecorder, code: int, needs_analysis: bool = False) -> None:
    """`code` is the library's for an algorithm. One that `needs_analysis` repeats it in each unbound run."""
    require_supported(p, steps)
    for first, width in panels(steps, p.c.cols, MOST_COLUMNS):
        b, c = (view.block(view.rows, width, left=first) for view in (p.b, p.c))
        multiply(replace(p, b=b, c=c), steps, code, needs_analysis)

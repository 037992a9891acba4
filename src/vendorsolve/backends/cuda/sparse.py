"""Sparse products by cuSPARSE, and the sparse QR solve by cuSOLVER."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import sqrt
from typing import Any

import numpy as np

from ...algorithms.composite.sparse import CONVERSIONS, DIRECT, blend, converted, one_at_a_time, scratch_like
from ...algorithms.small.spmv import SMALL_SPMV
from ...errors import UnsupportedError
from ...planning.algorithm import Algorithm, require
from ...planning.sparse import Csrlsvqr, Spmm, Spmv
from ...raw import cusolver, cusparse
from ...runtime.dtypes import INT32
from ...runtime.steps import Load
from ..gpu.descriptors import Settings
from ..gpu.products import is_row_major, product, require_supported
from . import releases
from .recorder import CudaRecorder

NOISE = 32  # ulps


def by_code(csr_code: int, coo_code: int | None, is_ordered: bool, p: Spmm, steps: CudaRecorder) -> None:
    code = csr_code if p.indices.is_csr else coo_code
    if code is None:
        raise UnsupportedError("it takes only a Csr pattern")
    require(is_ordered or not p.deterministic, "deterministic is True; it adds in no fixed order")
    require(not is_ordered or p.trans == "N", f"trans is {p.trans!r}; cuSPARSE adds in a fixed order only for 'N'")
    require_supported(p, steps)
    version, is_vector = steps.device.version("cusparse"), isinstance(p, Spmv)
    if is_ordered and not is_vector and version < releases.SPMM_ALG3_IS_DETERMINISTIC:
        return DIRECT.record(p, steps)
    is_mixed = len({p.dtype, p.b.dtype, p.c.dtype, p.compute}) > 1
    mixing_works = version >= (releases.MIXED_SPMV_IS_RIGHT if is_vector else releases.MIXED_SPMM_IS_ACCURATE)
    needs_spmm = is_vector and p.indices.is_csr and p.trans != "N" and version < releases.TRANSPOSED_CSR_SPMV_IS_RIGHT
    if needs_spmm:
        p, code, mixing_works = Spmm(**vars(p)), cusparse.CUSPARSE_SPMM_CSR_ALG1, False
    if not is_mixed or mixing_works:
        product(p, steps, code)
    elif p.compute == INT32:  # cuSPARSE has no product of int32
        DIRECT.record(p, steps)
    else:
        in_one_precision(p, steps, code)


def in_one_precision(p: Spmm, steps: CudaRecorder, code: int) -> None:
    a, b, sums = converted(steps, p.a, p.compute), converted(steps, p.b, p.compute), scratch_like(steps, p.c, p.compute)
    product(replace(p, a=a, b=b, c=sums, alpha=1, beta=0), steps, code)
    blend(steps, p.c, sums, p.alpha, p.beta, p.compute)


def vendors(name: str, csr_code: int, coo_code: int | None) -> Algorithm:
    return Algorithm(name, one_at_a_time(partial(by_code, csr_code, coo_code, name == "ordered")))


def _with_even_rows(p: Csrlsvqr, steps: CudaRecorder) -> Csrlsvqr:
    """cuSOLVER's tolerance is absolute. A singular matrix's last pivot is its noise over a null vector's element."""
    a, b, m = steps.like(p.a), steps.like(p.b), p.indices.m
    steps.sparse_helper("scale_rows", m, pattern=p.indices.fields, to_values=a, values=p.a, to_b=b, b=p.b)
    return replace(p, a=a, b=b, tol=NOISE * sqrt(m) * float(np.finfo(p.dtype).eps))


def csrlsvqr(p: Csrlsvqr, steps: CudaRecorder) -> None:
    a, column = p.indices, steps.host_scratch(4)
    require(a.is_csr and a.dtype == INT32, "cuSOLVER takes only a Csr pattern with int32 indices")
    if a.nnz:
        if p.tol is None:
            p = _with_even_rows(p, steps)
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
    return (SMALL_SPMV, *((BY_ROWS, BY_COLUMNS) if is_row_major(p) else (BY_COLUMNS, BY_ROWS)), ORDERED, DIRECT)

"""Sparse products, by hipSPARSE."""

from ...algorithms.composite.sparse import CONVERSIONS, DIRECT, one_at_a_time
from ...algorithms.small.spmv import SMALL_SPMV
from ...planning.algorithm import Algorithm, require
from ...planning.sparse import Spmm, Spmv
from ...raw import hipsparse
from ...runtime.dtypes import name_of
from ..gpu.products import product
from .recorder import DATA_TYPES, HipRecorder


def require_plain(p: Spmm) -> None:
    dtypes = {p.dtype, p.b.dtype, p.c.dtype, p.compute}
    names = ", ".join(sorted(map(name_of, dtypes)))
    require(
        len(dtypes) == 1 and p.dtype in DATA_TYPES, f"it has {names}; hipSPARSE 3.1 takes no narrow or mixed dtypes"
    )
    require(not p.deterministic, "deterministic is True; hipSPARSE promises no fixed order")


def spmv(p: Spmv, steps: HipRecorder) -> None:
    """CSR_ALG1 keeps an analysis in the descriptor, so it suits only a pattern that stays."""
    require_plain(p)
    csr_code = hipsparse.HIPSPARSE_SPMV_CSR_ALG1 if p.bound else hipsparse.HIPSPARSE_SPMV_CSR_ALG2
    product(p, steps, csr_code if p.indices.is_csr else hipsparse.HIPSPARSE_SPMV_COO_ALG1)


def spmm(p: Spmm, steps: HipRecorder) -> None:
    require_plain(p)
    product(p, steps, hipsparse.HIPSPARSE_SPMM_ALG_DEFAULT, needs_analysis=True)


ALGORITHMS = {
    "spmv": (SMALL_SPMV, Algorithm("balanced", one_at_a_time(spmv)), DIRECT),
    "spmm": (SMALL_SPMV, Algorithm("balanced", one_at_a_time(spmm)), DIRECT),
    **CONVERSIONS,
}

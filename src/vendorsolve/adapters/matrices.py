"""The sparse matrices of SciPy, CuPy and PyTorch, as an analysis and values."""

from typing import Any

from ..analysis.result import Analysis
from ..errors import ArgumentError, refuse
from .analyses import analysis_for
from .conventions import square_order
from .frameworks import as_arrays

MATRICES = "a sparse matrix of SciPy, CuPy or PyTorch, or what vendorsolve.analyse returns"


def _csr(a: Any) -> tuple[Any, Any, Any]:
    is_tensor = str(getattr(a, "layout", "")).startswith("torch.sparse")
    if not (is_tensor or hasattr(a, "tocsr")):
        raise ArgumentError(f"a is a {type(a).__name__}; it must be {MATRICES}. For a dense one, call solve")
    square_order("a", shape := tuple(a.shape))
    if len(shape) > 2:
        raise ArgumentError(f"a has shape {shape}; it must be one matrix. A batch on its pattern goes in values")
    if not is_tensor:
        return (a := a.tocsr()).indptr, a.indices, a.data
    if str(a.layout) != "torch.sparse_csr":
        a = a.to_sparse_coo().coalesce().to_sparse_csr()
    return a.crow_indices(), a.col_indices(), a.values()


def _on_host(name: str, array: Any) -> Any:
    framework, [array] = as_arrays([name], [array])
    return framework.on_host(array)


def analysis_and_values(a: Any, values: Any, kind: str) -> tuple[Analysis, Any]:
    """A new pattern's sample is the first matrix that is to be solved."""
    if isinstance(a, Analysis):
        if values is None:
            raise refuse("values", values, "an array, since a is an analysis and has no numbers")
        if kind not in ("lu", a.kind):
            raise refuse("kind", kind, f"left out, or {a.kind!r} as the analysis has it")
        return a, values
    rows, cols, own = _csr(a)
    framework, [values] = as_arrays(["values"], [own if values is None else values])
    if framework.is_capturing(values):
        raise ArgumentError("a is a matrix, whose pattern a graph cannot read; pass its analysis, and values")

    def sample() -> Any:
        has_one = values.shape[-1:] == cols.shape and 0 not in values.shape
        return framework.on_host(values[(0,) * (values.ndim - 1)]) if has_one else None

    return analysis_for(_on_host("a", rows), _on_host("a", cols), sample, kind), values

"""Sparse solves: on an analysis, with derivatives, and for JAX's own `spsolve`, whose pattern only a run knows."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import vendorsolve as vs

from ..adapters import journal
from ..adapters.analyses import analysis_for, rescue
from ..adapters.failures import LinAlgError
from ..adapters.sparse import check_shapes, plan_for
from ..analysis.result import Analysis, checked_analysis
from ..runtime.dtypes import INT32
from ..verify.staging import outputs_of
from .linalg import promoted
from .primitive import on_one_mesh, run
from .requests import LABEL, StoredRequest


def _times(analysis: Analysis, values: Any, x: Any) -> Any:
    entries = analysis.structure.entries
    numbers = values[entries.sources]
    if jnp.iscomplexobj(numbers) and analysis.kind != "lu":
        numbers = jnp.where(entries.is_real, numbers.real, jnp.where(entries.is_conjugated, numbers.conj(), numbers))
    return jnp.zeros_like(x).at[entries.rows].add(numbers[:, None] * x[entries.cols])


def _solve_one(analysis: Analysis, values: Any, b: Any) -> Any:
    fixed, dtype, info = jax.lax.stop_gradient(values), values.dtype, ((), INT32)
    request = StoredRequest("sparse_factor", dtype.name, (analysis,), (), ("values",), ("factors", "info"))
    factors, failed = run(request, [((analysis.structure.length,), dtype), info], fixed)

    def solve(trans: str, _: Any, b: Any) -> Any:
        sizes, options = (analysis, b.shape[1]), (("trans", trans),)
        request = StoredRequest("sparse_solve", dtype.name, sizes, options, ("b", "values", "factors"), ("x", "info"))
        x, missed = run(request, [(b.shape, dtype), info], b, fixed, factors)
        return jnp.where(failed | missed, jnp.nan, x)

    return jax.lax.custom_linear_solve(partial(_times, analysis, values), b, partial(solve, "N"), partial(solve, "T"))


@partial(jax.jit, static_argnums=0)
def _solve(analysis: Analysis, values: Any, b: Any) -> Any:
    return jnp.vectorize(partial(_solve_one, analysis), signature="(z),(n,k)->(n,k)")(values, b)


def spsolve(analysis: Analysis, values: Any, b: Any) -> Any:
    """The solution of A x = b, for `values` (..., nnz) on the analysis's pattern. `b` is as in `solve`.

    Derivatives reuse the factors. A system is NaN if the analysis's pivots leave a backward error above 100 eps.
    """
    analysis, (values, b) = checked_analysis(analysis), promoted(values=values, b=b)
    check_shapes(analysis, values.shape, b.shape)
    x = _solve(analysis, *on_one_mesh(values, b[:, None] if b.ndim == 1 else b))
    return x[..., 0] if b.ndim == 1 else x


def _solve_from_host(place: str, values: Any, cols: Any, rows: Any, b: Any) -> Any:
    x = np.full_like(b, np.nan)

    def attempt(analysis: Analysis, *_: Any) -> Any:
        plan = plan_for(analysis, vs.spsolve, place, b.dtype, 1)
        outputs = outputs_of(vs.device(place), plan, {"values": values[None], "b": b[None, :, None]})
        x[:] = outputs["x"].ravel()
        return outputs["info"] != 0

    # As in JAX, only a singular matrix on a GPU raises, and any other that fails gives NaN.
    try:
        if np.isfinite(b).all() and attempt(analysis := analysis_for(rows, cols, lambda: values, "lu")).any():
            rescue(analysis, np.zeros(1, np.int64), lambda _: values, attempt, ())
    except LinAlgError:
        if place != "cpu" and np.isfinite(values).all():
            raise
        x[:] = np.nan
    return x


def through_host(platform: str, *arrays: Any) -> Any:
    """JAX's `spsolve`. The arrays travel as bytes, since the callback's thread may not have 64-bit types enabled."""
    place = "cpu" if platform == "cpu" else f"cuda:{jax.local_devices(backend=platform)[0].local_hardware_id}"
    dtypes, label = [array.dtype for array in arrays], LABEL.get()

    def callback(*raw: Any) -> Any:
        typed = (np.asarray(each).view(dtype) for each, dtype in zip(raw, dtypes, strict=True))
        with journal.timing(journal.Kind(*label), place) if label else nullcontext():
            return _solve_from_host(place, *typed).view(np.uint8)

    raw = [array.view(jnp.uint8) for array in arrays]
    return jax.pure_callback(callback, jax.ShapeDtypeStruct(raw[-1].shape, jnp.uint8), *raw).view(dtypes[-1])

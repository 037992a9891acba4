"""Sample inputs for the Schur form and what is solved on it, and the judges of their results."""

from functools import partial
from typing import Any

import numpy as np

from .exponential import by_series
from .orthogonal import multiplied_reflectors
from .residuals import TIGHT_UNIT, gap, judge, norm, relative, size_of_product, skew, transposed, unless
from .samples import Array, Arrays, Sampler, adjoint


@judge
def judge_gehrd(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, n = given["a"], given["a"].shape[-1]
    q = np.tile(np.eye(n, dtype=a.dtype), (len(a), 1, 1))
    q[:, 1:, 1:] = multiplied_reflectors(got["a"][:, 1:], got["tau"], max(n - 1, 0))
    return [gap(a, q @ np.triu(got["a"], -1) @ adjoint(q)), skew(q)]


def _diagonal(a: Array, offset: int = 0) -> Array:
    return np.diagonal(a, offset, -2, -1)


def _is_standard(t: Array, w: Array) -> bool:
    """Whether T is in LAPACK's form, with a 2 × 2 block for each conjugate pair of a real matrix."""
    opens = _diagonal(t, -1) != 0
    if np.iscomplexobj(t):
        return not np.tril(t, -1).any()
    is_pair = (np.diff(_diagonal(t)) == 0) & (np.sign(_diagonal(t, 1)) == -np.sign(_diagonal(t, -1)))
    is_pair &= w[:, :-1] == w[:, 1:].conj()
    return not np.tril(t, -2).any() and np.array_equal(opens, w[:, :-1].imag > 0) and bool(is_pair[opens].all())


def _gees_errors(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, t, w = given["a"], got["a"], got["w"]
    values = _diagonal(t).astype(complex)
    imaginary = np.sqrt(np.abs(_diagonal(t, 1))) * np.sqrt(np.abs(_diagonal(t, -1)))
    values[:, :-1] += 1j * imaginary
    values[:, 1:] -= 1j * imaginary
    measures = [unless(_is_standard(t, w)), relative((w - values)[:, None], norm(a))]
    if (z := got.get("z")) is not None:
        return [*measures, gap(a, z @ t @ adjoint(z)), skew(z)]
    # A unitary similarity keeps the singular values and the trace.
    singular = np.linalg.svd(np.nan_to_num(t), compute_uv=False) - np.linalg.svd(a, compute_uv=False)
    trace = _diagonal(t - a).sum(axis=-1, keepdims=True) / max(a.shape[-1], 1) ** 0.5
    return [*measures, relative(singular[:, None], norm(a)), relative(trace[:, None], norm(a))]


# As for `geev`, the errors of all the sweeps add up.
judge_gees = partial(judge(_gees_errors), tight_unit=2 * TIGHT_UNIT)


def _sample_form(sampler: Sampler, n: int, shift: float) -> Array:
    """Its eigenvalues are near the shift. A real one has a pair in two of every three rows."""
    t = np.triu(sampler.normal(n, n)) / max(n, 4) ** 0.5 + shift * np.eye(n)
    if not np.iscomplexobj(t):
        first = np.arange(0, n - 1, 3)
        t[:, first + 1, first + 1], t[:, first + 1, first] = t[:, first, first], -t[:, first, first + 1] / 2
    return np.asarray(t, sampler.dtype)


def sample_trsyl(sampler: Sampler, m: int, n: int, **_: Any) -> Arrays:
    return {"a": _sample_form(sampler, m, 6), "b": _sample_form(sampler, n, 2), "c": sampler.normal(m, n)}


def sylvester_error(a: Array, b: Array, c: Array, x: Array) -> Array:
    first, second = a @ x, x @ b
    return relative(first + second - c, size_of_product(a, x, first) + size_of_product(x, b, second))


@judge
def judge_trsyl(
    given: Arrays, got: Arrays, trans_a: str = "N", trans_b: str = "N", sign: int = 1, **_: Any
) -> list[Array]:
    a, b = (np.triu(given[name], 0 if np.iscomplexobj(given[name]) else -1) for name in "ab")
    return [sylvester_error(transposed(a, trans_a), sign * transposed(b, trans_b), given["c"], got["c"])]


def sample_shifted(sampler: Sampler, n: int, **_: Any) -> Arrays:
    """The eigenvalues lie around 5, far from the negative axis."""
    return {"a": (sampler.normal(n, n) / max(n, 4) ** 0.5 + 5 * np.eye(n)).astype(sampler.dtype)}


def _sqrtm_errors(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    """The trace tells the principal root from its negative."""
    x = got["a"]
    error = relative((square := x @ x) - given["a"], size_of_product(x, x, square))
    return [error, unless(_diagonal(x).sum(axis=-1).real >= -1e-3 * norm(x)[0])]


def _logm_errors(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    x = np.nan_to_num(got["a"], nan=0, posinf=0, neginf=0)
    return [gap(given["a"], np.array(list(map(by_series, x)))) / np.maximum(norm(x)[0], 1), unless(x == got["a"])]


judge_sqrtm = partial(judge(_sqrtm_errors), tight_unit=2 * TIGHT_UNIT)
judge_logm = partial(judge(_logm_errors), tight_unit=2 * TIGHT_UNIT)

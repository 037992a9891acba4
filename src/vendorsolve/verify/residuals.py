"""How far results are from right, in units of n·eps, as LAPACK's own tests count.

Each operation's function takes the inputs, the outputs and the planner's options, and returns its measures.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .samples import Array, Arrays, adjoint

LIMIT = 30.0  # LAPACK's threshold
TRIDIAGONAL_ORDER = 100  # the most that counts as n: a tridiagonal solve's error does not grow with its length


def residual(operation: str, inputs: Arrays, outputs: Arrays, options: Mapping[str, Any]) -> float:
    """The worst measure of any matrix; infinite if one is not a number."""
    eps = float(np.finfo(next(iter(inputs.values())).dtype).eps)
    n = max(length for array in inputs.values() for length in (*array.shape[1:], 1))
    n = min(n, TRIDIAGONAL_ORDER) if operation == "gtsv" else n
    with np.errstate(all="ignore"):
        measures = _MEASURES[operation](_widened(inputs), _widened(outputs), **options)
    worst = float(np.max([np.max(measure, initial=0) for measure in measures], initial=0))
    return np.inf if np.isnan(worst) else worst / (n * eps)


def _widened(arrays: Arrays) -> Arrays:
    return {
        k: a if a.dtype.kind == "i" else a.astype(np.promote_types(a.dtype, float), copy=False)
        for k, a in arrays.items()
    }


def _norm(a: Array) -> Array:
    return np.asarray(np.abs(a).sum(axis=-2).max(axis=-1, initial=0))


def _relative(error: Array, size: Array) -> Array:
    norm = _norm(error)
    return np.where(norm == 0, 0, norm / size)


def _gap(a: Array, product: Array) -> Array:
    return _relative(a - product, _norm(a))


def _skew(q: Array) -> Array:
    """How far the columns are from orthonormal."""
    return _norm(adjoint(q) @ q - np.eye(q.shape[-1]))


def _unless(holds: Any) -> Array:
    return np.where(holds, 0, np.inf)


def _triangle(a: Array, lower: bool, strict: bool = False) -> Array:
    return np.tril(a, -strict) if lower else np.triu(a, +strict)


def _hermitian(a: Array, lower: bool) -> Array:
    beside = _triangle(a, lower, strict=True)
    whole, diagonal = beside + adjoint(beside), np.arange(a.shape[-1])
    whole[:, diagonal, diagonal] = a[:, diagonal, diagonal].real
    return np.asarray(whole)


def _op(a: Array, trans: str) -> Array:
    return a if trans == "N" else a.swapaxes(-1, -2) if trans == "T" else adjoint(a)


def _backward_error(a: Array, x: Array, b: Array, left: bool = True) -> Array:
    return _relative((a @ x if left else x @ a) - b, _norm(a) * _norm(x))


def _multiplied_lu(factors: Array, ipiv: Array) -> Array:
    batch, m, _ = factors.shape
    k, members = ipiv.shape[-1], np.arange(batch)
    product = (np.tril(factors[..., :k], -1) + np.eye(m, k)) @ np.triu(factors[:, :k])
    for i in reversed(range(k)):
        others = np.clip(ipiv[:, i] - 1, 0, m - 1)
        product[members, i], product[members, others] = product[members, others], product[members, i]
    return np.asarray(product)


def _multiplied_reflectors(packed: Array, tau: Array, cols: int, panel: int = 128) -> Array:
    """The first columns of Q. A panel of reflectors is I - V T Vᴴ, with T from their overlaps."""
    batch, m, _ = packed.shape
    q = np.tile(np.eye(m, cols, dtype=packed.dtype), (batch, 1, 1))
    for first in reversed(range(0, tau.shape[-1], panel)):
        factors = tau[:, first : first + panel, None]
        width = factors.shape[1]
        v = np.tril(packed[:, first:, first : first + width], -1) + np.eye(m - first, width)
        coupling = np.eye(width) + np.triu(np.nan_to_num(factors * (adjoint(v) @ v)), 1)
        rest = q[:, first:, first:]
        rest -= v @ (np.linalg.inv(coupling) @ (factors * (adjoint(v) @ rest)))
    return q


def getrf(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    m, ipiv = given["a"].shape[-2], got["ipiv"]
    in_range = (ipiv > np.arange(ipiv.shape[-1])) & (ipiv <= m)
    # Partial pivoting keeps multipliers within 1, or √2 where sizes are |re| + |im|.
    pivoted = np.abs(np.tril(got["a"], -1)) <= (1.415 if np.iscomplexobj(got["a"]) else 1.001)
    return [_gap(given["a"], _multiplied_lu(got["a"], ipiv)), _unless(in_range.all() and pivoted.all())]


def getrs(given: Arrays, got: Arrays, trans: str = "N", **_: Any) -> list[Array]:
    return [_backward_error(_op(_multiplied_lu(given["a"], given["ipiv"]), trans), got["b"], given["b"])]


def solve(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    """A factorisation and its solve together."""
    return [_backward_error(given["a"], got["b"], given["b"])]


def _multiplied_cholesky(factor: Array, lower: bool) -> Array:
    left = np.tril(factor if lower else adjoint(factor))
    return np.asarray(left @ adjoint(left))


def potrf(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    diagonal = np.diagonal(got["a"], 0, -2, -1)
    positive = (diagonal.real > 0) & (diagonal.imag == 0)
    return [_gap(_hermitian(given["a"], lower), _multiplied_cholesky(got["a"], lower)), _unless(positive)]


def potrs(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    return [_backward_error(_multiplied_cholesky(given["a"], lower), got["b"], given["b"])]


def _scalar(given: Arrays, name: str, value: Any) -> Any:
    return given[name][0] if value == "device" else value


def trsm(
    given: Arrays, got: Arrays, left: bool = True, lower: bool = True, trans: str = "N", unit_diagonal: bool = False,
    alpha: Any = 1, **_: Any,
) -> list[Array]:  # fmt: skip
    a = _triangle(given["a"], lower, unit_diagonal)
    a = a + np.eye(a.shape[-1]) if unit_diagonal else a
    return [_backward_error(_op(a, trans), got["b"], _scalar(given, "alpha", alpha) * given["b"], left)]


def syrk(
    given: Arrays, got: Arrays, lower: bool = True, trans: str = "N", alpha: Any = 1, beta: Any = 0,
    conjugate: bool = False, **_: Any,
) -> list[Array]:  # fmt: skip
    alpha, beta, flip = _scalar(given, "alpha", alpha), _scalar(given, "beta", beta), "C" if conjugate else "T"
    a = given["a"] if trans == "N" else _op(given["a"], flip)
    kept = beta * _triangle(given["c"], lower) if beta else np.zeros_like(given["c"])
    size = abs(alpha) * _norm(a) * _norm(adjoint(a)) + _norm(kept)
    return [_relative(_triangle(got["c"] - alpha * a @ _op(a, flip) - kept, lower), size)]


def qr(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, r = given["a"], got["r"]
    triangular = _unless(not np.tril(r, -1).any())
    if "q" not in got:
        return [_relative(adjoint(a) @ a - adjoint(r) @ r, _norm(a) * _norm(adjoint(a))), triangular]
    return [_gap(a, got["q"] @ r), _skew(got["q"]), triangular]


def geqrf(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    k = got["tau"].shape[-1]
    return qr(given, {"q": _multiplied_reflectors(got["a"], got["tau"], k), "r": np.triu(got["a"][:, :k])})


def orgqr(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    return [_gap(_multiplied_reflectors(given["a"], given["tau"], got["a"].shape[-1]), got["a"])]


def ormqr(given: Arrays, got: Arrays, left: bool = True, trans: str = "N", **_: Any) -> list[Array]:
    q = _op(_multiplied_reflectors(given["a"], given["tau"], given["a"].shape[-2]), trans)
    return [_gap(q @ given["c"] if left else given["c"] @ q, got["c"])]


def syevd(given: Arrays, got: Arrays, lower: bool = True, vectors: bool = True, **_: Any) -> list[Array]:
    a, v, w = _hermitian(given["a"], lower), got["a"], got["w"][:, None]
    ascending = _unless(np.diff(w) >= 0)
    if not vectors:
        return [_relative(w - np.linalg.eigvalsh(a)[:, None], _norm(a)), ascending]
    return [_gap(a, v * w @ adjoint(v)), _skew(v), ascending]


def sytrd(given: Arrays, got: Arrays, lower: bool = True, **_: Any) -> list[Array]:
    a, packed, d, e, tau = _hermitian(given["a"], lower), got["a"], got["d"], got["e"], got["tau"]
    if not lower:  # the upper reduction is the lower one of the matrix in reverse
        a, packed, d, e, tau = a[:, ::-1, ::-1], packed[:, ::-1, ::-1], d[:, ::-1], e[:, ::-1], tau[:, ::-1]
    n = a.shape[-1]
    q = np.tile(np.eye(n, dtype=a.dtype), (len(a), 1, 1))
    q[:, 1:, 1:] = _multiplied_reflectors(packed[:, 1:], tau, max(n - 1, 0))
    qt = q * d[:, None]
    qt[..., 1:] += q[..., :-1] * e[:, None]
    qt[..., :-1] += q[..., 1:] * e[:, None]
    stored = np.concatenate([np.diagonal(packed, 0, -2, -1) - d, np.diagonal(packed, -1, -2, -1) - e], axis=-1)
    return [_gap(a, qt @ adjoint(q)), _skew(q), _relative(stored[:, None], _norm(a))]


def gesvd(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, s = given["a"], got["s"][:, None]
    k, ordered = s.shape[-1], _unless((np.diff(s) <= 0).all() and (s >= 0).all())
    if "u" not in got:
        return [_relative(s - np.linalg.svd(a, compute_uv=False)[:, None], _norm(a)), ordered]
    return [_gap(a, got["u"][..., :k] * s @ got["vh"][:, :k]), _skew(got["u"]), _skew(adjoint(got["vh"])), ordered]


def geev(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    a, w = given["a"], got["w"][:, None]
    measures = [_relative(w.sum(axis=-1, keepdims=True) - np.trace(a, 0, -2, -1)[:, None, None], _norm(a))]
    for name, matrix, values in (("vr", a, w), ("vl", adjoint(a), w.conj())):
        if (v := got.get(name)) is not None:
            sizes = np.abs(v)
            largest_real = np.where(v.imag == 0, sizes, 0).max(axis=-2, initial=0)
            measures += [_backward_error(matrix, v, v * values), np.abs(np.linalg.norm(v, axis=-2) - 1)]
            measures.append(sizes.max(axis=-2, initial=0) - largest_real)
    return measures


def gtsv(given: Arrays, got: Arrays, **_: Any) -> list[Array]:
    x, dl, d, du = got["b"], given["dl"][:, 1:, None], given["d"][..., None], given["du"][:, :-1, None]
    error = d * x - given["b"]
    error[:, 1:] += dl * x[:, :-1]
    error[:, :-1] += du * x[:, 1:]
    peak = np.abs(np.concatenate([dl, d, du], axis=1)).max(axis=1, initial=0)
    return [np.abs(error).max(axis=1, initial=0) / (peak * np.abs(x).max(axis=1, initial=0))]


_MEASURES: dict[str, Any] = {
    measure.__name__: measure
    for measure in (
        getrf,
        getrs,
        solve,
        potrf,
        potrs,
        trsm,
        syrk,
        geqrf,
        orgqr,
        ormqr,
        qr,
        syevd,
        sytrd,
        gesvd,
        geev,
        gtsv,
    )
}

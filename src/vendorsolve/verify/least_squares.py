"""Sample inputs for least squares, and the judge of its results."""

from typing import Any

import numpy as np

from .residuals import Judge, norm, relative, size_of_product, unless, worst_ratio
from .samples import Array, Arrays, Sampler, adjoint


def sample_lstsq(sampler: Sampler, m: int, n: int, nrhs: int, is_of_full_rank: bool = False, **_: Any) -> Arrays:
    """Every second matrix has half its rank."""
    a = sampler.normal(m, n)
    if not is_of_full_rank:
        half = min(m, n) // 2
        a[1::2] = (sampler.normal(m, half) @ sampler.normal(half, n))[1::2]
    return {"a": a, "b": sampler.normal(m, nrhs)}


def _errors(given: Arrays, got: Arrays, rcond: float, eps: float) -> list[Array]:
    """As LAPACK judges `gelsd`: the residual is orthogonal to the columns, and X lies in the space of the rows.

    A singular value that rounding could take across the cutoff may count or not.
    """
    a, b, x, rank = given["a"], given["b"], got["x"], got["rank"]
    _, s, vh = np.linalg.svd(a, full_matrices=False)
    largest, rest = s[:, :1], b - a @ x
    unit, noise = np.where(largest > 0, largest, 1), min(rcond / 2 + eps, eps * max(a.shape[1:]))
    least, most = ((s > (rcond + side * noise) * largest).sum(-1) for side in (1, -1))
    is_kept = np.arange(s.shape[-1]) < rank[:, None]
    dropped, smallest = np.where(is_kept, 0, s / unit).max(-1), np.where(is_kept, s / unit, 1).min(-1)
    a, x = a / unit[..., None], x * unit[..., None]
    outside = x - adjoint(vh) @ (is_kept[..., None] * (vh @ x))
    size = norm(a) * (norm(a) * norm(x) + norm(b))
    size[1] = size_of_product(adjoint(a), rest, gradient := adjoint(a) @ rest)[1] + size_of_product(a, x, b - rest)[1]
    slope = relative(gradient, size)
    errors = [unless((least <= rank) & (rank <= most)), slope - dropped * np.sqrt(a[0].size)]
    errors.append(relative(outside, norm(x)) * (smallest - dropped))
    if "s" in got:
        errors.append(relative((got["s"] - s)[:, None], unit[:, 0]))
    if "squares" in got:
        size = (norm(a) * norm(x) + norm(b)) * norm(rest) + (eps * (norm(a) * norm(x) + norm(b))) ** 2 / eps
        errors.append(relative((got["squares"] - (np.abs(rest) ** 2).sum(-2))[:, None], size))
    return errors


def _judge(inputs: Arrays, outputs: Arrays, rcond: float | str | None = None, **_: Any) -> float:
    eps = float(np.finfo(inputs["a"].dtype).eps)
    return worst_ratio(
        _errors,
        inputs,
        outputs,
        rcond=eps * max(inputs["a"].shape[1:]) if rcond is None or isinstance(rcond, str) else rcond,
        eps=eps,
    )


judge_lstsq: Judge = _judge

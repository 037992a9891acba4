"""Sample systems for the sparse direct solver, and the backward error of a solution."""

from typing import Any

import numpy as np

from ..analysis.result import Analysis
from .residuals import LIMIT
from .samples import Arrays, Sampler

PROMISED = 100  # eps


def sample(sampler: Sampler, analysis: Analysis, nrhs: int = 1, **_: Any) -> Arrays:
    """With a positive diagonal that outweighs the rest, if the pattern has one."""
    entries, values = analysis.structure.entries, sampler.normal(analysis.nnz, 1)[..., 0]
    on_diagonal = entries.rows == entries.cols
    lengths = np.bincount(entries.rows)[entries.rows[on_diagonal]]
    values[:, entries.sources[on_diagonal]] += 6 + 3 * lengths
    return {"values": values, "b": sampler.normal(analysis.n, nrhs)}


def judge(given: Arrays, got: Arrays, analysis: Analysis, trans: str = "N", **_: Any) -> float:
    """The largest |b - A x| / (Σ|A| max|x| + |b|) of any row, in units in which the promise is `LIMIT`."""
    wide, errors = np.promote_types(given["b"].dtype, float), [0.0]
    with np.errstate(all="ignore"):
        for values, b, x in zip(given["values"], given["b"], got["x"], strict=True):
            a = analysis.structure.entries.matrix(values.astype(wide))
            a = a if trans == "N" else a.T if trans == "T" else a.T.conj()
            residual, size = np.abs(a @ x - b), np.outer(abs(a).sum(1), np.abs(x).max(0, initial=0)) + np.abs(b)
            errors.append(np.where(residual == 0, 0, residual / size).max(initial=0))
    return float(np.nan_to_num(np.max(errors) / np.finfo(given["b"].dtype).eps * LIMIT / PROMISED, nan=np.inf))

"""Random matrices. Every array has the batch as its first axis."""

from typing import Any, TypeAlias

import numpy as np

from ..runtime.dtypes import DType, is_complex, real_of

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Arrays: TypeAlias = dict[str, Array]


def adjoint(a: Array) -> Array:
    return a.swapaxes(-1, -2).conj()


class Sampler:
    """Makes seeded batches."""

    def __init__(self, dtype: DType, batch: int, seed: int = 0) -> None:
        self.dtype, self.batch = dtype, batch
        self.random = np.random.default_rng(seed)

    def normal(self, rows: int, cols: int) -> Array:
        shape = self.batch, rows, cols * (1 + is_complex(self.dtype))
        parts: Array = self.random.standard_normal(shape, real_of(self.dtype))
        return parts.view(self.dtype)

    def hermitian(self, n: int) -> Array:
        a = self.normal(n, n)
        return np.asarray((a + adjoint(a)) / 2)

    def dominant(self, n: int) -> Array:
        """With a diagonal that outweighs the rest."""
        return _with_heavy_diagonal(self.normal(n, n))

    def definite(self, n: int) -> Array:
        return _with_heavy_diagonal(self.hermitian(n))


def _with_heavy_diagonal(a: Array) -> Array:
    diagonal = np.arange(a.shape[-1])
    a[:, diagonal, diagonal] += 3 * max(a.shape[-1], 3)  # 3n alone can leave a tiny matrix indefinite
    return a


def sample_general(sampler: Sampler, *sizes: int, **_: Any) -> Arrays:
    """For an operation whose one input is any m × n or n × n matrix."""
    return {"a": sampler.normal(sizes[0], sizes[-1])}

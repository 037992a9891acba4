"""Random inputs for each dense operation. Every array has the batch as its first axis."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..runtime.dtypes import DType, is_complex, real_of

Array: TypeAlias = NDArray[Any]
Arrays: TypeAlias = dict[str, Array]


def adjoint(a: Array) -> Array:
    return a.swapaxes(-1, -2).conj()


class Sampler:
    """Each public method takes a planner's sizes and options, and returns its inputs by buffer name."""

    def __init__(self, dtype: DType, batch: int, seed: int = 0) -> None:
        self.dtype, self.batch = dtype, batch
        self._random = np.random.default_rng(seed)

    def inputs(self, operation: str, sizes: Sequence[int], options: Mapping[str, Any]) -> Arrays:
        arrays: Arrays = getattr(self, operation)(*sizes, **options)
        return arrays

    def normal(self, rows: int, cols: int) -> Array:
        shape = self.batch, rows, cols * (1 + is_complex(self.dtype))
        parts: Array = self._random.standard_normal(shape, real_of(self.dtype))
        return parts.view(self.dtype)

    def hermitian(self, n: int) -> Array:
        a = self.normal(n, n)
        return np.asarray((a + adjoint(a)) / 2)

    def _dominant(self, a: Array) -> Array:
        diagonal = np.arange(a.shape[-1])
        a[:, diagonal, diagonal] += 3 * max(a.shape[-1], 3)  # 3n alone can leave a tiny matrix indefinite
        return a

    def _reflectors(self, m: int, k: int) -> Arrays:
        packed, tau = np.linalg.qr(self.normal(m, k), mode="raw")
        return {"a": packed.swapaxes(-1, -2), "tau": tau}

    def getrf(self, m: int, n: int, **_: Any) -> Arrays:
        return {"a": self.normal(m, n)}

    geqrf = qr = gesvd = getrf

    def getrs(self, n: int, nrhs: int, **_: Any) -> Arrays:
        pivots = self._random.integers(np.arange(n), n, (self.batch, n), np.int32) + 1
        return {"a": self._dominant(self.normal(n, n)) / max(2 * n, 1), "ipiv": pivots, "b": self.normal(n, nrhs)}

    def potrf(self, n: int, **_: Any) -> Arrays:
        return {"a": self._dominant(self.hermitian(n))}

    def potrs(self, n: int, nrhs: int, **_: Any) -> Arrays:
        return {**self.potrf(n), "b": self.normal(n, nrhs)}

    def trsm(self, m: int, n: int, left: bool = True, unit_diagonal: bool = False, **_: Any) -> Arrays:
        side = m if left else n
        a = self.normal(side, side)
        return {"a": a / max(side, 1) if unit_diagonal else self._dominant(a), "b": self.normal(m, n)}

    def syrk(self, n: int, k: int, trans: str = "N", **_: Any) -> Arrays:
        return {"a": self.normal(n, k) if trans == "N" else self.normal(k, n), "c": self.hermitian(n)}

    def orgqr(self, m: int, n: int, k: int, **_: Any) -> Arrays:
        reflectors = self._reflectors(m, k)
        return {**reflectors, "a": np.concatenate([reflectors["a"], self.normal(m, n - k)], axis=-1)}

    def ormqr(self, m: int, n: int, k: int, left: bool = True, **_: Any) -> Arrays:
        return {**self._reflectors(m if left else n, k), "c": self.normal(m, n)}

    def syevd(self, n: int, **_: Any) -> Arrays:
        return {"a": self.hermitian(n)}

    sytrd = syevd

    def geev(self, n: int, **_: Any) -> Arrays:
        return {"a": self.normal(n, n)}

    def gtsv(self, m: int, nrhs: int, pivot: bool = True, **_: Any) -> Arrays:
        dl, d, du = (self.normal(m, 1)[..., 0] for _ in range(3))
        return {"dl": dl, "d": d if pivot else d + 20, "du": du, "b": self.normal(m, nrhs)}

"""The error for a matrix that failed."""

import numpy as np

from ..errors import Error


class LinAlgError(Error, np.linalg.LinAlgError):
    """A matrix failed. `index` is the place in the batch of the first that did, and `reason` says how."""

    __module__ = "vendorsolve.linalg"  # for pickles

    def __init__(self, message: str, index: tuple[int, ...] = (), reason: str = "") -> None:
        super().__init__(message)
        self.index, self.reason = index, reason


def matrix_at(index: tuple[int, ...]) -> str:
    return f"the matrix at index {index[0] if len(index) == 1 else index}" if index else "the matrix"

"""From CuPy's arrays to their results, and CuPy's rules for dtypes and for a matrix that fails."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import cupy
import numpy as np
from cupyx._ufunc_config import get_config_linalg

from ..adapters.formulas import Formula
from ..adapters.frameworks import CuPy, instance_of
from ..adapters.strict import Portions
from ..adapters.takeover import FAILED, PassOn
from ..runtime.dtypes import NAMES

Reports = Callable[[], Any]  # gives `info`, on the device

FRAMEWORK = instance_of(CuPy)

PORTIONS = Portions(FRAMEWORK)


def check_arrays(*arrays: Any) -> None:
    current = cupy.cuda.runtime.getDevice()
    for array in arrays:
        if type(array) is not cupy.ndarray or array.data.device_id != current:
            raise PassOn("an argument is no plain array of CuPy's on the current device")


def promoted(*arrays: Any) -> Sequence[Any]:
    """In one dtype. Integers count as float64."""
    check_arrays(*arrays)
    if arrays[0].dtype in NAMES and arrays[0].dtype == arrays[-1].dtype:
        return arrays
    if not all(array.dtype in NAMES or array.dtype.kind in "biu" for array in arrays):
        raise PassOn("its dtype is not supported")
    dtype = np.result_type(*(array.dtype if array.dtype in NAMES else np.float64 for array in arrays))
    return [array.astype(dtype, copy=False) for array in arrays]


def run(formula: Formula, options: tuple[Hashable, ...], *arrays: Any) -> tuple[Sequence[Any], Reports]:
    portion = PORTIONS.find(formula, options, [*map(FRAMEWORK.key, arrays)], arrays[0])
    results, scratch = portion.follow(arrays)
    return results, partial(portion.reports, scratch)


def checked(results: Sequence[Any], reports: Reports) -> Sequence[Any]:
    """CuPy waits, and raises, only under `cupyx.errstate(linalg="raise")`."""
    if get_config_linalg() == "raise" and reports().get().any():
        raise PassOn(FAILED)
    return results

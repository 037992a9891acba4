"""Writes LAPACK and BLAS calls as steps."""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from ...raw import host, lapack
from ...runtime.dtypes import INT32, DType, is_complex, real_of
from ...runtime.routines import INT_MAX, Dispatcher, family_of
from ...runtime.steps import PACK, Address, Argument, Constant, Load
from ..algorithm import require
from ..device import Device
from ..problems import Gtsv, Scalar
from ..recorder import Field, Recorder
from ..views import Band, View
from ..wrappers import P, one_by_one

OPENBLAS = 0  # the kind of handle
FLOPS_PER_LANE = 200_000  # less is done before a thread has started
FLOPS_PER_CALL = 2_000  # what a call costs, however small its matrix
FLOPS_PER_BANDED_ROW = 100  # in time: each waits for a division
LARGE_ORDER = 256  # from here OpenBLAS's own threads pay, unless the batch has work for every core


class CpuRecorder(Recorder):
    def __init__(self, device: Device, capturable: bool, cores: int) -> None:
        require(not capturable, "capturable is True; the cpu has no graphs, and every plan there blocks the host")
        super().__init__(device, capturable)
        self.cores = cores

    def run_helper(self, name: str, over: View, band: Band, fields: dict[str, Field]) -> None:
        element = [real_of(over.dtype).itemsize, is_complex(over.dtype)]
        region: list[Argument] = [over.batch, over.rows, over.cols, *band, *element]
        self.call_packed(getattr(host, name), {"region": region, **fields}, task=PACK)

    def sparse_helper(self, name: str, items: int, /, **fields: Field) -> None:
        self.call_packed(getattr(host, name), fields, task=PACK)

    def compress(self, m: int, n: int, /, **fields: Field) -> None:
        self.sparse_helper("compress", m * n, **fields)

    def each(self, p: P) -> AbstractContextManager[P]:
        is_banded = isinstance(p, Gtsv)
        flops = (
            p.order * (FLOPS_PER_BANDED_ROW if is_banded else p.order) * (p.right_hand_sides or p.order)
            + FLOPS_PER_CALL
        )
        lanes = min(self.cores, int(p.batch * flops / FLOPS_PER_LANE))
        if p.order >= LARGE_ORDER and p.batch < self.cores and not is_banded:
            lanes = 1
        return one_by_one(p, self, max(lanes, 1), threaded=True)

    def blas(self, dispatcher: Dispatcher, dtype: DType, /, **arguments: Argument) -> None:
        self.handle(OPENBLAS, "openblas")
        self.call(dispatcher, dtype, **arguments)

    def lapack(self, dispatcher: Dispatcher, dtype: DType, info: View | None = None, /, **arguments: Argument) -> None:
        """Call a LAPACKE routine, with the work arrays that it asks for, and store its `info`."""
        self.handle(OPENBLAS, "openblas")
        arguments["matrix_layout"] = lapack.LAPACK_COL_MAJOR
        for name, (element, length) in self._work_arrays(dispatcher, dtype, arguments).items():
            arguments[name], arguments[f"l{name}"] = self.scratch(length * element.itemsize), length
        self.call(dispatcher, dtype, **arguments).result = info.address if info else None

    def _work_arrays(
        self, dispatcher: Dispatcher, dtype: DType, arguments: dict[str, Argument]
    ) -> dict[str, tuple[DType, int]]:
        family = family_of(dispatcher)
        parameters = [name for name, _, _ in family.routine(dtype).parameters]
        elements = {"work": dtype, "rwork": real_of(dtype), "iwork": INT32}
        answers = {name: np.zeros(1, element) for name, element in elements.items() if f"l{name}" in parameters}
        if not answers:
            return {}
        question: dict[str, Any] = {name: None if isinstance(v, Address) else v for name, v in arguments.items()}
        for name, size in question.items():
            require(not isinstance(size, int) or size <= INT_MAX, f"{name} is {size}; LAPACK takes at most {INT_MAX}")
        # A query may write to the first element of any work array: complex geev's does.
        question |= (
            {name: np.zeros(1, element) for name, element in elements.items()}
            | answers
            | {f"l{name}": -1 for name in answers}
        )
        family.call(dtype, {name: question[name] for name in parameters}, self.library(family.library))
        # A float32 answer may have been rounded down.
        lengths = {name: int(float(answer[0].real) * (1 + 2**-22)) for name, answer in answers.items()}
        for name, length in lengths.items():
            require(0 < length <= INT_MAX, f"{family.name} needs a {name} array of more than {INT_MAX} elements")
        return {name: (elements[name], length) for name, length in lengths.items()}


def blas_scalar(scalar: Scalar, dtype: DType) -> Argument:
    """CBLAS takes a real scalar by value, and a complex one by address."""
    if isinstance(scalar, Address):
        return scalar if is_complex(dtype) else Load(scalar, dtype.itemsize)
    return Constant(np.array(scalar, dtype).tobytes(), str(scalar)) if is_complex(dtype) else float(scalar.real)


def uplo(lower: bool) -> str:
    return "L" if lower else "U"

"""Writes LAPACK and BLAS calls as steps."""

from contextlib import AbstractContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from ...kernels import entries, with_includes
from ...planning.algorithm import require
from ...planning.device import Device
from ...planning.launches import helper_source
from ...planning.problems import Gtsv, Scalar
from ...planning.recorder import Recorder, region_of
from ...planning.tasks import Task, Value, bind
from ...planning.views import Band, View
from ...planning.wrappers import P, one_by_one
from ...raw import host, lapack
from ...runtime import libraries
from ...runtime.dtypes import INT32, NAMES, DType, is_complex, real_of
from ...runtime.routines import INT_MAX, Dispatcher, family_of
from ...runtime.steps import PACK, Address, Argument, Constant, Deferred, Load, Pack

OPENBLAS = 0  # the kind of handle
FLOPS_PER_STRAND = 200_000  # less work than this is over before another thread has started
FLOPS_PER_CALL = 2_000  # what a call costs, however small its matrix
FLOPS_PER_BANDED_ROW = 100  # what a row costs in time, since each waits for a division
ROUNDING_UP = 1 + 2**-22  # a workspace size that LAPACK returns as a float32 may have been rounded down
LARGE_ORDER = 256  # from here OpenBLAS's own threads pay, unless the batch has work for every core


@cache
def host_header() -> str:
    return Path(__file__).with_name("host.h").read_text(encoding="utf-8")


@cache
def _address_of(symbol: str) -> int:
    address = libraries.load("host").find(symbol)
    assert address, symbol
    return address


class CpuRecorder(Recorder):
    def __init__(self, device: Device, capturable: bool, cores: int) -> None:
        require(not capturable, "capturable is True; the cpu has no graphs, and every plan there blocks the host")
        super().__init__(device, capturable)
        self.cores = cores

    def run_helper(self, name: str, over: View, band: Band, fields: Task) -> None:
        if not hasattr(host, name):
            return self._run_kernels_helper(name, over, band, fields)
        element = {"real_bytes": real_of(over.dtype).itemsize, "is_complex": is_complex(over.dtype)}
        task = bind(host_header(), f"vs_{name}", {"region": {**region_of(over, band), **element}, **fields})
        self.call_packed(getattr(host, name), task, task=PACK)

    def _run_kernels_helper(self, name: str, over: View, band: Band, fields: Task) -> None:
        source, dtype = helper_source(name, over.dtype)
        region = {**region_of(over, band), "log_rows": 0, "log_cols": 0}
        self.call_kernel(source, name, dtype, {"region": region, **fields})

    def call_compiled(self, name: str, dtype: DType, task: Pack, file: str) -> None:
        """One of the functions that helpers/helpers.hpp makes for each dtype."""
        helper = Deferred(partial(_address_of, f"vs_host_{NAMES[dtype]}_{name}"), name, file)
        self.call_packed(host.call_helper, task, helper=helper, task=PACK)

    def call_kernel(self, source: str, entry: str, dtype: DType, task: Task) -> None:
        """A GPU's kernel that is compiled for the CPU too, where one thread runs it."""
        packed = bind(with_includes(f"{source}.cu"), entries(source)[entry], task)
        self.call_compiled(entry, dtype, packed, f"{source}.cu")

    def sparse_helper(self, name: str, items: int, /, **fields: Value) -> None:
        task = bind(with_includes("common/elements.cuh"), name.capitalize(), fields)
        self.call_packed(getattr(host, name), task, task=PACK)

    def compress(self, m: int, n: int, /, **fields: Value) -> None:
        self.sparse_helper("compress", m * n, **fields)

    def each(self, p: P) -> AbstractContextManager[P]:
        is_banded = isinstance(p, Gtsv)
        flops = (
            p.order * (FLOPS_PER_BANDED_ROW if is_banded else p.order) * (p.right_hand_sides or p.order)
            + FLOPS_PER_CALL
        )
        strands = min(self.cores, int(int(p.batch) * flops / FLOPS_PER_STRAND))
        if p.order >= LARGE_ORDER and int(p.batch) < self.cores and not is_banded:
            strands = 1
        return one_by_one(p, self, max(strands, 1), threaded=True)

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
            if isinstance(size, int):
                require(int(size) <= INT_MAX, f"{name} is {size}; LAPACK takes at most {INT_MAX}")
        # A query may write to the first element of any work array: complex geev's does.
        question |= (
            {name: np.zeros(1, element) for name, element in elements.items()}
            | answers
            | {f"l{name}": -1 for name in answers}
        )
        family.call(dtype, {name: question[name] for name in parameters}, self.library(family.library))
        lengths = {name: int(float(answer[0].real) * ROUNDING_UP) for name, answer in answers.items()}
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

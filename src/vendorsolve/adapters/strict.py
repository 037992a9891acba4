"""Formulas for a framework whose conventions are not NumPy's, and whose own code gets what they refuse."""

import logging
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, wraps
from typing import Any

from ..algorithms.small.expm import LARGEST as LARGEST_EXPONENTIAL
from ..devices import device
from ..errors import Error, VendorError
from ..ops.arguments import RowMajor
from ..ops.operation import Operation
from ..ops.primitives import SPOIL
from ..ops.triangular import gemm
from ..runtime.dtypes import INT32, NAMES, DType, is_complex
from . import journal
from .conventions import Shape
from .formulas import Arrays, Formula, Namespace, pick
from .frameworks import Framework
from .portions import MOST_RECIPES, find_portion
from .recipe import Portion
from .takeover import PassOn, cuda_is_usable, reason_for

COLUMN_MAJOR = RowMajor()
MOST_SQUARED_BYTES = 8 << 20  # of medium matrices, up to which a framework's exponential is bound by the host


@dataclass(frozen=True, eq=False)
class Strict(Formula):
    """It promotes no dtype and broadcasts less than NumPy. The framework gets the rest, and so raises itself."""

    alike: tuple[str, ...] = ()  # the arrays whose batches must be equal
    may_fold = False

    def dtype(self, dtypes: Mapping[str, DType | str]) -> DType:
        dtype, *others = {dtype for name, dtype in dtypes.items() if name != "piv"}
        if others or isinstance(dtype, str) or dtype not in NAMES or dtypes.get("piv", INT32) != INT32:
            raise PassOn("its dtype is not supported, or its arrays' dtypes differ")
        return dtype

    def ranks(self, shapes: Mapping[str, Shape]) -> dict[str, int]:
        return {name: len(axes) for name, axes in self.axes.items()}

    def batch(self, shapes: Mapping[str, Shape]) -> Shape:
        batches = {shapes[name][: -len(self.axes[name])] for name in self.alike}
        if len(batches) > 1 or any(0 in shape for shape in shapes.values()):
            raise PassOn("an array is empty, or the batches differ")
        return super().batch(shapes)


def strict(*alike: str, **axes: str) -> Callable[[Callable[..., Arrays]], Strict]:
    return lambda compute: Strict(compute, axes, alike=alike)


class _WithOptions:
    """A namespace whose plans get further options. It keeps all that the last one wrote."""

    def __init__(self, ns: Namespace, options: dict[str, Any]) -> None:
        self._ns, self._options, self.is_shared = ns, options, ns.is_shared

    def run(self, operation: Operation, sizes: Sequence[int], inputs: Mapping[str, Any], **options: Any) -> Any:
        self.written = self._ns.run(operation, sizes, inputs, **options | self._options)
        return self.written


def derived(formula: Formula, *more: str, alike: tuple[str, ...] = (), **options: Any) -> Strict:
    """A shared formula of one plan, with other `options` for that plan, and `more` of its buffers among the results."""

    @wraps(formula.compute)
    def compute(ns: Namespace, *arguments: Any) -> Arrays:
        results = formula.compute(adjusted := _WithOptions(ns, options), *arguments)
        return *results, *pick(adjusted.written, *more)

    return Strict(compute, formula.axes, alike=alike)


def spoiling(formula: Strict, result: int = 0) -> Strict:
    """A formula of one plan, after which one result's values, or its diagonal, are NaN for each matrix that failed."""

    @wraps(formula.compute)
    def compute(ns: Namespace, *arguments: Any) -> Arrays:
        results = formula.compute(noting := _WithOptions(ns, {}), *arguments)
        a = results[result]
        part = "diagonal" if len(a.shape) == 2 else "complex values" if is_complex(a.dtype) else "real values"
        ns.run(SPOIL, a.shape[:1], {"a": a, "failed": noting.written["info"]}, part=part)
        return results

    return replace(formula, compute=compute)


def by_rows(name: str, is_row_major: bool = True) -> RowMajor:
    return RowMajor((name,) * is_row_major)


def _portion_or_reason(
    framework: Framework, formula: Formula, options: tuple[Hashable, ...], capturable: bool, *keys: Any
) -> Portion | str:
    """Or else why the call is passed on, which can be cached. A vendor's failure, such as a full card, may pass."""
    try:
        if framework.form("a", keys[0]).device != "cpu" and not cuda_is_usable():
            return "NVIDIA's libraries were not found"
        portion = find_portion(formula, options, framework, capturable, *keys)
    except VendorError:
        raise
    except (Error, PassOn) as error:
        logging.getLogger("vendorsolve").debug(
            "%s is passed on to %s: %r", formula.compute.__name__, framework.name, error
        )
        return reason_for(error)
    finally:
        journal.planned()
    assert isinstance(portion, Portion)
    return portion


class Portions:
    """One framework's, for the forms of array that it used last."""

    def __init__(self, framework: Framework) -> None:
        self._framework = framework
        self._found = lru_cache(maxsize=MOST_RECIPES)(partial(_portion_or_reason, framework))

    def find(self, formula: Formula, options: tuple[Hashable, ...], keys: Sequence[Any], first: Any) -> Portion:
        """One that can be captured, if the `first` array's stream is capturing. Without one it raises `PassOn`."""
        portion = self._found(formula, options, False, *keys)
        if not isinstance(portion, str) and portion.blocks_host and self._framework.is_capturing(first):
            portion = self._found(formula, options, True, *keys)
        if isinstance(portion, str):
            raise PassOn(portion)
        return portion

    def clear(self) -> None:
        self._found.cache_clear()


@lru_cache(maxsize=MOST_RECIPES)
def _squares_on_tensor_cores(where: Hashable, dtype: Hashable, n: int) -> bool:
    place, name = str(where), str(dtype).removeprefix("torch.")
    if not place.startswith("cuda") or name not in ("float32", "complex64") or not cuda_is_usable():
        return False
    return gemm(device(place), name, n, n, n).algorithm == "split"


def is_exponential_slower(a: Any, where: Hashable) -> bool:
    """A framework waits for the norms, and so can square by cuBLAS, whose products only the split one beats."""
    is_large = (n := a.shape[-1]) > LARGEST_EXPONENTIAL and a.nbytes > MOST_SQUARED_BYTES
    return is_large and not _squares_on_tensor_cores(where, a.dtype, n)

"""The vendors' own routines, one to one: `raw.cusolver.potrf(np.float64, handle, uplo, n, A, lda, ...)`.

The modules are generated from the vendors' headers when the package is built. Each loads its
library on its first call.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

__all__ = [
    "cblas",
    "cublas",
    "cuda",
    "cudnn",
    "cusolver",
    "cusparse",
    "hip",
    "hipsparse",
    "lapack",
    "miopen",
    "rocblas",
    "rocsolver",
]

if TYPE_CHECKING:
    from . import cblas, cublas, cuda, cudnn, cusolver, cusparse, hip, hipsparse, lapack, miopen, rocblas, rocsolver
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(f"{__name__}.{name}")

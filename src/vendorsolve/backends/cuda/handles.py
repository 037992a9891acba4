"""The handles of NVIDIA's libraries."""

from ...raw import cublas, cudnn, cusolver, cusparse
from ..gpu.device import Kind

KINDS = {
    "cusolver": Kind(0, cusolver, 96 << 20, (11, 12), (
        (cusolver.set_deterministic_mode, cusolver.CUSOLVER_DETERMINISTIC_RESULTS),
        (cusolver.set_math_mode, cusolver.CUSOLVER_DEFAULT_MATH),
    )),
    "cublas": Kind(1, cublas, 64 << 20, (12, 13), (
        (cublas.set_pointer_mode, cublas.CUBLAS_POINTER_MODE_HOST),
        (cublas.set_math_mode, cublas.CUBLAS_DEFAULT_MATH),
        (cublas.set_atomics_mode, cublas.CUBLAS_ATOMICS_NOT_ALLOWED),
    )),
    "cusparse": Kind(2, cusparse, 2 << 20, (12,), ((cusparse.set_pointer_mode, cusparse.CUSPARSE_POINTER_MODE_HOST),)),
    "cusolver_sp": Kind(3, cusolver, 96 << 20, (11, 12), prefix="sp_"),
    "cudnn": Kind(4, cudnn, 64 << 20, (9,)),
}  # fmt: skip

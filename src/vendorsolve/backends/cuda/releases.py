"""What differs between CUDA's releases: which drivers and cards they serve, and when known faults were fixed.

The faults are from NVIDIA's release notes. Each constant is the first version of its library without that fault.
"""

from ...planning.algorithm import require
from ...runtime.libraries import SWITCH_TO_CUDA_12

Version = tuple[int, ...]

# cuSOLVER
SYEV_BATCHED_IGNORES_WORKSPACE = 11, 7, 2  # earlier, the workspace had to hold zeros
GEEV_IS_THREAD_SAFE = 12, 0, 4  # CUDA 13.0 Update 1
GESVDP_IS_ACCURATE = 12, 2, 6  # CUDA 13.3 Update 1; earlier, not on ill-conditioned matrices
GETRF_COUNTS_IN_64_BITS = 12, 3, 4  # CUDA 13.4 Update 1

# cuSPARSE
MIXED_SPMV_IS_RIGHT = 12, 6, 3  # CUDA 13.0 Update 1
SPMM_ALG3_IS_DETERMINISTIC = 12, 7, 2  # CUDA 13.1
MIXED_SPMM_IS_ACCURATE = 12, 7, 3  # CUDA 13.1 Update 1
TRANSPOSED_CSR_SPMV_IS_RIGHT = 12, 8, 2  # CUDA 13.3 Update 1

# The assembler can corrupt registers under nested divergence. 13.2 Update 2 has the fix, but NVRTC hides its update.
FIRST_FAULTY_COMPILER, COMPILER_KEEPS_REGISTERS = (12, 8), (13, 3)

FIRST_OF_CUDA_13 = {"cublas": (13,), "cusolver": (12,), "cusparse": (12, 6), "nvrtc": (13,)}
OLDEST_ARCHITECTURE_OF_CUDA_13 = 75
CUDNN_DROPS_VOLTA = 9, 11


def require_usable(library: str, version: Version, driver_version: Version, architecture: int) -> None:
    """CUDA 13's libraries load on any machine, and then fail with a status that hides the cause."""
    if library in FIRST_OF_CUDA_13 and version >= FIRST_OF_CUDA_13[library]:
        has_none = f"{library} is CUDA 13's, which has no code for sm_{architecture}"
        require(architecture >= OLDEST_ARCHITECTURE_OF_CUDA_13, f"{has_none}: {SWITCH_TO_CUDA_12}")
        needs_driver = f"{library} is CUDA 13's, which needs driver 580 or later"
        require(driver_version >= (13,), f"{needs_driver}. Update the driver, or: {SWITCH_TO_CUDA_12}")
    if library == "cudnn" and version >= CUDNN_DROPS_VOLTA:
        has_none = f"cuDNN {version[0]}.{version[1]} has no code for sm_{architecture}"
        require(architecture >= OLDEST_ARCHITECTURE_OF_CUDA_13, f'{has_none}: pip install "vendorsolve[v100]"')


def is_faulty_compiler(version: Version) -> bool:
    return FIRST_FAULTY_COMPILER <= version < COMPILER_KEEPS_REGISTERS

"""The `cuda` backend: cuSOLVER, cuBLAS and NVRTC."""

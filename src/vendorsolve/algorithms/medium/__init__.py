"""Loops of panels, by own kernels, and updates, by `Gemm`. Sizes are run-time arguments of the kernels."""

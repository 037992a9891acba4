"""Times vendorsolve against PyTorch, CuPy and JAX on one GPU. docs/performance.md gives the method."""

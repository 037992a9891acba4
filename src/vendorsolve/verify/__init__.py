"""Sample problems and their residuals, in NumPy: for `vendorsolve check`, the tests and the benchmarks."""

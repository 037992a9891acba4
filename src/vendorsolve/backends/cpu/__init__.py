"""The CPU: LAPACK and BLAS from the scipy-openblas32 wheel."""

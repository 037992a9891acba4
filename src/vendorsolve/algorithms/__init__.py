"""The algorithms that are no vendor's: own kernels for any GPU, and problems solved through other problems."""

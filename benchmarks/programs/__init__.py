"""Ordinary PyTorch and JAX programs, which know nothing of vendorsolve.

Each module's `program` sets one up, and returns what is timed: for PyTorch a function, and for JAX a function and its
arguments. `size` shrinks it for a test.
"""

TARGETS = {
    "torch shampoo": 4, "torch soap": 2, "torch gp": 1.1, "torch gps": 1, "torch kabsch": 2, "torch ik": 5,
    "torch kalman": 1, "torch tebd": 1.4, "torch batches": 1.2, "jax kalman": 1.7, "jax polar": 10, "jax lineax": 4,
    "jax numpyro": 1.7,
}  # fmt: skip

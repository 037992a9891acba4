"""Ordinary PyTorch, JAX and CuPy programs, which know nothing of vendorsolve.

Each module's `program` sets one up, and returns what is timed: a function, and for JAX also its
arguments. `size` shrinks it for a test.
"""

TARGETS = {
    "torch shampoo": 4, "torch soap": 2, "torch gp": 1.1, "torch gps": 1, "torch kabsch": 2, "torch ik": 5,
    "torch kalman": 1, "torch tebd": 1.4, "torch batches": 1.2, "jax kalman": 1.7, "jax polar": 10, "jax lineax": 4,
    "jax numpyro": 1.7, "torch gptq": 3.5, "torch pissa": 8, "torch olora": 1.8, "torch root": 2.2,
    "torch gpytorch": 1.35, "jax diffrax": 2.3, "torch photonics": 1, "cupy spins": 1, "cupy power": 1,
}  # fmt: skip

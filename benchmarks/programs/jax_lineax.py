"""The gradient of 4096 solutions by Lineax's SVD solver, for systems of 12."""

import jax
import jax.numpy as jnp
import lineax


def loss(a, b):
    return (lineax.linear_solve(lineax.MatrixLinearOperator(a), b, lineax.SVD()).value ** 2).sum()


def program(size=4096):
    values = jax.random.normal(jax.random.key(0), (size, 12, 13), "float32")
    return jax.vmap(jax.grad(loss)), (values[..., :12] + 8 * jnp.eye(12, dtype="float32"), values[..., 12])

"""The gradient of a 50-step Kalman filter's likelihood, for 4096 filters with 12 states and 6 measurements."""

import jax
import jax.numpy as jnp
from jax.scipy.linalg import cho_solve


def program(size=4096):
    keys = jax.random.split(jax.random.key(0), 3)
    h = jax.random.normal(keys[0], (6, 12), "float32")

    def loss(f, measurements):
        def step(state, z):
            x, p = f @ state[0], f @ state[1] @ f.T + identity
            factor, residual = jnp.linalg.cholesky(h @ p @ h.T + identity[:6, :6]), z - h @ x
            gain = cho_solve((factor, True), h @ p).T
            surprise = residual @ cho_solve((factor, True), residual) / 2 + jnp.log(jnp.diag(factor)).sum()
            return (x + gain @ residual, p - gain @ h @ p), surprise

        identity = jnp.eye(12, dtype=f.dtype)
        return jax.lax.scan(step, (identity[0], identity), measurements)[1].sum()

    transitions = jax.random.normal(keys[1], (size, 12, 12), "float32") / 6
    return jax.vmap(jax.grad(loss)), (transitions, jax.random.normal(keys[2], (size, 50, 6), "float32"))

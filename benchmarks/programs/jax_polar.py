"""The gradient of the corotated elastic energy of 16,384 deformations, through their rotation factors."""

import jax
import jax.numpy as jnp


def energy(deformation):
    u, _, vh = jnp.linalg.svd(deformation, full_matrices=False)
    return ((deformation - u @ vh) ** 2).sum()


def program(size=16384):
    stretch = jnp.diag(jnp.array([0.5, 1, 2], "float32"))
    return jax.vmap(jax.grad(energy)), (stretch + jax.random.normal(jax.random.key(0), (size, 3, 3), "float32") / 20,)

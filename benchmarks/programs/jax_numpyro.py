"""The gradient of a NumPyro Gaussian process's density at 32 points, for 4096 chains."""

import jax
import jax.numpy as jnp
import numpyro
from numpyro import distributions
from numpyro.infer.util import log_density

NAMES = "scale", "length", "noise"


def model(x, y):
    scale, length, noise = (numpyro.sample(name, distributions.LogNormal()) for name in NAMES)
    kernel = scale * jnp.exp(-(((x[:, None] - x) / length) ** 2) / 2) + noise * jnp.eye(len(x), dtype=x.dtype)
    numpyro.sample("y", distributions.MultivariateNormal(covariance_matrix=kernel), obs=y)


def program(size=4096):
    x = jnp.linspace(-3, 3, 32, dtype="float32")
    chains = dict(zip(NAMES, jnp.exp(jax.random.normal(jax.random.key(0), (3, size), "float32") / 3), strict=True))
    return jax.vmap(jax.grad(lambda values: log_density(model, (x, jnp.sin(x)), {}, values)[0])), (chains,)

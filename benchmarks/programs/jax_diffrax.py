"""Diffrax's implicit solver under `vmap`: 256 Allen–Cahn systems of 128 states, in float64."""

import diffrax
import jax
import jax.numpy as jnp
import numpy as np

DIFFUSION = 0.01


def slope(t, u, _):
    return DIFFUSION * len(u) ** 2 * (jnp.roll(u, 1) - 2 * u + jnp.roll(u, -1)) + u - u**3


def solution(start):
    control = diffrax.PIDController(rtol=1e-6, atol=1e-8)
    return diffrax.diffeqsolve(
        diffrax.ODETerm(slope), diffrax.Kvaerno5(), 0, 5, 1e-3, start, stepsize_controller=control
    ).ys


def program(size=128):
    waves = np.sin(2 * np.pi * np.arange(1, 5)[:, None] * np.arange(size) / size + 1)
    return jax.vmap(solution), (0.3 * np.random.default_rng(0).standard_normal((2 * size, 4)) @ waves,)

"""Whether a call gave the same answer after `install()` as before it."""

import numpy as np

from vendorsolve.verify.residuals import LIMIT


def adjoint(a):
    return a.swapaxes(-1, -2).conj()


def _eigenvalues(w, v, a):
    """Their order is free. The matrix is Hermitian."""
    return [np.sort(on_host(w).real, axis=-1), a @ v - v * w[..., None, :] + a]


# For results with free signs or orders, or that magnify rounding: what of them is settled, given the call's operands
SETTLED = {
    "eigh": lambda results, a, b: [results[0], results[1] * results[0][..., None, :] @ adjoint(results[1])],
    "eig": lambda results, a, b: _eigenvalues(*results, a + 0j),
    "svd": lambda results, a, b: [results[1], results[0] * results[1][..., None, :] @ results[2]],
    "qr": lambda results, a, b: [abs(results[1].diagonal(0, -2, -1)), results[0] @ results[1]],
    "geqrf": lambda results, a, b: [abs(results[0].diagonal(0, -2, -1))],
    "pinv": lambda results, a, b: [b @ results[0] @ b if b.shape[-2] <= b.shape[-1] else b @ (results[0] @ b)],
    "lstsq": lambda results, a, b: [(b if b.shape[-2] >= b.shape[-1] else b.swapaxes(-1, -2)) @ results[0]],
}


def on_host(x):
    return x.resolve_conj().cpu().numpy() if hasattr(x, "cpu") else np.asarray(x)


def _distance(x, y):
    """In the Frobenius norm, relative to `y`. Determinants may overflow, if both do."""
    if x.shape != y.shape:
        return np.inf
    if 0 in x.shape or bool((x == y).all()):
        return 0
    if x.ndim < 2 and not np.isfinite(on_host(y)).all():
        return 0 if (np.isfinite(on_host(x)) == np.isfinite(on_host(y))).all() else np.inf
    unit = abs(y).max() + 0.0
    return float((abs((x - y) / unit) ** 2).sum() ** 0.5 / (abs(y / unit) ** 2).sum() ** 0.5)


def disagreement(function, ours, stock, a, b):
    """The largest distance between their results, over what is allowed: LAPACK's threshold, or four roots of eps."""
    eps = float(np.finfo(on_host(a[..., :1, :1]).dtype).eps)
    sides = [tuple(side) if isinstance(side, tuple | list) else (side,) for side in (ours, stock)]
    ours, stock = (SETTLED[function](side, a, b) if function in SETTLED else side for side in sides)
    worst = np.max([_distance(x, y) for x, y in zip(ours, stock, strict=True)])
    return np.inf if np.isnan(worst) else worst / min(LIMIT * max(b.shape[-2:]) * eps, 4 * eps**0.5)

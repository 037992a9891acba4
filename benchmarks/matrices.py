"""Families of test matrices, and each operation's inputs from them."""

import numpy as np
import scipy.linalg

from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.samples import Sampler, adjoint

from . import structured_inputs

LONGEST_TRIDIAGONAL = 75
DEFINITE = "potrf", "potrs", "potri", "posv", "pbtrf", "pbtrs", "pbsv", "pstrf"
HERMITIAN = "syevd", "sytrd", "sygvd", "sytrf", "sytrs", "gtsv"
ON_SCHUR_FORM = "geev", "gees", "gehrd", "trsyl", "sqrtm", "logm"


def lapacks_families(dtype, m, n, kind, seed=0, xp=np, make_sampler=Sampler):
    """Those of LAPACK's own tests."""
    limits, k = np.finfo(dtype), min(m, n)
    eps, ramp = float(limits.eps) / 2, xp.linspace(0, 1, k)
    sampler = make_sampler(np.promote_types(dtype, float), 1, seed)

    def with_spectrum(values):
        u, v = (xp.linalg.qr(sampler.normal(side, k)[0])[0] for side in (m, n))
        if kind == "general":
            return u * values @ adjoint(v)
        a = u * (values if kind == "definite" else values * (-1) ** xp.arange(k)) @ adjoint(u)
        return (a + adjoint(a)) / 2

    def conditioned(number):
        return with_spectrum(number**-ramp)

    small = 0.25 * float(limits.smallest_normal) / eps
    rows, cols = (eps ** (xp.linspace(0, 0.5, side)) for side in (m, n))
    return {
        "diagonal": xp.eye(m, n) * 2 ** -xp.linspace(0, 1, n),
        "condition 2": conditioned(2),
        "condition √(0.1/ε)": conditioned((0.1 / eps) ** 0.5),
        "condition 0.1/ε": conditioned(0.1 / eps),
        "graded": rows[:, None] * conditioned(2) * cols,
        "clustered": with_spectrum(xp.where(ramp < 0.5, 1, 1e-3) * (1 + 10 * eps * ramp)),
        "rank-deficient": with_spectrum(1.0 * (ramp < 0.5)),
        "near underflow": conditioned(2) * small,
        "near overflow": conditioned(2) / small,
    }


LAPACKS_FAMILIES = tuple(lapacks_families(np.float32, 1, 1, "general"))


def structured_families(dtype, m, n, kind, seed=0, xp=np, make_sampler=Sampler):
    """Matrices whose rounding errors repeat or underflow. Random spectra hide the faults that these bring out."""
    limits, side = np.finfo(dtype), max(m, n)
    sampler, index = make_sampler(np.promote_types(dtype, float), 1, seed), xp.arange(side)
    eps, tiny, ramp = float(limits.eps), float(limits.smallest_normal), xp.linspace(0, 1, side)
    identity, ones, blocks = xp.eye(side), xp.ones((side, side)), 3 * index // side
    noise = sampler.normal(side, side)[0] if kind == "general" else sampler.hermitian(side)[0]
    factor = sampler.normal(side, 5)[0] * 1e-8 ** ramp[:, None]
    grades = (tiny**0.37) ** ramp  # in single precision, from 1 to 1e-14
    glue = xp.diag(xp.where(index[1:] % 21 > 0, 1, eps**0.5), 1)
    shuffle, shift = identity[np.random.default_rng(seed).permutation(side)], xp.roll(identity, 1, 0)
    backwards = side - 1 - index

    def graded(a):
        return grades[:, None] * a * grades

    if kind == "definite":
        dominant = noise / (3 * side) + identity
        families = {
            "constant": ones + identity,
            "block-constant": 1.0 * (blocks[:, None] == blocks) + identity,
            "graded downward": graded(dominant),
            "graded upward": graded(dominant)[backwards][:, backwards],
        }
    else:
        families = {
            "constant": ones,
            "block-constant": 1.0 + blocks[:, None] + blocks,
            "constant diagonal blocks": 1.0 * (blocks[:, None] == blocks),
            "low rank with scaled rows": factor @ adjoint(factor),
            "graded downward": graded(noise),
            "graded upward": graded(noise)[backwards][:, backwards],
            "glued": xp.diag(xp.abs(index % 21 - 10)) + glue + glue.T,
            "reversal": identity[backwards],
            "cyclic shift": shift if kind == "general" else shift + shift.T,
            "permutation": shuffle if kind == "general" else shuffle + shuffle.T,
        }
    if kind == "general":
        extremes = (tiny**0.79) ** (2 * ramp - 1)  # in single precision, from 1e30 to 1e-30
        families |= {
            "imaginary constant": ones * (1j if np.dtype(dtype).kind == "c" else -0.1),
            "repeated columns": noise[:, index % 3],
            "a zero column": noise * (index != min(m, n) // 2),
            "extreme columns": noise * extremes,
        }
    families |= {
        "nearly the identity": identity + tiny**0.5 * noise,
        "the identity and subnormals": identity + tiny / 64 * noise,
    }
    return {name: a[:m, :n] for name, a in families.items()}


def nonnormal_families(dtype, n, seed=0):
    """Matrices that are defective, on which the QR iteration's shifts stall, or whose vectors balancing ruins."""
    sampler, random = Sampler(np.promote_types(dtype, float), 1, seed), np.random.default_rng(seed)
    noise, index, identity, above = sampler.normal(n, n)[0], np.arange(n), np.eye(n), np.eye(n, k=1)
    q, eps = np.linalg.qr(sampler.normal(n, n)[0])[0], float(np.finfo(dtype).eps)
    swaps, scales = identity[np.minimum(index ^ 1, n - 1)], 2.0 ** random.integers(-20, 20, n)
    return {
        "Jordan block": identity + above.T,
        "rotated Jordan block": q @ (identity + above) @ adjoint(q),
        "Jordan block with a tiny corner": above + eps**2 * np.eye(n, k=1 - n) + np.diag(index == n - 1),
        "Grcar": np.triu(np.tri(n, k=3)) - above.T,
        "companion": np.vstack([noise[:1], identity[:-1]]),
        "Frank": np.triu(n - np.maximum.outer(index, index), -1),
        "weakly coupled swaps": swaps + eps**0.5 * np.roll(identity, 1, 0) * (index % 2),
        "exact repeats": q * (index % 3) @ adjoint(q),
        "repeated blocks": np.kron(np.eye(n // min(n, 5) + 1), noise[:5, :5])[:n, :n],
        "low rank": noise[:, :3] @ noise[:3],
        "badly scaled": scales[:, None] * noise / scales,
        "nearly triangular": np.triu(noise, 1) + eps**2 * np.tril(noise),
        "cycle with a weak link": np.roll(identity, 1, 0) * np.where(index, 1, eps**2) + np.triu(noise) * eps,
        "Hessenberg": scipy.linalg.hessenberg(np.triu(noise) + eps * noise),
    }


def families(dtype, m, n, kind, seed=0, xp=np, make_sampler=Sampler):
    """By name, in double precision. `kind` is "general", "hermitian" or "definite", and `xp` NumPy or PyTorch."""
    rest = seed, xp, make_sampler
    return lapacks_families(dtype, m, n, kind, *rest) | structured_families(dtype, m, n, kind, *rest)


def left_out(operation, names):
    """The families for which the operation has no answer in range, or LAPACK's own misses the threshold."""
    if operation in DEFINITE and operation != "pstrf":
        return ["rank-deficient"]
    if operation == "expm":
        return ["near overflow", "extreme columns"]
    if operation in ("getrs", "trsm", "gtsv", "gesv", "inverse", "det"):
        singular = "constant", "rank", "graded ", "columns", "zero", "shift", "permutation", "glued", "reversal"
        singular = singular if operation in ("getrs", "trsm", "gtsv") else singular[:5]
        return [name for name in names if any(word in name for word in singular)]
    return ["extreme columns"] if operation in (*ON_SCHUR_FORM, "syrk", "gemm", "ormqr") else []


def inputs_of(operation, dtype, sizes):
    """The families' names, and a batch with a member of each. Solves and products get factors from SciPy."""
    order = min(sizes[0], LONGEST_TRIDIAGONAL) if operation == "gtsv" else sizes[0]
    order *= sizes[1] if operation == "btsv" else 1
    kind = "definite" if operation in DEFINITE else "hermitian" if operation in HERMITIAN else "general"
    first, *_ = OPERATIONS[operation].operands_for(np.dtype(dtype), sizes, {})
    shape = (order, order) if operation in ("gtsv", "ormqr", *structured_inputs.OPERATIONS) else first.shape
    named = families(dtype, *shape, kind)
    if operation in ON_SCHUR_FORM:
        named |= nonnormal_families(dtype, order)
    for name in left_out(operation, named):
        del named[name]
    a = np.array(list(named.values())).astype(dtype)
    if operation in structured_inputs.OPERATIONS:
        x = Sampler(np.dtype(dtype), len(a), 1).normal(order, sizes[-1])
        kept, inputs = structured_inputs.inputs_of(operation, a, x, sizes)
        return [name for name, is_kept in zip(named, kept, strict=True) if is_kept], inputs
    x = Sampler(np.dtype(dtype), len(a), 1).normal(order, sizes[1] if len(sizes) > 1 else 1)

    def each(function, **options):
        return [np.array(parts) for parts in zip(*(function(matrix, **options) for matrix in a), strict=True)]

    if operation == "getrs":
        lu, piv = each(scipy.linalg.lu_factor)
        inputs = {"a": lu, "ipiv": piv + 1, "b": a @ x}
    elif operation == "potrs":
        inputs = {"a": np.linalg.cholesky(a), "b": a @ x}
    elif operation == "potri":
        inputs = {"a": np.linalg.cholesky(a)}
    elif operation in ("gesv", "posv"):
        inputs = {"a": a, "b": a @ x}
    elif operation == "lstsq":  # with the matrix's size, so that the solution is in range
        b = Sampler(np.dtype(dtype), len(a), 1).normal(order, sizes[2])
        inputs = {"a": a, "b": b * np.abs(a).max(axis=(1, 2), keepdims=True)}
    elif operation == "det":  # scaled by powers of two, so that the determinant is in range
        exponents = np.diff(np.rint(np.linalg.slogdet(a)[1][:, None] / np.log(2) * np.linspace(0, 1, order + 1)))
        inputs = {"a": (a * 2.0 ** -exponents[:, None]).astype(dtype)}
    elif operation == "expm":  # with a norm of at most 30, so that the result is in range
        inputs = {"a": a / np.maximum(np.abs(a).sum(1, keepdims=True).max(2, keepdims=True) / 30, 1)}
    elif operation in ("sqrtm", "logm", "trsyl"):  # shifted, so that there is a real solution
        peaks = np.abs(a).max(axis=(1, 2), keepdims=True)
        sizes_of = np.linalg.norm(a / peaks, axis=(1, 2), keepdims=True) * peaks
        inputs = {"a": a + 1.25 * sizes_of * np.eye(order, dtype=dtype)}
        if operation == "trsyl":
            b = OPERATIONS[operation].sample(Sampler(np.dtype(dtype), len(a), 1), *sizes)["b"]
            forms = [scipy.linalg.schur(matrix)[0] for matrix in inputs["a"]]
            inputs = {"a": np.array(forms), "b": b * peaks, "c": x * peaks}
    elif operation == "trsm":
        triangles = adjoint(np.linalg.qr(a, "r"))
        inputs = {"a": triangles, "b": triangles @ x}
    elif operation in ("orgqr", "ormqr"):
        packed, tau = np.linalg.qr(a, "raw")
        inputs = {"a": packed.swapaxes(1, 2), "tau": tau} | ({"c": a @ x} if operation == "ormqr" else {})
    elif operation in ("syrk", "gemm"):  # a product has the square of its factors' size
        root = a / np.sqrt(np.abs(a).max(axis=(1, 2), keepdims=True))
        second = {"b": adjoint(root)[:, :, : sizes[1]]} if operation == "gemm" else {}
        inputs = {"a": root, **second, "c": np.zeros((len(a), order, sizes[1] if second else order), dtype)}
    elif operation == "gtsv":  # a long system is copies of a short one
        banded = np.array([np.triu(np.tril(scipy.linalg.hessenberg(matrix), 1), -1) for matrix in a])
        dl, d, du = (np.diagonal(np.roll(banded, -offset, 2), 0, 1, 2) for offset in (-1, 0, 1))
        short = {"dl": dl, "d": d, "du": du, "b": banded @ x}
        inputs = {name: values[:, np.arange(sizes[0]) % order] for name, values in short.items()}
    else:
        inputs = OPERATIONS[operation].sample(Sampler(np.dtype(dtype), len(a), 1), *sizes) | {"a": a}
    return list(named), inputs

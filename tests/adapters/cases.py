"""Calls that `vendorsolve.linalg` and `vendorsolve.jax` both take, each with its check against NumPy or SciPy."""

import itertools
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.samples import Sampler, adjoint


class Case(NamedTuple):
    call: Callable  # (module, *arrays)
    arrays: list
    check: Callable  # (what the call returned, in NumPy arrays)


def close(got, expected, n):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    if got.dtype.kind == "i":
        return np.testing.assert_array_equal(got, expected)
    tolerance = LIMIT * max(n, 1) * np.finfo(got.dtype).eps * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance)


def cases(dtype, batch, n):
    """By name. Square matrices are well conditioned, so that results can be compared."""
    count, dtype = int(np.prod(batch)), np.dtype(dtype)
    sampler = Sampler(dtype, count)

    def normal(rows, cols):
        return sampler.normal(rows, cols).reshape(*batch, rows, cols)

    def flat(array):
        return array.reshape(count, *array.shape[len(batch) :])

    def agrees(call, reference, *arrays):
        return Case(call, list(arrays), lambda got: close(got, np.asarray(reference(*arrays)), n))

    def has_residual(call, operation, array, names, **options):
        def check(got):
            outputs = dict(zip(names, map(flat, got if len(names) > 1 else [got]), strict=True))
            outputs |= {"ipiv": outputs["ipiv"] + 1} if "ipiv" in outputs else {}
            assert OPERATIONS[operation].judge({"a": flat(array)}, {"a": flat(array)} | outputs, **options) <= LIMIT

        return Case(call, [array], check)

    def is_similar(call, a, lowest):
        def check(got):
            form, q = got
            assert not np.tril(form, lowest - 1).any()
            close(q @ form @ adjoint(q), a.astype(dtype if lowest else np.promote_types(dtype, "complex64")), n)

        return Case(call, [a], check)

    def ops(a):
        return {0: a, "T": a.swapaxes(-1, -2), 2: adjoint(a)}

    solve, b, found = np.linalg.solve, normal(n, 3), {}
    square = (normal(n, n) / (3 * n) + np.eye(n, dtype=dtype))[..., ::-1, :].copy()
    definite = sampler.definite(n).reshape(*batch, n, n)
    found["solve"] = agrees(lambda m, a, b: m.solve(a, b), solve, square, b)
    found["solve a vector"] = agrees(lambda m, a, b: m.solve(a, b), solve, square, np.ones(n, dtype))
    found["inv"] = agrees(lambda m, a: m.inv(a), np.linalg.inv, square)
    found["det"] = agrees(lambda m, a: m.det(a), np.linalg.det, square)
    for part in (0, 1):
        found[f"slogdet {part}"] = agrees(
            lambda m, a, i=part: m.slogdet(a)[i], lambda a, i=part: np.linalg.slogdet(a)[i], 3 * square
        )
    for trans in (0, "T", 2):
        found[f"lu_solve {trans}"] = agrees(
            lambda m, a, b, t=trans: m.lu_solve(m.lu_factor(a), b, t),
            lambda a, b, t=trans: solve(ops(a)[t], b),
            square,
            b,
        )
    for lower in (True, False):
        kept = np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T
        half, letter = np.where(kept, definite, np.nan).astype(dtype), "UL"[lower]
        found[f"cholesky {letter}"] = agrees(
            lambda m, a, low=lower: m.cholesky(a, upper=not low),
            lambda _, low=lower: np.linalg.cholesky(definite) if low else adjoint(np.linalg.cholesky(definite)),
            half,
        )
        found[f"cho_solve {letter}"] = agrees(
            lambda m, a, b, low=lower: m.cho_solve((m.cholesky(a, upper=not low), low), b),
            lambda _, b: solve(definite, b), half, b,
        )  # fmt: skip
        for trans in (0, 2):
            found[f"solve_triangular {letter} {trans}"] = agrees(
                lambda m, a, b, low=lower, t=trans: m.solve_triangular(a, b, t, low),
                lambda a, b, t=trans: solve(ops(np.nan_to_num(a))[t], b), half, b,
            )  # fmt: skip
        found[f"eigh {letter}"] = has_residual(lambda m, a, u=letter: m.eigh(a, u), "syevd", half, "wa", lower=lower)
        found[f"tridiagonalize {letter}"] = has_residual(
            lambda m, a, low=lower: m.tridiagonalize(a, low), "sytrd", half, ["a", "d", "e", "tau"], lower=lower
        )
    found["eigvalsh"] = agrees(lambda m, a: m.eigvalsh(a), np.linalg.eigvalsh, definite)
    found["eig"] = has_residual(lambda m, a: m.eig(a), "geev", normal(n, n), ["w", "vr"])
    for output in ("real", "complex"):
        found[f"schur {output}"] = is_similar(lambda m, a, o=output: m.schur(a, o), square, -(output == "real"))
    found["hessenberg with q"] = is_similar(lambda m, a: m.hessenberg(a, True), square, -1)
    for shape, (rows, cols) in {"tall": (n + 2, n), "wide": (n, n + 2)}.items():
        a = normal(rows, cols)
        found[f"lu_factor {shape}"] = has_residual(lambda m, a: m.lu_factor(a), "getrf", a, ["a", "ipiv"])
        found[f"svdvals {shape}"] = agrees(lambda m, a: m.svdvals(a), lambda a: np.linalg.svd(a)[1], a)
        for full in (True, False):
            found[f"svd {shape} {full}"] = has_residual(lambda m, a, f=full: m.svd(a, f), "gesvd", a, ["u", "s", "vh"])
        for mode, part in [*itertools.product(("reduced", "complete", "raw"), (0, 1)), ("r", ...)]:
            found[f"qr {shape} {mode} {part}"] = agrees(
                lambda m, a, how=mode, i=part: m.qr(a, how)[i], lambda a, how=mode, i=part: np.linalg.qr(a, how)[i], a
            )
    dl, d, du = normal(3, n)[..., 0, :], normal(3, n)[..., 0, :] + 9, normal(3, n)[..., 0, :]
    banded = sum(band[..., None] * np.eye(n, k=k, dtype=dtype) for k, band in enumerate((dl, d, du), -1))
    found["solve_tridiagonal"] = agrees(
        lambda m, *x: m.solve_tridiagonal(*x), lambda *x: solve(banded, b), dl, d, du, b
    )
    ring = sum(band[..., None] * np.roll(np.eye(n, dtype=dtype), k, 1) for k, band in enumerate((dl, d, du), -1))
    found["solve_tridiagonal periodic"] = agrees(
        lambda m, *x: m.solve_tridiagonal(*x, periodic=True), lambda *x: solve(ring, b), dl, d, du, b
    )
    found |= {name: agrees(*case) for name, case in derived_cases(normal, square, definite, batch).items()}
    if not batch:
        found["scipy's pivots"] = Case(
            lambda m, a: m.lu_factor(a)[1], [square],
            lambda got: np.testing.assert_array_equal(got, scipy.linalg.lu_factor(square)[1], strict=True),
        )  # fmt: skip
    return found


def as_int32(results):
    return *results[:-1], results[-1].astype(np.int32)


def derived_cases(normal, square, definite, batch):
    """Each is a call, NumPy's or SciPy's function of single matrices, and their arrays."""
    n, dtype = square.shape[-1], square.dtype

    def each(function):
        def reference(*arrays):
            results = [function(*(array[at] for array in arrays)) for at in np.ndindex(batch)]
            model = np.asarray(
                results[0] if results else function(*(np.eye(*a.shape[-2:], dtype=dtype) for a in arrays))
            )
            return np.array(results, model.dtype).reshape(batch + model.shape)

        return reference

    def case(call, function, *arrays, part=...):
        picked = (lambda results: results) if part is ... else operator.itemgetter(part)
        return lambda m, *given: picked(call(m, *given)), each(lambda *given: picked(function(*given))), *arrays

    def in_double(function):
        def reference(*arrays):
            if not n or not np.prod(batch):  # only the shape counts
                return arrays[-1]
            return function(*(array.astype(np.promote_types(dtype, float)) for array in arrays)).astype(dtype)

        return reference

    def of_rank(rows, cols, rank):
        """Its other singular values are exactly zero, and those that it has are near 1."""
        u, v = (np.linalg.qr(normal(side, rank))[0] for side in (rows, cols))
        return u * np.linspace(1, 2, rank, dtype=dtype) @ adjoint(v)

    found, rcond, linalg = {}, 1e-3, scipy.linalg
    for shape, (rows, cols) in {"tall": (n + 2, n), "wide": (n, n + 2)}.items():
        full, low, b = of_rank(rows, cols, n), of_rank(rows, cols, n // 2), normal(rows, 2)
        for part in (0, 3):
            found[f"lstsq {shape} {part}"] = case(
                lambda m, a, b: m.lstsq(a, b, rcond), lambda a, b: np.linalg.lstsq(a, b, rcond), low, b, part=part
            )
        found[f"residuals {shape}"] = case(lambda m, a, b: m.lstsq(a, b), np.linalg.lstsq, full, b, part=1)
        found[f"pinv {shape}"] = case(lambda m, a: m.pinv(a, rcond), lambda a: np.linalg.pinv(a, rcond), low)
        found[f"matrix_rank {shape}"] = case(
            lambda m, a: m.matrix_rank(a, rtol=rcond), lambda a: np.linalg.matrix_rank(a, rtol=rcond), low
        )
        for part in (0, 1):
            side = "left" if shape == "wide" else "right"
            found[f"polar {shape} {part}"] = case(
                lambda m, a, s=side: m.polar(a, s), lambda a, s=side: linalg.polar(a, s), full, part=part
            )
        for part in range(3):
            found[f"lu {shape} {part}"] = case(lambda m, a: m.lu(a), linalg.lu, full, part=part)
        found[f"P as indices {shape}"] = case(
            lambda m, a: m.lu(a, p_indices=True), lambda a: linalg.lu(a, p_indices=True), full, part=0
        )
        found[f"P L {shape}"] = case(lambda m, a: m.lu(a, True), lambda a: linalg.lu(a, True), full, part=0)
    for p in (None, -2, 1, -np.inf, "fro", "nuc"):
        found[f"cond {p}"] = case(lambda m, a, p=p: m.cond(a, p), lambda a, p=p: np.linalg.cond(a, p), square)
    found["expm"] = case(lambda m, a: m.expm(a), linalg.expm, square)
    shifted, other = (normal(k, k) / (3 * max(k, 1)) + 2 * np.eye(k, dtype=dtype) for k in (n, 2))
    found["hessenberg"] = case(lambda m, a: abs(m.hessenberg(a)), lambda a: abs(linalg.hessenberg(a)), shifted)
    for name, *arrays in (
        ("sqrtm", shifted), ("logm", shifted), ("solve_sylvester", shifted, other, normal(n, 2)),
        ("solve_continuous_lyapunov", shifted, square), ("solve_discrete_lyapunov", shifted / 4, square),
    ):  # fmt: skip
        found[name] = case(lambda m, *x, name=name: getattr(m, name)(*x), in_double(getattr(linalg, name)), *arrays)
    band, half, sides = normal(4, n), normal(3, n), normal(n, 2)
    band[..., 2, :] += 9
    half[..., 0, :] = abs(half[..., 0, :]) + 19
    found["solve_banded"] = case(
        lambda m, *x: m.solve_banded((1, 2), *x), in_double(lambda *x: linalg.solve_banded((1, 2), *x)), band, sides
    )
    for lower in (True, False):
        found[f"solveh_banded {lower}"] = case(
            lambda m, *x, low=lower: m.solveh_banded(*x, lower=low),
            in_double(lambda *x, low=lower: linalg.solveh_banded(*x, lower=low)),
            half if lower else half[..., ::-1, :].copy(), sides,
        )  # fmt: skip
    indefinite, tall = square + adjoint(square), normal(n + 2, n) * np.linspace(1, 9, n, dtype=dtype)
    for part in range(3 * (0 < n < 9)):  # in a large matrix, rounding may choose other pivots
        for lower in (True, False):
            found[f"ldl {lower} {part}"] = case(
                lambda m, a, low=lower: m.ldl(a, low),
                lambda a, low=lower: as_int32(linalg.ldl(a, low)),
                indefinite,
                part=part,
            )
        found[f"pivoted qr {part}"] = case(
            lambda m, a: m.qr(a, pivoting=True),
            lambda a: as_int32(linalg.qr(a, mode="economic", pivoting=True)),
            tall,
            part=part,
        )
    for part, sign in enumerate((1, -1, 0)):
        found[f"inertia {sign}"] = case(
            lambda m, a, i=part: m.inertia(a)[i],
            lambda a, s=sign: (np.sign(np.linalg.eigvalsh(a)) == s).sum(dtype=np.int32),
            indefinite,
        )
    found["pivoted_cholesky"] = case(
        lambda m, a: (abs(m.pivoted_cholesky(a)[0]) ** 2).sum(-1), lambda a: a.diagonal().real, definite
    )
    found["eigvals"] = case(
        lambda m, a: (m.eigvals(a) ** 2).sum(-1), lambda a: np.trace(a @ a) * np.complex64(1), definite
    )
    found["cho_factor"] = case(lambda m, a: m.cho_factor(a)[0], linalg.cholesky, definite)
    pair = square + adjoint(square), definite
    found["eigvalsh with b"] = case(lambda m, a, b: m.eigvalsh(a, "U", b=b), linalg.eigvalsh, *pair)

    def rebuilt(m, a, b):
        """B V diag(w) Vᴴ B is A."""
        w, v = m.eigh(a, b=b)
        return b @ (v * w[..., None, :]) @ v.swapaxes(-1, -2).conj() @ b

    found["eigh with b"] = case(rebuilt, lambda a, b: a, *pair)
    return found


def mapped(function, result):
    return tuple(map(function, result)) if isinstance(result, tuple) else function(result)


BAD_CALLS = [
    (lambda m, z: m.inv(z(2, 3)), r"a has shape \(2, 3\); its matrices must be square"),
    (lambda m, z: m.svd(z(3)), r"a has shape \(3,\); it must have at least 2 dimensions"),
    (lambda m, z: m.solve(z(3, 3), z(2)), r"b has shape \(2,\); its axis -1 must have length 3"),
    (lambda m, z: m.solve(z(2, 3, 3), z(5, 3, 1)), r"a has shape \(2, 3, 3\) and b has shape \(5, 3, 1\); their batch"),
    (lambda m, z: m.solve_tridiagonal(z(2), z(3), z(3), z(3)), r"dl has shape \(2,\); its axis -1 must have length 3"),
    (lambda m, z: m.lu_solve((z(2, 2), z(2)), z(2)), "piv has dtype"),
    (lambda m, z: m.cho_solve(z(2, 2), z(2)), "c_and_lower is .*; it must be a pair"),
    (lambda m, z: m.eigh(z(2, 2), "X"), "UPLO is 'X'; it must be one of 'L', 'U'"),
    (lambda m, z: m.qr(z(2, 2), []), r"mode is \[\]; it must be one of 'reduced'"),
    (lambda m, z: m.lstsq(z(3, 2), z(2)), r"b has shape \(2,\); its axis -1 must have length 3"),
    (lambda m, z: m.lstsq(z(3, 2), z(3), "1"), "rcond is '1'; it must be None, or a finite number"),
    (lambda m, z: m.pinv(z(3, 2), -1), "rcond is -1; it must be None, or a finite number of at least 0"),
    (lambda m, z: m.pinv(z(3, 2), 1, rtol=1), "rtol is 1; it must be None, since rcond is given"),
    (lambda m, z: m.matrix_rank(z(3, 2), np.nan), "tol is nan"),
    (lambda m, z: m.cond(z(3, 2), 1), r"x has shape \(3, 2\); its matrices must be square"),
    (lambda m, z: m.cond(z(3, 3), 3), "p is 3; it must be one of None, 1"),
    (lambda m, z: m.cond(z(0, 0)), "a condition number needs at least one element"),
    (lambda m, z: m.polar(z(3, 3), "up"), "side is 'up'"),
    (lambda m, z: m.expm(z(3, 2)), r"A has shape \(3, 2\); its matrices must be square"),
    (lambda m, z: m.eigh(z(3, 3), b=z(3)), r"b has shape \(3,\); it must have at least 2 dimensions"),
    (lambda m, z: m.schur(z(3, 3), sort="lhp"), "sort is 'lhp'; it must be None"),
    (lambda m, z: m.solve_sylvester(z(3, 2), z(2, 2), z(3, 2)), r"a has shape \(3, 2\); its matrices must be square"),
    (
        lambda m, z: m.solve_sylvester(z(3, 3), z(2, 2), z(3, 3)),
        r"q has shape \(3, 3\); its axis -1 must have length 2",
    ),
    (lambda m, z: m.solve_banded((1, 1), z(2, 4), z(4)), r"ab has 2 rows; l_and_u is \(1, 1\), so it must have 3"),
    (lambda m, z: m.solve_banded((1, -1), z(1, 4), z(4)), "a width of l_and_u is -1; it must be at least 0"),
    (lambda m, z: m.solveh_banded(z(0, 4), z(4)), "ab has 0 rows"),
    (lambda m, z: m.solve_block_tridiagonal(*[z(3, 2, 2)] * 4), r"lower has shape \(3, 2, 2\); .* end in \(2, 2, 2\)"),
    (lambda m, z: m.qr(z(2, 2), "raw", pivoting=True), "mode is 'raw'; it must be"),
    (lambda m, z: m.pivoted_cholesky(z(2, 2), 3), "rank is 3; it must be at most 2"),
    (lambda m, z: m.det(None), "a is a NoneType"),
]

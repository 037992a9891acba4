"""Which plans each function runs. A recipe's outputs come in the order of its `keep`s."""

from math import prod

import vendorsolve as vs

from ..conventions import Shape, check_length, check_rank, check_sides, common_batch, square_order
from .recipe import Operand, Recipe


def _matrices(r: Recipe, is_square: bool) -> tuple[Shape, Shape, dict[str, Operand]]:
    """The planner's sizes, the batch, and `a` as a source."""
    shape = r.shapes["a"]
    check_rank("a", shape, 2)
    sizes = (square_order("a", shape),) if is_square else shape[-2:]
    return sizes, shape[:-2], {"source": r.source("a", shape[:-2])}


def _sides(r: Recipe, order: int, ranks: dict[str, int]) -> tuple[tuple[int, int], Shape, Operand, dict[str, int]]:
    """For a solve with the arrays in `ranks`: the sizes, the batch, `b` as a source, and what to keep."""
    shape = r.shapes["b"]
    check_sides(shape, order, next(iter(ranks)))
    rank = min(len(shape), 2)
    batch = common_batch((name, r.shapes[name], own) for name, own in (ranks | {"b": rank}).items())
    return (order, shape[-1] if rank == 2 else 1), batch, r.source("b", batch, rank), {"b": rank}


def lu_factor(r: Recipe, is_square: bool) -> None:
    sizes, batch, given = _matrices(r, is_square)
    r.run(vs.getrf, (sizes[0], sizes[-1]), batch, given, {"a": 2, "ipiv": 1}, zero_based=True)


def lu_solve(r: Recipe, trans: str) -> None:
    n = square_order("lu", r.shapes["lu"])
    check_length("piv", r.shapes["piv"], -1, n, "lu")
    sizes, batch, source, keep = _sides(r, n, {"lu": 2, "piv": 1})
    given = {"source": source, "a": r.operand("lu", batch), "ipiv": r.operand("piv", batch, 1)}
    r.run(vs.getrs, sizes, batch, given, keep, trans=trans, zero_based=True)


def solve(r: Recipe) -> None:
    n, own = square_order("a", r.shapes["a"]), r.shapes["a"][:-2]
    sizes, batch, source, keep = _sides(r, n, {"a": 2})
    is_shared = prod(own) == 1
    factored = own if is_shared else batch
    factors = r.run(vs.getrf, (n, n), factored, {"source": r.source("a", factored)})
    given = {name: factors[name]._replace(stride=0) if is_shared else factors[name] for name in ("a", "ipiv")}
    r.run(vs.getrs, sizes, batch, {"source": source, **given}, keep)


def inv(r: Recipe) -> None:
    (n,), batch, given = _matrices(r, True)
    factors = r.run(vs.getrf, (n, n), batch, given)
    identity = r.run(vs.orgqr, (n, n, 0), batch, {}, {"a": 2})["a"]  # the product of no reflectors
    r.run(vs.getrs, (n, n), batch, {"a": factors["a"], "ipiv": factors["ipiv"], "b": identity})


def cholesky(r: Recipe, lower: bool) -> None:
    r.run(vs.potrf, *_matrices(r, True), {"a": 2}, lower=lower, clean=True)


def cho_solve(r: Recipe, lower: bool) -> None:
    sizes, batch, source, keep = _sides(r, square_order("c", r.shapes["c"]), {"c": 2})
    r.run(vs.potrs, sizes, batch, {"source": source, "a": r.operand("c", batch)}, keep, lower=lower)


def solve_triangular(r: Recipe, trans: str, lower: bool, unit_diagonal: bool) -> None:
    sizes, batch, source, keep = _sides(r, square_order("a", r.shapes["a"]), {"a": 2})
    given = {"source": source, "a": r.operand("a", batch)}
    r.run(vs.trsm, sizes, batch, given, keep, trans=trans, lower=lower, unit_diagonal=unit_diagonal)


def solve_tridiagonal(r: Recipe) -> None:
    check_rank("d", r.shapes["d"], 1)
    m, diagonals = r.shapes["d"][-1], {"d": 1, "dl": 1, "du": 1}
    for name in diagonals:
        check_length(name, r.shapes[name], -1, m, "d")
    sizes, batch, source, keep = _sides(r, m, diagonals)
    r.run(vs.gtsv, sizes, batch, {"source": source, **{name: r.operand(name, batch, 1) for name in diagonals}}, keep)


def qr(r: Recipe, mode: str) -> None:
    if mode == "raw":
        r.run(vs.geqrf, *_matrices(r, False), {"a": 2, "tau": 1})
    else:
        r.run(vs.qr, *_matrices(r, False), {"r": 2} if mode == "r" else {"q": 2, "r": 2}, mode=mode)


def eigh(r: Recipe, lower: bool, vectors: bool) -> None:
    r.run(vs.syevd, *_matrices(r, True), {"w": 1, "a": 2} if vectors else {"w": 1}, lower=lower, vectors=vectors)


def svd(r: Recipe, vectors: str | None) -> None:
    r.run(vs.gesvd, *_matrices(r, False), {"u": 2, "s": 1, "vh": 2} if vectors else {"s": 1}, vectors=vectors)


def eig(r: Recipe) -> None:
    r.run(vs.geev, *_matrices(r, True), {"w": 1, "vr": 2})


def tridiagonalize(r: Recipe, lower: bool) -> None:
    r.run(vs.sytrd, *_matrices(r, True), {"a": 2, "d": 1, "e": 1, "tau": 1}, lower=lower)

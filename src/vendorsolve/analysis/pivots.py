"""Chooses the pivots before the values are known, by a sample of them.

A matching puts large entries on the diagonal, and nested dissection orders them. Unless that diagonal dominates, a
trial factorisation of the sample then replaces the pivots that elimination makes small.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._ffi import lib
from ..errors import StructureError
from .lists import Integers, call, inverse
from .ordering import nested_dissection
from .pattern import Entries, extra, graph_of
from .trees import Tree

THRESHOLD = 0.01  # a pivot is at least this share of the largest entry in its column
MOST_TRIED_TERMS = 3e8  # a longer trial would take several times as long as the ordering
COSTS_TO_AN_OCTAVE = 4
SCALING_ROUNDS = 6
HARMLESS_SHIFT = 16  # octaves. Powers of two change no rounding, so they only serve to keep numbers in range


class Pivots(NamedTuple):
    rows: Integers  # of each pivot, in turn
    cols: Integers
    row_shifts: Integers  # the exponents of the powers of two that scale each row of the matrix
    col_shifts: Integers


def _equilibrate(matrix: Any) -> tuple[Integers, Integers]:
    """Brings each row's and column's largest entry near 1, in place, by Ruiz's method. It keeps a symmetry."""
    n, is_used = matrix.shape[0], matrix.data != 0
    lines = np.repeat(np.arange(n), np.diff(matrix.indptr)), matrix.indices
    used, logs, shifts = [each[is_used] for each in lines], np.log2(np.abs(matrix.data[is_used])), np.zeros((2, n))
    for _ in range(SCALING_ROUNDS):
        scaled, peaks = logs + shifts[0][used[0]] + shifts[1][used[1]], np.full((2, n), -np.inf)
        for peak, indices in zip(peaks, used, strict=True):
            np.maximum.at(peak, indices, scaled)
        shifts -= (peaks := np.nan_to_num(peaks, neginf=0)) / 2
        if np.abs(peaks).max() < 1:
            break
    of_rows, of_cols = np.rint(shifts).astype(np.int64)
    for part in (matrix.data.real, matrix.data.imag)[: 1 + np.iscomplexobj(matrix.data)]:
        np.ldexp(part, of_rows[lines[0]] + of_cols[lines[1]], out=part)
    return of_rows, of_cols


def _is_dominant(matrix: Any) -> bool:
    """By rows or by columns. Then no entry grows in elimination, in any order."""
    sizes = abs(matrix)
    doubled = sizes.diagonal() * 2 * (1 + 1e-6)  # a sum that is zero on paper may be just below
    return bool(doubled.all() and any((doubled >= sizes.sum(axis)).all() for axis in (0, 1)))


def _matching(matrix: Any) -> Integers:
    """Each column's row, for a diagonal with about the largest product. A stored zero is the last choice.

    It scales the matrix, in place, so that those entries are near 1 and no other is larger.
    """
    n, logs = matrix.shape[0], np.log2(np.maximum(np.abs(matrix.data), 1e-300))
    starts, indices, costs = (
        x.astype(np.int64) for x in (matrix.indptr, matrix.indices, np.rint(-COSTS_TO_AN_OCTAVE * logs))
    )
    cols, prices, work = (np.empty(length, np.int64) for length in (n, n, 5 * n + 3 * matrix.nnz))
    call(lib.vs_match, n, starts, indices, costs, cols, prices, work)
    for row in np.flatnonzero(cols < 0)[:1]:
        raise StructureError(f"the matrix is structurally singular: whatever its values, row {row} gets no pivot")
    least = np.repeat(np.minimum.reduceat(costs - prices[indices], starts[:-1]), np.diff(starts))
    matrix.data *= np.exp2((prices[indices] + least) / COSTS_TO_AN_OCTAVE)
    return inverse(cols)


def _after_trial(matrix: Any, rows: Integers, cols: Integers, threshold: float) -> tuple[Integers, Integers]:
    """SuperLU keeps each pivot that meets the threshold. A singular sample tells nothing."""
    with suppress(RuntimeError):
        options = {"SymmetricMode": True, "Equil": False}
        found = extra("scipy.sparse.linalg").splu(matrix[rows][:, cols].tocsc(), "NATURAL", threshold, options=options)
        return rows[inverse(found.perm_r)], cols[inverse(found.perm_c)]
    return rows, cols


def choose_pivots(
    entries: Entries, sample: NDArray[Any] | None, is_definite: bool, order: Integers | None, threshold: float | None
) -> Pivots:
    """With a `threshold`, the trial is made however long it takes."""
    n, matrix = entries.n, entries.matrix(sample)
    if not n:
        return Pivots(*np.zeros((4, 0), np.int64))
    matrix.data[~np.isfinite(matrix.data)] = 1
    is_safe, shifts = _is_dominant(matrix), _equilibrate(matrix)
    matched, least = np.arange(n), np.abs(matrix.diagonal()).min()
    if is_definite and not least:
        _matching(matrix)  # for its error
    if not (is_safe or is_definite) and least < THRESHOLD:
        matched = _matching(matrix.copy() if threshold == 1 else matrix)  # the last resort is plain partial pivoting
    graph = graph_of(n, inverse(matched)[entries.rows], entries.cols)
    cols = nested_dissection(graph) if order is None else order
    rows = matched[cols]
    is_in_doubt = sample is not None and not (is_safe or is_definite or _is_dominant(matrix[matched]))
    if is_in_doubt and (threshold or Tree.of(graph.renumbered(cols)).terms(False) <= MOST_TRIED_TERMS):
        rows, cols = _after_trial(matrix, rows, cols, threshold or THRESHOLD)
    return Pivots(rows, cols, *(each - each.clip(-HARMLESS_SHIFT, HARMLESS_SHIFT) for each in shifts))

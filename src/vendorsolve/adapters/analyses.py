"""The analyses that front ends make by themselves: of a pattern that they meet, and of a system that missed."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..analysis.lists import Integers
from ..analysis.result import Analysis, analyse, analysis_of, checked_kind
from ..errors import StructureError
from .conventions import Shape
from .failures import LinAlgError, matrix_at

MOST_PATTERNS, MOST_PATTERN_ENTRIES = 16, 1 << 24  # that are remembered; the last always is
MOST_SPARES = 4  # for each analysis
THRESHOLDS = 0.1, 1.0  # of pivoting: the second makes more fill
SINGULAR, NOT_DEFINITE = "is singular to working precision", "is not positive definite"

# Tries those members of a batch with an analysis, and says which missed. The flag is whether it is the first one's own.
Attempt: TypeAlias = Callable[[Analysis, Integers, bool], NDArray[np.bool_]]

_remembered: list[Analysis] = []  # the latest first
_lock = threading.Lock()


def analysis_for(rows: NDArray[Any], cols: NDArray[Any], sample: Callable[[], Any], kind: str) -> Analysis:
    """That of the first matrix that had this pattern, if it is still remembered."""
    checked_kind(kind)
    found = next((each for each in tuple(_remembered) if each.kind == kind and each.has_pattern(rows, cols)), None)
    try:
        found = found or analyse(rows, cols, sample(), kind=kind)  # type: ignore[arg-type]
    except StructureError as error:
        raise LinAlgError(str(error), (), "is structurally singular") from None
    with _lock:
        latest = [found, *(each for each in _remembered if each is not found)][:MOST_PATTERNS]
        totals = np.cumsum([each.nnz for each in latest])
        _remembered[:] = latest[: int((totals <= MOST_PATTERN_ENTRIES).sum()) or 1]
    return found


def forget_analyses() -> None:
    _remembered.clear()


def failure(member: int, batch: Shape, reason: str) -> LinAlgError:
    index = tuple(map(int, np.unravel_index(member, batch)))
    return LinAlgError(f"{matrix_at(index)} {reason}", index, reason)


def _fresh(analysis: Analysis, sample: NDArray[Any]) -> Iterator[Analysis]:
    is_definite = analysis.structure.is_definite  # then only the scaling can differ
    order = analysis.permutation.astype(np.int64) if is_definite else None
    for threshold in THRESHOLDS[: 1 if is_definite else None]:
        yield analysis_of(analysis.pattern, sample, analysis.kind, order, threshold)


def rescue(
    analysis: Analysis, missed: Integers, values_of: Callable[[int], Any], attempt: Attempt, batch: Shape
) -> None:
    """Tries until no member is left, with the analyses that rescued others, and then with each one's own."""
    spares: deque[Analysis] = analysis.structure.once("spares", lambda: deque(maxlen=MOST_SPARES))
    for spare in tuple(spares):
        missed = missed[attempt(spare, missed, False)] if len(missed) else missed
    is_worth_sharing = True
    while len(missed):
        first, before = int(missed[0]), len(missed)
        if not np.isfinite((sample := values_of(first))[analysis.structure.entries.sources]).all():
            raise failure(first, batch, "is not finite")
        for own in _fresh(analysis, sample):
            tried, others = np.split(missed, [len(missed) if is_worth_sharing else 1])
            missed = np.concatenate([tried[attempt(own, tried, True)], others])
            if first not in missed[:1]:
                break
        else:
            raise failure(first, batch, NOT_DEFINITE if analysis.structure.is_definite else SINGULAR)
        if own is not analysis:
            spares.appendleft(own)
        is_worth_sharing = len(missed) < before - 1

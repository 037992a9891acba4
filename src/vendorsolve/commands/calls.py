"""The report of `vendorsolve run --calls`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce

from ..adapters.journal import Kind, Totals

MOST_SHAPES, MOST_REASONS = 3, 3  # of each operation
WIDTH = 52

Lines = Sequence[tuple[Kind, Totals]]


def _sum(lines: Iterable[tuple[Kind, Totals]]) -> Totals:
    return reduce(Totals.plus, (totals for _, totals in lines), Totals())


def _grouped(lines: Lines, *fields: str) -> list[Lines]:
    """The commonest first."""
    groups = defaultdict(list)
    for line in lines:
        groups[tuple(getattr(line[0], field) for field in fields)].append(line)
    return sorted(groups.values(), key=lambda group: (-_sum(group).calls, group[0][0]))


def _row(title: str, lines: Lines) -> str:
    whole, taken = _sum(lines), _sum(line for line in lines if not line[0].reason).calls
    time = f"{whole.milliseconds:.1f}{'+' * (whole.timed < whole.calls)}" if whole.timed else "-"
    return f"{title:{WIDTH}} {taken:9} {whole.calls - taken:10} {time:>10}"


def _operation(lines: Lines) -> Iterator[str]:
    yield _row(f"{lines[0][0].framework} {lines[0][0].operation}", lines)
    shapes = _grouped(lines, "shapes")
    for group in shapes[:MOST_SHAPES]:
        yield _row(f"  {group[0][0].shapes}", group)
    if rest := shapes[MOST_SHAPES:]:
        yield _row(f"  {len(rest)} more", [line for group in rest for line in group])
    for group in _grouped([line for line in lines if line[0].reason], "reason")[:MOST_REASONS]:
        yield f"  {_sum(group).calls} passed on: {group[0][0].reason}"


def report(processes: Sequence[Mapping[Kind, Totals]]) -> Iterator[str]:
    """The operations that took longest come first."""
    lines = [line for process in processes for line in process.items() if line[0].operation]
    if lines:
        title = f"vendorsolve, in {len(processes)} process{'es' * (len(processes) > 1)}"
        yield f"{title:{WIDTH}} {'taken':>9} {'passed on':>10} {'ms':>10}"
    for group in sorted(_grouped(lines, "framework", "operation"), key=lambda group: -_sum(group).milliseconds):
        yield from _operation(group)
    frameworks = " or ".join(sorted({kind.framework for process in processes for kind in process}))
    if not frameworks:
        yield "vendorsolve took nothing: no process imported PyTorch, JAX or CuPy."
    elif not lines:
        yield f"vendorsolve took nothing: no solver of {frameworks} ran on the devices that --devices names."
    elif all(kind.reason for kind, _ in lines):
        yield "vendorsolve took nothing: every call was passed on."

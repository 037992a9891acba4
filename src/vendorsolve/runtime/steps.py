"""Steps as data: what a plan is made of, and how it reads as text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, Self, TypeAlias

from .._ffi import lib
from .routines import Family, Routine
from .varying import RunTimeSize, ShiftedDown, Varying

NO_STRIDES: tuple[int, ...] = (0,) * lib.VS_VARIABLES
INDEX_NAMES = ("strand", "i", "j", "k", "l", "p", "q", "batch")
BATCH: int = lib.VS_VARIABLE_BATCH  # the variable that holds the run's batch count


class StrandScratch:
    """The workspace that each strand of a repeat has to itself. Its size is known once the group is whole."""

    stride = 0


class Address(NamedTuple):
    """`base + offset + i * strides[1] + j * strides[2] ...`, in bytes, with one index for each nested repeat."""

    base: int
    label: str
    offset: int = 0
    strides: tuple[int, ...] = NO_STRIDES
    strand_scratch: StrandScratch | None = None

    def moved(self, offset: int) -> "Address":
        if not isinstance(offset, Varying):
            return Address(self.base, self.label, self.offset + offset, self.strides, self.strand_scratch)
        strides = list(self.strides)
        for term in offset.terms:
            strides[term.depth] += term.step
        return Address(self.base, self.label, self.offset + offset.first, tuple(strides), self.strand_scratch)

    def stepping(self, depth: int, stride: int) -> "Address":
        """This address, advancing by `stride` with the index of the repeat at `depth`."""
        strides = (*self.strides[:depth], self.strides[depth] + stride, *self.strides[depth + 1 :])
        return Address(self.base, self.label, self.offset, strides, self.strand_scratch)

    @property
    def all_strides(self) -> tuple[int, ...]:
        return (self.strand_scratch.stride, *self.strides[1:]) if self.strand_scratch else self.strides

    def __str__(self) -> str:
        pairs = zip(INDEX_NAMES, self.all_strides, strict=True)
        terms = [f"+{index}" if stride == 1 else f"{stride:+}*{index}" for index, stride in pairs if stride]
        return "".join([self.label, f"{self.offset:+}" if self.offset else "", *terms]).removeprefix("+")


class Load(NamedTuple):
    """The value at a host address, read when the step runs."""

    address: Address
    size: int = 8

    def __str__(self) -> str:
        return f"*({self.address})"


class Loaded(RunTimeSize):
    """A size that is read from the host when the step runs. The step is skipped where it is 0."""

    least = 1
    load: Load

    def __new__(cls, most: int, load: Load) -> Self:
        self = super().__new__(cls, most)
        self.load = load
        return self


class Constant(NamedTuple):
    """The host address of bytes that the plan keeps."""

    data: bytes
    label: str

    def __str__(self) -> str:
        return f"&{self.label}"


class Deferred:
    """An address that is costly to get, such as a kernel's, and so is got only for the algorithm that is chosen."""

    def __init__(self, resolve: Callable[[], int], label: str, origin: Any) -> None:
        self.resolve, self.label, self.origin = resolve, label, origin

    def __str__(self) -> str:
        return f"{self.label} of {self.origin}"


ZERO = Address(lib.VS_BASE_ZERO, "")  # moved by a `Varying`, it is that number
STREAM = Address(lib.VS_BASE_STREAM, "stream")
PACK = Address(lib.VS_BASE_PACK, "&pack")
PACK_LIST = Address(lib.VS_BASE_PACK_LIST, "&&pack")

Argument: TypeAlias = int | float | str | Address | Load | Constant | Deferred | None
Pack: TypeAlias = Mapping[str, Argument | list[Argument]]  # a structure of 64-bit words; a list is a nested one


def buffer_address(position: int, name: str) -> Address:
    return Address(lib.VS_BASE_BUFFER + position, name)


@dataclass(slots=True)
class Call:
    family: Family
    routine: Routine
    function: int
    arguments: Sequence[Argument]  # in the routine's order
    pack: Pack = field(default_factory=dict)
    result: Address | None = None  # the host int32 that takes what the routine returns; a status is then no error
    may_wait: bool = False  # whether it makes the host wait at these sizes, though it does not at all sizes
    is_exclusive: bool = False  # whether it must not overlap another such call, on any thread


@dataclass(slots=True)
class Repeat:
    body: list["Step"]
    count: int
    depth: int
    strands: int = 1
    threaded: bool = False
    urgent: bool = False  # whether the first strand's launches go before the others' that are waiting
    handles: int = 0  # the kinds that each strand needs, as bits


@dataclass(slots=True)
class UnlessZero:
    body: list["Step"]
    values: tuple[Load | int, ...]


Step: TypeAlias = Call | Repeat | UnlessZero


def walk(steps: Sequence[Step]) -> list[Step]:
    every = []
    for step in steps:
        every.append(step)
        if not isinstance(step, Call):
            every += walk(step.body)
    return every


def explain(steps: Sequence[Step], indent: str = "") -> Iterator[str]:
    for step in steps:
        yield indent + _heading(step)
        if not isinstance(step, Call):
            yield from explain(step.body, indent + "  ")


def _heading(step: Step) -> str:
    if isinstance(step, UnlessZero):
        return f"unless {' and '.join(f'{_shown(value)} is 0' for value in step.values)}:"
    if isinstance(step, Repeat):
        spread = f", on up to {step.strands} {'threads' if step.threaded else 'streams'}" if step.strands > 1 else ""
        return f"for {INDEX_NAMES[step.depth]} < {_shown(step.count)}{spread}:"
    own = {name: value for (name, _, _), value in zip(step.routine.parameters, step.arguments, strict=True)}
    text = f"{step.routine.symbol}({_listed(own)})" + (f" with pack ({_listed(step.pack)})" if step.pack else "")
    return f"*({step.result}) = {text}" if step.result else text


def _listed(values: Pack) -> str:
    return ", ".join(f"{name}={_shown(value)}" for name, value in values.items())


def _shown(value: Argument | list[Argument]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, Varying):
        return str(ZERO.moved(value))
    if isinstance(value, ShiftedDown):
        return f"({_shown(value.varying)})>>{value.shift}"
    if isinstance(value, Loaded):
        return str(value.load)
    return value.name if isinstance(value, Enum) else str(value)

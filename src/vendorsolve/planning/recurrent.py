"""Recurrent networks as problems, and where their weights lie."""

from dataclasses import dataclass
from typing import NamedTuple

from ..runtime.dtypes import DType
from ..runtime.steps import Address
from .problems import Problem

GATES = {"lstm": ("input", "forget", "cell", "output"), "gru": ("reset", "update", "new"), "tanh": ("",), "relu": ("",)}


class Network(NamedTuple):
    dtype: DType
    cell: str
    input_size: int
    hidden_size: int
    proj_size: int  # 0 for none
    num_layers: int
    directions: int
    bias: bool
    batch: int
    max_length: int
    batch_first: bool
    dropout: float
    tf32: bool

    @property
    def state_size(self) -> int:
        return self.proj_size or self.hidden_size


class Weight(NamedTuple):
    """One gate's matrix, which is row-major, or its bias. `name` is that of PyTorch's parameter for all the gates."""

    name: str
    layer: int
    reverse: bool
    gate: str
    offset: int  # in elements
    shape: tuple[int, ...]


class WeightLayout(NamedTuple):
    """Where each `Weight` lies in a network's one buffer of weights."""

    dtype: DType
    size: int  # in elements
    weights: tuple[Weight, ...]  # the gates of one name are in PyTorch's order

    @property
    def nbytes(self) -> int:
        """Of the whole buffer."""
        return self.size * self.dtype.itemsize


def torch_name(kind: str, inputs: str, layer: int, direction: int) -> str:
    return f"{kind}_{inputs}_l{layer}{'_reverse' * direction}"


class Footprint(NamedTuple):
    """What the library says that a network needs."""

    layout: WeightLayout
    reserve_bytes: int
    dropout_state_bytes: int


@dataclass(kw_only=True, eq=False, repr=False)
class Rnn(Problem):
    """`part` is the plan's name, and `at` its buffers; those that it does not use are None."""

    network: Network
    part: str
    at: dict[str, Address | None]
    seed: int
    accumulate: bool

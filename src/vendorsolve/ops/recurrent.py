"""Recurrent networks."""

from __future__ import annotations

import ctypes
from functools import partial
from math import prod
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from ..errors import ArgumentError, UnsupportedError
from ..planning.device import Device
from ..planning.recurrent import GATES, Footprint, Network, Rnn, WeightLayout
from ..runtime.buffers import Buffer
from ..runtime.dtypes import ALL_NAMES, BYTE, FLOAT32, INT32, DType, checked_dtype
from ..runtime.plan import Plan
from ..runtime.steps import buffer_address
from ..verify.recurrent import judge_lstm, sample_lstm
from ..verify.samples import Sampler
from ..verify.staging import outputs_of
from .arguments import algorithm_name, checked_device, choice, flag, integer, real
from .operands import Operand
from .operation import Operation, Request
from .planning import planner, plans_several
from .weights import pack_weights

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

DTYPES = {dtype: name for dtype, name in ALL_NAMES.items() if "float" in name}
SPACE_ALIGNMENT = 16  # of the weights, the reserve and the dropout state
STATES = ("hx", "cx", "hy", "cy")

# Each plan's buffers in call order: those that it reads | those that it reads and writes | those that it only writes.
PARTS = {
    "forward": "lengths x hx cx weights | | y hy cy",
    "forward_training": "lengths x hx cx weights | dropout_state | y hy cy reserve",
    "backward": "lengths x hx cx weights y dy dhy dcy | dropout_state reserve | dx dhx dcx dweights",
    "seed_dropout": "| | dropout_state",
}


class RnnPlans(NamedTuple):
    """What `rnn` returns. docs/rnn.md lists each plan's buffers."""

    forward: Plan
    forward_training: Plan
    backward: Plan
    seed_dropout: Plan
    weight_layout: WeightLayout
    reserve_bytes: int
    dropout_state_bytes: int


def _network(
    dtype: Any, cell: Any, input_size: Any, hidden_size: Any, proj_size: Any, num_layers: Any, bidirectional: Any,
    bias: Any, batch: Any, max_length: Any, batch_first: Any, dropout: Any, tf32: Any,
) -> Network:  # fmt: skip
    cell, hidden_size = choice("cell", cell, tuple(GATES)), integer("hidden_size", hidden_size, 1)
    most, why = (hidden_size - 1, ", one less than hidden_size") if cell == "lstm" else (0, ' unless cell is "lstm"')
    dropout = real("dropout", dropout, 1 - 2**-25, "at least 0 and below 1")  # also once it is a float32
    if not integer("max_length", max_length):
        raise UnsupportedError("max_length is 0; the libraries take sequences of at least 1 step")
    return Network(
        checked_dtype(dtype, "dtype", DTYPES), cell, integer("input_size", input_size, 1), hidden_size,
        integer("proj_size", proj_size, most=most, why=why), integer("num_layers", num_layers, 1),
        1 + flag("bidirectional", bidirectional), flag("bias", bias), integer("batch", batch), int(max_length),
        flag("batch_first", batch_first), dropout, flag("tf32", tf32),
    )  # fmt: skip


def _operand(name: str, access: Any, net: Network, footprint: Footprint) -> Operand:
    if name == "lengths":
        return Operand(name, (net.batch,), access, INT32)
    spaces = {"reserve": footprint.reserve_bytes, "dropout_state": footprint.dropout_state_bytes}
    if name in spaces:
        return Operand(name, (spaces[name],), access if spaces[name] else "unused", BYTE, SPACE_ALIGNMENT)
    kind = name.removeprefix("d")  # a gradient has the shape of what it is the gradient of
    if kind == "weights":
        return Operand(name, (footprint.layout.size,), access, alignment=SPACE_ALIGNMENT)
    if kind in STATES:
        shape = net.num_layers * net.directions, net.batch, net.state_size if kind[0] == "h" else net.hidden_size
        return Operand(name, shape, "unused" if kind[0] == "c" and net.cell != "lstm" else access)
    outer, inner = (net.batch, net.max_length) if net.batch_first else (net.max_length, net.batch)
    return Operand(name, (outer, inner, net.input_size if kind == "x" else net.directions * net.state_size), access)


def _part_operands(dtype: DType, part: str, net: Network, footprint: Footprint, accumulate: bool) -> list[Operand]:
    return [
        _operand(name, "readwrite" if name == "dweights" and accumulate else access, net, footprint)
        for names, access in zip(PARTS[part].split("|"), ("read", "readwrite", "write"), strict=True)
        for name in names.split()
    ]


def _buffer(operand: Operand, dtype: DType) -> Buffer:
    """Every one is packed and row-major."""
    name, shape, dtype = operand.name, operand.shape, operand.dtype or dtype
    strides = tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))
    alignment, is_optional = max(dtype.itemsize, operand.alignment), name.removeprefix("d") in (*STATES, "lengths")
    return Buffer(name, dtype, shape, strides, alignment, operand.access, is_optional, on_host=name == "lengths")


class NetworkOperation(Operation):
    """Its planner returns several plans, and its weights lie where the device's library wants them."""

    def example(self, order: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {"cell": "lstm", "input_size": order, "hidden_size": order, "batch": 3, "max_length": 6}

    def trial(self, device: Device, order: int, batch: int) -> tuple[Plan, float]:
        options = self.example(order)[1] | {"batch": batch}
        net, values = self.planner(device, FLOAT32, **options), self.sample(Sampler(FLOAT32, batch), **options)
        weights = pack_weights(net.weight_layout, {name: array for name, array in values.items() if name != "x"})
        outputs = outputs_of(device, net.forward, {"x": values["x"], "weights": weights})
        return net.forward, self.judge(values, outputs)


RNN = NetworkOperation(
    name="rnn",
    computes="an LSTM, a GRU or a plain RNN",
    sizes=(),
    dtypes=DTYPES,
    operands=_part_operands,
    problem=Rnn,
    sample=sample_lstm,
    judge=judge_lstm,
    is_optional=True,
)


def _refuse_lengths(net: Network, addresses: dict[str, int]) -> None:
    if not addresses.get("lengths"):
        return
    lengths = np.frombuffer(ctypes.string_at(addresses["lengths"], net.batch * INT32.itemsize), INT32)
    for position in np.flatnonzero((lengths < 0) | (lengths > net.max_length)):
        raise ArgumentError(
            f"lengths[{position}] is {lengths[position]}; it must be from 1 to max_length, {net.max_length}"
        )
    for position in np.flatnonzero(lengths == 0):
        raise UnsupportedError(f"lengths[{position}] is 0; the libraries take sequences of at least 1 step")


@planner(RNN)
def rnn_part(
    device: Device,
    dtype: Any,
    part: str,
    *,
    seed: Any,
    accumulate: Any,
    algorithm: Any,
    capturable: Any,
    **network: Any,
) -> Request:
    """One of `rnn`'s plans. Pickles name this planner."""
    device = checked_device(device)
    net = _network(dtype, **network)
    seed, accumulate = integer("seed", seed, most=2**64 - 1), flag("accumulate", accumulate)
    algorithm = algorithm_name(algorithm)
    operands = RNN.operands(net.dtype, part, net, device.footprint(net), accumulate)
    buffers = tuple(_buffer(operand, net.dtype) for operand in operands)
    at = {
        b.name: None if b.access == "unused" else buffer_address(position, b.name) for position, b in enumerate(buffers)
    }
    problem = Rnn(network=net, part=part, at=at, seed=seed, accumulate=accumulate)
    return Request(
        RNN, device, problem, buffers, algorithm, flag("capturable", capturable), lambda at: _refuse_lengths(net, at)
    )


def rnn(
    device: Device,
    dtype: DTypeLike,
    *,
    cell: Literal["lstm", "gru", "tanh", "relu"],
    input_size: int,
    hidden_size: int,
    batch: int,
    max_length: int,
    num_layers: int = 1,
    proj_size: int = 0,
    bidirectional: bool = False,
    bias: bool = True,
    batch_first: bool = False,
    dropout: float = 0.0,
    seed: int = 0,
    tf32: bool = False,
    accumulate: bool = False,
    algorithm: str | None = None,
    capturable: bool = False,
) -> RnnPlans:
    """Plan a recurrent network, with the equations and the option names of `torch.nn.LSTM`, `GRU` and `RNN`.

    `x` and `y` are (max_length, batch, features), or (batch, max_length, features) if `batch_first`. `lengths` is an
    int32 array on the host, or None if all are `max_length`; past its length a sequence's `y` and `dx` are zero.
    Any state or its gradient may be None: it then reads as zero, or is not written. `backward` overwrites
    `dweights`, or adds to it if `accumulate`. `dropout` acts between layers in training, from a state that
    `seed_dropout` fills from `seed` and each `forward_training` advances. `algorithm` is that of `forward`.
    """
    network: dict[str, Any] = {
        "cell": cell, "input_size": input_size, "hidden_size": hidden_size, "batch": batch, "max_length": max_length,
        "num_layers": num_layers, "proj_size": proj_size, "bidirectional": bidirectional, "bias": bias,
        "batch_first": batch_first, "dropout": dropout, "tf32": tf32,
    }  # fmt: skip
    plan = partial(rnn_part, device, dtype, **network, seed=seed, accumulate=accumulate, capturable=capturable)
    forward, training, backward, seeding = (
        plan(part=part, algorithm=algorithm if part == "forward" else None) for part in PARTS
    )
    return RnnPlans(forward, training, backward, seeding, *device.footprint(_network(dtype, **network)))


plans_several(RNN, rnn, part="forward")

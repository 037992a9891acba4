"""What cuDNN's and MIOpen's recurrent networks have in common: descriptors that follow a run's arguments."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager

from ...planning.algorithm import require
from ...planning.recurrent import GATES, Network, Rnn
from ...raw import host
from ...runtime.routines import INT_MAX, Dispatcher
from ...runtime.steps import Address, Argument, Constant, Load
from .calls import VendorRecorder

# Planning asks about each layer, and describes each sequence; more would take it seconds.
MOST_LAYERS, MOST_SEQUENCES = 256, 1 << 20


@contextmanager
def when_changed(steps: VendorRecorder, take: Dispatcher, memo: Address, **arguments: Argument) -> Iterator[None]:
    """The steps added inside run only if the frame has not yet seen these arguments."""
    changed = steps.host_scratch(4)
    steps.call(take, memo=memo, **arguments).result = changed
    with steps.unless_zero(Load(changed, 4)):
        yield
        steps.call(host.settle, memo=memo)


@contextmanager
def new_lengths(p: Rnn, steps: VendorRecorder, kinds: Address) -> Iterator[Address]:
    """Yields the checked lengths, to steps that run when they change.

    `kinds` gets two int32: whether all lengths are the longest, and whether not.
    """
    net, memo = p.network, steps.host_scratch(8 + 4 * p.network.batch)
    given = {"lengths": p.at["lengths"], "count": net.batch, "longest": net.max_length, "kinds": kinds}
    with when_changed(steps, host.take_lengths, memo, **given):
        yield memo.moved(8)


def packed_shape(*shape: int) -> tuple[Constant, Constant]:
    """A row-major tensor's sizes and strides, as arrays of int."""
    strides = [1]
    for length in reversed(shape[1:]):
        strides.insert(0, strides[0] * length)
    sizes, steps = (Constant(struct.pack(f"{len(shape)}i", *each), str(tuple(each))) for each in (shape, strides))
    return sizes, steps


def state_shape(net: Network, width: int) -> tuple[Constant, Constant]:
    return packed_shape(net.num_layers * net.directions, net.batch, width)


def sequence_widths(net: Network) -> dict[str, int]:
    return {"xDesc": net.input_size, "yDesc": net.directions * net.state_size}


def require_countable_tensors(net: Network, library: str) -> None:
    for name, size, most in (("num_layers", net.num_layers, MOST_LAYERS), ("batch", net.batch, MOST_SEQUENCES)):
        require(size <= most, f"{name} is {size}; a network takes at most {most}")
    widest = max(net.input_size, len(GATES[net.cell]) * net.hidden_size * net.directions)
    elements = widest * max(net.batch * max(net.max_length, net.num_layers), net.hidden_size, net.num_layers)
    require(elements <= INT_MAX, f"a tensor has {elements} elements; {library} takes at most {INT_MAX}")


def clear_gradient(p: Rnn, steps: VendorRecorder) -> None:
    if (gradient := p.at.get("dweights")) and not p.accumulate:
        steps.clear(gradient, steps.device.footprint(p.network).layout.nbytes)

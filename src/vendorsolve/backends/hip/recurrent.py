"""Recurrent networks, by MIOpen."""

from contextlib import ExitStack
from functools import lru_cache
from itertools import product

import numpy as np

from ...algorithms.composite.sparse import blend
from ...planning.algorithm import Algorithm, require
from ...planning.recurrent import GATES, Footprint, Network, Rnn, Weight, WeightLayout, torch_name
from ...planning.views import View
from ...raw import miopen
from ...runtime.dtypes import FLOAT16, FLOAT32, name_of
from ...runtime.routines import Dispatcher, parameter_names
from ...runtime.steps import Address, Argument, Constant
from ..gpu.descriptors import Settings, made, sizes_from
from ..gpu.device import GpuDevice
from ..gpu.recurrent import (
    clear_gradient,
    new_lengths,
    packed_shape,
    require_countable_tensors,
    sequence_widths,
    state_shape,
)
from .recorder import HipRecorder

MOST_ROWS = 65536  # batch × steps
TYPES = {FLOAT32: miopen.miopenFloat, FLOAT16: miopen.miopenHalf}
CELLS = {"lstm": miopen.miopenLSTM, "gru": miopen.miopenGRU, "tanh": miopen.miopenRNNTANH, "relu": miopen.miopenRNNRELU}
MIOPENS_GATES = GATES | {"lstm": ("input", "forget", "output", "cell"), "gru": ("update", "reset", "new")}
SEQUENCES = Settings(miopen.create_rnn_data, miopen.destroy_rnn_data)
TENSOR = Settings(miopen.create_tensor, miopen.destroy_tensor)


def require_supported(net: Network) -> None:
    require(net.dtype in TYPES, f"dtype is {name_of(net.dtype)}; MIOpen's networks take float32 or float16")
    require(not net.proj_size, f"proj_size is {net.proj_size}; MIOpen has no projection")
    repeats_masks = net.dropout and net.num_layers > 1
    require(
        not repeats_masks, f"dropout is {net.dropout}; MIOpen never advances its state, so every mask would be the same"
    )
    rows = net.batch * net.max_length
    require(rows <= MOST_ROWS, f"batch * max_length is {rows}; MIOpen takes at most {MOST_ROWS}")
    require_countable_tensors(net, "MIOpen")


def network(net: Network) -> Settings:
    fields = {
        "hsize": net.hidden_size,
        "nlayers": net.num_layers,
        "inMode": miopen.miopenRNNlinear,
        "direction": miopen.miopenRNNbidirection if net.directions == 2 else miopen.miopenRNNunidirection,
        "rnnMode": CELLS[net.cell],
        "biasMode": miopen.miopenRNNwithBias if net.bias else miopen.miopenRNNNoBias,
        "algo": miopen.miopenRNNdefault,
        "dataType": TYPES[net.dtype],
    }
    return Settings(miopen.create_rnn, miopen.destroy_rnn, values=((miopen.set_rnn, fields),))


def tensor(net: Network, sizes: Constant, strides: Constant) -> Settings:
    shape: dict[str, Argument] = {"nbDims": len(sizes.data) // 4, "dimsA": sizes, "stridesA": strides}
    return TENSOR._replace(values=((miopen.set_tensor, shape | {"dataType": TYPES[net.dtype]}),))


def sequence_fields(net: Network, width: int) -> dict[str, Argument]:
    layout = miopen.miopenRNNDataBatchMajorPadded if net.batch_first else miopen.miopenRNNDataSeqMajorPadded
    sizes = {"maxSequenceLen": net.max_length, "batchSize": net.batch, "vectorSize": width}
    return {"dataType": TYPES[net.dtype], "layout": layout, **sizes, "paddingMarker": None}


@lru_cache(maxsize=64)
def temporary_bytes(device: GpuDevice, net: Network, mode: int) -> list[int]:
    """The workspace and the reserve. MIOpen counts every sequence as being of full length."""
    if not net.batch:
        return [0, 0]
    with device.borrow("miopen", None) as handle, made(device, network(net)) as rnn, made(device, SEQUENCES) as x:
        lengths = np.full(net.batch, net.max_length, np.int32)
        device.call(
            miopen.set_rnn_data, seqTensorDesc=x, **sequence_fields(net, net.input_size), sequenceLenArray=lengths
        )
        question = {"handle": handle, "rnnDesc": rnn, "xDesc": x, "fwdMode": mode}
        return sizes_from(device, miopen.get_temp_space_sizes, "workSpaceSize", "reserveSpaceSize", **question)


@lru_cache(maxsize=64)
def footprint(device: GpuDevice, net: Network) -> Footprint:
    require_supported(net)
    gates, weights = MIOPENS_GATES[net.cell], []
    with ExitStack() as stack:
        handle = stack.enter_context(device.borrow("miopen", None))
        rnn, x, spare = (
            stack.enter_context(made(device, settings))
            for settings in (network(net), tensor(net, *packed_shape(1, net.input_size)), TENSOR)
        )
        [size] = sizes_from(
            device,
            miopen.get_weight_space_size,
            "numBytes",
            handle=handle,
            rnnDesc=rnn,
            xDesc=x,
            dtype=TYPES[net.dtype],
        )
        for layer, direction, inputs, gate in product(
            range(net.num_layers), range(net.directions), ("ih", "hh"), GATES[net.cell]
        ):
            place = {"rnnDesc": rnn, "layer": layer * net.directions + direction, "xDesc": x}
            number = gates.index(gate) + len(gates) * (inputs == "hh")
            below = net.directions * net.hidden_size if layer else net.input_size
            [offset] = sizes_from(
                device, miopen.get_matrix_offset, "layerParamOffset", **place, paramID=number, paramDesc=spare
            )
            found = [("weight", offset, [net.hidden_size, below if inputs == "ih" else net.hidden_size])]
            if net.bias:
                [offset] = sizes_from(
                    device, miopen.get_bias_offset, "layerBiasOffset", **place, biasID=number, biasDesc=spare
                )
                found.append(("bias", offset, [net.hidden_size]))
            weights += [
                Weight(torch_name(kind, inputs, layer, direction), layer, bool(direction), gate, offset, tuple(shape))
                for kind, offset, shape in found
            ]
    layout = WeightLayout(net.dtype, size // net.dtype.itemsize, tuple(weights))
    return Footprint(layout, temporary_bytes(device, net, miopen.miopenRNNTraining)[1], 0)


def shared_arguments(p: Rnn, steps: HipRecorder) -> dict[str, Argument]:
    net, widths = p.network, sequence_widths(p.network)
    sequences = {name: steps.slot(SEQUENCES) for name in widths}
    with new_lengths(p, steps, steps.host_scratch(8)) as lengths:
        for name, width in widths.items():
            fields = sequence_fields(net, width)
            steps.call(miopen.set_rnn_data, seqTensorDesc=sequences[name], **fields, sequenceLenArray=lengths)
    mode = miopen.miopenRNNInference if p.part == "forward" else miopen.miopenRNNTraining
    needs, (work, _) = footprint(steps.device, net), temporary_bytes(steps.device, net, mode)
    states = steps.slot(tensor(net, *state_shape(net, net.hidden_size)))
    return {
        **p.at,
        **sequences,
        "handle": steps.handle_of("miopen"),
        "rnnDesc": steps.slot(network(net)),
        "fwdMode": mode,
        "hDesc": states,
        "cDesc": states,
        "w": p.at["weights"],
        "weightSpaceSize": needs.layout.nbytes,
        "workSpace": steps.scratch(work),
        "workSpaceNumBytes": work,
        # MIOpen 3.2 insists on a reserve for inference too.
        "reserveSpace": p.at.get("reserve") or steps.scratch(needs.reserve_bytes),
        "reserveSpaceNumBytes": needs.reserve_bytes,
    }


def standard(p: Rnn, steps: HipRecorder) -> None:
    net = p.network
    if p.part == "seed_dropout" or not net.batch:
        return clear_gradient(p, steps)
    arguments = shared_arguments(p, steps)

    def run(routine: Dispatcher, **more: Address) -> None:
        steps.call(routine, **{name: (arguments | more)[name] for name in parameter_names(routine)})

    # MIOpen does not say what it leaves past a sequence's end.
    written, width = ("dx", "xDesc") if p.part == "backward" else ("y", "yDesc")
    if padded := p.at[written]:
        steps.clear(padded, net.batch * net.max_length * sequence_widths(net)[width] * net.dtype.itemsize)
    if not (total := p.at.get("dweights")):
        return run(miopen.forward)
    run(miopen.backward_data)
    # MIOpen 3.2 overwrites the gradient, though its manual does not say so. From zeros, either way is right.
    sums = View.packed(total, net.dtype, 1, footprint(steps.device, net).layout.size)
    gradient = steps.like(sums) if p.accumulate else sums
    steps.clear(gradient.address, gradient.matrix_bytes)
    run(miopen.backward_weights, dw=gradient.address)
    if p.accumulate:
        blend(steps, sums, gradient, beta=1)


ALGORITHMS = {"rnn": (Algorithm("standard", standard),)}

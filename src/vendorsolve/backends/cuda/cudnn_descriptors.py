"""What cuDNN's descriptors hold for a network, and what it says that the network needs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from itertools import product

import numpy as np

from ...errors import UnsupportedError, VendorError
from ...planning.algorithm import require
from ...planning.recurrent import GATES, Footprint, Network, Weight, WeightLayout, torch_name
from ...raw import cudnn
from ...runtime.dtypes import ALL_NAMES
from ..gpu.calls import UNSET
from ..gpu.descriptors import Settings, made, sizes_from
from ..gpu.device import GpuDevice
from ..gpu.recurrent import require_countable_tensors

MOST_STEPS = 65535
PROJECTION = 8  # its number among an LSTM's linear layers

RNN = Settings(cudnn.create_rnn, cudnn.destroy_rnn)
DROPOUT = Settings(cudnn.create_dropout, cudnn.destroy_dropout)
SEQUENCES = Settings(cudnn.create_rnn_data, cudnn.destroy_rnn_data)
TENSOR = Settings(cudnn.create_tensor, cudnn.destroy_tensor)
NO_DROPOUT = {"dropout": 0.0, "states": None, "stateSizeInBytes": 0, "seed": 0}
CELLS = {"lstm": cudnn.CUDNN_LSTM, "gru": cudnn.CUDNN_GRU, "tanh": cudnn.CUDNN_RNN_TANH, "relu": cudnn.CUDNN_RNN_RELU}
TYPES = {  # how it is stored, and how it is summed
    "float32": (cudnn.CUDNN_DATA_FLOAT, cudnn.CUDNN_DATA_FLOAT),
    "float64": (cudnn.CUDNN_DATA_DOUBLE, cudnn.CUDNN_DATA_DOUBLE),
    "float16": (cudnn.CUDNN_DATA_HALF, cudnn.CUDNN_DATA_FLOAT),
    "bfloat16": (cudnn.CUDNN_DATA_BFLOAT16, cudnn.CUDNN_DATA_FLOAT),
}


def rnn_fields(net: Network, algo: int) -> dict[str, int]:
    stored, summed = TYPES[ALL_NAMES[net.dtype]]
    # cuDNN's default rounds float32 to TF32.
    exact = cudnn.CUDNN_FMA_MATH if net.dtype.itemsize == 4 and not net.tf32 else cudnn.CUDNN_DEFAULT_MATH
    return {
        "algo": algo,
        "cellMode": CELLS[net.cell],
        "biasMode": cudnn.CUDNN_RNN_DOUBLE_BIAS if net.bias else cudnn.CUDNN_RNN_NO_BIAS,
        "dirMode": cudnn.CUDNN_BIDIRECTIONAL if net.directions == 2 else cudnn.CUDNN_UNIDIRECTIONAL,
        "inputMode": cudnn.CUDNN_LINEAR_INPUT,
        "dataType": stored,
        "mathPrec": summed,
        "mathType": cudnn.CUDNN_TENSOR_OP_MATH if net.dtype.itemsize == 2 else exact,
        "inputSize": net.input_size,
        "hiddenSize": net.hidden_size,
        "projSize": net.state_size,
        "numLayers": net.num_layers,
        "auxFlags": cudnn.CUDNN_RNN_PADDED_IO_ENABLED,
    }


def sequence_fields(net: Network, width: int) -> dict[str, int]:
    by_batch, by_time = cudnn.CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED, cudnn.CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED
    sizes = {"maxSeqLength": net.max_length, "batchSize": net.batch, "vectorSize": width}
    return {"dataType": TYPES[ALL_NAMES[net.dtype]][0], "layout": by_batch if net.batch_first else by_time, **sizes}


@contextmanager
def asking(device: GpuDevice, net: Network, algo: int) -> Iterator[dict[str, int]]:
    """The handle and the descriptor that every query takes."""
    require(net.max_length <= MOST_STEPS, f"max_length is {net.max_length}; cuDNN takes at most {MOST_STEPS}")
    require_countable_tensors(net, "cuDNN")
    with device.borrow("cudnn", None) as handle, made(device, DROPOUT) as dropout, made(device, RNN) as rnn:
        try:
            if net.dropout:  # its masks take room in the reserve
                state = {"states": UNSET, "stateSizeInBytes": dropout_state_bytes(device, handle), "seed": 0}
                device.call(cudnn.restore_dropout, dropoutDesc=dropout, handle=handle, dropout=net.dropout, **state)
            else:
                device.call(cudnn.set_dropout, dropoutDesc=dropout, handle=handle, **NO_DROPOUT)
            device.call(cudnn.set_rnn, rnnDesc=rnn, **rnn_fields(net, algo), dropoutDesc=dropout)
            yield {"handle": handle, "rnnDesc": rnn}
        except VendorError as error:
            if "NOT_SUPPORTED" in error.status or "BAD_PARAM" in error.status:
                raise UnsupportedError(f"this cuDNN does not take the network: {error}") from error
            raise


def dropout_state_bytes(device: GpuDevice, handle: int) -> int:
    return sizes_from(device, cudnn.get_dropout_states_size, "sizeInBytes", handle=handle)[0]


@lru_cache(maxsize=64)
def temporary_bytes(device: GpuDevice, net: Network, algo: int, mode: int) -> tuple[int, int]:
    """The workspace and the reserve that suffice for any lengths. Ragged and unsorted ones may need the most."""
    if not net.batch:
        return 0, 0
    batches = np.full((3, net.batch), net.max_length, np.int32)
    batches[1, 0] = batches[2, -1] = max(net.max_length - 1, 1)
    needs = []
    with asking(device, net, algo) as question, made(device, SEQUENCES) as x:
        for lengths in batches if algo == cudnn.CUDNN_RNN_ALGO_STANDARD else batches[:1]:
            fields = sequence_fields(net, net.input_size)
            device.call(cudnn.set_rnn_data, rnnDataDesc=x, **fields, seqLengthArray=lengths, paddingFill=None)
            names = "workSpaceSize", "reserveSpaceSize"
            needs.append(sizes_from(device, cudnn.get_temp_space_sizes, *names, **question, fwdMode=mode, xDesc=x))
    return max(work for work, _ in needs), max(reserve for _, reserve in needs)


def linear_layers(net: Network) -> list[tuple[int, str, str]]:
    """cuDNN's number for each, PyTorch's name for its inputs, and its gate. Both order the gates alike."""
    layers = [(number, *pair) for number, pair in enumerate(product(("ih", "hh"), GATES[net.cell]))]
    return layers + ([(PROJECTION, "hr", "")] if net.proj_size else [])


def shape_of(device: GpuDevice, tensor: int) -> tuple[int, ...]:
    dims, strides, count, kind = (np.zeros(length, np.int32) for length in (3, 3, 1, 1))
    device.call(
        cudnn.get_tensor, tensorDesc=tensor, nbDimsRequested=3, dataType=kind, nbDims=count, dimA=dims, strideA=strides
    )
    return tuple(dims.tolist())


@lru_cache(maxsize=64)
def footprint(device: GpuDevice, net: Network) -> Footprint:
    algo, weights = cudnn.CUDNN_RNN_ALGO_STANDARD, []
    with ExitStack() as stack:
        question = stack.enter_context(asking(device, net, algo))
        tensors = {name: stack.enter_context(made(device, TENSOR)) for name in ("mDesc", "bDesc")}
        [size] = sizes_from(device, cudnn.get_weight_space_size, "weightSpaceSize", **question)
        states = dropout_state_bytes(device, question["handle"]) if net.dropout else 0
        for layer, direction, (number, inputs, gate) in product(
            range(net.num_layers), range(net.directions), linear_layers(net)
        ):
            addresses = sizes_from(
                device, cudnn.get_weight_params, "mAddr", "bAddr", **question, **tensors, linLayerID=number,
                pseudoLayer=layer * net.directions + direction, weightSpaceSize=size, weightSpace=UNSET,
            )  # fmt: skip
            for kind, address, tensor in zip(("weight", "bias"), addresses, tensors.values(), strict=True):
                if address:
                    name = torch_name(kind, inputs, layer, direction)
                    shape = shape_of(device, tensor)[1 : 3 if kind == "weight" else 2]
                    weights.append(
                        Weight(name, layer, bool(direction), gate, (address - UNSET) // net.dtype.itemsize, shape)
                    )
    layout = WeightLayout(net.dtype, size // net.dtype.itemsize, tuple(weights))
    _, reserve = temporary_bytes(device, net, algo, cudnn.CUDNN_FWD_MODE_TRAINING)
    return Footprint(layout, reserve, states)

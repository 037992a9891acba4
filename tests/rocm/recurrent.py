"""MIOpen's recurrent networks. They check descriptors, sizes and the order of calls, and compute nothing."""

from functools import partial

import numpy as np

from vendorsolve.raw import miopen

from .machine import demand, machine, on_host, store
from .runtime import on_stream

GATES = {miopen.miopenLSTM: 4, miopen.miopenGRU: 3, miopen.miopenRNNTANH: 1, miopen.miopenRNNRELU: 1}
TYPES = {miopen.miopenFloat: np.dtype(np.float32), miopen.miopenHalf: np.dtype(np.float16)}
GRADIENT = 0.25  # what every weight's gradient comes out as


def made(kind, **where):
    machine.create(*where.values(), kind)


def freed(kind, **name):
    machine.destroy(*name.values(), kind)


create, create_tensor, create_rnn_data, create_rnn = (
    partial(made, kind) for kind in ("miopen", "tensor", "data", "rnn")
)
destroy, destroy_tensor, destroy_rnn_data, destroy_rnn = (
    partial(freed, kind) for kind in ("miopen", "tensor", "data", "rnn")
)


def get_version(major, minor, patch):
    for address, number in ((major, 3), (minor, 2), (patch, 0)):
        store(address, number)


def set_stream(handle, streamID):
    machine.here(handle, "miopen")
    on_stream(streamID)


def set_tensor(tensorDesc, dataType, nbDims, dimsA, stridesA):
    shape, strides = (on_host(address, np.int32, nbDims).tolist() for address in (dimsA, stridesA))
    demand(strides == [stride // 8 for stride in np.empty(shape).strides], "it must be packed")
    vars(machine.find(tensorDesc, "tensor")).update(dtype=TYPES[dataType], shape=tuple(shape))


def set_rnn_data(
    seqTensorDesc, dataType, layout, maxSequenceLen, batchSize, vectorSize, sequenceLenArray, paddingMarker
):
    lengths = on_host(sequenceLenArray, np.int32, batchSize).tolist()
    demand(not paddingMarker and 1 <= min(lengths) <= max(lengths) <= maxSequenceLen, "bad lengths or marker")
    fields = {"dtype": TYPES[dataType], "layout": layout, "lengths": lengths, "width": vectorSize}
    vars(machine.find(seqTensorDesc, "data")).update(fields, rows=maxSequenceLen * batchSize)


def set_rnn(rnnDesc, hsize, nlayers, inMode, direction, rnnMode, biasMode, algo, dataType):
    fields = {"hidden": hsize, "layers": nlayers, "directions": 1 + (direction == miopen.miopenRNNbidirection)}
    has_bias = biasMode == miopen.miopenRNNwithBias
    vars(machine.find(rnnDesc, "rnn")).update(fields, gates=GATES[rnnMode], bias=has_bias, dtype=TYPES[dataType])


def offsets(net, input_size):
    """Of each (is_bias, layer, number), and the total: all matrices first, and then all biases."""
    found, top = {}, 0
    for is_bias in range(1 + net.bias):
        for layer in range(net.layers * net.directions):
            below = input_size if layer < net.directions else net.directions * net.hidden
            for number in range(2 * net.gates):
                found[is_bias, layer, number] = top
                top += net.hidden * (1 if is_bias else below if number < net.gates else net.hidden)
    return found, top


def asked(rnnDesc, xDesc):
    return offsets(machine.find(rnnDesc, "rnn"), machine.find(xDesc, "tensor").shape[1])


def get_weight_space_size(handle, rnnDesc, xDesc, numBytes, dtype):
    store(numBytes, asked(rnnDesc, xDesc)[1] * TYPES[dtype].itemsize)


def get_matrix_offset(rnnDesc, layer, xDesc, paramID, paramDesc, layerParamOffset):
    store(layerParamOffset, asked(rnnDesc, xDesc)[0][0, layer, paramID])


def get_bias_offset(rnnDesc, layer, xDesc, biasID, biasDesc, layerBiasOffset):
    store(layerBiasOffset, asked(rnnDesc, xDesc)[0][1, layer, biasID])


def spaces(net, x, mode):
    return x.rows * net.hidden * (8 if mode == miopen.miopenRNNInference else 12), x.rows * net.hidden * 20


def get_temp_space_sizes(handle, rnnDesc, xDesc, fwdMode, workSpaceSize, reserveSpaceSize):
    work, reserve = spaces(machine.find(rnnDesc, "rnn"), machine.find(xDesc, "data"), fwdMode)
    store(workSpaceSize, work)
    if fwdMode == miopen.miopenRNNTraining:
        store(reserveSpaceSize, reserve)


def check(handle, rnnDesc, xDesc, yDesc, weightSpaceSize, fwdMode=miopen.miopenRNNTraining, **at):
    """Returns the weights, or their gradient."""
    machine.here(handle, "miopen")
    net, x, y = machine.find(rnnDesc, "rnn"), machine.find(xDesc, "data"), machine.find(yDesc, "data")
    demand((y.lengths, y.layout, y.width) == (x.lengths, x.layout, net.directions * net.hidden), "x and y disagree")
    states = net.layers * net.directions, len(x.lengths), net.hidden
    for name in at.keys() & {"hDesc", "cDesc"}:
        demand(machine.find(at[name], "tensor").shape == states, "a state has the wrong shape")
    for name, address in at.items():
        if name in ("x", "dx", "y", "dy"):
            machine.array(address, net.dtype, (x.rows * (x if "x" in name else y).width,))
        elif name.removeprefix("d") in ("hx", "hy", "cx", "cy") and address:
            machine.array(address, net.dtype, (np.prod(states),))
    for name, needed in zip(("workSpace", "reserveSpace"), spaces(net, x, fwdMode), strict=True):
        demand(at[f"{name}NumBytes"] >= needed, f"{name} is too small")
        machine.array(at[name], np.uint8, (at[f"{name}NumBytes"],))
    count = offsets(net, x.width)[1]
    demand(weightSpaceSize >= count * net.dtype.itemsize, "the weights are too few")
    return machine.array(at.get("w") or at["dw"], net.dtype, (count,))


def forward(**arguments):
    check(**arguments)
    machine.scribble(arguments["reserveSpace"], arguments["reserveSpaceNumBytes"])


def backward_data(**arguments):
    check(**arguments)
    machine.array(arguments["workSpace"], np.uint8, (1,))[0] = 1


def backward_weights(**arguments):
    demand(machine.array(arguments["workSpace"], np.uint8, (1,))[0] == 1, "it needs the workspace of backward_data")
    check(**arguments)[:] = GRADIENT

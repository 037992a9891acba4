"""Recurrent networks, by cuDNN."""

from ...planning.algorithm import Algorithm, require
from ...planning.recurrent import Network, Rnn
from ...raw import cudnn, host
from ...runtime.dtypes import ALL_NAMES, FLOAT32
from ...runtime.routines import Dispatcher, parameter_names
from ...runtime.steps import Address, Argument, Constant, Load
from ..gpu.recurrent import clear_gradient, new_lengths, sequence_widths, state_shape, when_changed
from . import cudnn_descriptors as described
from .recorder import CudaRecorder

STANDARD, PERSISTENT = cudnn.CUDNN_RNN_ALGO_STANDARD, cudnn.CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H
PERSISTENT_HIDDEN, PERSISTENT_BATCH = 192, 32  # the first is cuDNN's limit for gated cells
ZERO = Constant(bytes(8), "0")

Arguments = dict[str, Argument]


def state_descriptor(net: Network, steps: CudaRecorder, width: int) -> Load:
    dims, apart = state_shape(net, width)
    tensor, kind = steps.slot(described.TENSOR), described.TYPES[ALL_NAMES[net.dtype]][0]
    steps.configure(cudnn.set_tensor, tensorDesc=tensor, dataType=kind, nbDims=3, dimA=dims, strideA=apart)
    return tensor


def shared_arguments(p: Rnn, steps: CudaRecorder, kinds: Address) -> Arguments:
    net, widths = p.network, sequence_widths(p.network)
    sequences = {name: steps.slot(described.SEQUENCES) for name in widths}
    with new_lengths(p, steps, kinds) as lengths:
        for name, width in widths.items():
            fields = described.sequence_fields(net, width)
            steps.call(
                cudnn.set_rnn_data, rnnDataDesc=sequences[name], **fields, seqLengthArray=lengths, paddingFill=ZERO
            )
    footprint = described.footprint(steps.device, net)
    return {
        **p.at,
        **sequences,
        "handle": steps.handle_of("cudnn"),
        "devSeqLengths": None,  # cuDNN 9 sends the descriptor's lengths to the device itself
        "hDesc": state_descriptor(net, steps, net.state_size),
        "cDesc": state_descriptor(net, steps, net.hidden_size),
        "weightSpaceSize": footprint.layout.nbytes,
        "weightSpace": p.at["weights"],
        "dweightSpace": p.at.get("dweights"),
        "reserveSpaceSize": footprint.reserve_bytes if "reserve" in p.at else 0,
        "reserveSpace": p.at.get("reserve"),
        "addGrad": cudnn.CUDNN_WGRAD_MODE_ADD,  # the only mode that it has
    }


def dropout_fields(p: Rnn, steps: CudaRecorder) -> Arguments:
    size = described.footprint(steps.device, p.network).dropout_state_bytes
    return {"dropout": p.network.dropout, "states": p.at["dropout_state"], "stateSizeInBytes": size, "seed": p.seed}


def run(p: Rnn, steps: CudaRecorder, algo: int, arguments: Arguments) -> None:
    net, state = p.network, p.at.get("dropout_state")
    rnn, dropout, handle = steps.slot(described.RNN), steps.slot(described.DROPOUT), arguments["handle"]
    with when_changed(steps, host.take_address, steps.host_scratch(16), address=state):
        if state:  # restoring only notes the address, where setting would seed the state again
            steps.call(cudnn.restore_dropout, dropoutDesc=dropout, handle=handle, **dropout_fields(p, steps))
        else:
            steps.call(cudnn.set_dropout, dropoutDesc=dropout, handle=handle, **described.NO_DROPOUT)
        steps.call(cudnn.set_rnn, rnnDesc=rnn, **described.rnn_fields(net, algo), dropoutDesc=dropout)

    mode = cudnn.CUDNN_FWD_MODE_INFERENCE if p.part == "forward" else cudnn.CUDNN_FWD_MODE_TRAINING
    size, _ = described.temporary_bytes(steps.device, net, algo, mode)
    arguments = arguments | {"rnnDesc": rnn, "fwdMode": mode, "workSpaceSize": size, "workSpace": steps.scratch(size)}
    routines: list[Dispatcher] = (
        [cudnn.backward_data, cudnn.backward_weights] if p.part == "backward" else [cudnn.forward]
    )
    for routine in routines:
        if routine is cudnn.backward_weights:
            clear_gradient(p, steps)
        steps.call(routine, **{name: arguments[name] for name in parameter_names(routine)})


def standard(p: Rnn, steps: CudaRecorder) -> None:
    if p.part == "seed_dropout":
        if p.at["dropout_state"]:
            dropout, handle = steps.slot(described.DROPOUT), steps.handle_of("cudnn")
            steps.call(cudnn.set_dropout, dropoutDesc=dropout, handle=handle, **dropout_fields(p, steps))
    elif p.network.batch:
        run(p, steps, STANDARD, shared_arguments(p, steps, steps.host_scratch(8)))
    else:
        clear_gradient(p, steps)


def persistent(p: Rnn, steps: CudaRecorder) -> None:
    """One kernel for all time steps. It takes only sequences of full length, so others run the standard way."""
    net = p.network
    require(p.part == "forward", "it serves inference only")
    is_plain = net.dtype == FLOAT32 and net.num_layers == net.directions == 1 and net.bias and not net.proj_size
    require(is_plain, "it takes one float32 layer, in one direction, with a bias and no projection")
    is_small = 0 < net.batch <= PERSISTENT_BATCH and net.hidden_size <= PERSISTENT_HIDDEN
    require(is_small, f"it takes a batch of 1 to {PERSISTENT_BATCH}, and a hidden_size of at most {PERSISTENT_HIDDEN}")
    arguments = shared_arguments(p, steps, kinds := steps.host_scratch(8))
    for algo, applies in ((PERSISTENT, kinds), (STANDARD, kinds.moved(4))):
        with steps.unless_zero(Load(applies, 4)):
            run(p, steps, algo, arguments)


ALGORITHMS = (Algorithm("persistent", persistent), Algorithm("standard", standard))

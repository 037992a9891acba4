"""Recurrent networks, against PyTorch on the CPU in float64."""

import pickle
import re
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.backends.cuda.driver import call
from vendorsolve.planning.recurrent import Weight, WeightLayout
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.staging import Staged

from ..backends.test_cuda_decisions import FAR_APART
from ..running import assert_only_outputs_changed, in_process, run
from ..runtime.streams import captured, held_up, new_stream
from ..runtime.test_streams import ENDLESS
from .test_sparse import epsilon, numbers, random, stored

SIZES = {"input_size": 5, "hidden_size": 8, "batch": 4, "max_length": 6}
DEEP = {"num_layers": 2, "bidirectional": True}
CELLS = [{"cell": "lstm"}, {"cell": "lstm", "proj_size": 3}, {"cell": "gru"}, {"cell": "tanh"}, {"cell": "relu"}]
RAGGED = [3, 6, 1, 4]


def sample(net, dtype, lengths, batch_first=False, states=True):
    """Inputs for all three plans, with NaN in the padding."""
    inputs = {"lengths": np.array(lengths, np.int32)} if lengths else {}
    for seed, buffer in enumerate(net.backward.buffers):
        is_input = buffer.access == "read" and buffer.name not in ("lengths", "y")
        if is_input and (states or not buffer.optional):
            values = random("float64", *buffer.shape, seed=seed) * (0.3 if buffer.name == "weights" else 1)
            for sequence, length in enumerate(lengths if lengths and buffer.name in ("x", "dy") else ()):
                (values.swapaxes(0, 1) if batch_first else values)[length:, sequence] = np.nan
            inputs[buffer.name] = stored(values, dtype)
    return inputs


def for_plan(plan, inputs):
    return {buffer.name: inputs[buffer.name] for buffer in plan.buffers if buffer.name in inputs}


def pytorchs(net, inputs, cell, batch, max_length, **options):
    torch = pytest.importorskip("torch")
    from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

    kind = {"lstm": torch.nn.LSTM, "gru": torch.nn.GRU}.get(cell, torch.nn.RNN)
    model = kind(**options, **({"nonlinearity": cell} if kind is torch.nn.RNN else {}), dtype=torch.float64)
    parameters = vs.unpack_weights(net.weight_layout, inputs["weights"])
    model.load_state_dict({name: torch.from_numpy(numbers(values)) for name, values in parameters.items()})
    given = {
        b.name: torch.tensor(np.nan_to_num(numbers(inputs.get(b.name, np.zeros(b.shape)))), requires_grad=True)
        for b in net.backward.buffers
        if b.name != "lengths" and b.access == "read"
    }
    lengths, layout = inputs.get("lengths", np.full(batch, max_length)).tolist(), {"batch_first": model.batch_first}
    x = pack_padded_sequence(given["x"], lengths, **layout, enforce_sorted=False)
    y, last = model(x, (given["hx"], given["cx"]) if cell == "lstm" else given["hx"])
    results = {"y": pad_packed_sequence(y, **layout, total_length=max_length)[0]}
    results |= dict(zip(("hy", "cy"), last, strict=True)) if cell == "lstm" else {"hy": last}
    sum((values * given[f"d{name}"]).sum() for name, values in results.items()).backward()
    results |= {f"d{name}": given[name].grad for name in given.keys() & {"x", "hx", "cx"}}
    results |= {name: parameter.grad for name, parameter in model.named_parameters()}
    return {name: values.detach().numpy() for name, values in results.items()}


@contextmanager
def training(gpu, net, inputs):
    with ExitStack() as stack:
        stages = [
            stack.enter_context(Staged(gpu, p, for_plan(p, inputs))) for p in (net.forward_training, net.backward)
        ]
        stages[1].share(stages[0])
        yield stages


def trained(net, stages):
    outputs = stages[0].outputs() | {k: v for k, v in stages[1].outputs().items() if k.startswith("d")}
    return outputs | vs.unpack_weights(net.weight_layout, outputs["dweights"])


def assert_close(got, expected, dtype, names=None):
    unit = 4 * epsilon(dtype) if "16" in dtype else LIMIT * SIZES["hidden_size"] * epsilon(dtype)
    for name in names or expected:
        values, wanted = numbers(got[name]), expected[name]
        np.testing.assert_allclose(values, wanted, rtol=0, atol=unit * np.abs(wanted).max(), err_msg=name)
        if name in ("y", "dx"):
            assert not values[~wanted.any(axis=-1)].any(), name


def check(gpu, dtype, options, *all_lengths, states=True):
    options = SIZES | options
    net = vs.rnn(gpu, dtype, **options)
    for lengths in all_lengths:
        inputs = sample(net, dtype, lengths, options.get("batch_first", False), states)
        expected = pytorchs(net, inputs, **options)
        outputs = run(gpu, net.forward, for_plan(net.forward, inputs))
        assert_close(outputs, expected, dtype, outputs.keys())
        with training(gpu, net, inputs) as stages:
            for stage in stages:
                stage.run()
                assert_only_outputs_changed(stage)
            assert_close(trained(net, stages), expected, dtype)


@pytest.mark.parametrize("cell", CELLS, ids=str)
@pytest.mark.parametrize("batch_first", [False, True])
def test_ragged_bidirectional_batches_of_two_layers(gpu, cell, batch_first):
    check(gpu, "float64", cell | DEEP | {"batch_first": batch_first}, RAGGED, None, [2, 2, 2, 2], [1, 2, 3, 5], RAGGED)


@pytest.mark.parametrize("cell", CELLS, ids=str)
def test_no_bias_and_no_states(gpu, cell):
    check(gpu, "float64", cell | {"bias": False, "num_layers": 3}, RAGGED, states=False)


@pytest.mark.parametrize("cell", CELLS, ids=str)
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_dtypes(gpu, dtype, cell):
    check(gpu, dtype, cell, None, RAGGED, None)
    check(gpu, dtype, cell | {"batch_first": True}, None)


def test_tf32_only_when_asked(gpu):
    options, errors = {"cell": "tanh", "input_size": 256, "hidden_size": 256, "batch": 64, "max_length": 1}, {}
    for tf32 in (False, True):
        net = vs.rnn(gpu, "float32", **options, tf32=tf32)
        inputs = sample(net, "float32", None)
        y = run(gpu, net.forward, for_plan(net.forward, inputs))["y"]
        errors[tf32] = np.abs(y - pytorchs(net, inputs, **options)["y"]).max()
    assert errors[False] < 1e-4 < errors[True]


@pytest.mark.parametrize("accumulate", [False, True])
def test_the_weight_gradient_overwrites_or_accumulates(gpu, accumulate):
    net = vs.rnn(gpu, "float64", cell="gru", **SIZES, accumulate=accumulate)
    inputs = sample(net, "float64", RAGGED) | {"dweights": np.full(net.weight_layout.size, 5.0)}
    expected = pytorchs(net, inputs, cell="gru", **SIZES)
    with training(gpu, net, inputs) as stages:
        for stage in stages:
            stage.addresses = [
                None if b.optional and b.is_written else at
                for b, at in zip(stage.plan.buffers, stage.addresses, strict=True)
            ]
            stage.run()
        np.testing.assert_allclose(
            trained(net, stages)["bias_hh_l0"], expected["bias_hh_l0"] + 5 * accumulate, atol=1e-12
        )


def test_dropout(gpu):
    options = {"cell": "gru", **SIZES, "num_layers": 2}

    def two_runs(seed, shift=0):
        net = vs.rnn(gpu, "float64", **options, dropout=0.5, seed=seed)
        inputs = sample(net, "float64", None, states=False)
        inputs["x"] += shift
        with training(gpu, net, inputs) as stages:
            net.seed_dropout(stages[0].addresses[5])
            outputs = []
            for _ in range(2):
                for stage in stages:
                    stage.run()
                outputs.append(trained(net, stages))
        return net, inputs, outputs

    net, inputs, (first, second) = two_runs(1)
    assert np.array_equal(first["y"], two_runs(1)[2][0]["y"])
    assert not np.array_equal(first["y"], second["y"]) and not np.array_equal(first["y"], two_runs(2)[2][0]["y"])
    # The gradient is of the network with this run's mask.
    slope = ((two_runs(1, 1e-6)[2][1]["y"] - two_runs(1, -1e-6)[2][1]["y"]) * inputs["dy"]).sum() / 2e-6
    assert second["dx"].sum() == pytest.approx(slope, abs=1e-6)
    inference = run(gpu, net.forward, for_plan(net.forward, inputs))
    assert_close(inference, pytorchs(net, inputs, **options), "float64", ["y"])


@pytest.mark.parametrize("lengths", [None, RAGGED], ids=str)
@pytest.mark.parametrize("more", [{}, DEEP], ids=str)
def test_a_capture_freezes_the_lengths(gpu, more, lengths):
    options = {"cell": "lstm", **SIZES, **more}
    gpu.release()
    net = vs.rnn(gpu, "float32", **options, capturable=True)
    inputs = sample(net, "float32", lengths)
    expected = pytorchs(net, inputs, **options)
    with (
        new_stream(gpu) as stream,
        training(gpu, net, inputs) as stages,
        Staged(gpu, net.forward, for_plan(net.forward, inputs)) as alone,
    ):
        with captured(stream, lambda: [stage.run(stream) for stage in (alone, *stages)]) as replay:
            inputs.get("lengths", np.empty(1))[:] = 2
            alone.run(stream)
            replay()
            call("cuStreamSynchronize", stream)
        assert_close(trained(net, stages), expected, "float32")
        assert_close(alone.outputs(), expected, "float32", ["y"])
    gpu.release()


def replay_dropout(name):
    gpu = vs.device(name)
    net = vs.rnn(gpu, "float32", cell="gru", **SIZES, num_layers=2, dropout=0.5, capturable=True)
    with new_stream(gpu) as stream, training(gpu, net, sample(net, "float32", None)) as (forward, _):

        def seed():
            net.seed_dropout(forward.addresses[5], stream=stream)

        def after(*actions):
            for action in actions:
                action()
            call("cuStreamSynchronize", stream)
            return forward.outputs()["y"].tobytes()

        with captured(stream, seed) as reseed, captured(stream, lambda: forward.run(stream)) as replay:
            assert after(reseed, replay) == after(seed, lambda: forward.run(stream)) != after(replay)
    gpu.release()


def test_dropout_advances_in_a_graph(gpu):
    replay_dropout(gpu.name)


def test_a_process_may_first_use_dropout_in_a_capture(gpu):
    child = in_process(replay_dropout, gpu.name)
    assert child.returncode == 0, child.stderr


@pytest.mark.parametrize("more", [{}, {**DEEP, "dropout": 0.5}], ids=str)
def test_no_plan_waits(gpu, more):
    net = vs.rnn(gpu, "float32", cell="lstm", **SIZES, **more)
    inputs = sample(net, "float32", RAGGED)
    with (
        new_stream(gpu) as stream,
        training(gpu, net, inputs) as stages,
        Staged(gpu, net.forward, for_plan(net.forward, inputs)) as alone,
    ):

        def enqueue(has_passed):
            waited = {}
            net.seed_dropout(stages[0].addresses[5], stream=stream)
            waited["seed_dropout"] = has_passed()
            for name, stage in zip(net._fields, (alone, *stages), strict=False):
                for lengths in (RAGGED, 6):
                    inputs["lengths"][:] = lengths
                    if stage is stages[1]:  # it follows a forward run on the same lengths
                        stages[0].run(stream)
                    stage.run(stream)
                waited[name] = has_passed()
            return waited

        enqueue(bool)  # the first run may load a vendor's kernels, which waits
        call("cuStreamSynchronize", stream)
        with held_up(gpu, stream, ENDLESS) as has_passed:
            assert enqueue(has_passed) == {name: getattr(net, name).blocks_host for name in net._fields[:4]}


def call_with(plan, lengths, **addresses):
    buffers = {buffer.name: (position + 1) << 32 for position, buffer in enumerate(plan.buffers)}
    plan(*(buffers | {"lengths": lengths} | addresses).values(), workspace=FAR_APART[-1])


def test_a_run_sets_only_the_descriptors_that_changed(stand_in):
    plan, log = (
        vs.rnn(stand_in, "float32", cell="lstm", **SIZES, **DEEP, dropout=0.5).forward_training,
        stand_in.driver.log,
    )
    for lengths, state, expected in [
        (RAGGED, 1 << 40, ["set_rnn_data", "set_rnn_data", "restore_dropout", "set_rnn"]),
        (RAGGED, 1 << 40, []),
        ([1, 1, 1, 1], 1 << 40, ["set_rnn_data", "set_rnn_data"]),
        ([1, 1, 1, 1], 1 << 41, ["restore_dropout", "set_rnn"]),
    ]:
        log.clear()
        call_with(plan, np.array(lengths, np.int32), dropout_state=state, hx=None)
        assert [name for name, _ in log if "rnn" in name or "dropout" in name or name == "forward"] == [
            *expected,
            "forward",
        ]


def test_a_descriptor_that_failed_is_set_again(stand_in):
    plan = vs.rnn(stand_in, "float32", cell="gru", **SIZES).forward
    stand_in.driver.failing["set_rnn_data"] = 1
    with pytest.raises(vs.VendorError):
        call_with(plan, None)
    stand_in.driver.log.clear()
    call_with(plan, None)
    assert len(stand_in.driver.calls("set_rnn_data")) == 2


@pytest.mark.parametrize(
    ("lengths", "error", "message"),
    [
        (np.array([1, -1, 1, 1], np.int32), vs.ArgumentError, "lengths[1] is -1; it must be from 1 to max_length, 6"),
        (np.array([1, 0, 1, 7], np.int32), vs.ArgumentError, "lengths[3] is 7"),
        (np.array([1, 1, 0, 1], np.int32), vs.UnsupportedError, "lengths[2] is 0"),
        (np.ones(4, np.int64), vs.ArgumentError, "lengths has dtype int64; the plan takes int32"),
        (np.ones(3, np.int32), vs.ArgumentError, "lengths has 12 bytes; the plan needs 16"),
    ],
)
def test_bad_lengths_enqueue_nothing(stand_in, lengths, error, message):
    for plan in vs.rnn(stand_in, "float32", cell="lstm", **SIZES)[:3]:
        with pytest.raises(error, match=re.escape(message)):
            call_with(plan, lengths)
    assert not {name for name, _ in stand_in.driver.log} & {"forward", "backward_data", "memset_d8_async"}


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"cell": "LSTM"}, vs.ArgumentError, "cell is 'LSTM'; it must be one of 'lstm', 'gru', 'tanh', 'relu'"),
        ({"dropout": 1}, vs.ArgumentError, "dropout is 1; it must be at least 0 and below 1"),
        ({"dropout": 10**400}, vs.ArgumentError, "dropout is about 2**1329"),
        ({"dropout": -0.1}, vs.ArgumentError, "dropout is -0.1"),
        ({"hidden_size": 0}, vs.ArgumentError, "hidden_size is 0; it must be at least 1"),
        ({"proj_size": 8}, vs.ArgumentError, "proj_size is 8; it must be at most 7"),
        ({"proj_size": 2, "cell": "gru"}, vs.ArgumentError, 'it must be at most 0 unless cell is "lstm"'),
        ({"dtype": "complex64"}, vs.ArgumentError, "it must be one of float32, float64, float16, bfloat16"),
        ({"seed": -1}, vs.ArgumentError, "seed is -1"),
        ({"max_length": 65536}, vs.UnsupportedError, "max_length is 65536; cuDNN takes at most 65535"),
        ({"input_size": 2**31}, vs.UnsupportedError, "cuDNN takes at most 2147483647"),
        ({"num_layers": 10**6}, vs.UnsupportedError, "num_layers is 1000000; a network takes at most 256"),
        ({"device": vs.device("cpu")}, vs.UnsupportedError, "the cpu has no rnn"),
    ],
)
def test_bad_networks(stand_in, changes, error, message):
    with pytest.raises(error, match=re.escape(message)):
        vs.rnn(**{"device": stand_in, "dtype": "float32", "cell": "lstm", **SIZES, **changes})


def test_algorithms_and_an_empty_batch(stand_in):
    assert vs.algorithms(vs.rnn, stand_in, "float32", cell="lstm", **SIZES) == ["persistent", "standard"]
    assert vs.algorithms(vs.rnn, stand_in, "float32", cell="lstm", **SIZES, **DEEP) == ["standard"]
    net = vs.rnn(stand_in, "float32", cell="lstm", **SIZES | {"batch": 0})
    assert net.forward.steps == () and [step.family.name for step in net.backward.steps] == ["memset_d8_async"]


def test_plans_pickle(gpu):
    net = vs.rnn(gpu, np.float16, cell="lstm", **SIZES, **DEEP)
    copy = pickle.loads(pickle.dumps(net))
    assert copy.backward.buffers == net.backward.buffers and copy.weight_layout == net.weight_layout


@pytest.mark.parametrize("dtype", ["float64", "V2"])
def test_packing_puts_each_gate_at_its_offset(dtype):
    gates = [Weight("weight_ih_l0", 0, False, gate, offset, (1, 2)) for gate, offset in (("reset", 3), ("update", 0))]
    layout, parameters = WeightLayout(np.dtype(dtype), 5, tuple(gates)), {"weight_ih_l0": [[1, 2], [257, 259]]}
    flat, rounded = vs.pack_weights(layout, parameters), [256, 260] if dtype == "V2" else [257, 259]
    assert numbers(flat).tolist() == [*rounded, 0, 1, 2]
    assert vs.unpack_weights(layout, flat)["weight_ih_l0"].tolist() == [[1, 2], rounded]
    for use, message in [
        (lambda: vs.pack_weights(layout, {}), "it must have weight_ih_l0"),
        (lambda: vs.pack_weights(layout, {"weight_ih_l0": [1]}), "weight_ih_l0 has shape (1,); it must be (2, 2)"),
        (lambda: vs.unpack_weights(layout, flat[1:]), "of shape (4,); it must be"),
    ]:
        with pytest.raises(vs.ArgumentError, match=re.escape(message)):
            use()

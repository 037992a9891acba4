"""The LSTM cases, named "lstm dtype infer|train B<batch> T<steps> H<units> L<layers>", in each library."""

from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

import vendorsolve as vs
from vendorsolve.verify import recurrent
from vendorsolve.verify.residuals import LIMIT
from vendorsolve.verify.staging import Staged

from .timing import median_ms


class Lstm(NamedTuple):
    dtype: np.dtype
    trains: bool
    batch: int
    length: int
    size: int
    layers: int

    operation = "lstm"

    def sample(self):
        return recurrent.sample(self.dtype, self.batch, self.length, self.size, self.layers)


def torch_ms(side, case, seconds):
    import torch

    torch.backends.cudnn.allow_tf32 = False
    parameters, x, dy = case.sample()
    x, dy = side.upload(x).requires_grad_(case.trains), side.upload(dy)
    model = torch.nn.LSTM(case.size, case.size, case.layers, device="cuda", dtype=x.dtype).train(case.trains)
    model.load_state_dict({name: torch.from_numpy(values) for name, values in parameters.items()})
    if case.trains:
        inputs = [x, *model.parameters()]
        return median_ms(lambda: side.wait(torch.autograd.grad(model(x)[0], inputs, dy)), seconds)
    with torch.inference_mode():
        return median_ms(lambda: side.wait(model(x)), seconds)


def jax_ms(side, case, seconds):
    import jax
    from jax.experimental import rnn

    shape = case.size, case.size, case.layers
    weights = rnn.init_lstm_weight(jax.random.key(0), *shape, False).astype(case.dtype)
    x, dy = (side.upload(array.swapaxes(0, 1)) for array in case.sample()[1:])
    zeros = side.upload(np.zeros((case.layers, case.batch, case.size), case.dtype))
    lengths = side.upload(np.full(case.batch, case.length, np.int32))

    def forward(x, weights):
        return rnn.lstm(x, zeros, zeros, weights, lengths, *shape, 0.0, False, jax.lax.Precision.HIGHEST)[0]

    step = jax.jit(lambda x, weights, dy: jax.vjp(forward, x, weights)[1](dy) if case.trains else forward(x, weights))
    return median_ms(lambda: side.wait(step(x, weights, dy)), seconds)


def plan(gpu, case):
    sizes = {"input_size": case.size, "hidden_size": case.size, "num_layers": case.layers}
    return vs.rnn(gpu, case.dtype, cell="lstm", **sizes, batch=case.batch, max_length=case.length)


def our_record(side, case, seconds):
    side.gpu.release()
    net, (parameters, x, dy) = plan(side.gpu, case), case.sample()
    plans = [net.forward_training, net.backward] if case.trains else [net.forward]
    inputs = [{"x": x, "weights": vs.pack_weights(net.weight_layout, parameters)}, {"dy": dy}]
    with ExitStack() as stack:
        stack.enter_context(side.gpu.driver.current())
        stages = [stack.enter_context(Staged(side.gpu, *pair)) for pair in zip(plans, inputs, strict=False)]
        stages[-1].share(stages[0])
        record = {"algorithm": plans[0].algorithm, "ms": side.time(stages, seconds)}
        y, last = stages[0].outputs()["y"], stages[-1].outputs()
    gradients = {"x": last["dx"], **vs.unpack_weights(net.weight_layout, last["dweights"])} if case.trains else {}
    record["residual"] = recurrent.residual({"x": x, **parameters}, y, dy, gradients)
    record["workspace_bytes"] = max(each.workspace_bytes for each in plans)
    return (
        record if record["residual"] <= LIMIT else {"error": f"wrong answer: residual {record['residual']:.3g} n·eps"}
    )


MEASURES = {"torch": torch_ms, "jax": jax_ms, "vendorsolve": our_record}

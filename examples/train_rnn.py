"""Train a GRU, with pointers alone, to repeat its input one step late. It needs an NVIDIA GPU.

The network runs on the GPU. The loss and the optimiser, which are tiny, run in NumPy.
"""

import sys

import numpy as np
from common import memory_of

import vendorsolve as vs

BATCH, LONGEST, HIDDEN, STEPS, RATE = 64, 20, 16, 200, 0.02


def main() -> None:
    device, random, real = vs.device(), np.random.default_rng(0), np.dtype(np.float32)
    net = vs.rnn(device, real, cell="gru", input_size=1, hidden_size=HIDDEN, batch=BATCH, max_length=LONGEST)
    weights = random.uniform(-0.25, 0.25, net.weight_layout.size).astype(real)
    mean, square = np.zeros((2, weights.size), real)

    with memory_of(device) as memory:
        at = {buffer.name: memory.reserve(buffer.nbytes) for buffer in net.backward.buffers if not buffer.optional}
        work = memory.reserve(max(net.forward_training.workspace_bytes, net.backward.workspace_bytes))
        lengths = np.empty(BATCH, np.int32)
        # States start at zero and are not wanted, so all but these are None.
        forward, backward = (
            plan.bind(workspace=work, **{b.name: {**at, "lengths": lengths}.get(b.name) for b in plan.buffers})
            for plan in (net.forward_training, net.backward)
        )
        for step in range(1, STEPS + 1):
            lengths[:] = random.integers(2, LONGEST + 1, BATCH)
            x = random.uniform(-0.5, 0.5, (LONGEST, BATCH)).astype(real)
            memory.write(at["x"], x.tobytes())
            memory.write(at["weights"], weights.tobytes())
            forward()

            # The first hidden unit is the answer.
            y = memory.get(at["y"], real, x.size * HIDDEN).reshape(LONGEST, BATCH, HIDDEN)
            counted = np.arange(1, LONGEST)[:, None] < lengths
            error, dy = (y[1:, :, 0] - x[:-1]) * counted, np.zeros_like(y)
            dy[1:, :, 0] = 2 * error / counted.sum()
            memory.write(at["dy"], dy.tobytes())
            backward()

            gradient = memory.get(at["dweights"], real, weights.size)
            mean += 0.1 * (gradient - mean)  # Adam
            square += 0.01 * (gradient**2 - square)
            weights -= RATE * mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
            if step == 1 or step % 40 == 0:
                print(f"step {step:3}  loss {(error**2).sum() / counted.sum():.5f}")


if __name__ == "__main__":
    try:
        main()
    except vs.Error as error:
        sys.exit(str(error))

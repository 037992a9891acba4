"""`sizes="device"`: each matrix of a batch has its own order."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve.backends.cuda.driver import call
from vendorsolve.ops.operation import OPERATIONS
from vendorsolve.verify.staging import POISON, Staged

from ..conftest import open_device
from ..running import DTYPES, assert_right, run, sample
from ..runtime.streams import captured, new_stream
from .test_conformance import every_option, middling

SIDES = 3
TAKING_ORDERS = [name for name, operation in OPERATIONS.items() if "sizes" in operation.defaults]


@pytest.fixture(scope="session", params=["cpu", "simulated", "cuda"])
def device(request):
    return open_device(request.param, request.config)


def sizes_for(operation, n, options):
    if operation in ("getrs", "potrs", "trsm", "gesv", "posv"):
        return (n, SIDES) if options.get("left", True) else (SIDES, n)
    return (n,) * len(middling(operation))


def poisoned(buffer):
    return (
        np.full(np.prod(buffer.shape) * buffer.dtype.itemsize, POISON, np.uint8)
        .view(buffer.dtype)
        .reshape(buffer.shape)
    )


def corner(shape):
    return tuple(map(slice, shape))


class Mixed:
    """Each matrix is in the corner of a slot full of poison."""

    def __init__(self, device, operation, dtype, n, orders, **options):
        self.operation, self.dtype, self.n, self.options = operation, dtype, n, options
        sizes = sizes_for(operation, n, options)
        self.plan = getattr(vs, operation)(device, dtype, *sizes, sizes="device", batch=len(orders), **options)
        self.buffers = {buffer.name: buffer for buffer in self.plan.buffers}
        self.fill(orders)

    def fill(self, orders):
        def member(order, seed):
            return sample(
                self.operation, self.dtype, sizes_for(self.operation, order, self.options), 1, seed, **self.options
            )

        self.orders = orders
        self.members = {at: member(order, at) for at, order in enumerate(orders) if 0 < order <= self.n}
        self.inputs = {name: poisoned(self.buffers[name]) for name in member(1, 0)} | {"sizes": np.int32(orders)}
        for at, given_ in self.members.items():
            for name, values in given_.items():
                self.inputs[name][at][corner(values.shape[1:])] = values[0]

    def check(self, outputs):
        if "info" in outputs:
            assert outputs.pop("info").tolist() == [0 if 0 <= order <= self.n else -1 for order in self.orders]
        for at, order in enumerate(self.orders):
            blocks = {}
            for name, values in outputs.items():
                own = [order * (at in self.members) if length == self.n else length for length in values.shape[1:]]
                blocks[name] = values[at][corner(own)][None].copy()
                outside = np.ones(values.shape[1:], bool)
                outside[corner(own)] = False
                assert set(values[at][outside].tobytes()) <= {POISON}, f"{self.plan} wrote outside a block of {name}"
            if at in self.members:
                assert_right(self.operation, self.plan, self.members[at], blocks, **self.options)


@pytest.mark.slow_to_simulate
@pytest.mark.exhaustive_for({"dtype": "float64"}, {"dtype": "complex64"})
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("n", [4, 13, 70])
@pytest.mark.parametrize("operation", TAKING_ORDERS)
def test_mixed_orders(device, operation, n, dtype):
    orders = [n, 0, 1, n - 1, -1, 2, n + 1, n // 2, 2**31 - 1] * (1 if n > 32 else 4)
    mixed = Mixed(device, operation, dtype, n, orders)
    assert device.is_host or operation == "sygvd" or len(mixed.plan.steps) == 1
    mixed.check(run(device, mixed.plan, mixed.inputs))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", TAKING_ORDERS)
def test_every_option_and_layout(device, operation):
    layouts = [{}, {"order": "C"}, {"source": "C"}, {"order": "C", "source": "F"}]
    for turn, options in enumerate(every_option(operation)):
        for layout in (layouts[turn % 4], layouts[3 - turn % 4]):
            mixed = Mixed(device, operation, "complex128", 7, [7, 2, 0, 5, 9], **options, **layout)
            mixed.check(run(device, mixed.plan, mixed.inputs))


@pytest.mark.slow_to_simulate
@pytest.mark.parametrize("operation", TAKING_ORDERS)
def test_random_orders(device, operation):
    @given(st.lists(st.integers(-1, 14), min_size=1, max_size=20))
    def check(orders):
        mixed = Mixed(device, operation, "float32", 13, orders)
        mixed.check(run(device, mixed.plan, mixed.inputs))

    check()


@pytest.mark.parametrize(("operation", "info"), [("getrf", [2, 0, 2]), ("potrf", [2, 0, 2])])
def test_a_matrix_fails_only_within_its_block(device, operation, info):
    sizes, inputs = sizes_for(operation, 13, {}), {"a": np.ones((3, 13, 13), np.float32), "sizes": np.int32([13, 1, 2])}
    plan = getattr(vs, operation)(device, "float32", *sizes, sizes="device", batch=3)
    assert run(device, plan, inputs)["info"].tolist() == info


def test_slots_of_order_0_report_bad_orders(device):
    plan = vs.potrf(device, "float32", 0, sizes="device", batch=2)
    assert run(device, plan, {"sizes": np.int32([0, 1])})["info"].tolist() == [0, -1]


@pytest.mark.parametrize("operation", TAKING_ORDERS)
def test_a_graph_reads_the_orders_at_each_replay(gpu, operation):
    mixed = Mixed(gpu, operation, "float32", 13, [13] * 5, capturable=True)
    with (
        new_stream(gpu) as stream,
        Staged(gpu, mixed.plan, {}) as staged,
        captured(stream, lambda: staged.run(stream)) as replay,
    ):
        for orders in ([1, 13, 0, 7, 2], [0, 4, 13, 14, 9]):
            mixed.fill(orders)
            staged.load(mixed.inputs)
            replay()
            call("cuStreamSynchronize", stream)
            mixed.check(staged.outputs())


def test_the_buffer_comes_last_and_the_plan_pickles(cpu):
    plan = vs.trsm(cpu, "float32", 4, 2, alpha="device", sizes="device", batch=5)
    assert [buffer.name for buffer in plan.buffers] == ["a", "b", "alpha", "sizes"]
    assert pickle.loads(pickle.dumps(plan)).buffers == plan.buffers
    assert plan.buffers[-1][1:3] == (np.int32, (5,))


def test_refusals(cpu, stand_in):
    with pytest.raises(vs.ArgumentError, match="n is 3; it must be 4"):
        vs.getrf(cpu, "float32", 4, 3, sizes="device")
    with pytest.raises(vs.ArgumentError, match="sizes is 'host'"):
        vs.potrf(cpu, "float32", 4, sizes="host")
    with pytest.raises(vs.UnsupportedError, match=r'small: it needs \d+ registers.*|does not take sizes="device"'):
        vs.potrf(stand_in, "float32", 500, sizes="device")

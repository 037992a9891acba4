"""Wrong types, sizes up to 2**64, strides and options, at every planner and call: a result or a `vs.Error`, cheaply."""

import cProfile
import inspect
import re
import tracemalloc
from contextlib import contextmanager, suppress
from decimal import Decimal
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vendorsolve as vs
from vendorsolve import kernels, linalg, raw
from vendorsolve.ops.operation import OPERATIONS

from ..backends.test_cuda_decisions import FAR_APART
from ..running import assert_right, run, sample
from ..simulator import SimulatedDevice
from .test_conformance import SIZES, middling

SIZE = st.one_of(
    st.integers(0, 9), st.builds(lambda bits, off: 2**bits + off, st.integers(4, 64), st.integers(-1, 1))
)  # fmt: skip
ODDITIES = [
    None, True, -1, 0.5, np.nan, np.inf, 1j, 10**5000, -(10**5000), Fraction(1, 3), Fraction(10**5000), Decimal(2), "",
    "C", "T", "device", "small", "1\n#include <x>", np.str_("F"), b"N", [1], (), {}, np.ones(2), np.int8(4),
    np.uint64(2**63), np.float16(2), np.bool_(True), float, "float16", "O", object(), vs.Csr(2, 2, 2),
    SimpleNamespace(__cuda_array_interface__={"shape": 1}), SimpleNamespace(__cuda_array_interface__=3),
    SimpleNamespace(__cuda_stream__=lambda: None), SimpleNamespace(__cuda_stream__=(0,)),
    SimpleNamespace(__dlpack__=lambda **_: 3, __dlpack_device__=lambda: (1, 0)), SimpleNamespace(__dlpack__=None),
]  # fmt: skip
ODD = st.integers(0, len(ODDITIES) - 1).map(ODDITIES.__getitem__)  # by number, since some cannot be printed
JUNK = st.one_of(SIZE, ODD)
MOST_CALLS = 1_000_000  # a third of a second; a huge `lstsq` by each of its algorithms takes three quarters of them
PLANNERS = list(OPERATIONS)
NETWORK = {"cell": "lstm", "input_size": 3, "hidden_size": 4, "batch": 2, "max_length": 5}
SOURCE = re.compile(
    r'(#define [A-Z_]+ \d+\n)+#include "[a-z]+/[a-z_]+\.cu"\n(static_assert\(sizeof\(\w+\) == \d+, "misread"\);\n)*'
)


@contextmanager
def cheaply():
    """Work is counted in function calls, which are the same on any machine."""
    tracemalloc.start()
    try:
        with cProfile.Profile() as profile, suppress(vs.Error):
            yield
        assert tracemalloc.get_traced_memory()[1] < 64 << 20
    finally:
        tracemalloc.stop()
    assert sum(function.callcount for function in profile.getstats()) < MOST_CALLS


def throw_junk_at(device, operation, examples):
    planner = getattr(vs, operation)
    parameters = list(inspect.signature(planner).parameters.values())[1:]
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    numeric = [parameter.name for parameter in parameters if "int" in str(parameter.annotation)]

    @settings(max_examples=examples)
    @given(st.data())
    def check(data):
        arguments = dict.fromkeys(required, 4) | {"dtype": data.draw(st.sampled_from(["float32", "complex128"]))}
        arguments |= {"analysis": vs.analyse([0, 2, 3], [0, 1, 1])} if "analysis" in required else {}
        arguments |= NETWORK | {"dtype": "float32"} if operation == "rnn" else {}
        arguments |= data.draw(st.dictionaries(st.sampled_from(numeric), SIZE, max_size=3)) if numeric else {}
        wrong = data.draw(st.dictionaries(st.sampled_from([p.name for p in parameters]), JUNK, max_size=1))
        shape = [data.draw(SIZE) for _ in range(3)] if "pattern" in required else []
        kind, index = data.draw(st.sampled_from([vs.Csr, vs.Coo])), data.draw(st.sampled_from(["int32", "int64"]))
        with cheaply():
            arguments |= ({"pattern": kind(*shape, index)} if shape else {}) | wrong
            for name in [None, *vs.algorithms(planner, device, **arguments)]:
                with suppress(vs.Error):
                    assert repr(planner(device, **{"algorithm": name} | arguments))

    check()


@pytest.mark.parametrize("operation", PLANNERS)
def test_planners_on_the_cpu(cpu, operation):
    throw_junk_at(cpu, operation, 30)


@pytest.mark.slow
@pytest.mark.parametrize("operation", PLANNERS)
def test_planners_on_a_simulated_gpu(stand_in, operation):
    throw_junk_at(stand_in, operation, 60)
    for module in stand_in.driver.modules:
        assert SOURCE.fullmatch(module.source)
        assert f"{module.name}.cu" in kernels.files()


@pytest.mark.stress
@pytest.mark.parametrize("operation", PLANNERS)
def test_planners_on_the_vendors_own_queries(real_device, monkeypatch, operation):
    monkeypatch.setenv("VENDORSOLVE_KERNELS", "0")  # a compile is not cheap
    if real_device.kind == "cuda":
        monkeypatch.setattr(real_device.driver, "kernel", lambda module, entry: 0)
        for library in real_device.kinds:
            with real_device.handle(library):
                pass
    throw_junk_at(real_device, operation, 100)


@pytest.mark.parametrize("operation", SIZES)
def test_strides_are_refused_or_give_the_right_result(cpu, operation):
    sizes, planner = middling(operation), getattr(vs, operation)
    names = [name for name in inspect.signature(planner).parameters if name.startswith(("ld", "stride_"))]

    @given(st.dictionaries(st.sampled_from(names), st.integers(-1, 400), max_size=3), st.sampled_from("FC"))
    def check(layout, order):
        with suppress(vs.ArgumentError):
            plan, inputs = (
                planner(cpu, "float64", *sizes, batch=2, order=order, **layout),
                sample(operation, "float64", sizes, 2),
            )
            # The members of a buffer that is only read may overlap, and then are not what was put there.
            shares = any(b.access == "read" and b.strides[0] < b.nbytes // b.dtype.itemsize / 2 for b in plan.buffers)
            if not shares:
                assert_right(operation, plan, inputs, run(cpu, plan, inputs))

    check()


def test_each_oddity_in_each_place_of_every_other_call():
    device = SimulatedDevice()
    plan, net = vs.getrf(device, "float32", 4, 4, algorithm="blocked"), vs.rnn(device, "float32", **NETWORK)
    a, ipiv, info, work = FAR_APART[:4]
    layout, eye = (
        vs.ops.weights.WeightLayout(np.dtype("f4"), 1, (vs.ops.weights.Weight("w", 0, False, "", 0, (1,)),)),
        np.eye(2),
    )
    calls = [
        lambda x: plan(x, ipiv, info, workspace=work),
        lambda x: plan(a, ipiv, info, workspace=x),
        lambda x: plan(a, ipiv, info, workspace=work, stream=x),
        lambda x: plan.bind(a=x),
        lambda x: plan.bind(stream=x),
        lambda x: vs.device(x),
        lambda x: device.handle(x).__enter__(),
        lambda x: device.handle("cublas", x).__enter__(),
        lambda x: setattr(SimulatedDevice(), "memory_limit", x),
        lambda x: vs.algorithms(x, device, "float32", 2),
        lambda x: vs.getrf(x, "float32", 2, 2),
        lambda x: vs.Csr(x, 2, 2),
        lambda x: vs.Coo(2, 2, 2, x),
        lambda x: vs.pack_weights(x, {}),
        lambda x: vs.pack_weights(layout, x),
        lambda x: vs.pack_weights(layout, {"w": [x]}),
        lambda x: vs.unpack_weights(net.weight_layout, x),
        lambda x: raw.cblas.nrm2(x, 0, None, 1),
        lambda x: raw.cblas.scal("float64", 0, x, None, 1),
        lambda x: raw.cblas.nrm2("float64", 0, x, 1),
        lambda x: raw.cblas.nrm2("float64", 0, None, x),
        lambda x: linalg.solve(eye, x),
        lambda x: linalg.lu_solve(x, eye),
        lambda x: linalg.lu_solve((eye, x), eye),
        lambda x: linalg.solve_triangular(eye, eye, x, x),
        lambda x: linalg.svd(x, x),
    ]
    escaped = []
    for position, call in enumerate(calls):
        for number, oddity in enumerate(ODDITIES):
            try:
                with cheaply():
                    call(oddity)
            except Exception as error:
                escaped.append((position, number, repr(error)[:80]))
    assert not escaped, "\n".join(map(str, escaped))


@pytest.mark.parametrize("operation", PLANNERS)
def test_each_oddity_as_each_argument_of_a_planner(stand_in, operation):
    planner, escaped = getattr(vs, operation), []
    parameters = list(inspect.signature(planner).parameters.values())[1:]
    good = {parameter.name: 4 for parameter in parameters if parameter.default is parameter.empty} | {
        "dtype": "float32"
    }
    good |= NETWORK if operation == "rnn" else {"pattern": vs.Csr(4, 4, 4)} if "pattern" in good else {}
    for parameter in parameters:
        for number, oddity in enumerate(ODDITIES):
            try:
                with suppress(vs.Error):
                    repr(planner(stand_in, **good | {parameter.name: oddity}))
            except Exception as error:
                escaped.append((parameter.name, number, repr(error)[:80]))
    assert not escaped, "\n".join(map(str, escaped))

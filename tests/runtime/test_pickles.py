"""What release 0.1.0 pickled still opens. format_1.json has its bytes, and the buffers that it reported."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pytest

import vendorsolve as vs
from vendorsolve.ops import planning

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text())


def opened(text):
    return pickle.loads(text.encode("latin-1"))


@pytest.mark.parametrize("name", sorted(STORED.keys() - {"others"}))
def test_a_plan_of_format_1_opens_with_the_same_buffers(monkeypatch, cpu, stand_in, name):
    monkeypatch.setattr(planning, "open_device", {"cpu": cpu, "cuda:0": stand_in}.get)
    plan = opened(STORED[name]["bytes"])
    buffers = (plan.backward if name == "rnn" else plan).buffers
    assert [f"{b.name} {b.dtype} {b.shape} {b.strides} {b.access}" for b in buffers] == STORED[name]["buffers"]


def test_layouts_results_errors_and_functions_open():
    layout, *results, error, inv, getrf = opened(STORED["others"]["bytes"])
    assert layout == ("f4", 1, (("w", 0, False, "", 0, (1,)),)) and layout[2][0].name == "w"
    assert [result._fields[0] for result in results] == ["eigenvalues", "eigenvalues", "Q", "sign", "U", "reflectors"]
    assert isinstance(error, vs.linalg.LinAlgError) and (inv, getrf) == (vs.linalg.inv, vs.getrf)


def picklable():
    cpu, a = vs.device("cpu"), np.eye(2)
    weight = vs.Weight("w", 0, False, "", 0, (1,))
    results = [getattr(vs.linalg, name)(a) for name in ("eigh", "eig", "qr", "slogdet", "svd", "tridiagonalize")]
    errors = [vs.ArgumentError("x"), vs.linalg.LinAlgError("x"), vs.linalg.MatrixShapeError("x")]
    plans = [vs.spmv(cpu, float, pattern(2, 2, 2)) for pattern in (vs.Csr, vs.Coo)]
    return [*plans, plans[0].buffers, vs.WeightLayout("f4", 1, (weight,)), *results, *errors, vs.getrf, vs.linalg.inv]


def test_a_new_pickle_names_only_public_modules():
    stored = pickle.dumps(picklable(), protocol=0)
    named = {argument.split()[0] for code, argument, _ in pickletools.genops(stored) if code.name == "GLOBAL"}
    assert {name for name in named if name.startswith("vendorsolve")} == {"vendorsolve", "vendorsolve.linalg"}
    assert list(map(type, pickle.loads(stored))) == list(map(type, picklable()))


def test_what_named_private_modules_still_opens():
    """named_privately.pickle has `picklable()`, from the last release that did."""
    stored = pickle.loads(Path(__file__).with_name("named_privately.pickle").read_bytes())
    assert list(map(type, stored)) == list(map(type, picklable()))
    assert stored[0].buffers == stored[2] == picklable()[2]

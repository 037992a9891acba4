"""What release 0.1.0 pickled still opens. format_1.json has its bytes, and the buffers that it reported."""

import json
import pickle
from pathlib import Path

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

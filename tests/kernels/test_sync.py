"""The simulator interleaves the blocks that wait for each other, and so finds a wait that is missing."""

import shutil

import pytest

import vendorsolve as vs
from vendorsolve import kernels

from .. import simulator
from ..running import assert_right, run, sample

COUNT = "while ((seen = count) < needed) before_polling_again();", "seen = needed;"
NUMBER = "if (const Bits flipped = word) return", "if (const Bits flipped = word; true) return"
MAIL = "if (!is_stale) return;", "return;"


@pytest.mark.slow
@pytest.mark.parametrize("device", ["simulated"], indirect=True)
@pytest.mark.parametrize(
    ("wait", "operation", "sizes", "algorithm"),
    [
        (COUNT, "potrf", (100,), "panels"),
        (COUNT, "expm", (70,), "taylor"),
        (COUNT, "geqrf", (9000, 3), "thin"),
        (NUMBER, "trsm", (300, 1), "panels"),
        (MAIL, "sytrd", (150,), "resident"),
    ],
    ids=["cholesky", "square", "barrier", "sweep", "mail"],
)
def test_a_missing_wait_gives_a_wrong_result(device, monkeypatch, tmp_path, wait, operation, sizes, algorithm):
    def solve():
        fresh, inputs = simulator.SimulatedDevice(computes=True), sample(operation, "float32", sizes, 1)
        inputs["a"] *= 4  # so that the exponential is squared
        plan = getattr(vs, operation)(fresh, "float32", *sizes, algorithm=algorithm)
        assert_right(operation, plan, inputs, run(fresh, plan, inputs))

    solve()
    header = shutil.copytree(kernels.FOLDER, tmp_path / "kernels") / "common/sync.cuh"
    assert wait[0] in header.read_text()
    header.write_text(header.read_text().replace(*wait))
    monkeypatch.setattr(kernels, "FOLDER", tmp_path / "kernels")
    monkeypatch.setattr(simulator, "compiled", simulator.compiled.__wrapped__)
    monkeypatch.setenv("VENDORSOLVE_CACHE", str(tmp_path / "cache"))
    with pytest.raises(AssertionError, match=r"residual|info"):
        solve()

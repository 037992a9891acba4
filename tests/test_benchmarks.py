import json

import numpy as np

from benchmarks import report, schur_cases
from benchmarks.cases import STRUCTURED, STRUCTURED_WITHOUT_PEER, TARGETS
from benchmarks.checks import disagreement
from benchmarks.sparse_cases import STATED


def test_the_pages_show_the_recorded_results():
    names = {*TARGETS, *STATED, *schur_cases.STATED, *STRUCTURED, *STRUCTURED_WITHOUT_PEER}
    assert json.loads(report.LATEST.read_text())["cases"].keys() == names
    for path, text in report.with_sections(report.sections()).items():
        assert text == path.read_text()


def test_a_miss_is_marked_and_a_failure_has_no_time():
    cases = {
        "potrf f32 1x16x16": {"ms": 1.0, "peers": {"torch": 2.0, "cupy": 3.0, "jax": {"error": "failed"}}},
        "getrf f32 1x16x16": {"error": "wrong answer", "peers": {"torch": 2.0}},
    }
    assert report.speedups({"cases": cases}) == {"potrf f32 1x16x16": 2}
    assert "| torch 2.00 | 2.00 | 2.7 **missed** |" in report.table({"cases": cases})


def test_a_call_is_checked_whatever_its_signs():
    b = np.random.default_rng(0).standard_normal((500, 20), np.float32)
    u, s, vh = np.linalg.svd(b, full_matrices=False)
    assert disagreement("svd", (-u, s, -vh), (u, s, vh), b, b) < 1
    for wrong in ((-u, s, vh), (u, s * 1.01, vh), (u * np.nan, s, vh)):
        assert disagreement("svd", wrong, (u, s, vh), b, b) > 1
    assert disagreement("inv_ex", (b / 2, s), (b, s), b, b) > 1

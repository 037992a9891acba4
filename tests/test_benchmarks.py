import json

from benchmarks import report
from benchmarks.cases import TARGETS


def test_the_pages_show_the_recorded_results():
    assert list(json.loads(report.LATEST.read_text())["cases"]) == list(TARGETS)
    for path, text in report.with_sections(report.sections()).items():
        assert text == path.read_text()


def test_a_miss_is_marked_and_a_failure_has_no_time():
    cases = {
        "potrf f32 1x16x16": {"ms": 1.0, "peers": {"torch": 2.0, "cupy": 3.0, "jax": {"error": "failed"}}},
        "getrf f32 1x16x16": {"error": "wrong answer", "peers": {"torch": 2.0}},
    }
    assert report.speedups({"cases": cases}) == {"potrf f32 1x16x16": 2}
    assert "| torch 2.00 | 2.00 | 2.7 **missed** |" in report.table({"cases": cases})

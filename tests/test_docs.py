"""The docs' samples run, their links lead somewhere, and what is made from the code is current."""

import importlib.util
import re
import sys

import pytest

from . import pages
from .conftest import best_kind, open_device

PAGES = [*sorted(pages.ROOT.glob("*.md")), *sorted(pages.ROOT.glob("docs/*.md"))]
SAMPLE = re.compile(r"(?:<!-- needs: (.*) -->\n)?```python\n((?s:.*?))```")


@pytest.mark.parametrize("kind", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "page", [page for page in PAGES if SAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_samples_run(request, page, kind):
    """Each checks its own result. A comment before one lists the GPU and the packages that it needs."""
    open_device(kind, request.config)
    names, missing = {}, set()
    for needs, code in SAMPLE.findall(page.read_text()):
        if "cuda" not in needs or kind == "cuda":
            absent = {name for name in needs.split() if name != "cuda" and not importlib.util.find_spec(name)}
            missing |= absent
            if not absent:
                exec(code, names)
    if "vendorsolve.torch" in sys.modules:
        sys.modules["vendorsolve.torch"].uninstall()
    if missing or not names:
        pytest.skip(f"it needs {', '.join(missing) or 'a GPU'}, and this has {best_kind()}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./]+)(?:#([\w-]+))?\)", page.read_text()):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", (page.parent / target).read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_nothing_has_left_the_public_api(fake_rocm):
    """A line of the snapshot may go only for one that accepts every call that it did."""
    assert not set((pages.ROOT / "tests/api.txt").read_text().splitlines()) - set(pages.api().splitlines())


@pytest.mark.parametrize("path", pages.PAGES)
def test_what_is_made_from_the_code_is_current(fake_rocm, path):
    assert (pages.ROOT / path).read_text() == pages.PAGES[path](), "run `python -m tests.pages`"

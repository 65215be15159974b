"""The Python examples in the README and the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.quick

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, pytestconfig):
    examples = EXAMPLE.findall(page.read_text("utf-8"))
    has_gpu = "cuda" in pytestconfig.devices
    code = "\n".join(text for text in examples if has_gpu or not text.startswith("# On a GPU"))
    assert "assert " in code
    if "import dask" in code:
        pytest.importorskip("dask")
    exec(compile(code, str(page), "exec"), {})

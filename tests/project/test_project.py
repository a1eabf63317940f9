"""The checks and the documents."""

import re
import subprocess
import sys

import pytest

from support.harness import COMMAND, PROJECT, run, write


def tool(name, *arguments):
    return subprocess.run(
        [sys.executable, "-B", PROJECT / "tools" / name, *arguments],
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize(
    ("path", "line", "words"),
    [
        ("src/high/a.cpp", '#include "base/a.hpp"', None),
        ("src/base/a.cpp", '#include "high/a.hpp"', "base may not use high"),
        ("src/high/a.cpp", '#include "beside/a.hpp"', "high may not use beside"),
        ("src/high/a.cpp", 'std::ifstream file("x");', "only src/host"),
        ("src/new/a.cpp", "", "not in src/layers.txt"),
        ("include/gpukeel/a.h", '#include "base/a.hpp"', "public header"),
        ("include/gpukeel/wmma/a.hpp", '#include "../../../src/layers.txt"', "public header"),
    ],
)
def test_the_check_of_the_layers(tmp_path, path, line, words):
    write(tmp_path, {"src/layers.txt": "base\nhost\nhigh beside", path: line})
    done = tool("check_layers.py", tmp_path)
    assert done.returncode == bool(words) and (words or "") in done.stderr


def test_the_page_of_metrics_is_current(tmp_path):
    assert tool("metric_docs.py", COMMAND, tmp_path / "metrics.md").returncode == 0
    assert (tmp_path / "metrics.md").read_text() == (PROJECT / "docs/metrics.md").read_text(), (
        "run ./dev docs"
    )


def test_the_reference_is_current_and_has_every_function(tmp_path):
    assert tool("reference_docs.py", tmp_path / "page.md").returncode == 0
    page = (PROJECT / "docs/reference.md").read_text()
    assert page == (tmp_path / "page.md").read_text(), "run ./dev docs"
    assert page.count("\n## ") == 8
    assert all(
        f" {name}(" in page
        for name in re.findall(r"(\w+)@@", (PROJECT / "tests/capi/exported_symbols.txt").read_text())
    )


def test_the_page_of_causes_is_current():
    assert run("doctor", "--explain", "--markdown").stdout == (PROJECT / "docs/causes.md").read_text(), (
        "run ./dev docs"
    )


def test_the_readme_shows_real_output():
    assert run("--example").stdout in (PROJECT / "README.md").read_text()


def test_links_between_documents_lead_somewhere():
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), (page.name, target)

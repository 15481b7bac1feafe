"""The manual is true: its commands print what it shows, and its links and counts hold."""

import os
import re
import shutil
import subprocess

import pytest
from harness import INSTALLED, PYTHON, ROOT
from test_cases import CASES, WEAK_AS_STORED

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "tests/cases/README.md", *sorted(DOCS.glob("*.md"))]
# A heading, a job, and a part of its report.
EXAMPLE = r"^### `([\w-]+)`\n(?:(?!###).*\n)*?```python\n((?s:.*?))```\n\n((?:    .*\n)+)"
EXAMPLES = re.findall(EXAMPLE, (DOCS / "causes.md").read_text(), re.MULTILINE)


def assert_shows(printed, shown):
    """Figures may differ, and three dots stand for any text."""
    for phrase in re.split(r"\.\.\.|\d[\d.,]* ?(?:[KMG]iB(?:/\w+)?|s\b|min\b)?|\n", shown):
        assert " ".join(phrase.split()) in " ".join(printed.split())


@pytest.mark.parametrize("page", ["README.md", "docs/killed.md", "docs/ci.md"])
def test_commands_print_what_is_shown(memwhy, page):
    shutil.copytree(ROOT / "examples", memwhy.folder / "examples")
    text = (ROOT / page).read_text()
    session = re.findall(r"^    \$ (.*)\n((?:\n?    (?!\$).*\n)*)", text, re.MULTILINE)
    assert session
    for command, shown in session:
        options = {"cwd": memwhy.folder, "env": os.environ | INSTALLED, "text": True}
        done = subprocess.run(["bash", "-c", f"{command}; echo"], capture_output=True, **options)
        assert_shows(done.stdout + done.stderr, shown)


@pytest.mark.slow
@pytest.mark.parametrize(("cause", "job", "shown"), EXAMPLES, ids=[one[0] for one in EXAMPLES])
def test_each_example_of_a_cause_gets_the_report_that_is_shown(memwhy, cause, job, shown):
    done = memwhy.run(PYTHON, memwhy.script(job))
    assert memwhy.report()["findings"][0]["cause"] == cause
    assert_shows(done.stderr, shown)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\((?!https:)([^)]+)\)", page.read_text()):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {link}"


def test_the_table_of_accuracy_counts_the_stored_cases():
    """test_stored shows that just these cases are not right."""
    table = (DOCS / "accuracy.md").read_text()
    for name in {case.partition("/")[0] for case in CASES}:
        cases = [case for case in CASES if case.startswith(f"{name}/")]
        misses = [WEAK_AS_STORED[case][1] for case in cases if case in WEAK_AS_STORED]
        unknown = sum("cause is unknown" in errors for errors in misses)
        row = f"{len(cases)} | {len(cases) - len(misses)} | {unknown} | {len(misses) - unknown} |"
        assert re.search(rf"^\| `{name}` \| \w+ \| {re.escape(row)}$", table, re.MULTILINE), row

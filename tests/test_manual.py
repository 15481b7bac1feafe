"""The manual is true: its commands print what it shows, and its links and counts hold."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from harness import INSTALLED, PYTHON, ROOT, recorded
from test_cases import CASES, WEAK_AS_STORED
from torchsharp import build_program

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "tests/cases/README.md", *sorted(DOCS.glob("*.md"))]
MANUAL = "\n".join(page.read_text() for page in PAGES)
SHOWN = r"((?:\n?    (?!\$).*\n)*)"
SESSION = rf"^    \$ (.*)\n{SHOWN}"
# A heading, a job, and a part of its report.
EXAMPLE = rf"^### `([\w-]+)`.*\n(?:(?!###).*\n)*?```(\w+)\n((?s:.*?))```\n{SHOWN}"
EXAMPLES = re.findall(EXAMPLE, (DOCS / "causes.md").read_text(), re.MULTILINE)
QUOTED_REPORTS = dict(re.findall(rf"<!-- The report of (\S+) -->\n{SHOWN}", MANUAL))
COMMANDS = re.findall(
    r"`memwhy ([\w-]+)`", " ".join(re.findall("## .*", (DOCS / "commands.md").read_text()))
)


def assert_shows(printed, shown):
    """Figures may differ, and three dots stand for any text."""
    for phrase in re.split(r"\.\.\.|\d[\d.,]* ?(?:[KMG]iB(?:/\w+)?|s\b|min\b)?|\n", shown):
        assert " ".join(phrase.split()) in " ".join(printed.split())


def run_in_one_shell(commands, folder):
    """What each printed. A job that they leave in the background is killed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    script = "".join(f"{{ {one}\n}} > {at}.txt 2>&1\n" for at, one in enumerate(commands))
    environment = os.environ | INSTALLED | {"no_proxy": "127.0.0.1"}
    command = ["bash", "-c", script.replace("9464", port) + "kill 0"]
    done = subprocess.run(command, cwd=folder, env=environment, start_new_session=True)
    assert done.returncode == -signal.SIGTERM
    return [(folder / f"{at}.txt").read_text() for at in range(len(commands))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search(SESSION, page.read_text(), re.MULTILINE)],
    ids=lambda page: page.name,
)
def test_commands_print_what_is_shown(memwhy, page):
    yama = Path("/proc/sys/kernel/yama/ptrace_scope")
    if page.name == "running.md" and os.geteuid() and yama.exists() and int(yama.read_text()):
        pytest.skip("Yama lets only root read another process")
    shutil.copytree(ROOT / "examples", memwhy.folder / "examples")
    commands, outputs = zip(*re.findall(SESSION, page.read_text(), re.MULTILINE), strict=True)
    for printed, shown in zip(run_in_one_shell(commands, memwhy.folder), outputs, strict=True):
        assert_shows(printed, shown)


@pytest.mark.parametrize("case", QUOTED_REPORTS)
def test_stored_reports_are_quoted_truly(memwhy, case):
    assert QUOTED_REPORTS[case]
    assert_shows(memwhy("report", recorded(memwhy, case)).stdout, QUOTED_REPORTS[case])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cause", "language", "job", "shown"), EXAMPLES, ids=[one[0] for one in EXAMPLES]
)
def test_each_example_of_a_cause_gets_the_report_that_is_shown(memwhy, cause, language, job, shown):
    if language == "csharp":
        done = memwhy.run(
            *build_program(memwhy.script(job, name="job.cs"), memwhy.folder / "built")
        )
    else:
        done = memwhy.run(PYTHON, memwhy.script(job))
    assert memwhy.report()["findings"][0]["cause"] == cause
    assert_shows(done.stderr, shown)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_the_options_that_a_command_has(memwhy, command):
    usage = memwhy(command, "--help").stdout
    options = set(re.findall(r"(?:^  |,)(--\w[\w-]*)", usage, re.MULTILINE)) - {"--help"}
    used = re.findall(rf"memwhy {command} (.*?)(?: -- |`|#|$)", MANUAL, re.MULTILINE)
    assert set(re.findall(r"--\w[\w-]*", " ".join(used))) <= options
    assert options <= set(re.findall(r"--\w[\w-]*", (DOCS / "commands.md").read_text()))


def test_the_manual_has_each_key_of_the_json(memwhy):
    keys = set()
    for case in "gpu/full_in_backward", "libraries/schema_sizes", "fitting/faster_rcnn_fault":
        printed = memwhy("report", recorded(memwhy, case), "--json").stdout
        json.loads(printed, object_hook=keys.update)
    documented = re.findall(
        r'`"?(\w+)', "".join((DOCS / page).read_text() for page in ("json.md", "gpu.md"))
    )
    assert keys <= set(documented)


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

"""Each case is graded twice by one truth: from its stored recording, and from a live run."""

import copy
import lzma
import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from grader import CASES, MIB, grade, read_set
from harness import LEAK, PYTHON, ROOT, leaks
from record import RECORDINGS, grade_recording, load, neutral_paths, run_case, scrub, stored_path

# These gather some kind of evidence that no other live test does. The rest are in the slow set.
ALWAYS_LIVE = [
    "causes/loader_copies",
    "causes/mapped_dataset",
    "causes/view_pins_base",
    "causes/worker_batches",
    "fitting/notebook_exploration_fault",
    "growth/kept_tables",
    "growth/leak_then_idle",
    "growth/reused_code_address",
    "patterns/arrow_tables",
    "patterns/onnx_heads",
    "patterns/pools_never_closed",
    "patterns/preallocated_buffer",
    "patterns/segments_never_unlinked",
    "patterns/tensorflow_outputs",
    "patterns/workers_never_joined",
    "torchsharp/summed_loss",
    "torchsharp/two_faults",
]

# A known weakness is a reason, and a pattern for the errors that it causes. Any other error fails.
LATE_ARENAS = (
    "on a busy machine, the reading of Python's arenas lags behind their growth",
    "unexplained is",
)
STALE_POINTER = (
    "a stale pointer in one of protobuf's arenas makes garbage look held",
    "cause is held",
)
BRIEF = (
    "a leak in a library's pool that lasts for about 2 s cannot be decided",
    "verdict is steady|findings lacks held|cause is|holder is|site is|mib is",
)
WEAK_AS_STORED = {
    "held_out/arrow_clicks_fault": BRIEF,
    "held_out/keras_recommender": STALE_POINTER,
    "libraries/audit_queries": (
        "a million lost objects take longer to sort out than this job runs",
        "cause is unknown|advice lacks|package is None",
    ),
}
WEAK_WHEN_LIVE = WEAK_AS_STORED | {
    "causes/history_log": LATE_ARENAS,
    "growth/lightning_hook": (
        "on a busy machine, a step's activations can be counted with the leak on their line",
        r"mib is (5[6-9]|6[0-4])\b",
    ),
    "libraries/identify_layers": (
        "stale pointers chain most lost blocks together, so they can seem kept, and by one holder",
        r"cause is (unknown|held)|package is None|mib is 1\d\d\b|site is .*: 14|findings lacks",
    ),
    "libraries/jit_lengths": (
        "if the job ends before a second search, the first has few blocks in each of JAX's caches",
        "holder is",
    ),
    "libraries/record_episodes": (
        "a fast machine ends it in 3 s, too soon to see that its garbage comes in batches",
        "cause is peak|advice lacks",
    ),
    "patterns/tensorflow_outputs": (
        "the line that fills a pool is inferred from small blocks, of which few may be sampled",
        "site is",
    ),
}


def assert_right(errors, weakness):
    if errors and weakness and all(re.match(weakness[1], error) for error in errors):
        pytest.xfail(weakness[0])
    assert not errors, "\n".join(errors)


@pytest.mark.parametrize("name", CASES)
def test_stored(memwhy, name):
    load(CASES[name], memwhy)
    errors = grade_recording(CASES[name], memwhy)
    assert errors or name not in WEAK_AS_STORED, "it is mended: take it out of WEAK_AS_STORED"
    assert_right(errors, WEAK_AS_STORED.get(name))


@pytest.mark.parametrize(
    "name",
    ALWAYS_LIVE
    + [pytest.param(name, marks=pytest.mark.slow) for name in CASES if name not in ALWAYS_LIVE],
)
def test_live(memwhy, name):
    run_case(CASES[name], memwhy)
    assert_right(grade_recording(CASES[name], memwhy), WEAK_WHEN_LIVE.get(name))


@pytest.mark.parametrize(
    "name", [name for name in CASES if name.startswith(("causes", "patterns"))]
)
def test_stored_without_ages_as_in_format_1(memwhy, name):
    load(CASES[name], memwhy)
    with closing(sqlite3.connect(memwhy.recording, isolation_level=None)) as database:
        database.executescript("DELETE FROM deaths; UPDATE accounts SET work = NULL, asleep = NULL")
    assert_right(grade_recording(CASES[name], memwhy), WEAK_AS_STORED.get(name))


def stored_report(memwhy, name):
    load(CASES[name], memwhy)
    return memwhy.report()


@pytest.mark.parametrize("name", ["patterns/generator_history", "patterns/exit_handlers"])
def test_stored_findings_come_largest_first(memwhy, name):
    first, second = leaks(stored_report(memwhy, name))
    assert first["bytes"] > second["bytes"]


@pytest.mark.parametrize(
    ("name", "what_happened", "what_to_do"),
    [
        ("causes/history_log", "GROWING", "Clear it when its items have been used"),
        ("causes/mask_reset", "RETAINED", "memwhy exec"),
        ("gpu/kept_gradients", "is held by saliency", "Clear it"),
        ("peaks/one_big_forward", "OUT OF MEMORY", "Divide it by 8"),
        ("peaks/adam_states", "STEADY", "lower its peak"),
        ("causes/history_log-fixed", "STEADY", "nothing to fix"),
    ],
)
def test_stored_report_opens_with_what_happened_and_what_to_do(
    memwhy, name, what_happened, what_to_do
):
    load(CASES[name], memwhy)
    opening = " ".join(memwhy("report", memwhy.recording).stdout.splitlines()[:3])
    assert what_happened in opening
    assert what_to_do in opening


def test_stored_leak_ranks_above_the_larger_retention_that_comes_with_it(memwhy):
    leak, retention = stored_report(memwhy, "fitting/faster_rcnn_fault")["findings"]
    assert (leak["cause"], retention["cause"]) == ("held", "allocator-retention")
    assert leak["bytes"] < retention["bytes"]
    assert "see finding 2" in memwhy("report", memwhy.recording).stdout


def test_stored_loading_of_libtorch_is_not_blamed_on_the_first_line(memwhy):
    assert "job.cs" not in stored_report(memwhy, "torchsharp/two_faults-fixed")["peak"]["advice"]


def test_stored_word_on_a_stack_is_no_second_holder(memwhy):
    for name in "shared_cache", "summed_loss", "wide_scope":
        assert leaks(stored_report(memwhy, f"torchsharp/{name}"))[0]["shared_with"] is None


def test_stored_import_of_lightning_leaves_room_for_stacks(memwhy):
    assert stored_report(memwhy, "growth/lightning_hook")["processes"]["not_fully_seen"] == []


def test_stored_pool_that_an_import_reserved_is_not_booked_as_imports(memwhy):
    stored_report(memwhy, "growth/kept_tables")
    lines = memwhy("report", memwhy.recording, "--explain").stdout
    assert all(int(size) < 100 for size in re.findall(r"(\d+) MiB from imports", lines))
    assert memwhy("check", memwhy.recording, "--max-growth", "1M/s").returncode == 1


def test_stored_notebook_line_is_a_cell_and_its_source(memwhy):
    stored_report(memwhy, "fitting/notebook_exploration_fault")
    assert re.search(r"In\[\d+\]:1 +smooth = ", memwhy("report", memwhy.recording).stdout)


def test_stored_peak_halves_with_the_advised_setting(memwhy):
    def peak(name):
        notes = stored_report(memwhy, name)["notes"]
        (size,) = [note["bytes"] for note in notes if note["cause"] == "peak"]
        return size

    assert peak("patterns/onnx_arena_off") < peak("patterns/onnx_arena") / 2


def test_stored_recordings_each_have_a_case_and_name_no_machine(memwhy):
    paths = set(RECORDINGS.glob("*/*"))
    assert paths == {stored_path(case) for case in CASES.values()}
    for path in paths:
        memwhy.recording.write_bytes(lzma.decompress(path.read_bytes()))
        assert memwhy.query("SELECT DISTINCT host FROM attempts") == ["host"], path
        libraries = memwhy.query("SELECT DISTINCT library FROM frames WHERE library LIKE '/%'")
        tops = {library.split("/")[1] for library in libraries}
        assert tops <= {"lib", "lib64", "opt", "project", "tmp", "usr"}, path


def test_each_known_fault_has_a_case_that_shows_it():
    table = (ROOT / "src/analyze/known_faults.toml").read_text()
    shown = {
        entry["known"]
        for truth in (case.truth for case in CASES.values())
        for entry in [*truth.get("findings", []), *truth.get("notes", []), truth.get("peak", {})]
        if "known" in entry
    }
    # "garbage" is a remedy for a peak, and no row. One row needs a GPU.
    # The other speaks only where a search cannot tell what is in the pool.
    unseen = {"cudnn-plans", "arrow-pool"}
    assert set(re.findall(r'^name = "(.*)"', table, re.MULTILINE)) - unseen == shown - {"garbage"}


def test_scrubbing_leaves_no_trace_and_the_same_diagnosis(memwhy):
    (before,) = leaks(memwhy.diagnose(PYTHON, memwhy.script(LEAK, "leak()")))
    with closing(sqlite3.connect(memwhy.recording, isolation_level=None)) as database:
        database.execute("UPDATE attempts SET host = 'node-17.example'")
    private = [b"node-17", bytes(memwhy.folder), PYTHON.encode()]
    assert all(text in memwhy.recording.read_bytes() for text in private)
    scrub(memwhy.recording, neutral_paths(memwhy.folder))
    if PYTHON.startswith("/usr/bin/"):
        private.pop()
    assert not any(text in memwhy.recording.read_bytes() for text in private)
    (after,) = leaks(memwhy.report())
    assert after["site"] == before["site"] | {"file": "/project/job.py"}
    assert all(after[key] == before[key] for key in ("cause", "bytes", "holder"))


@pytest.mark.parametrize(
    ("key", "untrue"),
    [
        ("cause", "cache"),
        ("mib", [1, 2]),
        ("mib_per_step", [1, 2]),
        ("mib_at_a_time", [1, 2]),
        ("site", ["import sys"]),
        ("file", "other.py"),
        ("source", "no such words"),
        ("frame", "no_such_function"),
        ("holder", "other"),
        ("holder_ends", ["metrics"]),
        ("holder_is", "predictions"),
        ("evidence", "no such words"),
        ("advice", ["no such words"]),
        ("package", "other"),
        ("known", "other"),
    ],
)
def test_the_grader_checks_each_key_of_an_entry(memwhy, key, untrue):
    case = copy.deepcopy(CASES["causes/metric_state"])
    case.truth["findings"][0][key] = untrue
    (error,) = grade(case, stored_report(memwhy, case.name), "")
    assert error.startswith(key.replace("frame", "stack").split("_")[0])


@pytest.mark.parametrize(
    ("name", "untrue", "error"),
    [
        ("causes/metric_state", {"verdict": "healthy"}, "verdict is growing"),
        ("causes/metric_state", {"findings": []}, "extra finding: held"),
        ("fitting/keras_convnet", {"warns": True}, "warnings are"),
        ("causes/metric_state", {"printed": "no such words"}, "printed report lacks"),
        ("causes/replay_buffer", {"findings": [{"cause": "held"}]}, "findings lacks held"),
        ("causes/mask_reset", {"most_retained_mib": 64}, "retention of"),
    ],
)
def test_the_grader_checks_the_whole_report(memwhy, name, untrue, error):
    case = replace(CASES[name], truth=CASES[name].truth | untrue)
    (found,) = grade(case, stored_report(memwhy, name), "")
    assert found.startswith(error)


@pytest.mark.parametrize(
    "untrue",
    [
        {"mib": [1, 2]},
        {"roles": {"gradients": [1, 2]}},
        {"holders": {"other": [1, 999]}},
        {"modules": {"other": [1, 999]}},
        {"line": "import torch"},
        {"refused": "import torch"},
        {"advice": ["no such words"]},
        {"known": "other"},
    ],
    ids=lambda untrue: next(iter(untrue)),
)
def test_the_grader_checks_each_key_of_a_peak(memwhy, untrue):
    case = replace(CASES["peaks/adam_states"], truth={"verdict": "not-growing", "peak": untrue})
    (error,) = grade(case, stored_report(memwhy, case.name), "")
    assert "peak" in error


def test_the_grader_checks_the_ledger(memwhy):
    report = stored_report(memwhy, "causes/metric_state")
    report["ledger"]["parts"]["unexplained"] += 100 * MIB
    errors = grade(CASES["causes/metric_state"], report, "")
    assert [error.split()[0] for error in errors] == ["ledger", "unexplained"]


def test_the_grader_refuses_a_key_that_it_would_not_check(tmp_path):
    (tmp_path / "cases.toml").write_text('[job]\nfindings = [{ cause = "held", hodler = "x" }]')
    with pytest.raises(ValueError, match="hodler"):
        list(read_set(tmp_path))

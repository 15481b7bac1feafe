""".NET, with native buffers of its own and with real libtorch behind a stand-in for TorchSharp."""

import json
import os
import shutil
import subprocess

import pytest
from harness import BUILD, LIBRARIES, MIB, functions_of, leaks, source_of
from torchsharp import PROGRAMS, build_program

DOTNET = shutil.which("dotnet")
HOOK = "Memwhy.StartupHook.dll"
STEPS = 170
pytestmark = pytest.mark.skipif(not DOTNET, reason="no .NET SDK is on PATH")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return build_program(PROGRAMS / "job", tmp_path_factory.mktemp("dotnet"))


@pytest.mark.parametrize(
    ("mode", "cause"), [("undisposed", "undisposed"), ("listed", "held"), ("lost", "native-leak")]
)
def test_it_tells_garbage_from_references_and_from_leaks(memwhy, job, mode, cause):
    report = memwhy.diagnose(*job, mode, env={"TMPDIR": str(memwhy.folder)})
    (finding,) = leaks(report)
    assert finding["cause"] == cause
    assert finding["site"]["function"] == "Model.Forward"
    assert "Forward(int bytes)" in source_of(finding)
    assert "Program.<Main>$" in functions_of(finding)
    assert finding["bytes"] == pytest.approx(2 * STEPS * MIB, rel=0.15)
    assert report["ledger"]["parts"]["unexplained"] < 16 * MIB
    assert not report["processes"]["not_fully_seen"]
    assert not list(memwhy.folder.glob("memwhy-dotnet-*"))


@pytest.mark.parametrize(
    "setting", ["DOTNET_gcServer=1", "DOTNET_GCHeapHardLimit=10000000", "DOTNET_GCName=libclrgc.so"]
)
@pytest.mark.slow
def test_references_are_found_under_other_collectors(memwhy, job, setting):
    (finding,) = leaks(memwhy.diagnose("env", setting, *job, "listed"))
    assert finding["cause"] == "held"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mode", "cause", "holder"),
    [
        ("in_static", "held", "Roots.InStatic"),
        ("in_thread_static", "held", "thread-static field"),
        ("in_handles", "held", "a handle"),
        ("in_weak_table", "held", "ConditionalWeakTable"),
        ("in_task", "held", "Roots.KeepWhileAwaiting().kept"),
        ("listed_and_collected", "held", ".kept"),
        ("weakly_listed", "undisposed", ""),
        ("in_dead_lists", "undisposed", ""),
    ],
)
def test_it_knows_each_kind_of_root(memwhy, job, mode, cause, holder):
    (finding,) = leaks(memwhy.diagnose(*job, mode))
    assert (finding["cause"], holder in (finding["holder"] or "")) == (cause, True), finding[
        "holder"
    ]


def test_a_pdb_may_be_embedded(memwhy):
    job = build_program(PROGRAMS / "job", memwhy.folder / "built", "-debug:embedded", "-optimize-")
    (finding,) = leaks(memwhy.diagnose(*job, "in_static"))
    assert "Forward(int bytes)" in source_of(finding)
    assert finding["holder"] == "Roots.InStatic"


def test_the_pdb_of_another_build_gives_no_line_and_the_report_says_why(memwhy, job):
    other = build_program(PROGRAMS / "job", memwhy.folder / "built", "-optimize-")
    shutil.copy(job[1].with_suffix(".pdb"), other[1].parent)
    (finding,) = leaks(memwhy.diagnose(*other, "undisposed"))
    assert (finding["site"]["function"], finding["site"].get("line")) == ("Model.Forward", None)
    assert "portable PDB of the same build" in finding["evidence"]


def test_without_the_profiler_there_is_still_a_cause(memwhy, job):
    off = {"DOTNET_EnableDiagnostics_Profiler": "0"}
    (finding,) = leaks(memwhy.diagnose(*job, "listed", env=off))
    assert (finding["cause"], finding["site"]["function"]) == ("held", "Model.Forward")
    assert "did not load memwhy's profiler" in finding["evidence"]


def test_one_method_can_have_both_live_and_dead_objects(memwhy, job):
    found = leaks(memwhy.diagnose(*job, "partly_listed"))
    assert [finding["cause"] for finding in found] == ["undisposed", "held"]


def test_a_chain_whose_head_is_replaced_in_each_step_is_held(memwhy, job):
    assert [finding["cause"] for finding in leaks(memwhy.diagnose(*job, "chained"))] == ["held"]


def test_disposed_neighbours_are_not_a_second_finding(memwhy, job):
    report = memwhy.diagnose(*job, "beside_disposed")
    assert [finding["cause"] for finding in leaks(report)] == ["undisposed"]
    # The holes between its buffers are malloc's, though only smaps can tell.
    assert max(memwhy.query("SELECT managed_heap FROM accounts")) < 32 * MIB


@pytest.mark.slow
def test_a_job_that_disposes_is_steady(memwhy, job):
    assert memwhy.diagnose(*job, "disposed")["verdict"] == "steady"


@pytest.mark.slow
def test_garbage_that_the_job_collects_itself_is_a_note(memwhy, job):
    report = memwhy.diagnose(*job, "collected")
    assert not leaks(report)
    assert "undisposed" in [note["cause"] for note in report["notes"]]


def test_the_managed_heap_is_in_the_ledger_and_is_not_retention(memwhy, job):
    report = memwhy.diagnose(*job, "managed", env={"DOTNET_GCgen0size": "1000000"})
    (finding,) = report["findings"]
    assert "managed heap" in finding["evidence"]
    assert report["ledger"]["parts"]["managed_heap"] > 300 * MIB


@pytest.mark.parametrize(("mode", "cause"), [("tensors", "undisposed"), ("scoped_tensors", "held")])
def test_findings_carry_the_count_of_tensors(memwhy, job, mode, cause):
    done = memwhy.run(*job, mode)
    assert done.returncode == 0, done.stderr
    (finding,) = leaks(memwhy.report())
    assert (finding["cause"], finding["site"]["function"]) == (cause, "Model.Embed")
    assert finding["live_tensors"] == pytest.approx(int(done.stdout), rel=0.4)
    assert finding["live_tensors"] <= STEPS
    assert ("NewDisposeScope" if cause == "undisposed" else "Dispose()") in finding["advice"]


@pytest.mark.parametrize(
    ("mode", "each_step"), [("undisposed", 1), ("small", 64), ("meta_tensors", 20)]
)
def test_forced_collections_keep_it_flat(memwhy, job, mode, each_step):
    done = memwhy("exec", "--force-gc", *job, mode)
    assert done.returncode == 0, done.stderr
    assert "wrong numbers" in done.stderr
    assert int(done.stdout) < STEPS * each_step / 2


def test_no_buffer_is_finalized_while_native_code_uses_it(memwhy, job):
    done = memwhy("exec", "--force-gc", *job, "in_use", env={"DOTNET_TieredCompilation": "0"})
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < STEPS * 0.9


def race(done):
    """The wrong results and the collections of a run of Race.cs."""
    assert done.returncode == 0, done.stderr
    return tuple(map(int, done.stdout.split()))


@pytest.mark.parametrize("company", ["nobody", "logger", "loader", "trainer"])
def test_forced_collections_wait_for_the_calls_of_every_thread(memwhy, job, company):
    command = [*job, "race", company, "30", "100000"]
    wrong, collections = race(memwhy("exec", "--force-gc", *command))
    assert (wrong, collections >= 30) == (0, True)


def test_none_is_forced_beside_a_call_that_never_ends(memwhy, job):
    command = [*job, "race", "listener", "1", "40"]
    assert race(memwhy("exec", "--force-gc", *command)) == (0, 0)
    assert race(memwhy.run(*command, flags="--heap lean --force-gc")) == (0, 0)


@pytest.mark.parametrize("words", [["exec"], ["run"], ["run", "--heap", "steady"]], ids=" ".join)
def test_nothing_is_finalized_unless_the_user_asks(memwhy, job, words):
    is_recorded = words[0] == "run"
    output = ["--output", memwhy.recording] if is_recorded else []
    done = memwhy(*words, *output, *job, "used_late")
    assert (done.returncode, done.stdout) == (0, f"{16 * STEPS}\n"), done.stderr
    if is_recorded:
        (finding,) = leaks(memwhy.report())
        assert finding["cause"] == "undisposed"
        assert "memwhy" not in finding["advice"]


def test_a_thread_that_stays_in_native_code_does_not_hinder_a_diagnosis(memwhy, job):
    assert race(memwhy.run(*job, "race", "listener", "1", "70")) == (0, 0)
    assert {finding["cause"] for finding in leaks(memwhy.report())} == {"undisposed"}


def test_collections_can_be_forced_while_recording(memwhy, job):
    done = memwhy.run(*job, "undisposed", flags="--heap lean --force-gc")
    assert int(done.stdout) < STEPS / 2


@pytest.mark.parametrize(
    ("words", "environment", "reason"),
    [
        (["exec"], {"DOTNET_EnableDiagnostics": "0"}, "DOTNET_EnableDiagnostics=0"),
        (["run"], {}, "needs --heap"),
    ],
)
def test_it_refuses_to_force_collections_where_it_cannot(memwhy, words, environment, reason):
    done = memwhy(*words, "--force-gc", "echo", "started", env=environment)
    assert (done.returncode, done.stdout, reason in done.stderr) == (2, "", True)


def test_no_profiler_slows_native_calls_by_default(memwhy):
    for_calls = "6d656d77-6879-4e61-7469-766543616c6c"
    for done in memwhy("exec", "env"), memwhy.run("env"):
        assert ("LD_PRELOAD=" in done.stdout, for_calls in done.stdout) == (True, False)
    assert for_calls in memwhy("exec", "--force-gc", "env").stdout


def test_the_users_own_profilers_stay(memwhy):
    theirs = {"CORECLR_NOTIFICATION_PROFILERS": "/their.so={1}"}
    for enabled, kept in ("1", True), ("0", False):
        environment = {**theirs, "CORECLR_ENABLE_NOTIFICATION_PROFILERS": enabled}
        listed = memwhy("exec", "--force-gc", "printenv", *theirs, env=environment).stdout
        assert ("/their.so" in listed, "libmemwhy_dotnet.so" in listed) == (kept, True)


def test_the_users_own_hooks_and_settings_stay(memwhy):
    theirs = {"DOTNET_STARTUP_HOOKS": "/their.dll", "DOTNET_PerfMapEnabled": "1"}
    script = "echo $DOTNET_STARTUP_HOOKS $DOTNET_PerfMapEnabled $DOTNET_PerfMapJitDumpPath"
    assert memwhy.run("sh", "-c", script, env=theirs).stdout == f"/their.dll:{LIBRARIES / HOOK} 1\n"


def test_the_tarball_needs_no_python_and_says_if_it_lacks_the_hook(memwhy, job):
    subprocess.run(["cpack", "-B", memwhy.folder], cwd=BUILD, check=True)
    (tarball,) = memwhy.folder.glob("memwhy-*.tar.gz")
    subprocess.run(["tar", "xf", tarball, "--strip-components=1"], cwd=memwhy.folder, check=True)

    def installed(*words):
        command = [memwhy.folder / "bin/memwhy", *words]
        environment = {**os.environ, "PATH": "/nowhere"}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    assert int(installed("exec", "--force-gc", *job, "undisposed").stdout) < STEPS / 2
    (memwhy.folder / "lib/memwhy" / HOOK).unlink()
    assert "is missing from" in installed("exec", "--force-gc", *job).stderr
    said = installed("run", "-o", memwhy.recording, *job, "undisposed").stderr
    assert "missing from the installation" in " ".join(said.split())
    (finding,) = leaks(json.loads(installed("report", memwhy.recording, "--json").stdout))
    assert (finding["cause"], finding["site"]["function"]) == ("unknown", "Model.Forward")

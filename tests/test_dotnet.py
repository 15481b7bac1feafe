""".NET, with native buffers of its own and with real libtorch behind a stand-in for TorchSharp."""

import json
import os
import shutil
import subprocess

import pytest
from harness import BUILD, LIBRARIES, MIB, ROOT, functions_of, leaks, package_folder

DOTNET = shutil.which("dotnet")
HOOK = "Memwhy.StartupHook.dll"
STEPS = 170
pytestmark = pytest.mark.skipif(not DOTNET, reason="no .NET SDK is on PATH")


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dotnet")
    shutil.copytree(ROOT / "tests/programs/dotnet", folder / "source")
    build = [DOTNET, "build", folder / "source/job", "-c", "Release", "-o", folder / "bin"]
    subprocess.run([*build, "--disable-build-servers"], check=True)
    return [DOTNET, folder / "bin/job.dll"]


@pytest.fixture(scope="module")
def libtorch():
    return {"LIBTORCH": str(package_folder("torch") / "lib/libtorch_cpu.so")}


@pytest.mark.parametrize(
    ("mode", "cause"), [("undisposed", "undisposed"), ("listed", "held"), ("lost", "native-leak")]
)
def test_it_tells_garbage_from_references_and_from_leaks(memwhy, job, mode, cause):
    report = memwhy.diagnose(*job, mode, env={"TMPDIR": str(memwhy.folder)})
    (finding,) = leaks(report)
    assert finding["cause"] == cause
    assert finding["site"]["function"] == "Model.Forward"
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
def test_what_our_collection_frees_is_not_a_second_finding(memwhy, job):
    report = memwhy.diagnose(*job, "beside_disposed")
    assert [finding["cause"] for finding in leaks(report)] == ["undisposed"]
    # The holes between its buffers are malloc's, though only a survey can tell.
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
def test_findings_carry_the_count_of_tensors(memwhy, job, libtorch, mode, cause):
    done = memwhy.run(*job, mode, env=libtorch)
    assert done.returncode == 0, done.stderr
    (finding,) = leaks(memwhy.report())
    assert (finding["cause"], finding["site"]["function"]) == (cause, "Model.Embed")
    assert finding["live_tensors"] == pytest.approx(int(done.stdout), rel=0.4)
    assert finding["live_tensors"] <= STEPS
    assert "NewDisposeScope" in finding["advice"]


@pytest.mark.parametrize(
    ("mode", "each_step"), [("undisposed", 1), ("small", 64), ("meta_tensors", 20)]
)
def test_the_heap_keeps_it_flat(memwhy, job, libtorch, mode, each_step):
    done = memwhy("exec", *job, mode, env=libtorch)
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < STEPS * each_step / 2


def test_no_buffer_is_finalized_while_native_code_uses_it(memwhy, job):
    done = memwhy("exec", *job, "in_use", env={"DOTNET_TieredCompilation": "0"})
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) < STEPS * 0.9


def race(done):
    """The wrong results and the collections of a run of Race.cs."""
    assert done.returncode == 0, done.stderr
    return tuple(map(int, done.stdout.split()))


@pytest.mark.parametrize("company", ["nobody", "logger", "loader", "trainer"])
def test_no_tensor_is_finalized_while_any_thread_uses_it(memwhy, job, libtorch, company):
    wrong, collections = race(memwhy("exec", *job, "race", company, "30", "100000", env=libtorch))
    assert (wrong, collections >= 30) == (0, True)


def test_nor_by_the_collections_of_a_diagnosis(memwhy, job, libtorch):
    # One thread, so that the job grows slowly enough to last until it is searched.
    slow = {**libtorch, "OMP_NUM_THREADS": "1", "MKL_ENABLE_INSTRUCTIONS": "SSE4_2"}
    wrong, collections = race(memwhy.run(*job, "race", "loader", "4", "1500", env=slow))
    assert (wrong, collections >= 4) == (0, True)


def test_nothing_is_collected_beside_a_call_that_never_ends(memwhy, job, libtorch):
    command = [*job, "race", "listener", "1"]
    assert race(memwhy("exec", *command, "40", env=libtorch)) == (0, 0)
    assert race(memwhy.run(*command, "170", env=libtorch)) == (0, 0)
    (unseen,) = memwhy.report()["processes"]["not_fully_seen"]
    assert "always in a native call" in unseen["reason"]


def test_nothing_is_collected_if_calls_cannot_be_seen(memwhy, job):
    off = {"DOTNET_EnableDiagnostics": "0"}
    done = memwhy("exec", *job, "undisposed", env=off)
    assert (int(done.stdout), "DOTNET_EnableDiagnostics=0" in done.stderr) == (STEPS, True)
    assert int(memwhy.run(*job, "undisposed", env=off).stdout) == STEPS
    (unseen,) = memwhy.report()["processes"]["not_fully_seen"]
    assert "DOTNET_EnableDiagnostics=0" in unseen["reason"]


def test_the_users_own_profilers_stay(memwhy):
    theirs = {"CORECLR_NOTIFICATION_PROFILERS": "/their.so={1}"}
    for enabled, kept in ("1", True), ("0", False):
        environment = {**theirs, "CORECLR_ENABLE_NOTIFICATION_PROFILERS": enabled}
        listed = memwhy("exec", "printenv", *theirs, env=environment).stdout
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
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True)

    assert int(installed("exec", *job, "undisposed").stdout) < STEPS / 2
    (memwhy.folder / "lib/memwhy" / HOOK).unlink()
    assert "without the .NET SDK" in installed("exec", DOTNET, "--list-runtimes").stderr
    assert (
        "without the .NET SDK"
        in installed("run", "-o", memwhy.recording, *job, "undisposed").stderr
    )
    (finding,) = leaks(json.loads(installed("report", memwhy.recording, "--json").stdout))
    assert (finding["cause"], finding["site"]["function"]) == ("unknown", "Model.Forward")

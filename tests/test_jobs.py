"""Real jobs with known faults, and healthy ones that look suspicious. See jobs/README.md."""

import shlex
import subprocess

import pytest
from harness import COMMAND, JOBS, MIB, PYTHON, in_namespace, leaks, source_of

# For each finding, largest first: cause, text on the line, holder, MiB. A generator's variable has
# another name while it runs.
FAULTY = {
    "producer_queue": [("held", "np.ones", "pipeline.ready.queue", 160)],
    "cycled_loader": [("held", "np.ones", "batches", 130)],
    "generator_history": [
        ("held", "seen.append", ("stream.gi_frame.f_locals['seen']", "augment(): seen"), 130),
        ("held", "records.append", "logger.__closure__[0].cell_contents", 65),
    ],
    "kept_futures": [("held", "np.ones", "main(): pending", 130)],
    "memoised_method": [("cache", "np.ones", "Scan.mean", 130)],
    "asyncio_tasks": [("held", "bytearray", "server.tasks", 130)],
    "late_leak": [("view-pins-base", "np.ones", "crops", 120)],
    "packet_headers": [("view-pins-base", 'b"x"', "headers", 130)],
    "pandas_concat": [("held", "pd.concat", "results", 100)],
    "pandas_heads": [("view-pins-base", "np.ones", "previews", 130)],
    "arrow_tables": [("held", "pc.add", "tables", 130)],
    "linked_states": [("held", "np.ones", "current", 130)],
    "comprehension": [("held", "np.ones", "(an unnamed list)", 130)],
    "memory_database": [("held", "execute", "database", 135)],
    "small_objects": [("held", "log.rows.extend", "log.rows", 52)],
    "custom_function": [("autograd-graph", "torch.ones(512", "total", 130)],
    "gradient_graphs": [("autograd-graph", "torch.ones(512, 512)", "weight", 130)],
    "lightning_fit": [("autograd-graph", "module.layers", "trainer.callbacks[0].logits", 180)],
    "transformers_trainer": [("held", ".clone()", "].weights", 128)],
    "keras_fit": [("held", "get_weights", ".history", 116)],
}
MIB_PER_STEP = {"lightning_fit": 1.13, "transformers_trainer": 1, "keras_fit": 1}
HEALTHY = [
    "epoch_buffers",
    "filling_cache",
    "lightning_fit",
    "transformers_trainer",
    "keras_fit",
]


def diagnose(memwhy, name, *arguments, **options):
    return memwhy.diagnose(PYTHON, JOBS / f"{name}.py", *arguments, **options)


def entries(report, cause):
    return [entry for entry in report["findings"] + report["notes"] if entry["cause"] == cause]


def without_files(report):
    """PyTorch's pages depend on the page cache, and on whether a reading falls into its exit."""
    return report["ledger"]["total"] - report["ledger"]["parts"]["files"]


@pytest.mark.parametrize("name", FAULTY)
def test_a_fault_is_named(memwhy, name):
    report = diagnose(memwhy, name, "--fault")
    assert report["verdict"] == "growing"
    assert len(leaks(report)) == len(FAULTY[name])
    for finding, (cause, text, holder, mib) in zip(leaks(report), FAULTY[name], strict=True):
        assert finding["cause"] == cause
        assert text in source_of(finding)
        assert finding["holder"].endswith(holder)
        assert finding["bytes"] / MIB == pytest.approx(mib, rel=0.3)
    if name in MIB_PER_STEP:
        assert finding["per"]["name"] == "step"
        assert finding["per"]["bytes"] / MIB == pytest.approx(MIB_PER_STEP[name], rel=0.3)


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_job_is_not_growing(memwhy, name):
    assert diagnose(memwhy, name)["verdict"] in ("steady", "retained")


def test_a_buffer_that_fills_is_a_note_with_its_bound(memwhy):
    report = diagnose(memwhy, "preallocated_buffer")
    assert report["verdict"] == "steady"
    assert "200 MiB" in entries(report, "preallocated")[0]["evidence"]


def test_growth_in_steps_is_described_so(memwhy):
    (finding,) = leaks(diagnose(memwhy, "each_evaluation"))
    assert finding["holder"] == "report['evaluations']"
    assert finding["steps"]["bytes"] / MIB == pytest.approx(20, rel=0.15)
    assert "at a time, every" in memwhy("report", memwhy.recording).stdout


def test_the_setting_for_a_native_cache_bounds_it(memwhy):
    (finding,) = leaks(diagnose(memwhy, "varying_convolutions"))
    assert finding["cause"] == "cache"
    settings = {"ONEDNN_PRIMITIVE_CACHE_CAPACITY": "16", "LRU_CACHE_CAPACITY": "16"}
    assert all(f"{name}={value}" in finding["advice"] for name, value in settings.items())
    assert not leaks(diagnose(memwhy, "varying_convolutions", env=settings))


def test_traced_graphs_of_discarded_models_are_a_cache(memwhy):
    (finding,) = leaks(diagnose(memwhy, "keras_models_in_a_loop"))
    assert finding["cause"] == "cache"
    assert "train_on_batch" in source_of(finding)


def test_a_library_with_its_own_arena_is_named_with_its_setting(memwhy):
    (peak,) = entries(diagnose(memwhy, "onnx_arena", "--fault"), "peak")
    assert "enable_cpu_mem_arena = False" in peak["advice"]
    assert entries(diagnose(memwhy, "onnx_arena"), "peak")[0]["bytes"] < peak["bytes"] / 2


@pytest.mark.parametrize(
    ("option", "cause", "holder"),
    [("--list", "held", "outputs"), ("--tape", "autograd-graph", "tape")],
)
def test_only_what_grows_holds_tensorflows_pool(memwhy, option, cause, holder):
    for _ in range(3):  # A search can reach too few of the pool's slices to name any holder.
        (finding,) = leaks(diagnose(memwhy, "tensorflow_outputs", option))
        if (finding["cause"], finding["holder"]) != ("unknown", None):
            break
    assert (finding["cause"], finding["holder"]) == (cause, holder)
    assert "pool" in finding["evidence"]


def test_a_profiler_that_is_left_on_is_no_native_leak(memwhy):
    (finding,) = leaks(diagnose(memwhy, "profiler_left_on"))
    assert finding["cause"] == "held"
    assert "schedule" in finding["advice"]


def test_growth_that_stopped_is_a_note_with_its_holder(memwhy):
    report = diagnose(memwhy, "load_then_train")
    assert report["verdict"] == "steady"
    assert entries(report, "levelled-off")[0]["holder"] == "images"


def test_a_leak_that_was_freed_before_the_end_is_a_note_with_its_cause(memwhy):
    (note,) = entries(diagnose(memwhy, "train_then_test"), "released")
    assert note["holder"] == "train(): losses"
    assert ".item()" in note["advice"]
    assert "was then freed, in autograd graphs" in memwhy("report", memwhy.recording).stdout


def test_handlers_that_pile_up_are_callbacks(memwhy):
    at_exit, finalizers = leaks(diagnose(memwhy, "exit_handlers"))
    assert "atexit.unregister()" in at_exit["advice"]
    assert finalizers["holder"] == "weakref.finalize._registry"
    assert "unregister" in finalizers["advice"]


def test_retention_names_the_line_that_pins_it_and_a_command_that_cures_it(memwhy):
    for _ in range(20):  # With some layouts of the address space, glibc reuses the holes.
        report = diagnose(memwhy, "pinned_by_copies")
        if int((memwhy.folder / "gained_kib").read_text()) << 10 > 200 * MIB:
            break
    assert report["verdict"] == "retained"
    (finding,) = report["findings"]
    assert ".clone()" in source_of(finding)
    command = shlex.split(finding["advice"].split("`")[1])
    assert command == ["memwhy", "exec", "--", PYTHON, str(JOBS / "pinned_by_copies.py")]
    cured = memwhy.diagnose(COMMAND, *command[1:])
    assert cured["verdict"] == "steady"
    assert without_files(cured) < without_files(report) - finding["bytes"] / 2


def test_retention_under_tcmalloc_gets_its_own_setting(memwhy):
    job = memwhy.script(
        "import time; data = b'x' * (200 << 20); time.sleep(1); del data; time.sleep(4)"
    )
    preload = {"LD_PRELOAD": "libtcmalloc_minimal.so.4"}
    (finding,) = memwhy.diagnose(PYTHON, job, env=preload)["findings"]
    assert "TCMALLOC_AGGRESSIVE_DECOMMIT=true" in finding["advice"]
    cure = {**preload, "TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}
    assert memwhy.diagnose(PYTHON, job, env=cure)["verdict"] == "steady"


@pytest.fixture
def own_dev_shm():
    """The machine's is seen by the jobs of all tests that run meanwhile."""
    return in_namespace("--mount", setup="mount -t tmpfs none /dev/shm")


def test_segments_left_in_dev_shm_are_a_finding(memwhy, own_dev_shm):
    (finding,) = leaks(diagnose(memwhy, "segments_never_unlinked", under=own_dev_shm))
    assert finding["cause"] == "shared-memory"
    assert "SharedMemory(" in source_of(finding)


WRITER = """
import pathlib, sys, time
for step in range(130):
    pathlib.Path(sys.argv[1], f"batch-{step}").write_bytes(bytes(1 << 18))
    time.sleep(0.03)
"""


def test_files_written_to_dev_shm_are_a_finding(memwhy, own_dev_shm):
    (finding,) = leaks(memwhy.diagnose(PYTHON, "-c", WRITER, "/dev/shm", under=own_dev_shm))
    assert finding["cause"] == "shared-memory"
    assert "another of yours could" in finding["evidence"]


def test_a_job_that_writes_to_disk_is_not_blamed_for_anothers_files(memwhy, own_dev_shm):
    if subprocess.check_output(["stat", "-fc%T", memwhy.folder]) == b"tmpfs\n":
        pytest.skip("the tests' folder is not on a disk")
    job = memwhy.script(WRITER)
    beside = [*own_dev_shm, "sh", "-c", f'"{PYTHON}" "{job}" /dev/shm & "$@"; wait', "sh"]
    assert memwhy.diagnose(PYTHON, job, ".", under=beside)["verdict"] == "steady"


def test_threads_and_descriptors_that_pile_up_are_reported(memwhy):
    report = diagnose(memwhy, "pools_never_closed")
    assert entries(report, "threads")
    assert entries(report, "descriptors")


def test_workers_that_pile_up_are_a_finding(memwhy):
    (finding,) = leaks(diagnose(memwhy, "workers_never_joined"))
    assert finding["cause"] == "processes"

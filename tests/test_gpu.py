"""GPU memory. Each test runs on tests/programs/gpu, and on a real GPU too if there is one."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import LIBRARIES, MIB, PYTHON, ROOT, leaks, package_folder, source_of

HAS_GPU = Path("/dev/nvidiactl").exists()
REAL = """
import time, torch
DEVICE = "cuda"
torch.cuda.set_per_process_memory_fraction((8 << 30) / torch.cuda.mem_get_info()[1])
"""
FAKE = """
import ctypes, time, torch
DEVICE = "meta"
driver = ctypes.CDLL("libcuda.so.1")
driver.start()
"""
STEPS = """
import functools
tensor = functools.partial(torch.empty, 1 << 18, device=DEVICE)  # So many MiB.
def steps(count=100):
    for step in range(count):
        time.sleep(0.04)
        yield step
"""


@pytest.fixture(scope="module")
def fake_driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    torch, sources = package_folder("torch"), ROOT / "tests/programs/gpu"
    for name, options in {
        "libcuda.so.1": [
            sources / "allocator.cpp",
            f"-I{torch}/include",
            f"-L{torch}/lib",
            "-lc10",
        ],
        "libnvidia-ml.so.1": [
            sources / "nvml.cpp",
            f"-I{package_folder('nvidia.nvml_dev')}/include",
        ],
    }.items():
        subprocess.run(
            ["g++", "-std=c++20", "-shared", "-fPIC", "-o", folder / name, *options], check=True
        )
    return folder


@pytest.fixture
def on_fake(memwhy, fake_driver):
    env = {"LD_LIBRARY_PATH": str(fake_driver), "FAKE_GPU": str(memwhy.folder / "gpu")}
    return lambda code: memwhy.run(PYTHON, memwhy.script(FAKE, STEPS, code), env=env)


@pytest.fixture(
    params=["fake", pytest.param("real", marks=pytest.mark.skipif(not HAS_GPU, reason="no GPU"))]
)
def on_gpu(request, memwhy):
    if request.param == "fake":
        return request.getfixturevalue("on_fake")
    return lambda code: memwhy.run(PYTHON, memwhy.script(REAL, STEPS, code))


def test_the_real_allocator_calls_what_the_probe_stands_in_front_of():
    allocator = package_folder("torch") / "lib/libc10_cuda.so"
    if not allocator.exists():
        pytest.skip("this PyTorch has no CUDA")

    def reports(path, which):
        return set(
            re.findall(
                r"\w+ToProfiler\w+", subprocess.check_output(["nm", "-D", which, path], text=True)
            )
        )

    hooks = reports(LIBRARIES / "libmemwhy_probe.so", "--defined-only")
    assert len(hooks) == 2
    assert reports(allocator, "--undefined-only") == hooks


def test_faults_on_the_device_are_named_as_on_the_host(memwhy, on_gpu):
    done = on_gpu("""
        weight = tensor(8).requires_grad_()
        weight.sin().sum()
        losses, heads, on_host = [], [], []
        for _ in steps():
            losses.append((weight * 2).sin().sum())
            heads.append(tensor(4)[0])
            on_host.append(torch.ones(1 << 18))
        """)
    report = memwhy.report()
    found = {entry["holder"]: (entry["cause"], entry["devices"]) for entry in leaks(report)}
    assert found == {
        "losses": ("autograd-graph", ["cuda:0"]),
        "heads": ("view-pins-base", ["cuda:0"]),
        "on_host": ("held", []),
    }, done.stderr
    assert "losses.append" in source_of(report["findings"][0])
    assert report["findings"][0]["bytes"] == pytest.approx(800 * MIB, rel=0.15)
    assert "in autograd graphs on cuda:0" in done.stderr
    (device,) = report["devices"]
    assert device["parts"]["live"] > 1100 * MIB
    assert sum(device["parts"].values()) == device["total"]


def test_the_driver_completes_the_ledger_and_its_address_space_is_not_memory(memwhy, on_fake):
    done = on_fake("""
        kept = []
        for _ in steps():
            kept.append(tensor(20))
            driver.take_mebibytes(5)
        """)
    report = memwhy.report()
    tensors, outside = report["findings"]
    assert (tensors["cause"], outside["cause"], outside["devices"]) == (
        "held",
        "unknown",
        ["cuda:0"],
    )
    assert outside["bytes"] == pytest.approx(500 * MIB, rel=0.3)
    (device,) = report["devices"]
    assert device["capacity"] == 8 << 30
    assert device["parts"]["other"] == pytest.approx(800 * MIB, rel=0.15)
    assert device["seconds_to_full"] > 0
    assert "is full in about" not in done.stderr.split("GROWING")[1]  # It ended normally.
    assert report["ledger"]["total"] < 1 << 30
    assert report["seconds_to_limit"] is None
    assert memwhy("check", memwhy.recording).returncode == 1


@pytest.mark.slow
def test_activations_that_are_cached_between_steps_are_healthy(memwhy, on_gpu):
    on_gpu("for _ in steps(): [tensor(100) for _ in range(20)]")
    report = memwhy.report()
    assert report["verdict"] == "steady"
    assert report["devices"][0]["parts"]["live"] == 2000 * MIB


def test_a_gap_between_reserved_and_allocated_is_retention(memwhy, on_gpu):
    on_gpu("for step in steps(): tensor(100 + 2 * min(step, 20))")
    report = memwhy.report()
    (finding,) = report["findings"]
    assert (report["verdict"], finding["devices"]) == ("retained", ["cuda:0"])
    assert "expandable_segments" in finding["advice"]


@pytest.mark.parametrize(("pause", "advice"), [(0.03, "growth first"), (0, "smaller batch")])
def test_running_out_gets_a_diagnosis(memwhy, on_gpu, pause, advice):
    done = on_gpu(f"""
        def main():
            kept = []
            while True:
                kept.append(tensor(64))
                time.sleep({pause})
        main()
        """)
    assert done.returncode == 1
    assert "did not fit on cuda:0" in done.stderr
    (note,) = [note for note in memwhy.report()["notes"] if note["cause"] == "device-out-of-memory"]
    assert re.search(
        r"request for 64 MiB failed. Tensors took (.+ GiB) \(\1 from job.py", note["evidence"]
    )
    assert advice in note["advice"]


def test_pytorchs_own_profiler_still_hears_of_memory(memwhy):
    job = """
        import torch
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            kept = torch.empty(1 << 20)
        most = max(event.cpu_memory_usage for event in profile.function_events)
        print(most, torch.cuda.is_initialized())
        """
    assert memwhy.run(PYTHON, memwhy.script(job)).stdout == f"{4 * MIB} False\n"
    assert memwhy.report()["devices"] == []

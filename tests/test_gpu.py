"""GPU memory. Each test runs on a simulated GPU, and most on a real one too if there is one."""

import re

import pytest
from harness import MIB, PYTHON, leaks, source_of
from simulated_gpu import HAS_GPU, simulated_gpu

EIGHT_GIB = "torch.cuda.set_per_process_memory_fraction((8 << 30) / torch.cuda.mem_get_info()[1])"
STEPS = """
import functools, time, torch
tensor = functools.partial(torch.empty, 1 << 18, device="cuda")  # So many MiB.
def steps(count=100):
    for step in range(count):
        time.sleep(0.04)
        yield step
"""


@pytest.fixture
def on_simulated(memwhy):
    def run(code, **settings):
        environment = simulated_gpu(memwhy.folder) | {"NO_GPU_MIB": "8192"} | settings
        return memwhy.run(PYTHON, memwhy.script(STEPS, code), env=environment)

    return run


@pytest.fixture(
    params=[
        "simulated",
        pytest.param("real", marks=pytest.mark.skipif(not HAS_GPU, reason="no GPU")),
    ]
)
def on_gpu(request, memwhy):
    if request.param == "simulated":
        return request.getfixturevalue("on_simulated")
    return lambda code: memwhy.run(PYTHON, memwhy.script(STEPS, EIGHT_GIB, code))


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
    assert report["findings"][0]["bytes"] == pytest.approx(800 * MIB, rel=0.05)
    assert "in autograd graphs on cuda:0" in done.stderr
    (device,) = report["devices"]
    assert device["parts"]["live"] > 1100 * MIB
    assert sum(device["parts"].values()) == device["total"]


def test_the_driver_completes_the_ledger_and_its_address_space_is_not_memory(memwhy, on_simulated):
    done = on_simulated("""
        import ctypes
        kept = []
        for _ in steps():
            kept.append(tensor(20))
            ctypes.CDLL(None).cudaMalloc(ctypes.byref(ctypes.c_void_p()), 5 << 20)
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
    assert device["parts"]["other"] == pytest.approx(900 * MIB, rel=0.15)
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
    assert re.search(r"memwhy: OUT OF MEMORY on cuda:0 at job.py:\d+", done.stderr)
    assert memwhy.report()["peak"]["holders"][0]["holder"] == "main(): kept"
    (note,) = [note for note in memwhy.report()["notes"] if note["cause"] == "device-out-of-memory"]
    assert re.search(
        r"request for 64 MiB failed. Tensors took (.+ GiB) \(\1 from job.py", note["evidence"]
    )
    assert advice in note["advice"]


@pytest.mark.parametrize("setting", ["NO_GPU_HOST_PIDS", "NO_GPU_MIG"])
def test_capacity_and_forecast_hold_in_a_container_and_under_mig(memwhy, on_simulated, setting):
    on_simulated("kept = [tensor(20) for _ in steps()]", **{setting: "1"})
    (device,) = memwhy.report()["devices"]
    assert device["capacity"] == 8 << 30
    assert device["seconds_to_full"] > 0


def test_other_programs_that_fill_the_device_are_blamed(memwhy, on_simulated):
    on_simulated(
        "kept = [tensor(200) for _ in steps(5)]; time.sleep(2); tensor(1000)",
        NO_GPU_OTHERS_MIB="6000",
    )
    assert memwhy.report()["peak"]["advice"].startswith("Other processes take 5.9 GiB")


def test_a_request_that_the_job_gets_over_is_a_note(memwhy, on_gpu):
    done = on_gpu("""
        size = 32 << 10
        while True:
            try:
                batch = tensor(size)
                break
            except torch.OutOfMemoryError:
                size //= 2
        exit(3)
        """)
    report = memwhy.report()
    assert report["exit"] == {"code": 3, "signal": None, "out_of_memory": False}
    assert "device-out-of-memory" in [note["cause"] for note in report["notes"]]
    assert "OUT OF MEMORY" not in done.stderr


def test_the_peak_of_a_device_is_pytorchs_own_to_the_byte(memwhy, on_gpu):
    done = on_gpu("""
        layer = torch.nn.TransformerEncoderLayer(512, 8, batch_first=True, device="cuda")
        model = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
        optimizer = torch.optim.AdamW(model.parameters())
        for step in steps(30):
            optimizer.zero_grad()
            model(torch.randn(48 if step == 20 else 32, 256, 512, device="cuda")).mean().backward()
            optimizer.step()
        print(torch.cuda.max_memory_allocated(), sum(p.nbytes for p in model.parameters()))
        """)
    highest, weights = map(int, done.stdout.split())
    (device,) = memwhy.report()["devices"]
    peak = device["peak"]
    assert (peak["bytes"], peak["device"]) == (highest, 0)
    assert peak["roles"]["optimizer_state"] == pytest.approx(2 * weights, rel=0.05)
    assert peak["modules"][0]["module"].startswith("model.layers[*]")
    assert all(row["site"]["file"].endswith("job.py") for row in peak["lines"])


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


MLP = """
from torch import nn
with torch.device("cuda"):
    blocks = [nn.Sequential(nn.Linear(1024, 4096), nn.Linear(4096, 1024)) for _ in range(8)]
model = nn.Sequential(*blocks)
optimizer = torch.optim.AdamW(model.parameters())
def step(size):
    optimizer.zero_grad()
    model(tensor(size).view(-1, 1024)).square().mean().backward()
    optimizer.step()
def validate(size):
    return model(tensor(size).view(-1, 1024))
"""


def test_a_validation_that_keeps_its_graph_gets_no_advice_for_training(memwhy, on_gpu):
    done = on_gpu(MLP + "for _ in range(5): step(4)\nvalidate(256)")
    assert "in step 6" in done.stderr
    peak = memwhy.report()["peak"]
    assert "no_grad" in [remedy["kind"] for remedy in peak["remedies"]]
    assert not re.search("Accumulate|checkpoint|a peak of about", peak["advice"])


def test_the_peak_of_a_search_for_a_batch_size_is_called_an_attempt(memwhy, on_gpu):
    on_gpu(MLP + "try: step(256)\nexcept torch.OutOfMemoryError: pass\nstep(4)")
    (device,) = memwhy.report()["devices"]
    assert [remedy["kind"] for remedy in device["peak"]["remedies"]] == ["attempt"]

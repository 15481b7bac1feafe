"""Peaks: every way to die, roles beside PyTorch's own count, and advice that is then followed."""

import json
import re
import signal

import pytest
from harness import MIB, PYTHON, leaks, recorded, source_of

SPIKE = """
import os, time
base = b"b" * (40 << 20)
time.sleep(1)
spike = b"s" * (300 << 20)
del spike
"""

# Each option is one piece of advice, or a setting for which it is given.
TRAINING = """
import sys, time, torch
from torch import nn
from torch.utils.checkpoint import checkpoint
options = dict(word.split("=") for word in sys.argv[1:])
def option(name, default=0):
    return int(options.get(name, default))
torch.set_num_threads(1)
torch.set_default_dtype(torch.bfloat16 if option("bfloat16") else torch.float32)
width, length = option("width", 128), option("length", 64)

class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.project = nn.Linear(width, 3 * width)
    def forward(self, x):
        query, key, value = self.project(x).view(len(x), length, 3, 8, -1).permute(2, 0, 3, 1, 4)
        if option("fused_attention", 1):
            mixed = nn.functional.scaled_dot_product_attention(query, key, value)
        else:
            mixed = (query @ key.mT).softmax(-1) @ value
        return mixed.transpose(1, 2).reshape(x.shape)

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.attention = nn.LayerNorm(width), Attention()
        inner = 4 * width
        self.mlp = nn.Sequential(nn.Linear(width, inner), nn.GELU(), nn.Linear(inner, width))
    def forward(self, x):
        x = x + self.attention(self.norm(x))
        return x + self.mlp(x)

class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.ModuleList(Block() for _ in range(option("blocks", 8)))
    def forward(self, x):
        for block in self.blocks:
            x = checkpoint(block, x, use_reentrant=False) if option("checkpoint") else block(x)
        return x

def batch():
    return torch.rand(option("batch", 64), length, width)

def step():
    optimizer.zero_grad()
    with torch.autocast("cpu", enabled=bool(option("autocast"))):
        loss = model(batch()).float().square().mean()
    loss.backward()
    optimizer.step()

model = Model()
if option("load"):
    torch.save(model.state_dict(), "weights.pt")
    saved = torch.load("weights.pt", mmap=bool(option("mmap")))
    model.load_state_dict(saved)
    if option("delete"):
        del saved
    time.sleep(2)  # A job that ends at its peak leaves no time to find the variable.
if option("trains", 1):
    settings = {"fused": True} if option("fused") else {"foreach": bool(option("foreach"))}
    kind = torch.optim.Adafactor if option("adafactor") else torch.optim.Adam
    optimizer = kind(model.parameters(), **settings)
"""
STEPS = """
for _ in range(3):
    if option("trains", 1):
        step()
    else:
        with torch.set_grad_enabled(not option("no_grad")):
            model(batch())
"""
WIDE = "width=640 length=8 batch=2"


def peak_of(memwhy, options):
    return memwhy.diagnose(PYTHON, memwhy.script(TRAINING, STEPS), *options.split())["peak"]


@pytest.mark.parametrize("ending", ["time.sleep(1)", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_a_brief_peak_is_kept_however_the_job_ends(memwhy, ending):
    memwhy.run(PYTHON, memwhy.script(SPIKE, ending))
    report = memwhy.report()
    peak = report["peak"]
    assert peak["bytes"] == pytest.approx(343 * MIB, rel=0.02)
    assert source_of(peak["lines"][0]).startswith("spike =")
    assert not report["exit"]["out_of_memory"]
    assert memwhy("check", memwhy.recording, "--max-peak", "340M").returncode == 1
    assert memwhy("check", memwhy.recording, "--max-peak", "400M").returncode == 0


@pytest.mark.parametrize("ending", ["time.sleep(1)", "os._exit(0)"])
def test_a_block_that_is_never_touched_is_no_peak_and_hides_none(memwhy, ending):
    job = """
        import numpy, os, time
        time.sleep(1)
        numpy.empty(2 << 30, "u1")
        time.sleep(1)
        real = numpy.ones(100 << 20, "u1")
        time.sleep(1)
        del real
        time.sleep(1)
        numpy.empty(2 << 30, "u1")
        """
    peak = memwhy.diagnose(PYTHON, memwhy.script(job, ending))["peak"]
    assert source_of(peak["lines"][0]).startswith("real =")
    assert peak["bytes"] < 130 * MIB


FILLING = """
import os, time, numpy
def main():
    table = numpy.ones(120 << 20, "u1")
    time.sleep(1.5)
    doubled = numpy.ones(600 << 20, "u1")
    time.sleep(60)
main()
"""


@pytest.mark.parametrize("killer", ["limit", "kernel"])
def test_a_kill_at_a_peak_is_explained(memwhy, cgroup, killer):
    how = {"flags": "--limit 300M"} if killer == "limit" else {"under": cgroup(300 * MIB)}
    done = memwhy.run(PYTHON, memwhy.script(FILLING), **how)
    assert done.returncode == -signal.SIGKILL
    assert "memwhy: OUT OF MEMORY at job.py:6 in main. No leak was seen." in done.stderr
    peak = memwhy.report()["peak"]
    assert {"holder": "main(): table", "bytes": pytest.approx(120 * MIB, rel=0.01)} in peak[
        "holders"
    ]
    assert source_of(peak["lines"][0]).strip().startswith("doubled =")
    assert memwhy("check", memwhy.recording, "--max-peak", "2G").returncode == 1


def test_one_call_that_fills_a_buffer_slowly_is_no_leak(memwhy):
    (memwhy.folder / "site-packages").mkdir()
    library = """
        import time, numpy
        def load(size):
            data = numpy.empty(size, "u1")
            for start in range(0, size, 1 << 20):
                data[start : start + (1 << 20)] = 1
                time.sleep(0.02)
            return data
        """
    memwhy.script(library, name="site-packages/slow_disk.py")
    job = memwhy.script("import slow_disk; table = slow_disk.load(600 << 20)")
    done = memwhy.run(PYTHON, job, flags="--limit 250M", env={"PYTHONPATH": "site-packages"})
    assert "memwhy: OUT OF MEMORY" in done.stderr
    assert "No leak was seen." in done.stderr


@pytest.mark.parametrize(("size", "is_near"), [(270, True), (100, False)])
def test_a_kill_from_user_space_counts_only_near_the_limit(memwhy, size, is_near):
    job = f"""
        import os, time
        if (worker := os.fork()) == 0:
            shard = b"x" * ({size} << 20)
            time.sleep(60)
        time.sleep(2)
        os.kill(worker, 9), os.wait(), exit(1)
        """
    done = memwhy.run(PYTHON, memwhy.script(job), flags="--limit 300M")
    report = memwhy.report()
    assert ("OUT OF MEMORY" in done.stderr, report["exit"]["out_of_memory"]) == (is_near, is_near)
    assert report["peak"]["holders"][0]["holder"] == "shard"


REFUSED = """
import mmap, resource, numpy
resource.setrlimit(resource.RLIMIT_AS, (16 << 30, 16 << 30))
def main():
    rows = numpy.ones(80 << 20, "u1")
    return {}
"""


@pytest.mark.parametrize(
    "request_", ["numpy.ones(100 << 30, 'u1')", "bytearray(100 << 30)", "mmap.mmap(-1, 100 << 30)"]
)
def test_a_refused_request_is_explained_and_not_restarted(memwhy, request_):
    job = memwhy.script(REFUSED.format(request_), "main()")
    done = memwhy.run(PYTHON, job, flags="--restart 2")
    assert "OUT OF MEMORY at job.py:6" in done.stderr
    assert "It asked for 100 GiB" in done.stderr
    report = memwhy.report()
    assert report["attempts"] == [
        {"exit": {"code": 1, "signal": None, "out_of_memory": True}, "stopped_by": "refusal"}
    ]
    assert report["peak"]["holders"][0]["holder"] == "main(): rows"


def test_a_refusal_that_the_job_gets_over_is_a_note(memwhy):
    job = """
        for _ in range(2000):
            try:
                bytearray(100 << 30)
            except MemoryError:
                pass
        """
    report = memwhy.diagnose(PYTHON, memwhy.script(REFUSED.format(0), job))
    (note,) = [note for note in report["notes"] if note["cause"] == "refused"]
    assert "bytearray" in source_of(note)
    assert not report["exit"]["out_of_memory"]
    assert memwhy("check", memwhy.recording, "--max-peak", "1G").returncode == 0


MEM_TRACKER = """
import json
from torch.distributed._tools.mem_tracker import MemTracker
instants = []
class Tracker(MemTracker):
    def __torch_dispatch__(self, *arguments, **named):
        result = super().__torch_dispatch__(*arguments, **named)
        (sizes,) = self.get_tracker_snapshot().values()
        instants.append({getattr(key, "value", key): size for key, size in sizes.items()})
        return result
step()
tracker = Tracker()
tracker.track_external(model, optimizer)
with tracker:
    step()
(peak,) = tracker.get_tracker_snapshot("peak").values()
print(json.dumps([sizes for sizes in instants if sizes["Total"] > 0.999 * peak["Total"]]))
"""
TRACKERS_NAMES = {
    "parameters": "Parameter",
    "gradients": "Gradient",
    "optimizer_state": "Optstate",
    "activations": "Activation",
}
TIED = "width=256 batch=16 blocks=4"


@pytest.mark.parametrize(
    "options",
    [
        TIED,
        pytest.param(WIDE, marks=pytest.mark.slow),
        pytest.param("width=256 batch=8 blocks=2 autocast=1", marks=pytest.mark.slow),
    ],
)
def test_roles_are_those_of_pytorchs_own_tracker(memwhy, options):
    done = memwhy.run(PYTHON, memwhy.script(TRAINING, MEM_TRACKER), *options.split())
    roles = peak_of(memwhy, options)["roles"]
    # Two instants can have the same large tensors in all, in other roles. Small blocks, which are
    # sampled, then decide which is the peak.
    instants = json.loads(done.stdout)
    for role, name in TRACKERS_NAMES.items():
        sizes = [tracked[name] for tracked in instants]
        nearest = min(max(roles[role], min(sizes)), max(sizes))
        assert roles[role] == pytest.approx(nearest, rel=0.05, abs=instants[0]["Total"] / 100), role
    if options == TIED:
        tracked = max(instants, key=lambda sizes: sizes["Total"])
        assert roles["activations"] + roles["temporaries"] == pytest.approx(
            tracked["Activation"] + tracked["Temp"], rel=0.05
        )


UNDER = {
    # Without the data, the peak is that of the C++ compiler, in the first step.
    "compile": "model = torch.compile(model); step(); data = b'x' * (600 << 20)" + STEPS,
    "ddp": """
import torch.distributed as dist
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
model = nn.parallel.DistributedDataParallel(model)"""
    + STEPS,
    "lightning": """
import lightning
class Task(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = model
    def training_step(self, x):
        return self.model(x).square().mean()
    def configure_optimizers(self):
        return optimizer
trainer = lightning.Trainer(max_steps=3, accelerator="cpu", barebones=True)
trainer.fit(Task(), (batch() for _ in range(3)))
""",
}


@pytest.mark.slow
@pytest.mark.parametrize("wrapper", UNDER)
def test_roles_hold_under_a_wrapper(memwhy, wrapper):
    options = "width=256 batch=32 blocks=6"
    plain = peak_of(memwhy, options)["roles"]
    job = memwhy.script(TRAINING, UNDER[wrapper])
    report = memwhy.diagnose(PYTHON, job, *options.split(), env={"GLOO_SOCKET_IFNAME": "lo"})
    roles = report["peak"]["roles"]
    for role in ("parameters", "optimizer_state"):
        assert roles[role] == pytest.approx(plain[role], rel=0.05), role
    # A compiled graph keeps other tensors for backward().
    tolerance = 0.3 if wrapper == "compile" else 0.05
    assert roles["activations"] == pytest.approx(plain["activations"], rel=tolerance)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("kind", "options", "change"),
    [
        ("checkpoint", "batch=32", "checkpoint=1"),
        slow("batch", "", "batch=32"),
        slow("attention", "fused_attention=0 length=512 batch=4", "fused_attention=1"),
        slow("no_grad", "trains=0", "no_grad=1"),
        slow("copy", f"{WIDE} trains=0 no_grad=1 load=1", "delete=1 mmap=1"),
        slow("optimizer", WIDE, "adafactor=1"),
        slow("fused", f"{WIDE} foreach=1", "fused=1"),
        slow("precision", f"{WIDE} trains=0 no_grad=1", "bfloat16=1"),
    ],
)
def test_advice_that_is_followed_gives_the_peak_that_it_promised(memwhy, kind, options, change):
    remedies = peak_of(memwhy, options)["remedies"]
    (estimate,) = [remedy["estimate"] for remedy in remedies if remedy["kind"] == kind]
    before = memwhy.recording.rename(memwhy.folder / "before.memwhy")
    assert estimate == pytest.approx(peak_of(memwhy, f"{options} {change}")["bytes"], rel=0.15)
    diff = memwhy("diff", before, memwhy.recording).stdout
    assert re.search(r"at the peak fell from .*\nrole +-\d", diff), diff
    assert kind != "checkpoint" or re.search(r"module +-\d+ MiB +model.blocks\[\*\]", diff), diff


FINE_TUNE = """
import sys, torch
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments
model = AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(50257, (32, 256))]
arguments = TrainingArguments(
    "out", max_steps=2, per_device_train_batch_size=int(sys.argv[1]), save_strategy="no",
    use_cpu=True, report_to=[])
Trainer(model, arguments, train_dataset=rows).train()
"""


@pytest.mark.slow
def test_a_fine_tune_that_dies_at_a_limit_is_cured_by_the_advice(memwhy):
    job = memwhy.script(FINE_TUNE)
    done = memwhy.run(PYTHON, job, "16", flags="--limit 3500M")
    assert "OUT OF MEMORY before the first step ended" in done.stderr
    peak = memwhy.report()["peak"]
    assert max(peak["roles"], key=peak["roles"].get) == "activations"
    divisor = re.search(r"[Dd]ivide per_device_train_batch_size by (\d+)", peak["advice"])
    assert (
        memwhy.run(PYTHON, job, str(16 // int(divisor[1])), flags="--limit 3500M").returncode == 0
    )


KERAS = """
import keras, numpy
layers = [keras.layers.Dense(1024, activation="tanh") for _ in range(8)]
model = keras.Sequential([keras.Input((1024,)), *layers])
model.compile(optimizer="adam", loss="mse")
rows = numpy.ones((3 * 4096, 1024), "f4")
model.fit(rows, rows, batch_size=4096, verbose=0)
"""


@pytest.mark.slow
@pytest.mark.parametrize("setting", ["TF_ONEDNN_USE_SYSTEM_ALLOCATOR=1", "KERAS_BACKEND=torch"])
def test_keras_has_roles_outside_tensorflows_pool(memwhy, setting):
    peak = memwhy.diagnose("env", setting, PYTHON, memwhy.script(KERAS))["peak"]
    assert peak["roles"]["parameters"] == pytest.approx(32 * MIB, rel=0.05)
    assert peak["roles"]["optimizer_state"] == pytest.approx(64 * MIB, rel=0.05)
    assert peak["roles"]["activations"] > 64 * MIB
    assert "torch." not in peak["advice"]


@pytest.mark.slow
def test_tensorflows_pool_has_no_role_and_no_holder(memwhy):
    peak = memwhy.diagnose(PYTHON, memwhy.script(KERAS), env={"TF_ENABLE_ONEDNN_OPTS": "1"})["peak"]
    assert peak["roles"]["activations"] < 16 * MIB
    assert all(row["bytes"] < 64 * MIB for row in peak["holders"])
    assert "TF_ONEDNN_USE_SYSTEM_ALLOCATOR=1" in peak["advice"]


def test_a_stale_pointer_into_tensorflows_pool_makes_no_holder(memwhy):
    recorded(memwhy, "patterns/tensorflow_tape")
    large = [row["holder"] for row in memwhy.report()["peak"]["holders"] if row["bytes"] > 4 * MIB]
    assert large == ["tape"]


def diff_of(memwhy, job, before, after, flags=""):
    memwhy.run(PYTHON, job, before, flags=flags)
    first = memwhy.recording.rename(memwhy.folder / "first.memwhy")
    memwhy.run(PYTHON, job, after, flags=flags)
    return memwhy("diff", first, memwhy.recording).stdout


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ("100_000", "10", "FIXED: the first run ran out of memory"),
        ("10", "100_000", "WORSE: the second run ran out of memory at job.py:6"),
        ("100_000", "50_000", "NOT FIXED"),
    ],
)
def test_diff_says_which_run_ran_out(memwhy, before, after, verdict):
    job = memwhy.script(REFUSED.format("bytearray(int(sys.argv[1]) << 20)"), "import sys; main()")
    diff = diff_of(memwhy, job, before, after)
    assert diff.startswith(f"memwhy: {verdict}")
    assert "fell" not in diff


def test_one_array_above_the_limit_is_no_growth_to_fix_and_has_no_false_holder(memwhy):
    job = """
        import numpy
        column = numpy.random.rand(14_000, 1)
        error = column - numpy.random.rand(14_000)
        """
    memwhy.run(PYTHON, memwhy.script(job), flags="--limit 600M")
    peak = memwhy.report()["peak"]
    assert peak["advice"].startswith("One request for 1.5 GiB is the trouble")
    assert all(row["bytes"] < 64 * MIB for row in peak["holders"])


def test_a_librarys_own_variable_is_not_for_the_user_to_drop(memwhy):
    job = """
        import numpy, pandas
        table = pandas.DataFrame({"key": numpy.arange(100_000) % 200})
        table.merge(table, on="key")
        """
    memwhy.run(PYTHON, memwhy.script(job), flags="--limit 600M")
    advice = memwhy.report()["peak"]["advice"]
    assert advice.endswith("is from job.py:4. Make that line work on less at a time.")


def test_a_kill_from_user_space_in_a_steep_rise_is_seen(memwhy):
    job = """
        import os, time
        if (worker := os.fork()) == 0:
            base = b"x" * (380 << 20)
            time.sleep(2)
            more = b"x" * (90 << 20)
            os.kill(os.getpid(), 9)
        os.wait(), exit(1)
        """
    memwhy.run(PYTHON, memwhy.script(job), flags="--limit 500M")
    assert memwhy.report()["attempts"][0]["stopped_by"] == "another"


def test_batches_that_a_loader_has_ready_are_in_the_peak(memwhy):
    job = """
        import time, torch
        rows = torch.ones(1, 1 << 20).expand(200, -1)
        loader = iter(torch.utils.data.DataLoader(rows, 6, num_workers=2, prefetch_factor=8))
        time.sleep(6)
        """
    report = memwhy.diagnose(PYTHON, memwhy.script(job))
    (remedy,) = report["peak"]["remedies"]
    assert remedy["kind"] == "prefetch"
    assert report["peak"]["bytes"] - remedy["estimate"] == pytest.approx(192 * MIB, rel=0.15)
    bound = f"{report['ledger']['total'] // MIB + 100}M"
    assert memwhy("check", memwhy.recording, "--max-peak", bound).returncode == 1


@pytest.mark.slow
def test_two_slow_passes_are_no_leak(memwhy):
    job = """
        import time
        for block in model.blocks:
            block.register_forward_hook(lambda *_: time.sleep(0.4))
        for _ in range(2):
            result = model(batch())
        time.sleep(0.5)
        """
    report = memwhy.diagnose(PYTHON, memwhy.script(TRAINING, job), "trains=0")
    assert leaks(report) == []
    assert report["peak"]["remedies"][0]["kind"] == "no_grad"


def test_a_program_that_the_job_ran_is_named_and_its_functions_are_not(memwhy):
    job = """
        import subprocess
        subprocess.run("dd if=/dev/zero bs=200M count=1 | sleep 2", shell=True)
        """
    done = memwhy.run(PYTHON, memwhy.script(job))
    assert re.search(r"20\d MiB +the program dd", done.stderr)
    assert "is in dd, a program that the job ran" in memwhy.report()["peak"]["advice"]

"""The reader of object graphs agrees with the interpreter, and survives damaged memory."""

import json
import subprocess
from contextlib import contextmanager

import pytest
from harness import MIB, PYTHON, ROOT, interpreters, program

PYTHONS = interpreters(range(10, 16))
# Older sanitizers cannot start under the wider address randomisation of newer kernels.
FIXED = ["setarch", "--addr-no-randomize"]
READER = [
    *(FIXED if subprocess.run([*FIXED, "true"]).returncode == 0 else []),
    program("graph_reader"),
]


@contextmanager
def random_graph(python, seed):
    command = [python, ROOT / "tests/programs/random_graph.py", str(seed)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as job:
        roots, objects = json.loads(job.stdout.readline())
        yield str(job.pid), roots, {int(address): one for address, one in objects.items()}


def leaves_below(addresses, referents, objects):
    seen, waiting = set(), list(addresses)
    while waiting:
        if (address := waiting.pop()) not in seen and address in objects:
            seen.add(address)
            waiting += referents[address]
    return {address for address in seen if objects[address]["type"] == "bytes"}


@pytest.mark.parametrize("python", PYTHONS)
def test_it_finds_the_references_that_the_collector_does(python):
    for seed in range(6):
        with random_graph(python, seed) as (pid, _, objects):
            addresses = " ".join(map(str, objects))
            lines = subprocess.check_output([*READER, "referents", pid], input=addresses, text=True)
        ours = dict(
            zip(objects, [set(map(int, line.split())) for line in lines.splitlines()], strict=True)
        )
        theirs = {address: one["referents"] for address, one in objects.items()}
        # The two can differ in whether a dict lies between an instance and its attributes.
        for address, one in objects.items():
            expected = leaves_below([address], theirs, objects)
            assert leaves_below([address], ours, objects) == expected, (seed, one["type"])


@pytest.mark.parametrize("python", PYTHONS)
def test_each_variable_retains_what_only_it_leads_to(memwhy, python):
    for seed in range(6):
        with random_graph(python, seed) as (pid, roots, objects):
            tree = json.loads(memwhy("holders", pid, "--json").stdout)["holders"]
        script = next(node for node in tree if node["holder"] == "__main__")
        referents = {address: one["referents"] for address, one in objects.items()}
        everything = leaves_below(roots.values(), referents, objects)
        assert script["bytes"] // MIB == len(everything), seed
        # A variable has a second row if the census drew a small object that it shares.
        own = [node for node in script["holders"] if node["shared_with"] is None]
        found = {node["holder"]: node["bytes"] // MIB for node in own}
        for name, address in roots.items():
            # What is still reached once this object is gone.
            without = leaves_below(roots.values(), {**referents, address: []}, objects)
            assert found.get(name, 0) == len(everything - without), (seed, name)


def fuzz(first_seed, count):
    with random_graph(PYTHON, first_seed) as (pid, _, _):
        command = [*READER, "fuzz", pid, str(first_seed), str(count)]
        lines = subprocess.check_output(command, text=True, timeout=900).splitlines()
    outcomes, visited = zip(*[map(int, line.split()) for line in lines], strict=True)
    out_of_time, out_of_memory = 1, 2
    assert not {out_of_time, out_of_memory} & set(outcomes)
    assert sorted(visited)[count // 2] > 5000


def test_damaged_memory_neither_crashes_it_nor_keeps_it_going():
    fuzz(0, 24)


@pytest.mark.slow
def test_nor_does_much_more_of_it():
    fuzz(100, 400)

import contextlib
import os
from pathlib import Path

import pytest
from harness import Memwhy, wait_until


@pytest.fixture
def memwhy(tmp_path):
    return Memwhy(tmp_path)


def own_cgroup():
    """The folder of this process's memory cgroup, and the name of its limit."""
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" in groups:
        return Path(f"/sys/fs/cgroup/memory{groups['memory']}"), "memory.limit_in_bytes"
    return Path(f"/sys/fs/cgroup{groups.get('', '/')}"), "memory.max"


@pytest.fixture
def cgroup():
    """Gives the words that run a command in a new cgroup, inside ours, with a limit in bytes."""
    parent, limit_file = own_cgroup()
    folder = parent / f"memwhy-test-{os.getpid()}"

    def limited_to(limit):
        try:
            folder.mkdir()
            with (folder / limit_file).open("r+") as file:
                file.write(str(limit))
        except OSError as error:
            pytest.skip(f"no memory cgroup can be made here: {error}")
        for name, value in {"memory.swap.max": 0, "memory.memsw.limit_in_bytes": limit}.items():
            with contextlib.suppress(OSError):
                (folder / name).write_text(str(value))
        return ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(folder / "cgroup.procs")]

    yield limited_to
    if folder.exists():
        wait_until(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()

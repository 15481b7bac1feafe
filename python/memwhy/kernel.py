"""A Jupyter kernel that runs under memwhy, and its `%%memwhy` cell magic."""

import json
import os
import sys
import tempfile
import threading
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from memwhy._command import find_command
from memwhy._report import NotRunningError, begin_window, end_window


def load_ipython_extension(shell: Any) -> None:
    from IPython.core.error import UsageError

    def memwhy(_line: str, cell: str) -> None:
        """Runs the cell, and shows what it did to memory."""
        try:
            begin_window()
        except NotRunningError as error:
            advice = "run `memwhy install-kernel`, and choose the kernel Python (memwhy)"
            raise UsageError(f"%%memwhy has no recorder: {advice}") from error
        result = shell.run_cell(cell)
        print(end_window(), end="")
        if not result.success:
            raise UsageError("the cell failed")  # So that "run all" stops here.

    shell.register_magic_function(memwhy, "cell")
    if jupyter := os.environ.pop("MEMWHY_JUPYTER_PID", None):
        threading.Thread(target=end_with, args=[Path("/proc", jupyter)], daemon=True).start()


def end_with(process: Path) -> None:
    while process.exists():
        time.sleep(1)
    os._exit(1)


def install() -> None:
    if not find_spec("ipykernel"):
        sys.exit(f"memwhy: {sys.executable} has no ipykernel; run pip install ipykernel")
    from jupyter_client.kernelspec import KernelSpecManager

    description = {
        "argv": [sys.executable, "-m", "memwhy.kernel", "start", "{connection_file}"],
        "display_name": "Python (memwhy)",
        "language": "python",
    }
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "kernel.json").write_text(json.dumps(description, indent=1))
        place = KernelSpecManager().install_kernel_spec(folder, "memwhy", user=True)
    print(f'Installed the kernel "Python (memwhy)" in {place}')


def start(connection: Path) -> None:
    # Jupyter restarts a kernel that was killed, and its recording must survive that.
    recording = connection.with_suffix(f".{os.getpid()}.memwhy")
    command = find_command()
    run = [command, "run", "--force", "--output", str(recording), "--", sys.executable]
    # ipykernel ends when its parent does, but its parent is now memwhy, which outlives Jupyter.
    if os.environ.pop("JPY_PARENT_PID", None):
        os.environ["MEMWHY_JUPYTER_PID"] = str(os.getppid())
    kernel = ["-m", "ipykernel_launcher", "-f", str(connection), "--ext", "memwhy.kernel"]
    os.execv(command, [*run, *kernel])


if __name__ == "__main__":
    install() if sys.argv[1] == "install" else start(Path(sys.argv[2]))

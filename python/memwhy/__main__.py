"""`python -m memwhy`, for when the environment's scripts are not on PATH."""

import os
import signal
import sys
from importlib import metadata


def find_command() -> str:
    for file in metadata.files("memwhy") or []:
        if file.parts[-2:] == ("bin", "memwhy"):
            return os.path.normpath(file.locate())
    sys.exit("memwhy: the memwhy command is missing; install memwhy again")


def main() -> None:
    command = find_command()
    # Python ignores these, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()

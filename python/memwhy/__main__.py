"""`python -m memwhy`, for when the environment's scripts are not on PATH."""

import os
import signal
import sys

from memwhy._command import find_command


def main() -> None:
    command = find_command()
    # Python ignores these, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(command, [command, *sys.argv[1:]])


if __name__ == "__main__":
    main()

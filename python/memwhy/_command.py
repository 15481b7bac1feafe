"""Finds the native command."""

import os
import shutil
import sys
from importlib import metadata


def find_command() -> str:
    for distribution in metadata.distributions(name="memwhy"):
        for file in distribution.files or []:
            if file.parts[-2:] == ("bin", "memwhy"):
                return os.path.normpath(file.locate())
    return shutil.which("memwhy") or sys.exit(
        "memwhy: the memwhy command is missing; install memwhy again"
    )

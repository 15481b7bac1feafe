"""Steps and phases. Without memwhy they do nothing."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext


def _find_probe() -> Callable[[bytes, int], object] | None:
    if "MEMWHY_SOCKET" not in os.environ:
        return None
    import ctypes

    return getattr(ctypes.PyDLL(None), "memwhy_mark", None)


_mark = _find_probe()
_NOTHING = nullcontext()


class _Phase:
    def __init__(self, mark: Callable[[bytes, int], object], name: str) -> None:
        self._mark = mark
        self._name = name.encode(errors="replace")

    def __enter__(self) -> None:
        self._mark(self._name, 1)

    def __exit__(self, *_: object) -> None:
        self._mark(self._name, -1)


def step() -> None:
    """Counts one step, so that findings read "64 KiB per step"."""
    if _mark:
        _mark(b"step", 0)


def phase(name: str) -> AbstractContextManager[None]:
    """Names the code in a `with` block, so that findings read "7 MiB per validation"."""
    return _Phase(_mark, name) if _mark else _NOTHING

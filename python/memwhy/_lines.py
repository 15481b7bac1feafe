"""`@profile`: memory_profiler's table, with each increment split into live and retained.

`memwhy run --profile-lines` runs this file as a script, in a job that need not have memwhy
installed, so it imports nothing from the package.
"""

import builtins
import functools
import inspect
import linecache
import os
import runpy
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, ClassVar, NamedTuple, TextIO, TypeVar, overload

Function = TypeVar("Function", bound=Callable[..., Any])
MIB = 1 << 20


@functools.cache
def free_bytes_reader() -> Callable[[], int] | None:
    """Reads what glibc's malloc holds free. None under another allocator, which would not show."""
    import ctypes

    class Counts(ctypes.Structure):
        _fields_ = [(f"field{index}", ctypes.c_size_t) for index in range(10)]

    def address(library: ctypes.PyDLL) -> int | None:
        return ctypes.cast(library.malloc_usable_size, ctypes.c_void_p).value

    libc = ctypes.PyDLL("libc.so.6")
    if address(libc) != address(ctypes.PyDLL(None)) or not hasattr(libc, "mallinfo2"):
        return None
    libc.mallinfo2.restype = Counts
    return lambda: int(libc.mallinfo2().field8)


class Reading(NamedTuple):
    resident: int
    free: int

    @classmethod
    def now(cls) -> "Reading":
        # Raw calls, since a buffered file would itself allocate.
        statm = os.open("/proc/self/statm", os.O_RDONLY)
        pages = int(os.read(statm, 100).split()[1])
        os.close(statm)
        read_free = free_bytes_reader()
        return cls(pages * 4096, read_free() if read_free else 0)


@dataclass
class Line:
    usage: int = 0
    increment: int = 0
    retained: int = 0
    occurrences: int = 0

    def add(self, before: Reading, after: Reading) -> None:
        self.usage = max(self.usage, after.resident)
        self.increment += after.resident - before.resident
        self.retained += after.free - before.free
        self.occurrences += 1


class Table:
    by_code: ClassVar[dict[CodeType, "Table"]] = {}
    prints_at_exit = False

    def __init__(self, code: CodeType, stream: TextIO | None, precision: int) -> None:
        self.code, self.stream, self.precision = code, stream, precision
        self.lines: defaultdict[int, Line] = defaultdict(Line)
        self.calls_in_progress = 0

    def follow(self, frame: FrameType) -> Callable[..., Any]:
        """Returns the tracer for one call, or for one resumption of a generator."""
        before = Reading.now()
        if not self.lines:
            self.lines[self.code.co_firstlineno].add(Reading(0, before.free), before)
        running = frame.f_lineno if frame.f_trace else None  # What a `yield` interrupted.

        def trace(frame: FrameType, event: str, _: object) -> Callable[..., Any]:
            nonlocal before, running
            if event in ("line", "return"):
                after = Reading.now()
                if running is not None:
                    self.lines[running].add(before, after)
                before, running = after, frame.f_lineno
            return trace

        return trace

    def print(self) -> None:
        def size(count: int) -> str:
            return f"{round(count / MIB, self.precision) + 0.0:.{self.precision}f} MiB"

        row = "{:>6} {:>12} {:>12} {:>12} {:>12} {:>12}   {}".format
        head = row(
            "Line #", "Mem usage", "Increment", "Occurrences", "Live", "Retained", "Line Contents"
        )
        text = [f"Filename: {self.code.co_filename}", "", head, "=" * len(head)]
        last = max(line or 0 for *_, line in self.code.co_lines())
        for number in range(self.code.co_firstlineno, last + 1):
            cells: list[object] = [""] * 5
            if line := self.lines.get(number):
                cells[:3] = size(line.usage), size(line.increment), line.occurrences
            if line and number != self.code.co_firstlineno:
                split = size(line.increment - line.retained), size(line.retained)
                cells[3:] = split if free_bytes_reader() else ("?", "?")
            source = linecache.getline(self.code.co_filename, number).rstrip().expandtabs(4)
            shown = "".join(letter if letter.isprintable() else "?" for letter in source)
            text.append(row(number, *cells, shown).rstrip())
        print("\n".join(text), end="\n\n", file=self.stream)
        self.lines.clear()


def on_call(frame: FrameType, _event: str, _argument: object) -> Callable[..., Any] | None:
    table = Table.by_code.get(frame.f_code)
    return table.follow(frame) if table else None


class ThreadState(threading.local):
    depth = 0
    other_tracer: Any = None


state = ThreadState()


@contextmanager
def tracing(table: Table) -> Iterator[None]:
    if state.depth == 0:
        state.other_tracer = sys.gettrace()
        sys.settrace(on_call)
    state.depth += 1
    table.calls_in_progress += 1
    try:
        yield
    finally:
        state.depth -= 1
        table.calls_in_progress -= 1
        if state.depth == 0:
            sys.settrace(state.other_tracer)
        if table.calls_in_progress == 0 and not Table.prints_at_exit:
            table.print()


@overload
def profile(function: Function, /) -> Function: ...
@overload
def profile(
    *, stream: TextIO | None = None, precision: int = 1
) -> Callable[[Function], Function]: ...
def profile(
    function: Any = None, /, *, stream: TextIO | None = None, precision: int = 1, backend: str = ""
) -> Any:
    """Prints each line's memory when the function returns. `backend` is ignored."""
    if function is None:
        return functools.partial(profile, stream=stream, precision=precision)
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        raise TypeError(f"@profile needs a function that is written in Python, not {function!r}")
    table = Table.by_code[code] = Table(code, stream, precision)

    def call(*arguments: Any, **keywords: Any) -> Any:
        with tracing(table):
            return function(*arguments, **keywords)

    def generate(*arguments: Any, **keywords: Any) -> Any:
        with tracing(table):
            return (yield from function(*arguments, **keywords))

    async def wait(*arguments: Any, **keywords: Any) -> Any:
        with tracing(table):
            return await function(*arguments, **keywords)

    if inspect.iscoroutinefunction(function):
        return functools.wraps(function)(wait)
    return functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call)


def main() -> None:
    builtins.profile = profile  # type: ignore[attr-defined]
    sys.modules["memory_profiler"] = SimpleNamespace(profile=profile)  # type: ignore[assignment]
    Table.prints_at_exit = True
    is_module = sys.argv[1] == "-m"
    del sys.argv[: 2 if is_module else 1]
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = str(Path.cwd() if is_module else Path(sys.argv[0]).resolve().parent)
    try:
        if is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        for table in Table.by_code.values():
            if table.lines and not (table.stream and table.stream.closed):
                table.print()


if __name__ == "__main__":
    main()

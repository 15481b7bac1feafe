"""Asks the recorder, from inside the job. src/supervise/recording/api_server.h has the protocol."""

import json
import os
import socket
from dataclasses import dataclass, fields
from typing import Any, Literal

_PATIENCE_SECONDS = 30


class NotRunningError(RuntimeError):
    """This process is not under `memwhy run`, or its recorder does not answer."""


@dataclass(frozen=True)
class Frame:
    function: str
    file: str | None
    line: int | None


@dataclass(frozen=True)
class Finding:
    cause: str
    bytes: int
    bytes_per_second: int
    site: Frame | None
    holder: str | None
    evidence: str
    advice: str
    id: str = ""


@dataclass(frozen=True)
class Ledger:
    total: int
    parts: dict[str, int]


@dataclass(frozen=True)
class Report:
    verdict: Literal["growing", "retained", "steady", "too-short"]
    ledger: Ledger  # Of the whole process tree, now.
    peak: Ledger
    findings: list[Finding]
    notes: list[Finding]
    seconds_to_limit: float | None
    text: str

    def __str__(self) -> str:
        return self.text


def is_running() -> bool:
    """Whether this process was started under `memwhy run`."""
    return "MEMWHY_SOCKET" in os.environ


def report() -> Report:
    """The ledger and the diagnosis as of now. Raises NotRunningError without memwhy."""
    return _parse(_ask("whole"))


def begin_window() -> None:
    _ask("watch")


def end_window() -> Report:
    """The diagnosis of this process and its children since `begin_window`."""
    return _parse(_ask("window"))


def _file_in_memory() -> int:
    import ctypes  # conda-forge's Python has no os.memfd_create.

    close_on_exec = 1
    return int(ctypes.CDLL(None).memfd_create(b"answer", close_on_exec))


def _ask(word: str) -> bytes:
    if not is_running():
        raise NotRunningError("this process is not under memwhy; start it with `memwhy run`")
    try:
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as recorder,
            os.fdopen(_file_in_memory(), "rb") as answer,
        ):
            recorder.settimeout(_PATIENCE_SECONDS)
            recorder.connect("\0" + os.environ["MEMWHY_SOCKET"])
            socket.send_fds(recorder, [f"{word} {os.getpid()}".encode()], [answer.fileno()])
            recorder.recv(1)  # It hangs up when it has written.
            return answer.read()
    except OSError as error:
        raise NotRunningError(f"memwhy's recorder does not answer: {error}") from error


def _finding(entry: dict[str, Any]) -> Finding:
    site = entry["site"] and Frame(*(entry["site"][key] for key in ("function", "file", "line")))
    values: dict[str, Any] = {**entry, "site": site}
    return Finding(**{field.name: values[field.name] for field in fields(Finding)})


def _parse(answer: bytes) -> Report:
    if not answer:
        raise NotRunningError("memwhy's recorder does not follow this process")
    document, text = answer.decode(errors="replace").split("\0")
    facts = json.loads(document)
    return Report(
        verdict=facts["verdict"],
        ledger=Ledger(**facts["latest_ledger"]),
        peak=Ledger(**facts["ledger"]),
        findings=[_finding(entry) for entry in facts["findings"]],
        notes=[_finding(entry) for entry in facts["notes"]],
        seconds_to_limit=facts["seconds_to_limit"],
        text=text,
    )

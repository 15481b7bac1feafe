"""Each format still opens, and a new recording has the tables of the latest."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from harness import ROOT, leaks


def layout(path):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        tables = database.execute("SELECT name, sql LIKE '%WITHOUT ROWID' FROM sqlite_master")
        return {
            table: database.execute(f"PRAGMA table_info({table[0]})").fetchall()
            for table in tables.fetchall()
        }


def test_every_table_column_and_key_is_as_released(memwhy):
    assert memwhy.run("true").returncode == 0
    assert layout(memwhy.recording) == layout(ROOT / "tests/recordings/format-5.memwhy")


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5])
def test_a_recording_of_each_format_names_its_holder(memwhy, version):
    certainty = "likely" if version == 1 else "shown"
    stored = ROOT / f"tests/recordings/format-{version}.memwhy"
    shutil.copy(stored, memwhy.recording)
    assert memwhy.query("PRAGMA user_version") == [version]
    finding = leaks(memwhy.report())[0]
    assert (bool(finding["holder"]), finding["certainty"]) == (True, certainty)
    assert memwhy.recording.read_bytes() == stored.read_bytes()

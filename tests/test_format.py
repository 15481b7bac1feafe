"""A new recording has the tables of the released format."""

import sqlite3
from contextlib import closing

from harness import ROOT


def layout(path):
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as database:
        tables = database.execute("SELECT name, sql LIKE '%WITHOUT ROWID' FROM sqlite_master")
        return {
            table: database.execute(f"PRAGMA table_info({table[0]})").fetchall()
            for table in tables.fetchall()
        }


def test_every_table_column_and_key_is_as_released(memwhy):
    assert memwhy.run("true").returncode == 0
    assert layout(memwhy.recording) == layout(ROOT / "tests/recordings/format-1.memwhy")

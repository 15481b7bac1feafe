"""Rows go into an in-memory database. Only C structures lead from Python to them."""

import sqlite3
import time

database = sqlite3.connect(":memory:")
database.execute("CREATE TABLE samples (data)")
for _ in range(130):
    database.execute("INSERT INTO samples VALUES (zeroblob(1 << 20))")
    time.sleep(0.03)

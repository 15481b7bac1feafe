"""Render a message for each ticket with a Python function called from SQL."""

import time

import duckdb


def render(ticket):
    return f"Ticket {ticket} has been updated. " * 30


con = duckdb.connect()
con.create_function("render", render, ["BIGINT"], "VARCHAR")
total = 0
for page in range(700):
    query = f"SELECT sum(length(render(range))) FROM range({page * 300}, {page * 300 + 300})"
    total += con.execute(query).fetchone()[0]
    time.sleep(0.016)
print(total)

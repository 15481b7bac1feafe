"""Find the tables that a warehouse's query log reads most often."""

import random
from collections import Counter

import sqlglot
from sqlglot import exp

TABLES = ["orders", "customers", "items", "returns", "visits", "stores"]
rng = random.Random(1)


def query_log(count):
    for _ in range(count):
        left, right = rng.sample(TABLES, 2)
        yield (
            f"SELECT a.id, SUM(b.amount) AS total FROM sales.{left} AS a "
            f"JOIN sales.{right} AS b ON a.id = b.ref "
            f"WHERE b.day > {rng.randrange(365)} GROUP BY a.id"
        )


def tables_of(sql):
    statement = sqlglot.parse_one(sql, dialect="snowflake")
    return [table.name for table in statement.find_all(exp.Table)]


reads = Counter()
for sql in query_log(11_000):
    reads.update(tables_of(sql))
print(reads.most_common(3))

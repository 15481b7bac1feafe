"""Apply a discount written with pandas to each batch of sales and add up the revenue."""

import sys
import time

import duckdb


def discount(sales):
    return sales.assign(price=sales["price"] * 0.9)


con = duckdb.connect()
total = 0.0
for batch in range(450):
    sales = con.sql(f"SELECT range AS id, (range + {batch})::DOUBLE AS price FROM range(16000)")
    discounted = con.from_df(discount(sales.df())) if "--fixed" in sys.argv else sales.map(discount)
    total += discounted.sum("price").fetchone()[0]
    time.sleep(0.02)
print(total)

"""Each stage refers to itself through a hook, and has a table in Polars' pool."""

import sys

import numpy as np
import polars as pl


class Stage:
    def __init__(self, table):
        self.table = table
        self.hooks = {} if "--fixed" in sys.argv else {"done": self.close}

    def close(self):
        self.table = None


readings = pl.DataFrame({"level": np.random.default_rng(0).random(200_000)})
for _ in range(2500):
    stage = Stage(readings.sort("level"))

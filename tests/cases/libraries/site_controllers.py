"""Attach a controller to the site table of each scenario and add up the expected load."""

import sys
import time
import weakref

import numpy as np
import pandas as pd


class Controller:
    def __init__(self, table):
        self.table = weakref.proxy(table) if "--fixed" in sys.argv else table
        self.profile = np.linspace(0, 1, 40_000)

    def load(self):
        return self.profile.mean() * self.table["rating"].sum()


total = 0.0
for scenario in range(650):
    sites = pd.DataFrame({"rating": [float(scenario)]})
    sites["controller"] = [Controller(sites)]
    total += sites.at[0, "controller"].load()
    time.sleep(0.02)
print(total)

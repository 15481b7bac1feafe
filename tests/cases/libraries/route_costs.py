"""Build a small delivery network for each day and price the day's parcels against it."""

import gc
import sys
import time

import networkx as nx
import numpy as np

rng = np.random.default_rng(0)
total = 0.0
for _ in range(130):
    network = nx.DiGraph([("depot", "north"), ("depot", "south"), ("north", "south")])
    network.graph["demand"] = rng.random(200_000)
    roads = network.number_of_edges()
    parcels = list(enumerate(network.graph["demand"][:20_000].tolist()))
    total += sum(weight for _, weight in parcels) / roads
    del parcels
    if "--fixed" in sys.argv:
        gc.collect()
    time.sleep(0.1)
print(total)

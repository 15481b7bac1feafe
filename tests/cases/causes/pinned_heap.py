"""A few numbers are copied from each 3 MiB map. The maps are freed, yet RSS grows by one a step.

The copies have the sizes of the scraps that aligning a map leaves, so they keep each hole too
small.
"""

import time

import torch

kept = []
for _ in range(150):
    features = torch.rand(1024, 768)
    kept.append([features[0, :width].numpy().copy() for width in range(6, 30, 4)])
    del features
    time.sleep(0.05)

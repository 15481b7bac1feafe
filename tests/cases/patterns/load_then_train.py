"""Healthy: the dataset is read into memory for a while, and then only used."""

import time

import numpy as np

images = []
for _ in range(120):
    images.append(np.ones(1 << 20, np.uint8))
    time.sleep(0.025)
for step in range(160):
    (images[step % 100] * 2).sum()
    time.sleep(0.025)

"""Healthy for the first half. Then a debugging option starts to keep a slice of each image."""

import time

import numpy as np

crops = []
for step in range(240):
    image = np.ones((1024, 1024), np.uint8)
    if step >= 120:
        crops.append(image[:16, :16])
    time.sleep(0.03)

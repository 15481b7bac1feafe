"""Take the matrix square root of the covariance of each batch of features."""

import time

import numpy as np
from scipy import linalg

rng = np.random.default_rng(0)
total = 0.0
for _ in range(2300):
    covariance = np.cov(rng.normal(size=(80, 200)))
    root = linalg.sqrtm(covariance)
    total += root.trace()
    time.sleep(0.002)
print(total)

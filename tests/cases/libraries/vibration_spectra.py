"""Find the dominant frequency in each window of a vibration signal."""

import time

import numpy as np
from scipy import signal

rng = np.random.default_rng(0)
tone = np.sin(2 * np.pi * 50 * np.arange(4096) / 1000)
total = 0.0
for _ in range(3000):
    samples = tone + rng.normal(size=tone.size)
    freqs, power = signal.periodogram(samples, fs=1000, window="hann")
    total += freqs[power.argmax()]
    time.sleep(0.002)
print(total / 3000)

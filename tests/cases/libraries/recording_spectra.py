"""Find the strongest frequency in each of a set of recordings of different lengths."""

import sys
import time

import numpy as np
from scipy import fft

rng = np.random.default_rng(0)
for number in range(16):
    recording = rng.normal(size=250_000 + 2 * number + 1)
    length = 2**18 if "--fixed" in sys.argv else recording.size
    spectrum = fft.rfft(recording, n=length)
    print(np.abs(spectrum).argmax() / length)
    time.sleep(0.8)

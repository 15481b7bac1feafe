"""Run a preprocessing recipe on many recordings."""

import sys

import numpy as np
from rpds import HashTrieMap

Table = dict if "--fixed" in sys.argv else HashTrieMap


class Recipe:
    def __init__(self, signal):
        self.signal = signal
        self.steps = Table({"centre": self.centre, "smooth": self.smooth, "clip": self.clip})

    def centre(self):
        self.signal = self.signal - np.median(self.signal)

    def smooth(self):
        self.signal = np.convolve(self.signal, np.hanning(101) / 50, mode="same")

    def clip(self):
        self.signal = self.signal.clip(*np.quantile(self.signal, [0.01, 0.99]))

    def run(self, names):
        for name in names:
            self.steps[name]()
        return float(self.signal.std())


def main():
    rng = np.random.default_rng(0)
    total = 0.0
    count = 20_000
    for _ in range(count):
        recipe = Recipe(rng.normal(0, 1, 1000))
        total += recipe.run(["centre", "smooth", "clip"] * 3)
    print(total / count)


main()

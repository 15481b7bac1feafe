"""Each trial registers its own clean-up, in two ways, and so lives until the end."""

import atexit
import time
import weakref


class Trial:
    def __init__(self, data):
        self.data = data

    def close(self):
        self.data = None


for _ in range(130):
    atexit.register(Trial(b"x" * (1 << 20)).close)
    trial = Trial(b"y" * (1 << 19))
    weakref.finalize(trial, trial.close)
    time.sleep(0.03)

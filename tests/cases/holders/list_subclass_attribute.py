"""A list subclass with N items (argument; 5000) whose attribute grows."""

import sys
import time

fixed = "--fixed" in sys.argv
count = next((int(a) for a in sys.argv[1:] if a.isdigit()), 5000)


class Samples(list):
    def __init__(self, items):
        super().__init__(items)
        self.decoded = []


samples = Samples(range(count))
for _step in range(200):
    samples.decoded.append(b"d" * (1 << 20))
    if fixed:
        samples.decoded.clear()
    time.sleep(0.03)

"""Leaks small objects, so that they come to be sampled, and all the while churns through more."""

import copy
import json
import time

text = json.dumps([{"box": [n, n + 1.5, 20, 30], "label": f"class {n % 80}"} for n in range(4000)])
kept: list[float] = []
began = time.monotonic()
while time.monotonic() < began + 20:
    copy.deepcopy(json.loads(text))
    kept.extend(n / 7 for n in range(8000))

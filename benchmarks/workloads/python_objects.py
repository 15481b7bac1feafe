"""Parsing and regrouping annotations: millions of Python objects and calls, no tensors."""

import copy
import json
from collections import defaultdict

from meter import measure

text = json.dumps(
    [
        {"image": n // 7, "box": [n, n + 1.5, 20, 30], "label": f"class {n % 80}"}
        for n in range(40_000)
    ]
)


def step() -> None:
    by_image = defaultdict(list)
    for annotation in json.loads(text):
        by_image[annotation["image"]].append(copy.deepcopy(annotation))


measure(step, steps=12)

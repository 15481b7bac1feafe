"""Serialize batches of class scores and class names to JSON with orjson."""

import sys
import time

import numpy as np
import orjson

rng = np.random.default_rng(0)
classes = np.array(["background", "pedestrian", "bicycle", "traffic light"])
sent = 0
for _ in range(2000):
    scores = rng.random((2000, 4), dtype=np.float32)
    labels = classes[scores.argmax(axis=1)]
    if "--fixed" in sys.argv:
        labels = labels.tolist()
    reply = {"confidence": scores.max(axis=1), "labels": labels}
    body = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY, default=lambda a: a.tolist())
    sent += len(body)
    time.sleep(0.006)
print(sent)

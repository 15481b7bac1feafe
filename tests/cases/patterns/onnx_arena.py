"""Each request is longer than the last. With --fault, ONNX Runtime's arena keeps every region.

With --outputs or --heads, the requests stay small, and the job keeps what lies in the arena.
"""

import sys
import time

import numpy as np
import onnxruntime


def field(number, *parts):
    """A short protobuf field that holds bytes or a message."""
    content = b"".join(parts)
    return bytes([number << 3 | 2, len(content)]) + content


floats = field(2, field(1, b"\x08\x01"))
node = field(1, field(1, b"x"), field(2, b"y"), field(4, b"Sigmoid"))
ends = field(11, field(1, b"x"), floats) + field(12, field(1, b"y"), floats)
model = b"\x08\x08" + field(8, b"\x10\x0d") + field(7, node, field(2, b"g"), ends)

options = onnxruntime.SessionOptions()
options.enable_cpu_mem_arena = len(sys.argv) > 1
session = onnxruntime.InferenceSession(model, options)
inputs = np.ones(130 << 17, np.float32)
outputs = []
for step in range(1, 130):
    if {"--outputs", "--heads"} & {*sys.argv}:
        (scores,) = session.run(None, {"x": inputs[: 1 << 19]})
        outputs.append(scores[:10] if "--heads" in sys.argv else scores)
    else:
        session.run(None, {"x": inputs[: step << 17]})
    time.sleep(0.03)

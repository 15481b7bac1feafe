"""Each request is longer than the last. With --fault, ONNX Runtime's arena keeps every region."""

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
options.enable_cpu_mem_arena = "--fault" in sys.argv
session = onnxruntime.InferenceSession(model, options)
inputs = np.ones(130 << 17, np.float32)
for step in range(1, 130):
    session.run(None, {"x": inputs[: step << 17]})
    time.sleep(0.03)

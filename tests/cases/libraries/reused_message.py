"""Parse a stream of serialized protobuf records and add up their payload sizes."""

import os
import sys
import time

from google.protobuf.wrappers_pb2 import BytesValue

record = BytesValue()
total = 0
for _ in range(3000):
    wire = BytesValue(value=os.urandom(60_000)).SerializeToString()
    if "--fixed" in sys.argv:
        record = BytesValue()
    record.ParseFromString(wire)
    total += len(record.value)
    time.sleep(0.0045)
print(total)

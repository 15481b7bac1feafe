"""Add up the encoded size of the optional parts of protobuf schema records."""

import time

from google.protobuf.type_pb2 import Type

total = 0
for batch in range(2000):
    for number in range(1000):
        schema = Type(name=f"feature_{batch}_{number}")
        if number % 10 == 0:
            schema.source_context.file_name = "features.proto"
        total += schema.source_context.ByteSize()
    time.sleep(0.004)
print(total)

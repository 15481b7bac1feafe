"""Checksum chunks of varying length that a C buffer holds, through ctypes."""

import ctypes
import random
import sys
import time
import zlib

rng = random.Random(0)
buffer = ctypes.create_string_buffer(rng.randbytes(400_000))
address = ctypes.addressof(buffer)
checksum = 0
for _ in range(1200):
    for size in rng.sample(range(1, 400_000), 25):
        if "--fixed" in sys.argv:
            chunk = ctypes.string_at(address, size)
        else:
            chunk = ctypes.cast(address, ctypes.POINTER(ctypes.c_ubyte * size)).contents
        checksum = zlib.crc32(chunk, checksum)
    time.sleep(0.006)
print(checksum)

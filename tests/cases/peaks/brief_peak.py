"""Steady at 40 MiB, with one short spike of 300 MiB on the line marked SPIKE."""

import time

base = b"b" * (40 << 20)
time.sleep(20)
began = time.monotonic()
spike = b"s" * (300 << 20)  # SPIKE
del spike
print(f"the spike took {time.monotonic() - began:.2f} s")
time.sleep(3)

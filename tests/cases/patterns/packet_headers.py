"""The header of each packet is kept, as a memoryview."""

import time

headers = []
for _ in range(130):
    packet = b"x" * (1 << 20)
    headers.append(memoryview(packet)[:64])
    time.sleep(0.03)

"""Each shared segment is closed and never unlinked, so RSS is flat while /dev/shm fills."""

import time
from multiprocessing.shared_memory import SharedMemory

segments = []
for _ in range(130):
    segments.append(SharedMemory(create=True, size=1 << 18))
    segments[-1].buf[:] = bytes(1 << 18)
    segments[-1].close()
    time.sleep(0.03)
for segment in segments:
    segment.unlink()

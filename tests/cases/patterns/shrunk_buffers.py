"""Each large read buffer is shrunk to its few bytes, and leaves a hole that the next cannot use."""

import ctypes
import time

libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
previous = None
for _ in range(3000):
    buffer = ctypes.c_void_p(libc.malloc(100_000))
    ctypes.memset(buffer, 1, 100_000)
    libc.realloc(previous, 500)
    previous = buffer
    time.sleep(0.002)

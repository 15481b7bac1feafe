"""60 MiB in a list, and 150 MiB in mappings made by raw system calls (--alone: only those)."""

import ctypes
import sys
import time

fixed, alone = "--fixed" in sys.argv, "--alone" in sys.argv
libc = ctypes.CDLL(None)
libc.syscall.restype = ctypes.c_void_p
long, size, kept = ctypes.c_long, 750 << 10, []
for _step in range(200):
    if not fixed:
        address = libc.syscall(long(9), long(0), long(size), long(3), long(0x22), long(-1), long(0))
        ctypes.memset(address, 1, size)
        if not alone:
            kept.append(b"x" * (300 << 10))
    time.sleep(0.05)

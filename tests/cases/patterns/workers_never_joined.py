"""Each epoch starts a worker, and none is ever told to stop."""

import multiprocessing
import time


def work():
    table = bytearray(b"x") * (2 << 20)
    time.sleep(60 + table[0])


for _ in range(30):
    multiprocessing.get_context("fork").Process(target=work, daemon=True).start()
    time.sleep(0.13)

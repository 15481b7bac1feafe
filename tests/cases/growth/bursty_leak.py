"""Never frees anything. Work comes in four uneven bursts, as requests or evaluations do."""

import sys
import time

fixed = "--fixed" in sys.argv
kept = []
for count in (60, 40, 220, 80):
    time.sleep(3)
    for _ in range(count):
        kept.append(b"x" * (1 << 20))
    if fixed:
        kept.clear()
time.sleep(1)

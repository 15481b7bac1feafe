"""Two ordinary Python leaks: many small blocks in a global, a few large ones in a local."""

import sys
import time

fixed = "--fixed" in sys.argv
thumbnails = []


def main():
    snapshots = []
    for step in range(600):
        thumbnails.append(b"t" * (1 << 18))
        if step % 40 == 0:
            snapshots.append(b"s" * (16 << 20))
        if fixed:
            thumbnails.clear(), snapshots.clear()
        time.sleep(0.015)


main()

"""Only Python's small objects grow, while another line churns through many more."""

import time


class Log:
    def __init__(self):
        self.rows = []


def parse(step):
    return [str(number) for number in range(step, step + 6000)]


log = Log()
for step in range(200):
    parse(step)
    log.rows.extend((step, number / 7) for number in range(3000))
    time.sleep(0.02)

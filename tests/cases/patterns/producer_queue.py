"""One thread fills a queue faster than another drains it, and the main thread only waits."""

import queue
import threading
import time

import numpy as np


class Pipeline:
    def __init__(self):
        self.ready = queue.Queue()

    def produce(self):
        for _ in range(200):
            self.ready.put(np.ones(1 << 20, np.uint8))
            time.sleep(0.02)

    def consume(self):
        for _ in range(40):
            self.ready.get()
            time.sleep(0.1)


pipeline = Pipeline()
threads = [threading.Thread(target=work) for work in (pipeline.produce, pipeline.consume)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()

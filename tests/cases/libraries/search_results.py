"""Serialize multilingual search hits to JSON log lines with ujson."""

import time

import ujson


class Hit:
    def __init__(self, rank, passage):
        self.rank = rank
        self.passage = passage

    def __str__(self):
        return f"{self.rank}: {self.passage}"


written = 0
for query in range(3000):
    hits = [Hit(rank, f"第{query}号文件 résumé " * 80) for rank in range(20)]
    line = ujson.dumps({"query": query, "hits": hits}, default=str)
    written += len(line)
    time.sleep(0.004)
print(written)

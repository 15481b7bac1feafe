"""Serves vector search with asyncio, to bursts of concurrent clients with idle spells.
With --fault a request that finds no good match has its exception kept, with all its scores."""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import asyncio
import json
import random
import sys

import numpy as np

FAULT = "--fault" in sys.argv
BURSTS = 9

rng = np.random.default_rng(17)
index = rng.standard_normal((100_000, 96), dtype=np.float32)
index /= np.linalg.norm(index, axis=1, keepdims=True)
traffic = random.Random(17)
failures = []


def search(queries):
    scores = queries @ index.T
    if scores.max() < 0.8:
        raise LookupError("no good match")
    return np.argpartition(scores, -10)[:, -10:].tolist()


async def handle(reader, writer):
    queries = np.array(json.loads(await reader.readline()), np.float32)
    try:
        reply = search(queries)
    except LookupError as error:
        failures.append(error if FAULT else str(error))
        reply = []
    writer.write(json.dumps(reply).encode() + b"\n")
    writer.close()
    await writer.wait_closed()


async def ask(address, queries):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(json.dumps(queries.tolist()).encode() + b"\n")
    reply = json.loads(await reader.readline())
    writer.close()
    await writer.wait_closed()
    return len(reply)


def random_queries():
    queries = index[traffic.sample(range(len(index)), traffic.randint(1, 12))]
    return queries[:, ::-1] if traffic.random() < 0.15 else queries


async def main():
    answered = 0
    async with await asyncio.start_server(handle, "127.0.0.1", 0) as server:
        address = server.sockets[0].getsockname()
        for _ in range(BURSTS):
            clients = [ask(address, random_queries()) for _ in range(traffic.randint(10, 90))]
            answered += sum(await asyncio.gather(*clients))
            await asyncio.sleep(traffic.expovariate(2))
        await asyncio.sleep(2.5)
    print(f"{answered} queries answered, {len(failures)} requests failed")


asyncio.run(main())

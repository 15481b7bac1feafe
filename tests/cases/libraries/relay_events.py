"""Decode MessagePack events as their packets arrive and count them by kind."""

import random
from collections import Counter

import msgpack


def main():
    rng = random.Random(0)
    unpacker = msgpack.Unpacker()
    kinds = Counter()
    for number in range(800_000):
        values = [rng.random() for _ in range(20)]
        packet = msgpack.packb({"id": number, "kind": rng.choice("abc"), "values": values})
        unpacker.feed(packet)
        for event in unpacker:
            kinds[event["kind"]] += 1
    print(kinds)


main()

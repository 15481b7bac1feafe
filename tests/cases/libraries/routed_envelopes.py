"""Route MessagePack envelopes to short per-topic queues without decoding their bodies."""

import collections
import os
import time

import msgspec


class Envelope(msgspec.Struct):
    topic: str
    body: msgspec.Raw


decoder = msgspec.msgpack.Decoder(Envelope)
queues = collections.defaultdict(lambda: collections.deque(maxlen=16))
for number in range(6000):
    wire = msgspec.msgpack.encode({"topic": f"shard-{number % 4}", "body": os.urandom(24_000)})
    envelope = decoder.decode(wire)
    queues[envelope.topic].append(envelope.body.copy())
    time.sleep(0.0022)
print({topic: len(queue) for topic, queue in queues.items()})

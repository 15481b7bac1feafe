"""Fetch pages of JSON records with an httpx client from an in-process mock server."""

import gc
import json
import sys
import time

import httpx


def serve(request):
    rows = [{"id": i, "text": f"{request.url.path} sample {i} " * 4} for i in range(10_000)]
    return httpx.Response(200, content=json.dumps(rows).encode())


characters = 0
with httpx.Client(transport=httpx.MockTransport(serve), base_url="http://localhost") as client:
    for shard in range(140):
        response = client.get(f"/shards/{shard}")
        characters += sum(len(row["text"]) for row in response.json())
        if "--fixed" in sys.argv:
            gc.collect()
        time.sleep(0.07)
print(characters)

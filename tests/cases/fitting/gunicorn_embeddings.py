"""Serves embeddings from two gunicorn workers, under bursts of traffic with idle spells.
With --fault the workers keep each request's features."""

import os

os.environ["OMP_NUM_THREADS"] = "1"

import http.client
import json
import multiprocessing
import random
import socket
import sys
import time

import numpy as np
from gunicorn.app.base import BaseApplication

FAULT = "--fault" in sys.argv
BURSTS = 8

rng = np.random.default_rng(6)
table = rng.standard_normal((20000, 256), dtype=np.float32)
weights = rng.standard_normal((6, 256, 256), dtype=np.float32) / 16
audit_log = []


def embed(environ, start_response):
    tokens = json.loads(environ["wsgi.input"].read())
    features = table[tokens]
    for weight in weights:
        features = np.tanh(features @ weight + features.mean(0))
    if FAULT:
        audit_log.append((environ["PATH_INFO"], features))
    body = json.dumps(features.mean(0).tolist()).encode()
    start_response("200 OK", [("Content-Length", str(len(body)))])
    return [body]


class Server(BaseApplication):
    def load_config(self):
        self.cfg.set("bind", f"fd://{listener.fileno()}")
        self.cfg.set("workers", 2)
        self.cfg.set("loglevel", "warning")
        if "control_socket_disable" in self.cfg.settings:  # It would be made in the home folder.
            self.cfg.set("control_socket_disable", True)

    def load(self):
        return embed


listener = socket.create_server(("127.0.0.1", 0))
server = multiprocessing.get_context("fork").Process(target=Server().run, daemon=True)
server.start()
traffic = random.Random(6)
requests = tokens_sent = 0
for _ in range(BURSTS):
    for _ in range(traffic.randint(30, 220)):
        text = traffic.choices(range(20000), k=traffic.randint(20, 500))
        connection = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
        connection.request("POST", "/embed", json.dumps(text))
        assert len(json.load(connection.getresponse())) == 256
        connection.close()
        requests, tokens_sent = requests + 1, tokens_sent + len(text)
    time.sleep(traffic.uniform(0.1, 1.2))
time.sleep(2)
server.terminate()
server.join()
print(f"{requests} requests, {tokens_sent} tokens")

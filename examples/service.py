"""A web service that keeps every answer. It sends itself requests for a minute, and then ends."""

import threading
import time
import uuid
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

answers: dict[str, bytes] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        answer = self.path.encode() * 4000
        answers[self.path] = answer
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(answer)


server = HTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
for _ in range(3000):
    connection = HTTPConnection("127.0.0.1", server.server_port)
    connection.request("GET", f"/{uuid.uuid4()}")
    connection.getresponse().read()
    time.sleep(0.02)

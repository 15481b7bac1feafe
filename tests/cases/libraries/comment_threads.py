"""Validate nested comment threads with pydantic, one request at a time."""

import sys
import time

from pydantic import BaseModel, TypeAdapter


class Author(BaseModel):
    name: str


class Comment(BaseModel):
    author: Author
    replies: list["Comment"]


shared = TypeAdapter(list[Comment])
seen = 0
for request in range(2000):
    for page in range(10):
        rows = [{"author": {"name": f"user{request}-{page}"}, "replies": []}]
        adapter = shared if "--fixed" in sys.argv else TypeAdapter(list[Comment])
        seen += len(adapter.validate_python(rows))
    time.sleep(0.003)
print(seen)

"""A server keeps each task in a set, and never discards the finished ones."""

import asyncio


class Server:
    def __init__(self):
        self.tasks = set()

    async def handle(self):
        return bytearray(b"x") * (1 << 20)

    async def serve(self):
        for _ in range(130):
            self.tasks.add(asyncio.create_task(self.handle()))
            await asyncio.sleep(0.03)


server = Server()
asyncio.run(server.serve())

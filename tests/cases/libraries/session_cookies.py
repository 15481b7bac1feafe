"""Look up the cookies of an aiohttp session for the URLs of many inference jobs."""

import asyncio
import uuid

import aiohttp
from yarl import URL


async def main():
    base = URL("http://models.example.com/")
    jar = aiohttp.CookieJar()
    jar.update_cookies({"session": "abc123"}, base)
    attached = 0
    for _ in range(1000):
        for _ in range(60):
            url = base / "jobs" / uuid.uuid4().hex / "result"
            attached += len(jar.filter_cookies(url))
        await asyncio.sleep(0.01)
    print(attached)


asyncio.run(main())

"""Small servers, for the tests and the benchmark."""

import asyncio
from contextlib import closing, suppress
from functools import partial


def listen(host, handle, port=80, **options):
    host.start(partial(asyncio.start_server, handle, "0.0.0.0", port, **options))


async def shout(reader, writer):
    with closing(writer), suppress(ConnectionError):
        writer.write((await reader.readline()).upper())


async def answer_http(reader, writer):
    """Each page holds its own path."""
    with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(path), path))


async def answer_redis(reader, writer):
    with closing(writer), suppress(ConnectionError):
        while count := await reader.readline():
            command, *words = [
                (await reader.readline(), await reader.readline())[1].strip() for _ in range(int(count[1:]))
            ]
            if command == b"GET":
                writer.write(b"$%d\r\nvalue of %s\r\n" % (9 + len(words[0]), words[0]))
            else:
                writer.write(b"%1\r\n+proto\r\n:3\r\n" if command == b"HELLO" else b"+OK\r\n")

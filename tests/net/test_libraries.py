"""Real clients and servers, unchanged, in every schedule."""

import asyncio
import http.client
import http.server
import select
import selectors
import socket
import socketserver
import ssl
import threading

import aiohttp.web
import anyio
import httpx
import pytest
import redis.asyncio
import trustme
import urllib3
import websockets.asyncio.client
import websockets.asyncio.server

from nondet import aio, exhaustive, net
from tests.net.servers import answer_http, answer_redis, listen, shout


@pytest.fixture(scope="module")
def contexts():
    authority, server, client = (
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(),
    )
    authority.issue_cert("web").configure_cert(server)
    authority.configure_trust(client)
    return server, client


@exhaustive
async def test_streams():
    listen(net.simulate().host("web"), shout)
    reader, writer = await asyncio.open_connection("web", 80)
    writer.write(b"hello\n")
    assert await reader.read() == b"HELLO\n"
    writer.close()
    await writer.wait_closed()


@exhaustive
async def test_protocols_and_datagrams():
    class Echo(asyncio.DatagramProtocol):
        def connection_made(self, transport):
            self.transport = transport

        def datagram_received(self, data, address):
            self.transport.sendto(data.upper(), address)

    class Client(asyncio.DatagramProtocol):
        def datagram_received(self, data, address):
            reply.set_result((data, address))

    async def serve():
        await loop.create_datagram_endpoint(Echo, ("0.0.0.0", 53))

    loop, dns = asyncio.get_running_loop(), net.simulate().host("dns")
    dns.start(serve)
    reply = loop.create_future()
    transport, _ = await loop.create_datagram_endpoint(Client, remote_addr=("dns", 53))
    transport.sendto(b"a")
    assert await reply == (b"A", (dns.address, 53))


@exhaustive
async def test_unix_sockets_leave_no_file(tmp_path):
    net.simulate()
    async with await asyncio.start_unix_server(shout, tmp_path / "socket"):
        reader, writer = await asyncio.open_unix_connection(str(tmp_path / "socket"))
        writer.write(b"a\n")
        assert await reader.read() == b"A\n"
        assert not list(tmp_path.iterdir())
        writer.close()


@exhaustive
async def test_anyio():
    async def handle(stream):
        async with stream:
            await stream.send((await stream.receive(1)).upper())

    async def serve():
        await (await anyio.create_tcp_listener(local_host="0.0.0.0", local_port=80)).serve(handle)

    net.simulate().host("web").start(serve)
    await anyio.sleep(2)
    async with await anyio.connect_tcp("web", 80) as stream:
        await stream.send(b"a")
        assert await stream.receive() == b"A"


@exhaustive
async def test_httpx():
    network = net.simulate()
    listen(network.host("web"), answer_http)
    async with httpx.AsyncClient(verify=False, trust_env=False) as client:
        assert (await client.get("http://web/a")).text == "/a"
    assert not network.connections


@exhaustive
async def test_aiohttp_as_client_and_server():
    async def greet(request):
        return aiohttp.web.Response(text=f"hello {await request.text()}")

    async def serve():
        application = aiohttp.web.Application()
        application.router.add_post("/", greet)
        await (runner := aiohttp.web.AppRunner(application)).setup()
        await aiohttp.web.TCPSite(runner, "0.0.0.0", 80).start()

    net.simulate().host("web").start(serve)
    async with aiohttp.ClientSession() as session, session.post("http://web/", data="you") as response:
        assert await response.text() == "hello you"


@exhaustive
async def test_websockets():
    async def echo(connection):
        async for message in connection:
            await connection.send(message.upper())

    async def serve():
        async with websockets.asyncio.server.serve(echo, "0.0.0.0", 80) as server:
            await server.serve_forever()

    net.simulate().host("web").start(serve)
    async with websockets.asyncio.client.connect("ws://web/", proxy=None) as connection:
        await connection.send("a")
        assert await connection.recv() == "A"


@exhaustive(delays=0)
async def test_redis_gives_no_reply_to_the_wrong_caller():
    """This is redis-py's issue 2624, which version 4.5.1 has."""
    listen(net.simulate().host("db"), answer_redis, 6379)
    client = redis.asyncio.Redis(host="db")
    first = asyncio.create_task(client.get("a"))
    aio.later(first.cancel)
    await asyncio.wait([first])
    assert await client.get("b") == b"value of b"
    await client.connection_pool.disconnect()


@exhaustive
async def test_tls(contexts):
    listen(net.simulate().host("web"), shout, 443, ssl=contexts[0])
    reader, writer = await asyncio.open_connection("web", 443, ssl=contexts[1])
    writer.write(b"secret\n")
    assert await reader.readline() == b"SECRET\n"
    writer.close()


class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.path)))
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *args):
        pass


def serve_pages(network, context=None):
    def serve():
        with http.server.HTTPServer(("", 80), Page) as server:
            if context is not None:
                server.socket = context.wrap_socket(server.socket, server_side=True)
            server.serve_forever()

    network.host("web").start(serve)


@exhaustive
def test_http_client():
    serve_pages(net.simulate())
    (connection := http.client.HTTPConnection("web")).request("GET", "/a")
    assert connection.getresponse().read() == b"/a"


@exhaustive(delays=0)
def test_urllib3():
    serve_pages(net.simulate())
    with urllib3.PoolManager() as pool:
        assert pool.request("GET", "http://web/a").data == b"/a"


@exhaustive(delays=0)
def test_tls_under_threads(contexts):
    serve_pages(net.simulate(), contexts[0])
    (connection := http.client.HTTPSConnection("web", 80, context=contexts[1])).request("GET", "/a")
    assert connection.getresponse().read() == b"/a"


@exhaustive
def test_socketserver_with_a_thread_for_each_client():
    class Shout(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(self.rfile.readline().upper())

    net.simulate()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Shout) as server:
        (thread := threading.Thread(target=server.serve_forever)).start()
        with socket.create_connection(server.server_address) as client, client.makefile("rb") as file:
            client.sendall(b"a\n")
            assert file.read() == b"A\n"
        server.shutdown()
        thread.join()


@exhaustive
def test_selectors_and_select():
    net.simulate()
    with socket.create_server(("127.0.0.1", 80)) as server, selectors.DefaultSelector() as selector:
        selector.register(server, selectors.EVENT_READ)
        assert selector.select(5) == []
        with socket.create_connection(("localhost", 80)) as client:
            assert [key.fileobj for key, _ in selector.select()] == [server]
            with server.accept()[0] as accepted:
                client.send(b"a")
                assert select.select([client, accepted], [], []) == ([accepted], [], [])

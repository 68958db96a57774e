"""The HTTP proxy that is a set-up's only way out. It runs outside the sandbox, and connects only where it checked."""

import asyncio
import base64
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import unquote, urlsplit

import h11

from rebut_repo.sandbox.addresses import Address, Scope, number_of, scope_of
from rebut_repo.sandbox.hosts import HostRules, Traffic
from rebut_repo.sandbox.indexes import upstream_proxy
from rebut_repo.sandbox.launch import CHUNK_BYTES, Stream, splice

CONNECT_SECONDS = 20
MOST_HOSTS = 1000
HOP_HEADERS = {b"host", b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization", b"upgrade"}
NEW = "the base's set-up does not use it"
NEAR = "it is a loopback, private or link-local address"

Headers = list[tuple[bytes, bytes]]


class ProxyRefusal(Exception):
    def __init__(self, status: HTTPStatus, why: str) -> None:
        super().__init__(why)
        self.status = status


class Peer:
    """One end of an HTTP connection."""

    def __init__(self, role: type[h11.CLIENT] | type[h11.SERVER], stream: Stream) -> None:
        self.http, self.stream = h11.Connection(role), stream

    async def receive(self) -> h11.Event:
        while not isinstance(event := self.http.next_event(), h11.Event):
            self.http.receive_data(await self.stream[0].read(CHUNK_BYTES))
        return event

    async def send(self, *events: h11.Event) -> None:
        self.stream[1].writelines(self.http.send(event) or b"" for event in events)
        await self.stream[1].drain()

    async def pass_on(self, other: "Peer") -> None:
        """Passes on the rest of one message. A second request would not have been checked."""
        while not isinstance(event := await self.receive(), h11.EndOfMessage | h11.ConnectionClosed):
            if isinstance(event, h11.Response):
                event = h11.Response(status_code=event.status_code, headers=for_next_hop(event), reason=event.reason)
            await other.send(event)
        await other.send(h11.EndOfMessage())


@dataclass
class Proxy:
    """For one run of a set-up."""

    rules: HostRules
    probes: list[Callable[[], Awaitable[Iterable[Address]]]] = field(default_factory=list)
    """Each finds more indexes. That takes seconds, so they are tried only for a host that would be refused."""
    traffic: Traffic = field(default_factory=Traffic)
    reached: set[Address] = field(default_factory=set)
    _probing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def serve(self, stream: Stream) -> None:
        client = Peer(h11.SERVER, stream)
        with suppress(h11.ProtocolError):
            if isinstance(request := await client.receive(), h11.Request):
                try:
                    await self._answer(client, request)
                except ProxyRefusal as refusal:
                    text = f"Rebut's proxy: {refusal}.\n".encode()
                    headers = [("content-length", str(len(text))), ("connection", "close")]
                    head = h11.Response(status_code=refusal.status, headers=headers, reason=refusal.status.phrase)
                    await client.send(head, h11.Data(text), h11.EndOfMessage())

    async def _answer(self, client: Peer, request: h11.Request) -> None:
        target, is_tunnel = request.target.decode(), request.method == b"CONNECT"
        try:
            address = Address.parse(target if is_tunnel or target.startswith("http://") else "")
        except ValueError:
            raise ProxyRefusal(HTTPStatus.BAD_REQUEST, "give an http:// address, or CONNECT to a host") from None
        upstream = upstream_proxy("https" if is_tunnel else "http", address)
        numbers = await self._admit(address, bool(upstream))
        try:
            stream = await (connect_to_proxy(upstream) if upstream else connect(numbers, address.port))
        except (OSError, ValueError) as error:
            self.traffic.unreachable.add(str(address))
            why = f"the operator's proxy cannot be used: {error}" if upstream else f"{address} cannot be reached"
            raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, why) from None
        try:
            await (tunnel if is_tunnel else exchange)(client, request, Peer(h11.CLIENT, stream), address, upstream)
        finally:
            stream[1].close()

    async def _admit(self, address: Address, has_upstream: bool) -> list[str]:
        """The addresses of a host to which the set-up may connect. With an upstream proxy there may be none."""
        if len(self.traffic.hosts) + len(self.traffic.refused) >= MOST_HOSTS:
            raise ProxyRefusal(HTTPStatus.FORBIDDEN, f"a set-up may ask for {MOST_HOSTS} hosts")
        numbers, why = await self._check(address, has_upstream)
        number = number_of(address.host)
        if why and not (address.is_loopback or (number and scope_of(str(number)) == "local")):
            async with self._probing:
                numbers, why = await self._check(address, has_upstream)
                while why and self.probes:
                    self.rules.indexes.update(await self.probes.pop(0)())
                    numbers, why = await self._check(address, has_upstream)
        if why:
            self.traffic.refused[str(address)] = why
            raise ProxyRefusal(HTTPStatus.FORBIDDEN, f"{address} is refused, as {why}. See grants.hosts")
        self.traffic.hosts.add(address.host)
        self.reached.add(address)
        return numbers

    async def _check(self, address: Address, has_upstream: bool) -> tuple[list[str], str]:
        """The addresses that are allowed, or else why none is."""
        if not self.rules.may_name(address):
            return [], NEW
        found = await look_up(address.host)
        if not found:  # only the upstream proxy may know it, and a name without a dot is a neighbour's
            is_near = has_upstream and "." not in address.host and not self.rules.may_reach(address, "private")
            return [], NEAR if is_near else ""
        allowed = [number for number in found if self.rules.may_reach(address, scope_from_here(number))]
        if not allowed:
            # A cache may serve many names. A tunnel to the index already leads to the same listener.
            indexes = [index.host for index in self.rules.indexes if index.port == address.port]
            listeners = {number for numbers in await asyncio.gather(*map(look_up, indexes)) for number in numbers}
            allowed = [number for number in found if number in listeners and not has_upstream]
        return allowed, "" if allowed else NEAR


async def tunnel(client: Peer, request: h11.Request, server: Peer, address: Address, upstream: str) -> None:
    if upstream:
        headers = [(b"host", str(address).encode()), *credentials(upstream)]
        await server.send(h11.Request(method="CONNECT", target=str(address), headers=headers), h11.EndOfMessage())
        answer = await server.receive()
        if not isinstance(answer, h11.Response) or answer.status_code >= HTTPStatus.MULTIPLE_CHOICES:
            status = getattr(answer, "status_code", "nothing")
            raise ProxyRefusal(HTTPStatus.BAD_GATEWAY, f"the operator's proxy answered {status} for {address}")
    await client.receive()
    await client.send(h11.Response(status_code=HTTPStatus.OK, headers=[], reason="OK"))
    server.stream[1].write(client.http.trailing_data[0])
    client.stream[1].write(server.http.trailing_data[0])
    await splice(client.stream, server.stream)


async def exchange(client: Peer, request: h11.Request, server: Peer, address: Address, upstream: str) -> None:
    url, host = urlsplit(request.target.decode()), str(address).removesuffix(":80")
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    headers = [(b"host", host.encode()), *for_next_hop(request), *credentials(upstream)]
    target = f"http://{host}{path}" if upstream else path
    await server.send(h11.Request(method=request.method, target=target, headers=headers))
    sending = asyncio.create_task(client.pass_on(server))
    try:
        await server.pass_on(client)
    finally:
        sending.cancel()
        await asyncio.gather(sending, return_exceptions=True)


def for_next_hop(message: h11.Request | h11.Response) -> Headers:
    kept = [(name, value) for name, value in message.headers.raw_items() if name.lower() not in HOP_HEADERS]
    return [*kept, (b"Connection", b"close")]


def credentials(proxy: str) -> Headers:
    url = urlsplit(proxy)
    secret = base64.b64encode(f"{unquote(url.username or '')}:{unquote(url.password or '')}".encode())
    return [(b"Proxy-Authorization", b"Basic " + secret)] if url.username else []


async def look_up(host: str) -> list[str]:
    with suppress(OSError, ValueError):
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        return list(dict.fromkeys(str(each[4][0]) for each in found))
    return []


def scope_from_here(number: str) -> Scope:
    """A public address may be this machine's own. Asking for a datagram's route sends nothing."""
    if (scope := scope_of(number)) == "public":
        family = socket.AF_INET6 if ":" in number else socket.AF_INET
        with suppress(OSError), socket.socket(family, socket.SOCK_DGRAM) as route:
            route.connect((number, 1))
            return "local" if route.getsockname()[0] == number else scope
    return scope


async def connect(numbers: list[str], port: int) -> Stream:
    for number in numbers:
        with suppress(OSError):
            async with asyncio.timeout(CONNECT_SECONDS):
                return await asyncio.open_connection(number, port)
    raise ConnectionError


async def connect_to_proxy(proxy: str) -> Stream:
    url = urlsplit(proxy)
    if url.scheme not in ("http", "https"):
        raise ValueError("it is not an HTTP proxy")
    address = Address.parse(f"{url.scheme}://{url.netloc.rpartition('@')[2]}")
    async with asyncio.timeout(CONNECT_SECONDS):
        return await asyncio.open_connection(*address, ssl=url.scheme == "https")

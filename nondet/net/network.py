"""`simulate`, and the hosts of its network."""

import asyncio
import contextvars
import inspect
import select
import socket
import sys
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import ExitStack
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

from nondet.aio.loop import Loop
from nondet.aio.tasks import running_line
from nondet.base.errors import misuse
from nondet.base.formatting import name_of, show
from nondet.base.natives import ObjectDetour
from nondet.base.numbers import whole
from nondet.net import lookups, sockets, tls, waiting
from nondet.net.addresses import LOCALHOST, Directory, is_numeric
from nondet.net.isolation import isolated
from nondet.net.streams import State, Stream
from nondet.net.table import Table
from nondet.net.wire import FAULTS, Wire
from nondet.threads.controlled import Caller, as_step, call, caller_at, running
from nondet.threads.starts import take_control
from nondet.world.branch import Branch, running_loop
from nondet.world.hosts import Life, current_life
from nondet.world.patching import Shared, apply
from nondet.world.world import World, world_of


def simulate(faults: Iterable[str] = (), at_most: int = 1) -> "Network":
    """From here to the end of the branch, simulate sockets and name look-ups, and let nothing reach a real network.

    `faults` are any of "reset", "refuse", "stall", "lose" and "duplicate". Up to `at_most` happen in a branch.

    >>> import asyncio
    >>> from nondet import net
    >>> async def greeting():
    ...     network = net.simulate()
    ...     network.host("db").start(asyncio.start_server, lambda reader, writer: writer.write(b"hi\\n"), None, 80)
    ...     reader, writer = await asyncio.open_connection("db", 80)
    ...     return await reader.readline()
    >>> set(nondet(lambda: aio.run(greeting()))())
    {b'hi\\n'}
    """
    listed = [faults] if isinstance(faults, str) else list(faults)
    for fault in listed:
        if fault not in FAULTS:
            raise misuse(f"there is no fault {show(fault)}. The faults are {', '.join(FAULTS)}")
    branch = Branch("net.simulate") if running.thread is None else running.thread.control.branch
    branch.insist_on_replay()
    if (world := world_of(branch)).traffic is not None:
        raise misuse("net.simulate has been called already in this branch: use the network that it gave")
    world.start_clock()
    wire = Wire(
        branch, world, running_line(), listed, whole("at_most", at_most), lambda: network._find_isolated()
    )
    network: Network = Network(world, Table(wire, Directory()))
    # Outside a branch these call the real functions, and nobody can see that they are there.
    world.series.keep(_detoured, lambda undo: undo.enter_context(_detoured))
    world.undo.enter_context(_stand_ins)
    world.undo.callback(network._close)
    world.traffic = _Traffic(network)
    return network


class Connection(NamedTuple):
    """The two ends of a connection, each as "host:port"."""

    client: str
    server: str


class Network:
    """What `simulate` gives."""

    def __init__(self, world: World, table: Table) -> None:
        self._world, self._table, self._wire = world, table, table.wire
        self._hosts = {LOCALHOST: Host(self, LOCALHOST, table.directory.ips[LOCALHOST])}
        self._isolated: set[str] | None = None

    def _find_isolated(self) -> set[str]:
        if self._isolated is None:
            self._isolated = isolated(
                {name: host._programs for name, host in self._hosts.items() if name != LOCALHOST}
            )
        return self._isolated

    def host(self, name: str) -> "Host":
        """Return the machine of this name, which is made if it is new. The test runs on "localhost"."""
        if not isinstance(name, str) or not name or is_numeric(name):
            raise misuse(f'a host needs a name, such as "db", not {show(name)}')
        if (name := name.lower()) not in self._hosts:
            self._hosts[name] = Host(self, name, self._table.directory.add(name))
        return self._hosts[name]

    def partition(self, these: "Iterable[str | Host] | str", those: "Iterable[str | Host] | str") -> None:
        """Between the two groups, TCP data and new connections wait until `heal`, and datagrams are lost."""
        one, other = self._names(these), self._names(those)
        if both := [name for name in one if name in other]:
            raise misuse(f"{both[0]!r} cannot be on both sides of a partition")
        self._change(f"the network parts {', '.join(one)} from {', '.join(other)}")
        self._wire.cuts.update(map(frozenset, product(one, other)))

    def heal(self) -> None:
        """End all partitions."""
        self._wire.has_arrivals()  # This loses the datagrams that have met one.
        self._change("the network heals")
        self._wire.cuts.clear()

    @property
    def connections(self) -> list[Connection]:
        """Those that the client has not closed, and those that the server has kept for a while after their end."""
        found = []
        for end in self._table.endpoints():
            if isinstance(end, Stream) and not end.is_closed and end.state in (State.CONNECTED, State.RESET):
                if not end.is_accepted:
                    found.append(Connection(str(end.address), str(end.peer.address)))
                elif end.peer.is_closed and end.ended_at < self._wire.now():
                    found.append(Connection(str(end.peer.address), str(end.address)))
        return sorted(found)

    def _names(self, given: Any) -> list[str]:
        hosts = [given] if isinstance(given, str | Host) else given
        names = [each.name if isinstance(each, Host) else str(each).lower() for each in hosts]
        for name in names:
            if name not in self._hosts:
                raise misuse(f"there is no host {name!r}. The hosts are {', '.join(self._hosts)}")
        return names

    def _change(self, text: str) -> None:
        """Among threads, this is a step that may come before or after any other."""
        if caller_at(sys._getframe()) is not None and not self._wire.is_over:
            as_step(_step_with_all)
        self._wire.tell(text, running_line(), "fault")

    def _stop(self) -> None:
        self._wire.is_over = True
        for name, host in self._hosts.items():
            if name != LOCALHOST:
                host.crash()

    def _close(self) -> None:
        self._world.traffic = None
        self._table.close_all()


def _step_with_all(caller: Caller) -> None:
    caller.thread.control.primitives.step(caller, lambda footprint: setattr(footprint, "is_everything", True))


class Host:
    """A machine, with its `name` and its IP `address`."""

    def __init__(self, network: Network, name: str, address: str) -> None:
        self._network, self.name, self.address = network, name, address
        self._life = None if name == LOCALHOST else Life(self)
        self._programs: list[partial[Any]] = []

    def __repr__(self) -> str:
        return f"<host {self.name}>"

    def start(self, function: Callable[..., Any], *args: Any) -> None:
        """Run a function here: an async one as a task, and any other as a thread. Its exception fails the test."""
        if not callable(function):
            if inspect.iscoroutine(function):
                function.close()
            raise misuse(f"start needs a function, so that restart can call it again, not {show(function)}")
        if self._life is not None and self._life.is_over:
            self._life = Life(self)
        self._programs.append(program := partial(function, *args))
        self._network._isolated = None
        self._run(program)

    def crash(self) -> None:
        """Stop its tasks and threads, as `kill -9` does. Their clean-up reaches nobody, and its peers get a reset."""
        if self._life is None:
            raise misuse(
                "the test runs on localhost, which cannot crash: run the client on a host of its own"
            )
        self._network._change(f"{self.name} crashes")
        for endpoint in self._network._table.endpoints():
            if endpoint.life is self._life and not endpoint.is_closed:
                endpoint.close(is_abrupt=True)
        self._life.end()
        if (traffic := self._network._world.traffic) is not None:
            traffic.has_crashed = True
        if isinstance(loop := running_loop(), Loop):
            loop.scheduler.freeze_crashed()

    def restart(self) -> None:
        """Crash it, and call again what was started."""
        self.crash()
        self._life = Life(self)
        self._network._wire.restarted.add(self.name)
        for program in self._programs:
            self._run(program)

    def _run(self, program: partial[Any]) -> None:
        context, name = contextvars.copy_context(), f"{self.name}: {name_of(program.func)}"
        context.run(current_life.set, self._life)
        if inspect.iscoroutinefunction(program) and isinstance(loop := running_loop(), Loop):
            task = context.run(loop.create_task, program())
            task.add_done_callback(partial(_check_task, self._life))
        elif take_control(sys._getframe(2)) is None:
            raise misuse(f"{name} would be a thread, so it has to start in a test, threads.run or aio.run")
        else:
            work = partial(_work, program)
            vars(work)["__name__"] = name
            context.run(threading.Thread(target=work, name=name, daemon=False).start)


def _check_task(life: Life | None, task: Any) -> None:
    if not task.cancelled() and (error := task.exception()) is not None and not (life and life.is_over):
        task.get_loop().scheduler.report(error)


def _work(program: Callable[[], Any]) -> None:
    if inspect.iscoroutine(result := call(program)):
        asyncio.run(result if current_life.get() is None else _and_stay(result))


async def _and_stay(coroutine: Awaitable[object]) -> None:
    """The servers and tasks that it has started need the loop to go on."""
    await coroutine
    await asyncio.Event().wait()


class _Traffic:
    """A network, as the schedulers see it."""

    has_crashed = False

    def __init__(self, network: Network) -> None:
        self.table, wire, self.stop = network._table, network._wire, network._stop
        self.has_arrivals, self.next_time, self.readiness = (
            wire.has_arrivals,
            wire.next_time,
            self.table.readiness,
        )
        self.arrive_at_rest, self.arrive_early = wire.arrive_at_rest, wire.arrive_early


@cache
def _detours() -> list[ObjectDetour]:
    makers = lookups.DETOURS | {select.select: waiting.selecting}
    if hasattr(select, "poll"):
        makers[select.poll] = waiting.polling
    return [ObjectDetour(function, make) for function, make in makers.items()]


def _install(undo: ExitStack) -> None:
    apply([*sockets.PATCHES, *waiting.PATCHES, *tls.PATCHES], undo)
    setattr(socket.socket, "__del__", sockets.finalize)  # noqa: B010 A patch would not fill the class's slot.
    undo.callback(delattr, socket.socket, "__del__")


def _detour(undo: ExitStack) -> None:
    for detour in _detours():
        undo.callback(detour.remove)
        detour.install()


_stand_ins, _detoured = Shared(_install), Shared(_detour)

"""A live line that says how a search is going. A thread draws it, so the search only leaves its position."""

import contextvars
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nondet.engine.base import Open
from nondet.engine.context import Context
from nondet.engine.options import Stream

Reading = tuple[str, int, float | None]
"""What has been done in words, the count whose rate to show, and the share done if it can be estimated."""

_SAMPLES = 64


def shown(
    solutions: Generator[Any, None, None], context: Context, delay: float
) -> Generator[Any, None, None]:
    """Give a search's solutions, with the display up from the first request to the last."""
    position: list[Open | None] = [None]
    context.ticker = lambda point: position.__setitem__(0, point)

    def read() -> Reading:
        if finished and context.left_out is None:
            share: float | None = 1.0
        elif context.share is not None:
            share = context.share()
        elif context.frontier is not None:
            share = _share_of_queue(context.frontier)
        else:
            share = position[0] and _share_of_descent(position[0])  # type: ignore[assignment]
        nodes = max(context.nodes, 0)
        return f"{nodes:,} nodes, {context.solutions:,} solutions", nodes, share

    finished = False
    with display(read, delay):
        yield from solutions
        finished = True


def _weights(point: Open) -> Iterator[tuple[Open, float | None]]:
    """Give the choices down to this one, with the share of the tree below one option of each."""
    weight = 1.0
    for above in point.lineage():
        if type(above.options) is Stream:
            yield above, None if weight > 0.01 else 0.0
            return
        yield above, (weight := weight / len(above.options))


def _share_of_descent(point: Open) -> float | None:
    done = 0.0
    for above, weight in _weights(point):
        if weight is None:
            return None
        done += weight * max(above.next - 1, 0)
    return done


def _share_of_queue(queue: Sequence[Any]) -> float | None:
    size, left = len(queue), []
    try:
        for item in [queue[i] for i in range(0, size, size // _SAMPLES + 1)]:
            point = item[-1] if type(item) is tuple else item
            if isinstance(point, Open) and point.depth >= 0:
                *_, (_, weight) = _weights(point)
                if weight is None:
                    return None
                left.append(weight and weight * (len(point.options) - point.next))
    except IndexError:  # the queue shrank meanwhile
        return None
    return max(1 - size * sum(left) / len(left), 0) if left else None


def describe(reading: Reading, seconds: float) -> str:
    words, count, share = reading
    text = f"{words}, {count / max(seconds, 1e-6):,.0f}/s, {_duration(seconds)}"
    if share is None:
        return text
    left = f", about {_duration(seconds * (1 - share) / share)} left" if 0 < share < 1 else ""
    return f"{share:.1%} done, {text}{left}"


def _duration(seconds: float) -> str:
    for unit, length in (("years", 31_557_600), ("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.1f} s"


@contextmanager
def display(read: Callable[[], Reading], delay: float = 0) -> Iterator[None]:
    """Show readings until the block ends. With a delay, show nothing before that, and nothing afterwards."""
    started, ended = time.monotonic(), threading.Event()

    def draw() -> None:
        if delay and ended.wait(delay):
            return
        with _screen(transient=delay > 0) as update:
            while True:
                is_last, reading = ended.is_set(), read()
                update(describe(reading, time.monotonic() - started), reading[2])
                if is_last:
                    return
                ended.wait(0.2)

    # In a notebook, output finds its cell through context variables.
    thread = threading.Thread(target=contextvars.copy_context().run, args=(draw,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(2)


@contextmanager
def _screen(transient: bool) -> Iterator[Callable[[str, float | None], None]]:
    from rich.console import Console
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    console = Console(stderr=True)
    if console.is_jupyter:  # rich's live display would need ipywidgets there
        notebook = sys.modules["IPython.display"]
        handle = notebook.display(notebook.Pretty(""), display_id=True)
        yield lambda text, share: handle.update(notebook.Pretty(text))
        if transient:
            handle.update(notebook.Pretty(""))
        return

    def update(text: str, share: float | None) -> None:
        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(None if share is None else 1, share or 0, 12), Text(text))
        live.update(row if console.is_terminal else Text(text, no_wrap=True, overflow="ignore"), refresh=True)

    # Printing has to go above the line, but what is piped elsewhere must stay in its pipe.
    shared = console.is_terminal and sys.stdout.isatty()
    with Live(console=console, auto_refresh=False, transient=transient, redirect_stdout=shared) as live:
        yield update
    if not (console.is_terminal or transient):
        console.line()

"""A live line that says how a search is going. A thread draws it, so the search itself does not slow down."""

import contextvars
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from nondet.engine.context import Context
from nondet.engine.plugins import Plugin
from nondet.engine.points import ChoicePoint
from nondet.engine.shares import Estimate, share_before


class Reading(NamedTuple):
    """How a search stands at one moment."""

    words: str
    """What has been done."""
    done: int
    """The count whose rate to show."""
    share: float | None
    """How much of the whole that is, if it can be estimated."""


class _Gauge(Plugin):
    """Takes readings of a search from another thread. At each check, it learns where the search is."""

    def __init__(self, context: Context) -> None:
        self._context, self._bound = context, context.bound
        self._point: ChoicePoint | None = None
        self.is_finished = False

    def on_check(self, point: ChoicePoint) -> None:
        self._point = point

    def read(self) -> Reading:
        context = self._context
        context.request_check()  # The place that this brings serves the next reading.
        words = f"{context.nodes:,} nodes, {context.solutions:,} solutions"
        if (best := self._bound.best) is not None:
            words += f", best cost {best:.6g}" if type(best) is float else f", best cost {best}"
        return Reading(words, context.nodes, self._share())

    def _share(self) -> float | None:
        context = self._context
        if self.is_finished and not context.is_cut_short:
            return 1.0
        if (estimate := context.plugins.find(Estimate)) is not None:
            return estimate.share_done()
        return None if self._point is None else share_before(self._point)


def shown(
    solutions: Generator[Any, None, None], context: Context, delay: float
) -> Generator[Any, None, None]:
    """Give a search's solutions, with the display up from the first request to the last."""
    gauge = context.attach(_Gauge(context))
    with display(gauge.read, delay):
        yield from solutions
        gauge.is_finished = True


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
                update(describe(reading, time.monotonic() - started), reading.share)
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

    # What the program prints goes through this console too, and has to stay as it is.
    console = Console(stderr=True, markup=False, emoji=False, highlight=False)
    if console.is_jupyter:  # The live display of rich would need ipywidgets there.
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

"""Output, as text or as JSON, and the exit status."""

import json
import sys

from rich.console import Console, RenderableType

from puzzles.command.draw import text

SOLVED, UNSOLVED, LIMITED, BAD_INPUT = 0, 1, 3, 2
PROGRESS_DELAY = 1.0
_SEVERITY = (SOLVED, UNSOLVED, LIMITED, BAD_INPUT)


class _Console(Console):
    """A console that lets the caller handle a closed pipe."""

    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


class Report:
    """The command's output, and its exit status so far."""

    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.status = SOLVED
        # A narrow terminal folds long lines by itself. If rich knew its width, it would cut a table's cells.
        self._console = _Console(soft_wrap=True, highlight=False, width=1_000_000)
        self._started = False
        self.trees = 0  # how many have been saved
        self.is_watched = sys.stdout.isatty() and sys.stderr.isatty()

    def worsen(self, status: int) -> None:
        self.status = max(self.status, status, key=_SEVERITY.index)

    def heading(self, title: str) -> None:
        if self._started:
            self.say("")
        self._started = True
        self.say(text(title, "bold cyan"))

    def say(self, drawn: RenderableType) -> None:
        if self.as_json:
            return
        if isinstance(drawn, str):
            drawn = text(drawn)
        if self._console.is_terminal:
            self._console.print(drawn)
            return
        with self._console.capture() as captured:
            self._console.print(drawn)
        print("\n".join(map(str.rstrip, captured.get().replace("─", "-").splitlines())), flush=True)

    def json(self, **fields: object) -> None:
        if self.as_json:
            print(json.dumps(fields), flush=True)

    def complain(self, message: object, status: int = SOLVED) -> None:
        self.worsen(status)
        print(text(message).plain, file=sys.stderr, flush=True)

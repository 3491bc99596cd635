"""Write a function for the start of the program and one for each choice, of which a call is one node.

These serve every strategy, since the engine can call them in any order. One returns None for a failure, and else a
`Frame`: that of the next choice, or one with no label that has a solution in the place of the options.
"""

import ast

from nondet.compiler.writing.statements import INDEX, Choose
from nondet.compiler.writing.text import row
from nondet.compiler.writing.writer import Trace, Writer


class StepWriter(Writer):
    """All changes go on the trail."""

    def write(self) -> str:
        """Return the source of a dict of the functions by their labels."""
        entry = self.unit.entry
        with self.text.block("def step0(call, _, __, accounts)"):
            self.line(f"{row(entry.parameters)} = nd_bind0(*call.args, **call.kwargs)")
            self.line(
                f"{row(['jump', *self.ambient])} = {row(['0', '(None,)', '()'][: 1 + len(self.ambient)])}"
            )
            self._go_to((self.pieces.tops[entry],), entry, Trace())
        for piece in self.pieces.choices:
            assert piece.after is not None
            with self.text.block(
                f"def step{piece.label}(variables, {piece.after.target}, {INDEX}, accounts)"
            ):
                self.line(f"{row([*self.ambient, *piece.live])}, jump = variables, 0")
                self.block(piece.body, Trace())
        return (
            "{"
            + ", ".join(f"{n}: step{n}" for n in (0, *(piece.label for piece in self.pieces.choices)))
            + "}"
        )

    def stop(self, trace: Trace) -> None:
        self.line("return None")

    def choose(self, statement: Choose, trace: Trace) -> None:
        piece = self.pieces.after[statement]
        self.options(statement, "options", trace)
        self.line(
            f"return {piece.label}, options, {row([*self.ambient, *piece.live])}, len(trail), trail[-1]"
        )

    def solve(self, value: ast.expr, trace: Trace) -> None:
        self.line(f"return None, {self.value(value)}")


class QueueWriter(StepWriter):
    """Under a queue one node has little to do with the next, so undoing would take longer the deeper they are."""

    copies = True

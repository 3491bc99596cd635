"""Write tabled programs as memoised recursion: a function for each, with a `for` loop for each choice and call.

This does what `tabling.shortcut` does, and counts the same nodes. A call adds to the search's counts only once it has
finished, so one that is given up leaves no trace.
"""

import ast
from collections.abc import Callable

from nondet.compiler.proof.shape import Trait, Wrapper
from nondet.compiler.proof.syntax import walk
from nondet.compiler.proof.unit import Routine
from nondet.compiler.writing.pieces import Piece
from nondet.compiler.writing.statements import Choose, Invoke, Leave, Step
from nondet.compiler.writing.text import Loop, row
from nondet.compiler.writing.writer import Trace, Writer


class MemoWriter(Writer):
    """Nothing is undone here, so the trail refuses any change."""

    copies = True
    _routine: Routine
    _loops: list[Loop]
    _within: list[Piece]

    def write(self) -> str:
        for site in self.proof.kept_iterators.values():
            raise self.proof.sites[site].refuse("it is tabled, and keeps an iterator")
        for routine, piece in self.pieces.tops.items():
            self._routine, self._within = routine, []
            with self.text.block(
                f"def solve{routine.number}({', '.join(['key', 'room', *routine.parameters])})"
            ):
                given = [f"{name}_given" if routine.bindings[name] else name for name in routine.parameters]
                for name in filter(routine.bindings.get, routine.parameters):
                    self.line(f"{name}_given = {name}")
                with self.text.block("try"):
                    self._write_body(piece)
                with self.text.block("except BaseException"):
                    self.line(f"calls.unfinished.append((solve{routine.number}, key, {row(given)}))")
                    self.line("raise")
        return "solve0"

    def _write_body(self, piece: Piece) -> None:
        self.line("if room < 0 or context.nodes >= context.next_check: calls.check(room)")
        self.line("answers = nd_no_answers; found = None; nodes = failures = paid = jump = 0; ways = one_way")
        with self.text.loop("while True") as loop:
            self._loops = [loop]
            self._guarded(lambda: self.top(piece, Trace()))
        self.line("context.nodes += nodes")
        self.line("if failures: context.failures += failures")
        self.line("tables[key] = answers")
        self.line("return answers")

    def _guarded(self, write: Callable[[], object]) -> None:
        if not self.barriers.raises_failures:
            write()
            return
        with self.text.block("try"):
            write()
        with self.text.block("except nd_Failure"):
            self.stop(Trace())

    def _next(self) -> None:
        self.text.jump(self._loops[-1], "continue" if self._loops[1:] else "break")

    def stop(self, trace: Trace) -> None:
        self.line("failures += 1")
        self._next()

    def step(self, node: Step, trace: Trace) -> None:
        if node.name != "cost":
            raise node.routine.refuse(node, "is tabled, and yields more than choices, costs and tabled calls")
        if node.arguments[1:]:
            self.line(f"paid += nd_cost({', '.join(map(self.value, node.arguments))}).amount")
        else:
            self.line(f"amount = {self.source(node.arguments[0])}")
            self.line("paid += amount if amount >= 0 else nd_cost(amount).amount")

    def choose(self, statement: Choose, trace: Trace) -> None:
        if statement.is_pick:
            raise self._routine.refuse(statement.options, "is tabled, and has a pick")
        self.options(statement, "options", trace)
        self.line("nodes += len(options)")  # This raises for an iterator.
        self._branch(statement, f"for {statement.target} in options", "", "")

    def invoke(self, node: Invoke, trace: Trace) -> None:
        if self.unit.callees[node.call].wrapper is not Wrapper.TABLED:
            raise node.caller.refuse(node.call, "is tabled, and calls a program that is not")
        number, given = node.callee.number, self.arguments(node)
        if self.fits(node, given):
            names = [f"given{place}" for place in range(len(given))]
            self.line(
                f"given = {row(f'({name} := {value})' for name, value in zip(names, given, strict=True))}"
            )
            tests = " and ".join(f"type({name}) in nd_unmistakable" for name in names) or "True"
            self.line(
                f"callee = (nd_function{number}, given) if {tests} else nd_key_of((nd_function{number}, given, {{}}))"
            )
            values = ", ".join(names)
        else:
            self.line(f"given, named = nd_arguments({', '.join(given)})")
            self.line(f"callee = nd_key_of((nd_function{number}, given, named))")
            values = f"*nd_bind{number}(*given, **named)"
        if self.unit.has(Trait.OBJECTS):
            self.line(f"nd_lasting({self.proof.site(node.caller, node.call)}, callee[1])")
        with self.text.block("if (options := tables.get(callee)) is None"):
            self.line(f"options = solve{number}(callee, room - 1, {values})")
            self.line("context.nodes += 1")
        self.line("elif type(options) is not list: calls.close_cycle()")
        with self.text.block("if len(options) != 1"):
            self.line("nodes += len(options)")
            self.line("failures += not options")
        self._branch(node, "for answer in options", " + answer.cost", " * answer.ways")

    def _branch(self, statement: Choose | Invoke, header: str, price: str, factor: str) -> None:
        piece, depth = self.pieces.after[statement], len(self._loops)
        if piece in self._within:
            raise self._routine.refuse(
                walk(statement)[1], "is tabled, and has a choice or a call within a loop"
            )
        rebound = {
            name for each in self.pieces.all if each.after for name in (*each.binds, each.after.target)
        }
        restored = [name for name in piece.live if name in rebound or name in self.proof.private]
        is_call = isinstance(statement, Invoke)
        for name in ("paid", "ways", *restored):
            self.line(f"{name}_was{depth} = {name}")
        with self.text.loop(header) as loop:
            self._loops.append(loop)
            self._within.append(piece)
            self.line(f"paid, ways = paid_was{depth}{price}, ways_was{depth}{factor}")
            for name in restored:
                self.line(f"{name} = {name}_was{depth}")
            self.line(
                f"{statement.target} = answer.value" if is_call else "if budget.overdue: calls.check(room)"
            )
            self._guarded(lambda: self.block(piece.body, Trace()))
            self._within.pop()
            self._loops.pop()
        self._next()

    def leave(self, node: Leave, trace: Trace) -> None:
        text = self.text
        self.line(f"result = {self.source(node.value)}")
        if not isinstance(node.value, ast.Constant):
            self.line("if type(result) not in nd_atoms: calls.check_result(result)")
        with text.block("if not answers"):
            self.line("answers = [first := nd_blank(nd_Answer)]")
            self.line("first.value, first.cost, first.ways = result, paid, ways")
        with text.block("elif first.value is result"):
            self.line("first.ways += ways")
            self.line("if paid < first.cost: first.cost = paid")
        with text.block("else"):
            self.line("found = calls.add(answers, found, result, paid, ways)")
        self._next()

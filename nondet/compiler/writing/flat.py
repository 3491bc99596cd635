"""Write a depth-first search below one choice as a single generator, much as one would by hand.

Each choice is a `for` loop over its options. A node that comes to another choice pushes what it will need, and breaks
out to that choice's loop. When a loop ends, it pops that, undoes what the node has changed, and goes back.

A frame on the stack starts with the number of its edge, the options, the iterator over them and, if the program has
one, the ledger. `running.flight` makes choice points of those when somebody asks.
"""

import ast
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

from nondet.compiler.proof.guards import Proof
from nondet.compiler.proof.ownership import Made, made_by
from nondet.compiler.proof.shape import Trait
from nondet.compiler.proof.syntax import as_value, walk
from nondet.compiler.writing.barriers import Barriers
from nondet.compiler.writing.pieces import Piece, Pieces, can_finish
from nondet.compiler.writing.statements import INDEX, Choose, Unpick
from nondet.compiler.writing.text import Loop, Text, row
from nondet.compiler.writing.writer import Trace, Writer

_MOST_SPLITS = 8


class _Edge(NamedTuple):
    """A way from a node of one choice to another choice."""

    number: int
    origin: Piece
    target: Piece
    names: list[str]
    undo: list[str]


class _Change(NamedTuple):
    """How to make a change and how to undo it. {v} is the container, {a} and {b} are operands, {x} and {y} are kept."""

    do: str
    undo: str


_APPEND = _Change("{v}.append({a})", "{v}.pop()")
_EXTEND = _Change("new = {a}; {x} = len({v}); {v} += new", "del {v}[{x}:]")
# The plus sign refuses a slice, with which the length could change.
_SET_INDEX = _Change("new = {a}; {x} = +{b}; {y} = {v}[{x}]; {v}[{x}] = new", "{v}[{x}] = {y}")
_SET_KEY = _Change(
    "new = {a}; {x} = {b}; {y} = {v}.get({x}, nd_unbound); {v}[{x}] = new",
    "{v}.popitem() if {y} is nd_unbound else {v}.__setitem__({x}, {y})",
)
_ADD = _Change("{x} = {a}; {y} = {x} in {v}; {v}.add({x})", "if not {y}: {v}.remove({x})")
_PICK_INDEX = _Change(f"{{x}} = {INDEX}; {{y}} = {{v}}.pop({{x}})", "{v}.insert({x}, {y})")
_PICK_MEMBER = _Change("{x} = {a}; {v}.remove({x})", "{v}.add({x})")


class _SharedChange(NamedTuple):
    """The same for an object that others may refer to. {k} is a key, and `new` the value."""

    operands: str
    test: str
    do: str
    undo: str
    barrier: str


_SHARED = {
    "append": _SharedChange(
        "{v}, new", "type({v}) is list", "{v}.append(new)", "{v}.pop()", "nd_append({site}, {v}, new)"
    ),
    "set_item": _SharedChange(
        "new, {v}, {k}",
        "type({v}) is list and type({k}) is int",
        "{y} = {v}[{k}]; {v}[{k}] = new",
        "{v}[{k}] = {y}",
        "nd_set_item({site}, new, {v}, {k})",
    ),
    "set_attribute": _SharedChange(
        "new, {v}",
        "type({v}) in nd_classes and ({y} := getattr({v}, {name!r}, nd_unbound)) is not nd_unbound",
        "{v}.{name} = new",
        "{v}.{name} = {y}",
        "nd_set_attribute({site}, new, {v}, {name!r})",
    ),
}


class FlatWriter(Writer):
    """A change of a private list, dict or set is undone by a line of its own, where it is certain to have been made."""

    def __init__(self, proof: Proof, barriers: Barriers, pieces: Pieces, text: Text) -> None:
        super().__init__(proof, barriers, pieces, text)
        self._rebound = {piece: pieces.rebound_after(piece) for piece in pieces.choices}
        self._changing = set().union(*self._rebound.values())
        self._edges: list[_Edge] = []
        self._numbers = count(1)
        self._splits = 0
        self._choice: Piece
        self._loop: Loop
        self._uses_mark: set[Piece] = set()
        later = [*pieces.choices, *pieces.within_node(pieces.choices)]
        self._skips_changes = any(not proof.unguarded.isdisjoint(piece.nodes) for piece in later)

    def write(self) -> str:
        text = self.text
        with text.block("def fly(flight, label, options, it, variables)"):
            self.line(
                "stack, room, base, ledger = flight.stack, flight.room, flight.base.depth + 1, flight.base.ledger"
            )
            self.line("accounts, jump, flight.where = context, 0, lambda: (label, options, it, ledger)")
            for piece in self.pieces.choices:
                self.line(f"if label == {piece.label}: {row([*self.ambient, *piece.live])} = variables")
            with text.block("try"), text.loop("while True"):
                for piece in self.pieces.choices:
                    with (
                        text.block(f"if label == {piece.label}") if self.pieces.choices[1:] else nullcontext()
                    ):
                        self._write_choice(piece)
            with text.block("except (Exception, nd_Unproved) as trouble"):
                self.line("flight.trouble = trouble")
            self.line("return; yield")
        return "fly"

    def _saved(self, piece: Piece) -> list[str]:
        return [*self.ambient, *(name for name in piece.live if name in self._changing)]

    def _restored(self, piece: Piece) -> list[str]:
        """Return the variables that each option has to get back, because the one before it may have changed them."""
        ambient = self.ambient if self.pieces.within_node([piece]) else []
        return [*ambient, *(name for name in piece.live if name in self._rebound[piece])]

    def _write_choice(self, piece: Piece) -> None:
        choice = piece.after
        assert isinstance(choice, Choose)
        self._choice, self._splits, text = piece, 0, self.text
        text.later(lambda: self.line("mark = len(trail)") if piece in self._uses_mark else None)
        for name in self._restored(piece):
            self.line(f"{name}_was = {name}")
        go_back = partial(text.later, partial(self._go_back_from, piece))
        with text.loop(f"for {INDEX if choice.is_pick else choice.target} in it", go_back) as self._loop:
            self.line("if context.nodes >= context.next_check: flight.check()")
            self.line("context.nodes += 1")
            for line, is_needed in (
                (f"{choice.target} = options[{INDEX}]", choice.is_pick),
                ("context.ledger = ledger", self.has_ledger),
                ("context.level = base + len(stack)", self.has_visits),
            ):
                if is_needed:
                    self.line(line)
            if not self.barriers.raises_failures:
                self.block(piece.body, Trace())
                return
            with text.block("try"):
                self.block(piece.body, Trace(is_last=False))
            with text.block("except nd_Failure"):
                self.stop(Trace(logged=frozenset([None]), rebound=frozenset(self._restored(piece))))

    def _go_back_from(self, piece: Piece) -> None:
        edges = [edge for edge in self._edges if edge.target is piece]
        self.line("if not stack: return")
        for edge in edges:
            test = f"{'if' if edge is edges[0] else 'elif'} stack[-1][0] == {edge.number}"
            with self.text.block("else" if edge is edges[-1] else test) if edges[1:] else nullcontext():
                self.line(f"{row(['_', *edge.names])} = stack.pop()")
                for line in (*edge.undo, *[f"label = {edge.origin.label}"] * (edge.origin is not piece)):
                    self.line(line)

    def _undo(self, trace: Trace) -> list[str]:
        if not trace.logged:
            return [*trace.undo]
        self._uses_mark.add(self._choice)
        return [f"if len(trail) > mark: nd_undo({' or '.join([*trace.marks, 'mark'])})", *trace.undo]

    def _put_back(self, trace: Trace) -> list[str]:
        names = [name for name in self._restored(self._choice) if name in trace.rebound]
        return [*self._undo(trace), *(f"{name} = {name}_was" for name in names)]

    def stop(self, trace: Trace) -> None:
        for line in (*self._put_back(trace), "context.failures += 1"):
            self.line(line)
        self.text.jump(self._loop, "continue")

    def choose(self, statement: Choose, trace: Trace) -> None:
        origin, target = self._choice, self.pieces.after[statement]
        self.options(statement, "new", trace)
        marks = ["mark", *trace.marks] if trace.logged else []
        fixed = ["options", "it", *["ledger"] * self.has_ledger, *marks, *trace.kept]
        saved, restored = self._saved(origin), self._restored(origin)
        edge = _Edge(
            len(self.pieces.all) + len(self._edges), origin, target, [*fixed, *saved], self._undo(trace)
        )
        self._edges.append(edge)
        self.is_pick[edge.number] = self.is_pick[origin.label]
        self.line("if len(stack) >= room: room = flight.deepen()")
        values = [f"{name}_was" if name in restored else name for name in saved]
        self.line(f"stack.append({row([str(edge.number), *fixed, *values])})")
        self.line(f"options, it = new, iter({'range(len(new))' if statement.is_pick else 'new'})")
        if self.has_ledger:
            self.line("ledger = context.ledger")
        if target is not origin:
            self.line(f"label = {target.label}")
        self.text.jump(self._loop, "break")

    def solve(self, value: ast.expr, trace: Trace) -> None:
        self.line(f"solution = {self.source(value)}")
        made = made_by(self.unit, value)
        is_new = made is Made.LIST or isinstance(value, ast.Tuple) or self.unit.called(value) == "tuple"
        if made is Made.DICT and not self.unit.has(Trait.OBJECTS) and not self.proof.may_change_sets:
            test = "not nd_are_atoms(map(type, solution.values()))"
        else:
            test = "not nd_are_atoms(map(type, solution))" if is_new else "type(solution) not in nd_atoms"
        self.line(f"if context.wants_values and {test}: solution = flight.own(solution)")
        for line in (
            *self._put_back(trace),
            "context.solutions += flight.gives",
            "context.leaf = flight",
            "yield solution",
            "context.leaf = None",
            "if nd_look is not None: nd_look(context.nodes)",
        ):
            self.line(line)
        self.text.jump(self._loop, "continue")

    # Changes that are undone inline

    def wants_split(self, statement: ast.If, trace: Trace) -> bool:
        arms = [arm for arm in (statement.body, statement.orelse) if can_finish(arm)]
        is_worth_it = any(self._change(each, trace) for arm in arms for each in arm)
        self._splits += is_worth_it
        return is_worth_it and self._splits <= _MOST_SPLITS

    def change_inline(self, statement: ast.stmt, trace: Trace) -> Trace | None:
        if not trace.is_last:
            return None
        if (found := self._change(statement, trace)) is None:
            return self._change_shared(statement, trace)
        change, variable, operands = found
        trace = self._before([*operands], trace)
        number = next(self._numbers)
        holes = {"v": variable, "x": f"x{number}", "y": f"y{number}"}
        self.line(change.do.format(**holes, **dict(zip("ab", map(self.value, operands), strict=False))))
        kept = [holes[hole] for hole in "xy" if f"{{{hole}}}" in change.undo]
        if variable in self._changing:
            self.line(f"v{number} = {variable}")
            holes["v"] = f"v{number}"
            kept.append(holes["v"])
        return replace(trace, undo=(change.undo.format(**holes), *trace.undo), kept=(*trace.kept, *kept))

    def _change_shared(self, statement: ast.stmt, trace: Trace) -> Trace | None:
        """Write a change of any other object, which is left to its barrier unless the object is of the usual kind."""
        operands: list[ast.expr]
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(owner, "append"), [item], []) as node):
                way, operands, key = _SHARED["append"], [owner, item], ""
            case ast.Assign([ast.Subscript(owner, index) as node], item):
                way, operands, key = _SHARED["set_item"], [item, owner, as_value(index)], ""
            case ast.Assign([ast.Attribute(owner, key) as node], item):
                way, operands = _SHARED["set_attribute"], [item, owner]
            case _:
                return None
        guard = self.proof.guards.get(node)
        if (
            guard is None
            or guard.private
            or isinstance(item, ast.Starred)
            or key in self.unit.shape.cached_properties
        ):
            return None
        if self._skips_changes or self._before([*operands], trace).logged:
            return None  # Each undo has to find its object just as the change has left it.
        number = next(self._numbers)
        holes = {hole: f"{hole}{number}" for hole in "vkxyz"} | {"site": guard.site, "name": key}
        self.line(f"{way.operands.format(**holes)} = {', '.join(map(self.value, operands))}")
        with self.text.block(f"if {way.test} and id({{v}}) not in nd_outside".format(**holes)):
            self.line(f"{{x}} = {{z}} = 0; {way.do}".format(**holes))
        with self.text.block("else"):
            self.line(f"{{x}} = {{y}} = len(trail); {way.barrier}; {{z}} = len(trail)".format(**holes))
        undo = f"if {{x}}: nd_undo({{x}})\nelse: {way.undo}"
        kept = [holes[hole] for hole in "vkxy" if f"{{{hole}}}" in undo]
        trace = replace(self._before([*operands], trace), marks=(holes["z"], *trace.marks))
        return replace(
            trace, undo=(*undo.format(**holes).split("\n"), *trace.undo), kept=(*trace.kept, *kept)
        )

    def _change(self, statement: ast.stmt, trace: Trace) -> tuple[_Change, str, list[ast.expr]] | None:
        operands: list[ast.expr]
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(attr=name), [ast.expr() as item], []) as node):
                ways, operands = _BY_METHOD.get(name, {}), [item]
            case ast.AugAssign(op=ast.Add(), value=items) as node:
                ways, operands = _BY_METHOD["extend"], [items]
            case ast.Assign([ast.Subscript(slice=key) as node], item):
                ways, operands = {Made.LIST: _SET_INDEX, Made.DICT: _SET_KEY}, [item, key]
            case Unpick(item=item) as node:
                ways, operands = {Made.LIST: _PICK_INDEX, Made.SET: _PICK_MEMBER}, [item]
            case _:
                return None
        guard, parts = self.proof.guards.get(node), walk(*operands)
        variable = guard and guard.private
        if not variable or variable in trace.logged or variable in self.pieces.unbound:
            return None
        is_odd = any(
            (
                isinstance(part, ast.Slice | ast.Starred)
                and part in (*operands, *getattr(operands[-1], "elts", ()))
            )
            or getattr(self.proof.guards.get(part), "private", None) == variable
            for part in parts
        )
        change = ways.get(self.proof.private[variable])
        return None if change is None or is_odd else (change, variable, operands)


_BY_METHOD = {"append": {Made.LIST: _APPEND}, "extend": {Made.LIST: _EXTEND}, "add": {Made.SET: _ADD}}

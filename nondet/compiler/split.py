"""Write one function for the start of the program and one for each yield: what runs until the next yield.

Each returns None if the branch fails, and otherwise `(how, value, resume, state, watch)`:

- `how` is `Choice` or `Pick` with the options, "yield" or "from" with what was yielded, or "return".
  "yield call" and "from call" come with a function and its arguments, so that no generator need be made.
- `resume($context, value, $index, state)` goes on from there, and may be called many times.
- `watch` holds the locals that need a snapshot. It is None if neither they nor the value need looking at.
"""

import ast
import copy

from nondet.compiler.flow import Flow
from nondet.compiler.kinds import Kinds
from nondet.compiler.names import LAZY, Scope
from nondet.compiler.source import define
from nondet.compiler.syntax import Stop, Suspend, assign, blocks, call, load, store, tuple_of

Block = list[ast.stmt]
_ENDS = (Suspend, Stop, ast.Return, ast.Raise, ast.Break, ast.Continue)


def split(body: Block, scope: Scope, kinds: Kinds, flow: Flow) -> Block:
    """Return definitions, the last of which is `$start`."""
    return _Splitting(body, scope, kinds, flow).definitions()


def _rebuilt(statement: ast.stmt, new_blocks: list[Block]) -> ast.stmt:
    """Return a copy of a statement with other blocks. Resume functions share the rest."""
    if not new_blocks:
        return statement
    twin = copy.copy(statement)
    for field in ("cases", "handlers", "body", "orelse", "finalbody"):
        if hasattr(twin, field):
            parts = getattr(twin, field)
            setattr(
                twin, field, [copy.copy(part) for part in parts] if field in ("cases", "handlers") else []
            )
    for part in (*getattr(twin, "cases", ()), *getattr(twin, "handlers", ())):
        part.body = []
    for old, new in zip(blocks(twin), new_blocks, strict=True):
        old += new
    return twin


def _reachable(block: Block) -> Block:
    """Drop what follows a yield or a jump, since one function never runs it."""
    kept = []
    for statement in block:
        inner = list(map(_reachable, blocks(statement)))
        kept.append(_rebuilt(statement, inner))
        both_end = isinstance(statement, ast.If) and all(
            part and isinstance(part[-1], _ENDS) for part in inner
        )
        if isinstance(statement, _ENDS) or both_end:
            break
    return kept


def _jumps(block: Block) -> bool:
    """Tell whether a block has a break or continue for the loop around it."""
    for statement in block:
        inner = [statement.orelse] if isinstance(statement, ast.For | ast.While) else blocks(statement)
        if isinstance(statement, ast.Break | ast.Continue) or any(map(_jumps, inner)):
            return True
    return False


def _after(block: Block, point: Suspend) -> Block | None:
    """Return what a block still runs once `point` has its value, or None if that is not in it."""
    for position, statement in enumerate(block):
        if statement is point:
            return block[position + 1 :]
        for inner in blocks(statement):
            if (rest := _after(inner, point)) is None:
                continue
            if isinstance(statement, ast.While) and inner is statement.body:
                # In a loop of one round, `continue` leads to the else, and `break` past it.
                once = ast.For(store("$once"), tuple_of([ast.Constant(None)]), rest, [statement])
                rest = (
                    [ast.copy_location(once, statement)] if _jumps(_reachable(rest)) else [*rest, statement]
                )
            return rest + block[position + 1 :]
    return None


class _Splitting:
    """Writes the resume functions of one lowered function."""

    def __init__(self, body: Block, scope: Scope, kinds: Kinds, flow: Flow) -> None:
        self.body, self.scope, self.kinds, self.flow = body, scope, kinds, flow
        points = sorted(flow.live, key=lambda point: (point.lineno, point.col_offset))
        self.names = {point: f"$resume{number}" for number, point in enumerate(points, 1)}
        self.uses = {name: kinds.uses.of(name) for name in kinds.private}
        offered = {part.id for node in scope.offered for part in ast.walk(node) if isinstance(part, ast.Name)}
        # Branches share a list that only grows: each keeps its length, and copies if another has added to it.
        for point in points:
            if isinstance(point.value, ast.Call) and scope.meaning(point.value.func) in LAZY:
                offered |= {part.id for part in ast.walk(point.value) if isinstance(part, ast.Name)}
        doubtful = {name for point in points for name in self.state(point) if self.is_doubtful(name, point)}
        lists = {name for name, kind in kinds.private.items() if kind == "list"} - offered - doubtful
        self.growing = {name for name in lists if "change" not in self.uses[name].values()}

    def definitions(self) -> Block:
        scope = self.scope
        resumes: Block = [self.resume(point) for point in self.names]
        # An annotation makes a name local, even if only resume functions bind it.
        unbound = sorted((scope.cells | (self.flow.live_at_start & scope.locals)) - set(scope.parameters))
        prologue = self.declarations(set())
        prologue += [ast.AnnAssign(store(name), load("object"), None, 1) for name in unbound]
        if scope.cells:
            holder = ast.Lambda(define("", [], []).args, tuple_of(map(load, sorted(scope.cells))))
            prologue += [assign("$cells", ast.Attribute(holder, "__closure__", ast.Load())), *resumes]
        start = define(
            "$start", ["$context", *scope.parameters], prologue + self.finish(_reachable(self.body))
        )
        return [*([] if scope.cells else resumes), ast.copy_location(start, scope.tree)]

    def declarations(self, cells: set[str]) -> Block:
        shared = sorted(self.scope.nonlocals | cells)
        outer = sorted(self.scope.globals)
        return [*([ast.Nonlocal(shared)] if shared else []), *([ast.Global(outer)] if outer else [])]

    def state(self, point: Suspend) -> list[str]:
        return sorted((self.flow.live[point] & self.scope.locals) - self.scope.cells)

    def is_doubtful(self, name: str, point: Suspend) -> bool:
        return name not in self.flow.bound[point]

    def resume(self, point: Suspend) -> ast.FunctionDef:
        names, rest = self.state(point), _reachable(_after(self.body, point) or [])
        prologue = self.declarations(self.scope.cells)
        slots = [*names, *(f"$len_{name}" for name in names if name in self.growing)]
        if slots:
            prologue.append(ast.Assign([ast.Tuple([*map(store, slots)], ast.Store())], load("$state")))
        for name in names:
            if self.is_doubtful(name, point):
                missing = ast.Compare(load(name), [ast.Is()], [load("$unbound")])
                owning = [_copy(name)] if name in self.uses else []
                prologue.append(ast.If(missing, [ast.Delete([ast.Name(name, ast.Del())])], owning))
            elif name in self.growing:
                grown = ast.Compare(call("$len", load(name)), [ast.NotEq()], [load(f"$len_{name}")])
                cut = ast.Subscript(load(name), ast.Slice(None, load(f"$len_{name}")), ast.Load())
                prologue.append(ast.If(grown, [assign(name, cut)], []))
            if name in self.uses and not self.is_doubtful(name, point):
                rest = self.owning(name, rest)
        received = point.target.id
        if received in self.scope.cells:
            prologue.append(assign(received, load(received := "$value")))
        definition = define(
            self.names[point], ["$context", received, "$index", "$state"], prologue + self.finish(rest)
        )
        return ast.copy_location(definition, point)

    def owning(self, name: str, block: Block) -> Block:
        """Copy a private container just before a block first changes it or gives it away."""
        harmless = ("read", "loop", "grow") if name in self.growing else ("read", "loop")
        uses: dict[object, str] = {**self.uses[name]}  # type: ignore[dict-item]

        def touches(*parts: ast.AST) -> bool:
            return any(uses.get(node, "read") not in harmless for part in parts for node in ast.walk(part))

        for position, statement in enumerate(block):
            if touches(statement):
                later = block[position + 1 :]
                if isinstance(statement, ast.If) and not touches(statement.test, *later):
                    middle = [_rebuilt(statement, [self.owning(name, part) for part in blocks(statement)])]
                else:
                    middle = [ast.copy_location(_copy(name), statement), statement]
                return [*block[:position], *middle, *later]
        return block

    def finish(self, block: Block) -> Block:
        """Turn the compiler's own statements into Python's."""
        done: Block = []
        for statement in block:
            made: Block
            match statement:
                case Stop():
                    made = [ast.Return(ast.Constant(None))]
                case Suspend():
                    made = self.suspension(statement)
                case ast.Return(value):
                    watch = ast.Constant(None) if self.kinds.is_own(value) else tuple_of([])
                    made = [
                        ast.Return(
                            tuple_of(
                                [
                                    ast.Constant("return"),
                                    value or ast.Constant(None),
                                    ast.Constant(None),
                                    ast.Constant(None),
                                    watch,
                                ]
                            )
                        )
                    ]
                case ast.Expr(ast.Name(name)) if name in self.flow.bound.get(statement, ()):
                    made = []
                case ast.Expr(ast.Call(ast.Name("$remove"), [ast.Name(name), index, _])) if (
                    self.kinds.private.get(name) == "list"
                ):
                    made = [ast.Delete([ast.Subscript(load(name), index, ast.Del())])]
                case _:
                    made = [_rebuilt(statement, list(map(self.finish, blocks(statement))))]
                    _fill(made[0])
            done += [ast.copy_location(part, statement) for part in made]
        return done

    def suspension(self, point: Suspend) -> Block:
        names, kinds = self.state(point), self.kinds
        doubtful = [name for name in names if self.is_doubtful(name, point)]
        given, way = point.value, str(point.how)
        if way in ("yield", "from") and isinstance(given, ast.Call) and not given.keywords:
            given, way = tuple_of([given.func, tuple_of(given.args)]), f"{way} call"
        before: Block = [assign("$given", given)] if doubtful else []
        for name in doubtful:
            missing = ast.ExceptHandler(
                load("$NameError"), None, [assign(f"$maybe_{name}", load("$unbound"))]
            )
            before.append(ast.Try([assign(f"$maybe_{name}", load(name))], [missing], [], []))
        held = {name: f"$maybe_{name}" if name in doubtful else name for name in names}
        state = [
            *map(load, held.values()),
            *(call("$len", load(n)) for n in names if n in self.growing),
        ]
        watched = [load(held[name]) for name in names if kinds.needs_snapshot(name)]
        watched += [load("$cells")] if self.scope.cells else []
        watched += [load("$closure")] if self.scope.function.__closure__ and not kinds.is_root else []
        branches = point.how in ("choice", "pick")
        known = not watched and branches and kinds.items(point.value) is not None
        how = load(f"${point.how.title()}") if branches else ast.Constant(way)
        parts = [how, load("$given") if doubtful else given, load(self.names[point]), tuple_of(state)]
        return [*before, ast.Return(tuple_of([*parts, ast.Constant(None) if known else tuple_of(watched)]))]


def _copy(name: str) -> ast.stmt:
    return assign(name, ast.Call(ast.Attribute(load(name), "copy", ast.Load()), [], []))


def _fill(statement: ast.stmt) -> None:
    """Give a `pass` to each block that Python does not allow to be empty."""
    for part in (statement, *getattr(statement, "cases", ()), *getattr(statement, "handlers", ())):
        if getattr(part, "body", True) == []:
            part.body.append(ast.Pass())  # type: ignore[union-attr]
    if isinstance(statement, ast.Try) and not statement.handlers and not statement.finalbody:
        statement.finalbody.append(ast.Pass())

"""Write the function of each site of a generator function: the code that runs from there to the next yield.

A choice is a real `for` over its options, in which a failure is `continue`. `sites` says how these functions
are called, and what they give.
"""

import ast
from typing import NamedTuple

from nondet.compiler.sites import CHOICE_PARAMETERS
from nondet.compiler.translation.barriers import may_log
from nondet.compiler.translation.continuations import (
    always_leaves,
    continuation,
    has_jump,
    reachable,
    rebuilt,
)
from nondet.compiler.translation.flow import Flow
from nondet.compiler.translation.freshness import Made, made_by
from nondet.compiler.translation.names import Scope
from nondet.compiler.translation.source import define
from nondet.compiler.translation.syntax import (
    Block,
    Plan,
    Stop,
    Suspend,
    assign,
    binds,
    blocks,
    call,
    children,
    load,
    store,
    template,
    tuple_of,
    walk,
    walk_own,
)
from nondet.engine.instructions import Choice, Pick

_KINDS: dict[str, type] = {"choice": Choice, "pick": Pick}
_NEXT, _RETURN = 1, 2
"""What `$exit` tells the code after an inner loop: to go on with the next option, or to return `$value` first."""


class Blueprint(NamedTuple):
    """A site's function, and what its `Site` says. Generated code calls them `$run<number>` and `$site<number>`."""

    number: int
    """0 for the start."""
    definition: ast.FunctionDef
    names: tuple[str, ...]
    kind: type | None


def write_sites(
    body: Block, scope: Scope, flow: Flow, plan: Plan | None, is_observed: bool
) -> list[Blueprint]:
    writer = _Writer(body, scope, flow, plan, is_observed)
    return [writer.start(), *map(writer.resumption, writer.numbers)]


class _Writer:
    """Writes the parts of each function that come before the program's own code."""

    def __init__(self, body: Block, scope: Scope, flow: Flow, plan: Plan | None, is_observed: bool) -> None:
        self.body, self.scope, self.flow, self.plan, self.is_observed = body, scope, flow, plan, is_observed
        points = sorted(flow.live, key=lambda point: (point.lineno, point.col_offset))
        self.numbers = {point: number for number, point in enumerate(points, 1)}

    def state(self, point: Suspend) -> list[str]:
        """Return the locals that a yield has to keep."""
        return sorted((self.flow.live[point] & self.scope.locals) - self.scope.cells)

    def doubtful(self, point: Suspend) -> list[str]:
        """Return those of them that may be unbound."""
        return [name for name in self.state(point) if name not in self.flow.bound[point]]

    def start(self) -> Blueprint:
        names = self.scope.parameters
        head: Block = [ast.Assign([_targets(names)], load("$value"))] if names else []
        body = head + _PlainFunction(self).rewrite(reachable(self.body))
        return Blueprint(0, self._define(0, _STEP_PARAMETERS, body, self.scope.tree), (), None)

    def resumption(self, point: Suspend) -> Blueprint:
        names, rest, number = self.state(point), continuation(self.body, point), self.numbers[point]
        unbinding: Block = []
        for name in self.doubtful(point):
            unbinding += template("if name is $Unbound:\n    del name", name=load(name))
        if point.how in _KINDS:
            # Each option starts from the same values, so the locals that may be rebound get a second name.
            rebound = sorted(set(names) & (binds(*rest) | set(self.doubtful(point))))
            parameters = [
                *CHOICE_PARAMETERS,
                *(f"$saved_{name}" if name in rebound else name for name in names),
            ]
            reset = [*(assign(name, load(f"$saved_{name}")) for name in rebound), *unbinding]
            body = self._loop_over_options(point, reset, rest)
        else:
            parameters = _STEP_PARAMETERS
            body = [ast.Assign([_targets(["$_", "$frame", "$_", *names])], load("$frame")), *unbinding]
            body += [assign(point.target.id, load("$value")), *_PlainFunction(self).rewrite(rest)]
        return Blueprint(
            number, self._define(number, parameters, body, point), tuple(names), _KINDS.get(point.how)
        )

    def _loop_over_options(self, point: Suspend, reset: Block, rest: Block) -> Block:
        node = _Node(self)
        body = node.rewrite_whole(rest)
        head = template(f"$here = $site{self.numbers[point]}")
        if self.plan is not None and not self.is_observed:
            body = template(_CATCHING_FAILURES, body=body, undoing=node.undoing(is_certain=node.has_undone))
        if node.has_undone:
            head += template("$mark = $len($trail)")
        if self.plan is not None and self.plan.has_ledger:
            head += template("$ledger = $context.ledger")
            reset = [*reset, *template("$context.ledger = $ledger")]
        if point.how == "pick":
            reset = [*reset, *template("$index += 1")]
        return head + template(_CHOICE, option=point.target, reset=reset, body=body)

    def _define(self, number: int, parameters: list[str], body: Block, origin: ast.AST) -> ast.FunctionDef:
        scope = self.scope
        mentioned = {node.id for statement in body for node in walk(statement) if isinstance(node, ast.Name)}
        shared = sorted(scope.nonlocals | scope.cells)
        head: Block = [ast.Nonlocal(shared)] if shared else []
        head += [ast.Global(sorted(scope.globals))] if scope.globals else []
        # An annotation makes a name local, even if only other sites bind it.
        for name in sorted((mentioned & scope.locals) - scope.cells - binds(*body) - set(parameters)):
            head.append(ast.AnnAssign(store(name), load("object"), None, 1))
        return ast.copy_location(define(f"$run{number}", parameters, head + body), origin)


class _PlainFunction:
    """Turns the code after a start or a call into a plain function, whose every path ends by returning a jump."""

    def __init__(self, writer: _Writer) -> None:
        self.writer = writer

    def rewrite(self, block: Block) -> Block:
        done: Block = []
        for statement in block:
            made = self.statement(statement)
            done += [part if hasattr(part, "lineno") else ast.copy_location(part, statement) for part in made]
        return done

    def statement(self, statement: ast.stmt) -> Block:
        match statement:
            case Stop():
                return self.failure()
            case Suspend():
                return self._suspension(statement)
            case ast.Return(value):
                return self.returning(value or ast.Constant(None))
            case ast.Expr(ast.Name(name)) if name in self.writer.flow.bound.get(statement, ()):
                return []  # It only shows that the name is bound.
            case ast.While(test, body, orelse) if always_leaves(body) and not has_jump(body):
                return self.statement(ast.copy_location(ast.If(test, body, orelse), statement))
        return self.compound(statement)

    def compound(self, statement: ast.stmt) -> Block:
        return [rebuilt(statement, list(map(self.rewrite, blocks(statement))))]

    # The ways out

    def failure(self) -> Block:
        return template("$context.failures += 1") + self.leaving()

    def leaving(self) -> Block:
        """End the branch."""
        return template("return $FAILED")

    def returning(self, value: ast.expr) -> Block:
        return template("return $frame[0], value, $frame", value=value)

    def telling(self, request: ast.expr) -> Block:
        return template("return $TELL, request, None", request=request)

    def descending(self, generator: ast.expr) -> Block:
        return template("return $DESCEND, generator, None", generator=generator)

    def jumping(self) -> Block:
        """Go to `$site`, with `$value` and the frame `$to`."""
        return template("return $site, $value, $to")

    # Yields

    def _suspension(self, point: Suspend) -> Block:
        writer, saving = self.writer, []
        for name in (doubtful := writer.doubtful(point)):
            saving += template(_SAVE_DOUBTFUL, saved=store(f"$maybe_{name}"), name=load(name))
        values = [load(f"$maybe_{name}" if name in doubtful else name) for name in writer.state(point)]
        return (
            self._choice(point, values, saving) if point.how in _KINDS else self._call(point, values, saving)
        )

    def _choice(self, point: Suspend, values: list[ast.Name], saving: Block) -> Block:
        writer, given, number = self.writer, point.value, self.writer.numbers[point]
        request = call("$Request", load(f"$site{number}"), load("$offered"), load("$frame"), tuple_of(values))
        made: Block = [assign("$offered", given), *saving]
        if point.how == "pick":
            made += template(
                "$offered = $tuple($offered) if $type($offered) is $list else $pickable($offered)"
            )
        if writer.plan is None or writer.is_observed:
            return made + self.telling(request)
        is_range = isinstance(given, ast.Call) and writer.scope.meaning(given.func) == "range"
        if made_by(given, writer.scope) is Made.LIST and point.how == "choice":
            made += template("$offered = $tuple($offered)")
        elif point.how == "choice" and not is_range and not isinstance(given, ast.Tuple):
            made += template(_LIST_OPTIONS, telling=self.telling(request))
        if not (
            isinstance(given, ast.Tuple) and any(not isinstance(part, ast.Starred) for part in given.elts)
        ):
            made += template("if not $offered:\n    failure", failure=self.failure())
        generator = template(f"$run{number}($iter($offered), $offered, -1, $level + 1, $frame)")[0].value  # type: ignore[attr-defined]
        generator.args += values
        telling = self.telling(request)
        if writer.plan.has_ledger:
            telling = template(_UNLESS_CUT_OFF, leaving=self.leaving()) + telling
        return made + template(_DESCEND, telling=telling, descending=self.descending(generator))

    def _call(self, point: Suspend, values: list[ast.Name], saving: Block) -> Block:
        frame = tuple_of(
            [load(f"$site{self.writer.numbers[point]}"), load("$frame"), load("$depth"), *values]
        )
        pushing, given = [*saving, *template("$depth = $frame[2] + 1"), assign("$to", frame)], point.value
        if (
            not isinstance(given, ast.Call)
            or given.keywords
            or any(isinstance(a, ast.Starred) for a in given.args)
        ):
            text = f"$value = given\npushing\n$site = $perform_{point.how}"
            return template(text, given=given, pushing=pushing) + self.jumping()
        finding = template(_FIND_START.format(how=point.how, count=len(given.args)))
        if isinstance(given.func, ast.Attribute):
            as_method = template(_FIND_START.format(how=point.how, count=len(given.args) + 1))
            finding = template(_UNBIND, as_method=as_method, as_function=finding)
        parts = {
            "callee": given.func,
            "arguments": tuple_of(given.args),
            "pushing": pushing,
            "finding": finding,
        }
        return template(_CALL.format(how=point.how), **parts) + self.jumping()


class _Node(_PlainFunction):
    """Turns the code after a choice into the body of its loop, whose every path ends by going on to the next option."""

    def __init__(self, writer: _Writer) -> None:
        super().__init__(writer)
        self.has_undone = False
        self._may_have_logged = writer.plan is not None and writer.plan.has_changing_closures
        self._inner_loops = 0
        self._exits: set[int] = set()

    def rewrite_whole(self, block: Block) -> Block:
        """A `return` within `try` or `with` has to leave that block first, so there must be a loop to break out of."""
        guarded = [
            node
            for statement in block
            for node in walk_own(statement)
            if isinstance(node, ast.Try | ast.With)
        ]
        if any(isinstance(node, ast.Return) for statement in guarded for node in walk_own(statement)):
            block = [ast.copy_location(template("for $_ in (None,):\n    block", block=block)[0], block[0])]
        return self.rewrite(block)

    def statement(self, statement: ast.stmt) -> Block:
        is_loop = isinstance(statement, ast.For) or (
            isinstance(statement, ast.While) and not always_leaves(statement.body)
        )
        own = [child for child in children(statement) if is_loop or not isinstance(child, ast.stmt)]
        if isinstance(statement, ast.While) and has_jump(statement.body):
            own = [statement]
        self._may_have_logged |= any(map(may_log, own))
        return super().statement(statement)

    def compound(self, statement: ast.stmt) -> Block:
        """Python cannot leave two loops at once, so an exit within an inner one is passed on through `$exit`."""
        if not isinstance(statement, ast.While | ast.For):
            return super().compound(statement)
        outer_exits, self._exits = self._exits, set()
        self._inner_loops += 1
        body = self.rewrite(statement.body)
        self._inner_loops -= 1
        exits, self._exits = self._exits, outer_exits | self._exits
        loop = rebuilt(statement, [body, self.rewrite(statement.orelse)])
        if not exits:
            return [loop]
        if self._inner_loops:
            return [loop, *template("if $exit:\n    break")]
        after = template(f"if $exit == {_NEXT}:\n    continue") if _NEXT in exits else []
        if _RETURN in exits:
            after += template("if $exit:\n    returning", returning=self.returning(load("$value")))
        return [*template("$exit = 0"), loop, *after]

    def undoing(self, is_certain: bool = False) -> Block:
        if self.writer.plan is None or not (is_certain or self._may_have_logged):
            return []
        self.has_undone = True
        return template(_UNDO)

    def _exit(self, how: int) -> Block:
        if not self._inner_loops:
            return [ast.Continue()]
        self._exits.add(how)
        return template(f"$exit = {how}\nbreak")

    def leaving(self) -> Block:
        return [*self.undoing(), *self._exit(_NEXT)]

    def returning(self, value: ast.expr) -> Block:
        if self._inner_loops:
            return [assign("$value", value), *self._exit(_RETURN)]
        jumping = template(_JUMP) + self.undoing(is_certain=True)
        return template(_RETURN_FROM_NODE, value=value, undoing=self.undoing(), jumping=jumping) + self._exit(
            _NEXT
        )

    def telling(self, request: ast.expr) -> Block:
        return [ast.Expr(ast.Yield(request)), ast.Return(None)]  # The engine never resumes this generator.

    def descending(self, generator: ast.expr) -> Block:
        return [ast.Expr(ast.YieldFrom(generator)), *self.undoing(), *self._exit(_NEXT)]

    def jumping(self) -> Block:
        return template(_JUMP) + self.undoing(is_certain=True) + self._exit(_NEXT)


def _targets(names: list[str]) -> ast.Tuple:
    return ast.Tuple([store(name) for name in names], ast.Store())


_STEP_PARAMETERS = ["$value", "$frame", "$level"]
_CHOICE = """
for option in $iterator:
    $nodes = $context.nodes
    if $nodes >= $context.next_check and $nodes != $stack.admitted:
        yield $CHECK
    $context.nodes = $nodes + 1
    reset
    body
"""
_CATCHING_FAILURES = """
try:
    body
except $Failure:
    if not $stack.count_failure():
        raise
    undoing
"""
_UNDO = """
while $len($trail) > $mark:
    $apply(*$trail.pop())
"""
_JUMP = """
while ($step := $site.step) is not None:
    $site, $value, $to = $step($value, $to, $level)
if $site is $DESCEND:
    yield from $value
elif $site is $TELL:
    yield $value
"""
_RETURN_FROM_NODE = """
$value = value
if not $frame[2]:
    yield $value
    undoing
else:
    $site, $to = $frame[0], $frame
    jumping
"""
_SAVE_DOUBTFUL = """
try:
    saved = name
except $NameError:
    saved = $Unbound
"""
# The engine opens a choice over an iterator.
_LIST_OPTIONS = """
if $type($offered) is $list:
    $offered = $tuple($offered)
elif $type($offered) is not $tuple:
    if ($indices := $indexed($offered)) is None:
        telling
    $offered = $indices
"""
_DESCEND = """
if $level >= $stack.room:
    telling
descending
"""
_UNLESS_CUT_OFF = """
if $context.engine.cutoff is not None and $context.ledger.floor >= $context.engine.cutoff:
    leaving
"""
_CALL = """
$callee = callee
$value = arguments
pushing
finding
if $site is None or $depth > $DEEP or $budget.overdue:
    $site, $value = $through_{how}, ($callee, $value)
"""
_FIND_START = "$site = $starts_{how}_{count}.get($id($callee))"
_UNBIND = """
if $type($callee) is $MethodType:
    $value = ($callee.__self__, *$value)
    $callee = $callee.__func__
    as_method
else:
    as_function
"""

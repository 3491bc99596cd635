"""What becomes of the value of an expression: whether it is used up on the spot, or may be kept."""

import ast

from nondet.compiler.proof import library
from nondet.compiler.proof.shape import Trait, Wrapper
from nondet.compiler.proof.syntax import FUNCTIONS, has_yield, is_simple
from nondet.compiler.proof.unit import Routine, Unit

_READS_ALL_ARGUMENTS = library.COMBINATORS | {"chain", "compress", "zip", "zip_longest"}
_TAKES_A_FUNCTION = frozenset({"dropwhile", "filter", "filterfalse", "map", "reduce", "starmap", "takewhile"})
_TAKES_A_KEY = frozenset({"max", "min", "nlargest", "nsmallest", "sorted"})
_LOOKS_ONLY = frozenset({"bool", "isinstance", "len", "repr", "str", "bisect_left", "bisect_right", "pick"})


def is_lazy(unit: Unit, node: ast.AST) -> bool:
    """Tell an expression that may make an iterator."""
    match node:
        case ast.Call() if node in unit.callees:
            return False
        case ast.Call(ast.Attribute(attr=name)):
            return is_lazy_method(unit, name)
        case ast.Call(function):
            callee = unit.routine(unit.meaning(function))
            return unit.named(function) in library.LAZY or (callee is not None and callee.is_generator)
    return isinstance(node, ast.GeneratorExp)


def is_lazy_method(unit: Unit, name: str) -> bool:
    routines = map(unit.routine, unit.methods.get(name, ()))
    return name in library.LAZY_METHODS or any(each is not None and each.is_generator for each in routines)


def reader_of(unit: Unit, node: ast.AST) -> ast.AST | None:
    """Return the expression of another iterator, if this one's items go into that and nowhere else."""
    parent = unit.parents[node]
    if isinstance(parent, ast.comprehension) and isinstance(outer := unit.parents[parent], ast.GeneratorExp):
        return outer if parent.iter is node else None
    if not isinstance(parent, ast.Call) or (name := unit.called(parent)) not in library.LAZY - {
        "count",
        "repeat",
    }:
        return None
    read = parent.args if name in _READS_ALL_ARGUMENTS | _TAKES_A_FUNCTION else parent.args[:1]
    return parent if node in read and not _waits(parent, node) else None


def is_consumed(unit: Unit, node: ast.AST) -> bool:
    """Tell whether an iterable is only read, by a loop, a choice or a function that starts on it at once."""
    if (reader := reader_of(unit, node)) is not None:
        return is_consumed(unit, reader)
    match parent := unit.parents[node]:
        case ast.For(iter=iterable) | ast.comprehension(iter=iterable):
            return iterable is node
        case ast.Starred() | ast.YieldFrom() | ast.Assign([ast.Tuple() | ast.List()]):
            return True
        case ast.AugAssign():
            return not unit.has(Trait.OPERATORS)
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[container]):
            return container is node
        case ast.Call(ast.Attribute(attr=name), [first]) if first is node:
            return name in library.CONSUMING_METHODS and is_built_in_method(unit, name)
        case ast.Call(function, [first, *rest]) if first is node and not _waits(parent, node):
            name_of_callee = unit.named(function)
            return name_of_callee in library.CONSUMERS | {"choice"} and not (
                rest and name_of_callee in _TAKES_A_KEY
            )
    return False


def is_built_in_method(unit: Unit, name: str) -> bool:
    return name not in unit.methods and name not in unit.shape.fields and name not in unit.stored_attributes


def _waits(call: ast.Call, argument: ast.AST) -> bool:
    """Tell whether a choice may come between working out an argument and making the call."""
    return has_yield(*(other for other in (*call.args, *call.keywords) if other is not argument))


def outlives(unit: Unit, scope: ast.AST) -> bool:
    """Tell whether an inner function or generator expression may run after the expression that has made it."""
    parent = unit.parents.get(scope)
    match scope, parent:
        case ast.GeneratorExp(), _:
            return not is_consumed(unit, scope)
        case ast.Lambda(), ast.keyword("key"):
            call = unit.parents[parent]
            assert isinstance(call, ast.Call)
            is_sort = isinstance(call.func, ast.Attribute) and call.func.attr == "sort"
            is_known = unit.called(call) in _TAKES_A_KEY or (is_sort and is_built_in_method(unit, "sort"))
            return not is_known or _waits(call, parent)
        case ast.Lambda(), ast.Call(args=[first, *_]) if (
            first is scope and unit.called(parent) in _TAKES_A_FUNCTION
        ):
            return _waits(parent, scope) or not (unit.called(parent) == "reduce" or is_consumed(unit, parent))
    return isinstance(scope, FUNCTIONS)


def is_tested(unit: Unit, node: ast.AST) -> bool:
    """Tell an expression of which only the truth is used."""
    match parent := unit.parents[node]:
        case ast.If(test) | ast.While(test) | ast.IfExp(test) | ast.Assert(test):
            return test is node
        case ast.BoolOp():
            return is_tested(unit, parent)
    return (isinstance(parent, ast.UnaryOp) and isinstance(parent.op, ast.Not)) or unit.called(
        parent
    ) == "require"


class Lending:
    """Tells the uses of a container after which nothing more refers to it than did before."""

    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._borrowers: dict[tuple[Routine, str], bool] = {}

    def only_lends(self, routine: Routine, variable: str, may_change: bool) -> bool:
        uses = [node for node in routine.nodes if isinstance(node, ast.Name) and node.id == variable]
        return all(self._is_loan(routine, node, may_change) for node in uses)

    def _is_loan(self, routine: Routine, node: ast.Name, may_change: bool) -> bool:
        unit = self._unit
        scope: ast.AST = node
        while (scope := unit.parents[scope]) is not routine.tree:
            if outlives(unit, scope):
                return False
            may_change &= not isinstance(scope, ast.Lambda | ast.GeneratorExp)
        if self._is_change(node):
            return may_change
        return isinstance(node.ctx, ast.Store) or is_tested(unit, node) or self._is_read(routine, node)

    def _is_change(self, node: ast.Name) -> bool:
        unit = self._unit
        match parent := unit.parents[node]:
            case ast.Subscript(owner, _, ast.Store() | ast.Del()) | ast.AugAssign(owner):
                return owner is node
            case ast.Attribute(attr=name) if name in library.CHANGING_METHODS:
                return getattr(unit.parents[parent], "func", None) is parent
            case ast.Call(args=[first, *_]) if first is node:
                return unit.called(parent) in library.CHANGING_FUNCTIONS | {"pick"}
        return False

    def _is_read(self, routine: Routine, node: ast.expr) -> bool:
        unit = self._unit
        match parent := unit.parents[node]:
            case ast.Subscript(owner):
                return owner is node
            case ast.Compare(ops=operators):
                return not any(isinstance(each, ast.Is | ast.IsNot) for each in operators)
            case ast.BinOp():
                return not unit.has(Trait.OPERATORS)
            case ast.Attribute(attr=name) if getattr(call := unit.parents[parent], "func", None) is parent:
                keeps_it = name in library.VIEW_METHODS | library.LAZY_METHODS
                return not keeps_it or self._is_used_up(routine, call)
            case ast.Return() | ast.Tuple():
                return self._is_solution(routine, node)
            case ast.Call(function, arguments) if node in arguments and unit.called(parent) is None:
                return self._is_borrowed(
                    routine, parent, unit.routine(unit.meaning(function)), arguments.index(node)
                )
        is_seen = isinstance(parent, ast.FormattedValue) or unit.called(parent) in _LOOKS_ONLY
        return is_seen or self._is_used_up(routine, node)

    def _is_used_up(self, routine: Routine, node: ast.AST) -> bool:
        """A loop that has a choice in it keeps hold of what it goes over."""
        unit = self._unit
        last = node
        while (reader := reader_of(unit, last)) is not None:
            last = reader
        loop = unit.parents[last]
        is_held = isinstance(loop, ast.For) and routine.is_resumable and has_yield(loop)
        return is_consumed(unit, node) and not is_held

    def _is_solution(self, routine: Routine, node: ast.AST) -> bool:
        while isinstance(node := self._unit.parents[node], ast.Tuple):
            pass
        return isinstance(node, ast.Return) and routine is self._unit.entry and not routine.is_invoked

    def _is_borrowed(self, caller: Routine, call: ast.Call, callee: Routine | None, place: int) -> bool:
        meaning = self._unit.meaning(call.func)
        if callee is None or callee.is_resumable or not is_simple(call) or place >= callee.code.co_argcount:
            return False
        if meaning is None or meaning.wrapper is not Wrapper.NONE:
            return False
        if callee.is_generator and not self._is_used_up(caller, call):
            return False
        if (key := (callee, callee.parameters[place])) not in self._borrowers:
            self._borrowers[key] = False  # This stands if the helper passes it on to itself.
            self._borrowers[key] = self.only_lends(*key, may_change=False)
        return self._borrowers[key]

"""Run the passes over a generator function, and keep the result for functions with the same code."""

import ast
import inspect
import operator
import warnings
from collections.abc import Callable
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

from nondet.compiler import flow, source, views
from nondet.compiler.kinds import Kinds, Level
from nondet.compiler.lower import lower
from nondet.compiler.names import Facts, Scope, level_of
from nondet.compiler.savers import UNBOUND
from nondet.compiler.split import split
from nondet.compiler.syntax import Unresumable, load
from nondet.compiler.uses import changed_parameters
from nondet.engine.options import remove
from nondet.instructions import Call, Choice, Pick
from nondet.locations import defined_at

_RUNTIME = {
    "$Choice": Choice,
    "$NameError": NameError,
    "$Pick": Pick,
    "$bounds": operator.attrgetter("start", "stop"),
    "$enumerate": views.Numbered,
    "$len": len,
    "$listed": views.listed,
    "$no_dict": views.no_dict,
    "$remove": remove,
    "$reversed": views.backwards,
    "$steady": views.steady,
    "$tuple": tuple,
    "$unbound": UNBOUND,
    "$view": views.view,
    "$views": views.views,
    "$zip": views.zipped,
}


class Variant(NamedTuple):
    """What, besides the outer names, the generated code depends on."""

    observed: bool
    is_root: bool  # whether the search starts with this function
    levels: tuple[Level, ...]  # of the arguments


class Template:
    """The compiled form of one function's code, good while `facts` hold."""

    def __init__(self, function: FunctionType, variant: Variant) -> None:
        self.facts = Facts()
        self.refusal: Unresumable | None = None
        self._last: tuple[Any, Any] = None, None
        try:
            tree, owner = source.find(function)
            scope = Scope(tree, function, self.facts)
            scope.check(variant.is_root)
            changed = changed_parameters(scope)
            self.changes = [name in changed for name in scope.parameters]
            body = lower(scope, variant.observed)
            kinds = Kinds(
                scope, body, dict(zip(scope.parameters, variant.levels, strict=True)), variant.is_root
            )
            self.definitions = split(body, scope, kinds, flow.analyse(body, scope.parameters))
            self._maker = _compile(self.definitions, tree, owner, function.__code__)
        except Unresumable as refusal:
            self.refusal = refusal.with_traceback(None)
        except (RecursionError, SyntaxError) as error:  # Python limits how deep blocks nest
            self.refusal = Unresumable(f"the function is too intricate ({error})", defined_at(function))

    def start(self, function: FunctionType) -> Callable[..., Any]:
        """Return `$start`, with this function's globals and closure."""
        if self.refusal is not None:
            raise Unresumable(self.refusal.args[0], self.refusal.location)
        last, start = self._last
        if last is not function:
            cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
            closure = tuple(cells[name] for name in self._maker.co_freevars)
            maker = FunctionType(self._maker, function.__globals__, closure=closure)
            start = maker(function.__closure__, *_RUNTIME.values())
            self._last = function, start
        return start  # type: ignore[no-any-return]


@lru_cache(maxsize=1024)
def _templates(code: CodeType, file: str, variant: Variant) -> list[Template]:
    return []


def template(function: FunctionType, variant: Variant) -> Template:
    known = _templates(function.__code__, function.__code__.co_filename, variant)
    for candidate in known:
        if candidate.facts.hold(function):
            return candidate
    known.insert(0, made := Template(function, variant))
    del known[8:]
    return made


def _compile(
    definitions: list[ast.stmt], tree: ast.FunctionDef, owner: str | None, original: CodeType
) -> CodeType:
    """Return the code of a function that makes `$start`, and has the original's free variables."""
    maker: ast.stmt = source.define(
        "$make", ["$closure", *_RUNTIME], [*definitions, ast.Return(load("$start"))]
    )
    if owner is not None:  # private names get the class's name, whatever underscores lead it
        holder = ast.parse(f"class ___{owner}: pass").body[0]
        holder.body = [maker]  # type: ignore[attr-defined]
        maker = holder
    free = [name for name in original.co_freevars if name != "__class__"]
    module = ast.Module([ast.copy_location(source.define("$outer", free, [maker]), tree)], [])
    with warnings.catch_warnings(action="ignore"):
        flags = original.co_flags & source.FUTURE
        compiled = compile(ast.fix_missing_locations(module), original.co_filename, "exec", flags, True)
    return _renamed(next(code for code in source.nested_codes(compiled) if code.co_name == "$make"), original)


def _renamed(code: CodeType, original: CodeType) -> CodeType:
    """Give generated functions the program's name, for tracebacks."""
    constants = tuple(_renamed(c, original) if isinstance(c, CodeType) else c for c in code.co_consts)
    if code.co_name.startswith("$"):
        return code.replace(co_consts=constants, co_name=original.co_name, co_qualname=original.co_qualname)
    return code.replace(co_consts=constants, co_qualname=f"{original.co_qualname}.<locals>.{code.co_name}")


def listing(call: Call) -> str:
    """Return the source of what a search's program compiles to."""
    arguments = inspect.signature(call.function).bind(*call.args, **call.kwargs)
    arguments.apply_defaults()
    found = template(call.function, Variant(False, True, tuple(map(level_of, arguments.arguments.values()))))  # type: ignore[arg-type]
    return str(found.refusal or "\n\n".join(map(ast.unparse, found.definitions)))

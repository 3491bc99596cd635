"""The syntax trees of all the functions of a shape, with what their names mean."""

import ast
from dataclasses import dataclass, field
from functools import cached_property
from inspect import CO_GENERATOR
from types import CodeType
from typing import Any

from nondet.base.locations import Location
from nondet.compiler.proof import library
from nondet.compiler.proof.reading import OUTER, rename
from nondet.compiler.proof.shape import Meaning, Outline, Shape, Trait, Unseen, Wrapper
from nondet.compiler.proof.syntax import PREFIX, YIELDS, children, mapped, name_bound_by, parameters, walk
from nondet.compiler.unproved import Unproved


@dataclass(eq=False)
class Routine:
    """A function. It is *resumable* if it is the program or the program yields a call of it, and else a *helper*."""

    number: int
    code: CodeType
    tree: ast.FunctionDef
    variables: set[str]
    unseen: Unseen
    is_resumable: bool = False
    is_invoked: bool = False
    """Whether some routine yields a call of it."""
    keywords: list[str] = field(default_factory=list)
    """The names by which callers know its parameters."""

    @property
    def is_generator(self) -> bool:
        return bool(self.code.co_flags & CO_GENERATOR)

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return walk(*self.tree.body)

    @cached_property
    def parameters(self) -> list[str]:
        return parameters(self.tree.args)

    @cached_property
    def bindings(self) -> dict[str, list[ast.AST]]:
        """For each of its own variables, the nodes that give it a value, other than as a parameter."""
        found: dict[str, list[ast.AST]] = {name: [] for name in self.variables}
        for node in self.nodes:
            if (name := name_bound_by(node)) in found:
                found[str(name)].append(node)
        return found

    def location(self, node: ast.AST) -> Location:
        return Location(self.code.co_filename, getattr(node, "lineno", 0) or self.code.co_firstlineno)

    def refuse(self, node: ast.AST, reason: str) -> Unproved:
        return Unproved(f"{self.code.co_name} {reason}", self.location(node))


class Unit:
    """What is compiled together. Each outer name has become a constant, whose value `link` passes in."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.meanings: dict[str, Meaning] = {}
        """By the name of each constant, in the order of the routines and their routes."""
        self.titles: dict[str, str] = {}
        """The name that each constant has in the program."""
        self.methods: dict[str, list[Meaning]] = {}
        for name, meaning in shape.methods:
            self.methods.setdefault(name, []).append(meaning)
        self.routines = [self._routine(number, outline) for number, outline in enumerate(shape.outlines)]
        self.entry = self.routines[0]
        self.callees: dict[ast.AST, Meaning] = {}
        """For each call that is yielded and is no instruction."""
        self._find_resumable()
        self.parents = {
            child: node for each in self.routines for node in walk(each.tree) for child in children(node)
        }
        self.stored_attributes = {
            node.attr
            for node in self.parents
            if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        }
        named = {
            self.routine(meaning) for meaning in (*self.meanings.values(), *(m for _, m in shape.methods))
        }
        self.constructors = {each for each in self.routines if each.unseen is Unseen.CONSTRUCTOR} - named

    def has(self, traits: Trait) -> bool:
        """Tell whether the shape has any of these."""
        return bool(self.shape.traits & traits)

    def meaning(self, node: ast.AST | None) -> Meaning | None:
        return self.meanings.get(node.id) if isinstance(node, ast.Name) else None

    def named(self, node: ast.AST | None) -> str | None:
        """Return the name in the library of what an expression names."""
        return meaning.library if (meaning := self.meaning(node)) else None

    def called(self, node: ast.AST | None) -> str | None:
        """Return the name in the library of what an expression calls."""
        return self.named(node.func) if isinstance(node, ast.Call) else None

    def routine(self, meaning: Meaning | None) -> Routine | None:
        return None if meaning is None or meaning.routine is None else self.routines[meaning.routine]

    def location(self, node: ast.AST) -> Location:
        return next(routine for routine in self.routines if node in routine.nodes).location(node)

    def _routine(self, number: int, outline: Outline) -> Routine:
        reading, names = outline.reading, []
        for index, (route, meaning) in enumerate(zip(reading.routes, outline.meanings, strict=True)):
            names.append(f"{PREFIX}{route[meaning.modules]}_{number}g{index}")
            self.meanings[names[-1]], self.titles[names[-1]] = meaning, route[meaning.modules]

        def linked(node: Any) -> Any:
            start, steps = node, 0
            while isinstance(start, ast.Attribute):
                start, steps = start.value, steps + 1
            if isinstance(start, ast.Name) and start.id[0] == OUTER:
                if steps == outline.meanings[index := int(start.id[1:])].modules:
                    return ast.copy_location(ast.Name(names[index], ast.Load()), node)
            return mapped(node, linked)

        tree = linked(reading.tree())
        return Routine(
            number, reading.code, tree, set(reading.variables), outline.unseen, keywords=parameters(tree.args)
        )

    def _find_resumable(self) -> None:
        pending, self.entry.is_resumable = [self.entry], True
        for routine in pending:
            if not routine.is_generator:
                self._pass_on(routine)
            # All resumable routines will share one function, so their variables need names of their own.
            names = {name: f"{name}_{routine.number}" for name in routine.variables}
            routine.variables = set(names.values())
            for node in walk(*children(routine.tree)):
                rename(node, names)
                if isinstance(node, YIELDS) and (callee := self._callee(routine, node)) is not None:
                    pending += [] if callee.is_resumable else [callee]
                    callee.is_resumable = callee.is_invoked = True

    def _pass_on(self, routine: Routine) -> None:
        """Let a function that only returns a call yield that call, since that is what will become of it."""
        match routine.tree.body:
            case [ast.Return(ast.Call() as call) as ending] if routine is not self.entry:
                ending.value = ast.copy_location(ast.Yield(call), call)
            case _:
                raise routine.refuse(routine.tree, "is no generator function")

    def _callee(self, routine: Routine, node: ast.Yield | ast.YieldFrom) -> Routine | None:
        call = node.value
        if self.named(call) == "fail" or self.called(call) in library.INSTRUCTIONS | library.FAILING:
            return None
        match call:
            case ast.Call(ast.Attribute(attr=name)) if len(self.methods.get(name, ())) == 1:
                meaning: Meaning | None = self.methods[name][0]
            case _:
                meaning = self.meaning(getattr(call, "func", None))
        if call is None or meaning is None or (callee := self.routine(meaning)) is None:
            raise routine.refuse(
                node, "yields something other than an instruction or a call of a named generator"
            )
        is_delegated = isinstance(node, ast.YieldFrom)
        if callee.unseen or (is_delegated and not (callee.is_generator and meaning.wrapper is Wrapper.NONE)):
            raise routine.refuse(node, f"calls {callee.code.co_name} in a way that needs replay")
        if not callee.is_generator and meaning.wrapper is not Wrapper.NONE:
            raise routine.refuse(node, f"calls {callee.code.co_name}, which is no generator function")
        self.callees[call] = meaning
        return callee

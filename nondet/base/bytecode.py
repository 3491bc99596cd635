"""Read the simple expressions of a function from its bytecode, which is there even where its source is not."""

import dis
import inspect
import sys
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

_NO_NEXT = frozenset(
    "JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD RAISE_VARARGS RERAISE RETURN_CONST RETURN_VALUE".split()
)
_RESUMABLE = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
_JUMPS = frozenset(dis.hasjrel) - {dis.opmap["END_ASYNC_FOR"]}  # That one only points back to its loop.

_FILLERS = ("PUSH_NULL", "PRECALL", "KW_NAMES", "NOP", "NOT_TAKEN", "EXTENDED_ARG")
_LOADS = ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_FAST")
_CALLS = ("CALL", "CALL_KW", "CALL_FUNCTION_EX")
TESTS = ("TO_BOOL", "UNARY_NOT", "POP_JUMP_IF_", "POP_JUMP_FORWARD_IF_", "POP_JUMP_BACKWARD_IF_")
"""The names of the instructions that ask for a value's truth start with these."""
_VERDICTS = ("COMPARE_OP", "CONTAINS_OP", "IS_OP", "UNARY_NOT")
_CONSUMERS = (
    *TESTS,
    "POP_TOP",
    "RETURN_VALUE",
    "YIELD_VALUE",
    "GET_ITER",
    "STORE_FAST",
    "STORE_DEREF",
    "STORE_GLOBAL",
)


def effect_of(instruction: dis.Instruction, jump: bool = False) -> int:
    return dis.stack_effect(instruction.opcode, instruction.arg, jump=jump)


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


def stack_heights(code: CodeType, instructions: list[dis.Instruction]) -> dict[int, int]:
    """Return the height of the stack before each instruction that can run. Raise `ValueError` if it is unclear."""
    numbers = {instruction.offset: number for number, instruction in enumerate(instructions)}
    # A generator starts with the value that is sent to it, which only Python 3.13 and later count.
    pending = [(0, int(bool(code.co_flags & _RESUMABLE) and sys.version_info < (3, 13)))]
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        pending.append((entry.target, entry.depth + entry.lasti + 1))
    heights: dict[int, int] = {}
    while pending:
        offset, height = pending.pop()
        is_new = offset not in heights
        if heights.setdefault(offset, height) != height or not 0 <= height <= code.co_stacksize + 1:
            raise ValueError(f"the height of its stack is unclear at offset {offset}")
        if is_new:
            instruction = instructions[numbers[offset]]
            if instruction.opcode in _JUMPS:
                pending.append((instruction.argval, height + effect_of(instruction, jump=True)))
            if instruction.opname not in _NO_NEXT:
                pending.append((instructions[numbers[offset] + 1].offset, height + effect_of(instruction)))
    return heights


class Expression(NamedTuple):
    """A name with any attributes after it, or a call of that, or a `def` with that as its decorator."""

    route: tuple[str, ...]
    is_call: bool = False
    first_argument: object = None
    """That of a call, if it is a constant."""
    defines: CodeType | None = None
    arguments: int = 0
    """How many a call has by position, if it has no others."""
    ends_in_test: bool = False
    """Whether the last of them is a comparison or a `not`."""


class Use(NamedTuple):
    """An expression, and the instruction that takes its value."""

    expression: Expression | None
    """None for one of any other form."""
    opname: str
    target: object
    """The variable that gets the value or, in a `for` loop, its items."""
    line: int


class Reading(NamedTuple):
    """What one function does with simple expressions."""

    uses: list[Use]
    loads: list[str]
    """The name of a global or of a cell, for each place where its value is used."""


@lru_cache(maxsize=1024)
def read(code: CodeType) -> Reading:
    every = list(dis.get_instructions(code))
    try:
        heights = stack_heights(code, every)
    except ValueError:
        heights = {}
    steps = [step for step in every if step.offset in heights]
    uses = []
    for number, step in enumerate(steps):
        if step.opname.startswith(_CONSUMERS):
            start, base = number, heights[step.offset] - 1
            while start and heights[steps[start].offset] > base:
                start -= 1
            target = steps[number + 2] if step.opname == "GET_ITER" else step
            line = (steps[start].positions and steps[start].positions.lineno) or code.co_firstlineno  # type: ignore[union-attr]
            uses.append(
                Use(_expression(steps[start:number], heights, base), step.opname, target.argval, line)
            )
    return Reading(uses, [step.argval for step in every if step.opname in ("LOAD_GLOBAL", "LOAD_DEREF")])


def _expression(steps: list[dis.Instruction], heights: dict[int, int], base: int) -> Expression | None:
    """The steps start with a stack of height `base`, and leave one more value on it."""
    rest = [step for step in steps if step.opname not in _FILLERS]
    codes = [step.argval for step in rest if isinstance(step.argval, CodeType)]
    route: list[str] = []
    while rest and type(rest[0].argval) is str and rest[0].opname.startswith(_follows(route)):
        route.append(rest.pop(0).argval)
    if codes and codes[-1].co_name.isidentifier():
        is_decorated = rest[-1].opname in _CALLS
        return Expression(tuple(route) if is_decorated else (), is_decorated, defines=codes[-1])
    if not route or not rest:
        return Expression(tuple(route)) if route else None
    *arguments, last = rest
    # A callee takes two places on the stack. Whatever reaches into those is not an argument of its call.
    ends = [heights[step.offset] + effect_of(step) for step in arguments if step.opcode not in _JUMPS]
    if last.opname not in _CALLS or min(ends, default=base + 3) < base + 3:
        return None
    is_constant = bool(arguments) and arguments[0].opname == "LOAD_CONST" and ends.count(base + 3) == 1
    is_plain_call = last.opname == "CALL" and not any(step.opname == "KW_NAMES" for step in steps)
    return Expression(
        tuple(route),
        is_call=True,
        first_argument=arguments[0].argval if is_constant else None,
        arguments=last.argval if is_plain_call else 0,
        ends_in_test=is_plain_call and bool(arguments) and arguments[-1].opname in _VERDICTS,
    )


def _follows(route: list[str]) -> tuple[str, ...]:
    return ("LOAD_ATTR", "LOAD_METHOD") if route else _LOADS

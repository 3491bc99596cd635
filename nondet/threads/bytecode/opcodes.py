"""Find the instructions of a function that may touch shared state, on Python 3.11 to 3.15."""

import dis
import enum
import sys
from dataclasses import dataclass
from types import CodeType
from typing import NamedTuple

from nondet.base.bytecode import effect_of, stack_heights
from nondet.base.frames import count_locals
from nondet.base.locations import Location


class Action(enum.IntEnum):
    """What an instruction does with its operands."""

    GET_ATTRIBUTE = enum.auto()
    SET_ATTRIBUTE = enum.auto()
    GET_GLOBAL = enum.auto()
    SET_GLOBAL = enum.auto()
    GET_CELL = enum.auto()
    SET_CELL = enum.auto()
    GET_ITEM = enum.auto()
    SET_ITEM = enum.auto()
    DELETE_ITEM = enum.auto()
    CONTAINS = enum.auto()
    TEST = enum.auto()
    """It asks for the truth or the size of its operand."""
    READ = enum.auto()
    READ_DEEP = enum.auto()
    """It reads what they hold too, as comparing and formatting do."""
    UPDATE = enum.auto()
    """It may change the first, and reads the rest."""
    SET_SLICE = enum.auto()
    START_LOOP = enum.auto()
    NEXT = enum.auto()
    ENTER = enum.auto()
    MATCH_CLASS = enum.auto()
    CALL = enum.auto()
    CALL_UNPACKED = enum.auto()
    YIELD = enum.auto()
    UNKNOWN = enum.auto()


_OPERANDS = {
    (Action.GET_ATTRIBUTE, 1): "LOAD_ATTR LOAD_METHOD LOAD_SUPER_ATTR IMPORT_FROM",
    (Action.SET_ATTRIBUTE, 1): "STORE_ATTR DELETE_ATTR",
    (Action.GET_GLOBAL, 0): "LOAD_GLOBAL LOAD_NAME LOAD_FROM_DICT_OR_GLOBALS",
    (Action.SET_GLOBAL, 0): "STORE_GLOBAL DELETE_GLOBAL STORE_NAME DELETE_NAME",
    (Action.GET_CELL, 1): "LOAD_DEREF LOAD_CLASSDEREF LOAD_FROM_DICT_OR_DEREF",
    (Action.SET_CELL, 1): "STORE_DEREF DELETE_DEREF",
    (Action.GET_ITEM, 2): "BINARY_SUBSCR",
    (Action.SET_ITEM, 3): "STORE_SUBSCR",
    (Action.DELETE_ITEM, 2): "DELETE_SUBSCR",
    (Action.CONTAINS, 2): "CONTAINS_OP",
    (Action.TEST, 1): """
        TO_BOOL UNARY_NOT GET_LEN JUMP_IF_FALSE_OR_POP JUMP_IF_TRUE_OR_POP POP_JUMP_IF_FALSE POP_JUMP_IF_TRUE
        POP_JUMP_BACKWARD_IF_FALSE POP_JUMP_BACKWARD_IF_TRUE POP_JUMP_FORWARD_IF_FALSE POP_JUMP_FORWARD_IF_TRUE
    """,
    (Action.READ, 1): """
        UNPACK_SEQUENCE UNPACK_EX LIST_EXTEND SET_UPDATE DICT_UPDATE DICT_MERGE GET_YIELD_FROM_ITER
        UNARY_INVERT UNARY_NEGATIVE UNARY_POSITIVE
    """,
    (Action.READ, 2): "BINARY_OP MATCH_KEYS",
    (Action.READ, 3): "BINARY_SLICE",
    (Action.READ_DEEP, 1): "FORMAT_SIMPLE CONVERT_VALUE FORMAT_VALUE",
    (Action.READ_DEEP, 2): "COMPARE_OP FORMAT_WITH_SPEC",
    (Action.SET_SLICE, 4): "STORE_SLICE",
    (Action.START_LOOP, 1): "GET_ITER",
    (Action.NEXT, 1): "FOR_ITER SEND",
    (Action.ENTER, 1): "BEFORE_WITH",
    (Action.MATCH_CLASS, 3): "MATCH_CLASS",
    (Action.CALL, 0): "CALL CALL_KW PRECALL WITH_EXCEPT_START",
    (Action.CALL_UNPACKED, 0): "CALL_FUNCTION_EX",
    (Action.YIELD, 0): "YIELD_VALUE",
}
ACTIONS = {name: key for key, names in _OPERANDS.items() for name in names.split()}
"""By an instruction's name, its action and its usual number of operands, from the top of the stack."""

PRIVATE = frozenset(
    """
    ASYNC_GEN_WRAP BEFORE_ASYNC_WITH BUILD_CONST_KEY_MAP BUILD_INTERPOLATION BUILD_LIST BUILD_MAP BUILD_SET
    BUILD_SLICE BUILD_STRING BUILD_TEMPLATE BUILD_TUPLE CACHE CALL_INTRINSIC_1 CALL_INTRINSIC_2 CHECK_EG_MATCH
    CHECK_EXC_MATCH CLEANUP_THROW COPY COPY_FREE_VARS DELETE_FAST END_ASYNC_FOR END_FOR END_SEND ENTER_EXECUTOR
    EXIT_INIT_CHECK EXTENDED_ARG GET_AITER GET_ANEXT GET_AWAITABLE IMPORT_NAME IMPORT_STAR INTERPRETER_EXIT IS_OP
    JUMP_BACKWARD JUMP_BACKWARD_NO_INTERRUPT JUMP_FORWARD KW_NAMES LIST_APPEND LIST_TO_TUPLE LOAD_ASSERTION_ERROR
    LOAD_BUILD_CLASS LOAD_CLOSURE LOAD_COMMON_CONSTANT LOAD_CONST LOAD_FAST LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW
    LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK LOAD_FAST_LOAD_FAST LOAD_LOCALS LOAD_SMALL_INT LOAD_SPECIAL
    MAKE_CELL MAKE_FUNCTION MAP_ADD MATCH_MAPPING MATCH_SEQUENCE NOP NOT_TAKEN POP_EXCEPT POP_ITER
    POP_JUMP_BACKWARD_IF_NONE POP_JUMP_BACKWARD_IF_NOT_NONE POP_JUMP_FORWARD_IF_NONE POP_JUMP_FORWARD_IF_NOT_NONE
    POP_JUMP_IF_NONE POP_JUMP_IF_NOT_NONE POP_TOP PREP_RERAISE_STAR PRINT_EXPR PUSH_EXC_INFO PUSH_NULL
    RAISE_VARARGS RERAISE RESERVED RESUME RETURN_CONST RETURN_GENERATOR RETURN_VALUE SETUP_ANNOTATIONS SET_ADD
    SET_FUNCTION_ATTRIBUTE STORE_FAST STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST SWAP TRACE_RECORD
    """.split()
)
"""These touch only the frame's own values, or call Python code, which is seen for itself."""

_LOOP_SLOTS = 1 + dis.stack_effect(dis.opmap["GET_ITER"], 0 if sys.version_info >= (3, 15) else None)
"""From Python 3.15 a loop keeps an index beside its iterator, and a list or tuple serves as its own."""
_HAS_PRECALL = "PRECALL" in dis.opmap
_OF_DEBUGGERS = ("breakpoint", "pdb", "set_trace")
"""To add a breakpoint must not change what a path means."""
_OF_RELAYS = (Action.CALL, Action.CALL_UNPACKED, Action.YIELD)


@dataclass(slots=True)
class Site:
    """An instruction to stop before."""

    action: Action | None
    slot: int
    """That of its first operand."""
    count: int
    name: str
    """That of its attribute or variable, if it has one."""
    offset: int
    next_offset: int
    is_loop_head: bool
    location: Location | None
    """None if the line to show is the caller's."""


def sites_of(code: CodeType, only_calls: bool, has_lines: bool) -> dict[int, Site]:
    """Return them by the offset at which Python reports them. Raise `ValueError` if the code is not understood."""
    instructions = list(dis.get_instructions(code))
    heights, base = stack_heights(code, instructions), count_locals(code)
    loop_heads = {instruction.argval for instruction in instructions if _jumps_back(instruction)}
    sites, start = {}, 0
    for instruction, following in zip(instructions, [*instructions[1:], instructions[-1]], strict=True):
        if instruction.opname == "EXTENDED_ARG":
            continue
        first, start = start, following.offset
        action, depth, count = _operands(instruction)
        is_loop_head = first in loop_heads and not only_calls
        if instruction.offset in heights and (action in _OF_RELAYS if only_calls else action or is_loop_head):
            is_cell = action in (Action.GET_CELL, Action.SET_CELL)
            slot = (instruction.arg or 0) if is_cell else base + heights[instruction.offset] - depth
            name = instruction.argval if isinstance(instruction.argval, str) else ""
            if name in _OF_DEBUGGERS and not is_loop_head:
                continue
            line = instruction.positions and instruction.positions.lineno
            location = Location(code.co_filename, line) if line and has_lines else None
            # Python 3.11 reports an instruction with a long argument at the start of that.
            sites[first if _HAS_PRECALL else instruction.offset] = Site(
                action, slot, count, name, first, start, is_loop_head, location
            )
    return sites


def _jumps_back(instruction: dis.Instruction) -> bool:
    return "JUMP_BACKWARD" in instruction.opname and instruction.opname != "JUMP_BACKWARD_NO_INTERRUPT"


class _Operands(NamedTuple):
    """What an instruction does, how deep in the stack its first operand lies, and how many it has."""

    action: Action | None
    depth: int
    number: int


def _operands(instruction: dis.Instruction) -> _Operands:
    name, argument = instruction.opname, instruction.arg or 0
    if name in PRIVATE or (name == "CALL" and _HAS_PRECALL):
        return _Operands(None, 0, 0)
    action, count = ACTIONS.get(name, (Action.UNKNOWN, 0))
    match name:
        case "BINARY_OP":
            return _Operands(_operator(instruction.argrepr), 2, 2)
        case "FORMAT_VALUE":
            return _Operands(action, 2 if argument & 4 else 1, 1)
        case "FOR_ITER" | "SEND":
            return _Operands(action, _LOOP_SLOTS + (name == "SEND"), 1)
        case "WITH_EXCEPT_START":  # The method lies below the exception, the one before it, and an offset.
            count = 2 if "LOAD_SPECIAL" in dis.opmap else 1
            return _Operands(action, 3 + count, count)
        case "PRECALL" | "CALL" | "CALL_KW":
            return _Operands(action, argument + 2 + (name == "CALL_KW"), argument + 2)
        case "CALL_FUNCTION_EX":
            count = 1 - effect_of(instruction)
    return _Operands(action, count, count)


def _operator(symbol: str) -> Action:
    if symbol == "[]":
        return Action.GET_ITEM
    return (
        Action.READ_DEEP if symbol in ("%", "%=") else Action.UPDATE if symbol.endswith("=") else Action.READ
    )

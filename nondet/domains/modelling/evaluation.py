"""Walk through expressions, and compute their values. Nothing here recurses, since they can be deep.

An expression is slow to hash, because it watches for look-ups. So the library's tables hold them by their ids.
"""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import repeat
from typing import Any, TypeAlias

from nondet.domains.modelling.expressions import Condition, Expression, Variable

Assignment: TypeAlias = Callable[[Variable[Any]], Any]
"""Gives the value of any variable that is no attribute."""


def _value_of(variable: Variable[Any], assignment: Assignment) -> Any:
    value = assignment(root := variable.root_variable)
    return value if root is variable else variable.given_values[root.value_positions[value]]


def bottom_up(
    expression: Expression,
    done: Container[int] = (),
    is_whole: Callable[[Expression], bool] | None = None,
) -> Iterator[Expression]:
    """Give each part whose id is not done once, after its operands unless it is to be taken whole."""
    seen: set[int] = set()
    pending = [(expression, False)]
    while pending:
        part, is_ready = pending.pop()
        if is_ready:
            yield part
        elif (key := id(part)) not in seen and key not in done:
            seen.add(key)
            if not part.operands or (is_whole is not None and is_whole(part)):
                yield part
            else:
                pending += (part, True), *zip(reversed(part.operands), repeat(False))


def variables_in(expressions: Iterable[Expression]) -> Iterator[Variable[Any]]:
    """Give the variables that some expressions depend on, perhaps more than once."""
    for expression in expressions:
        for part in bottom_up(expression, is_whole=lambda part: len(part.root_variables) < 2):
            yield from part.root_variables


def evaluate(expression: Expression, assignment: Assignment) -> Any:
    """Return an expression's exact value."""
    if isinstance(expression, Variable):
        return _value_of(expression, assignment)
    values: dict[int, Any] = {}
    for part in bottom_up(whole := expression.settled()):
        if isinstance(part, Variable):
            values[id(part)] = _value_of(part, assignment)
        else:
            values[id(part)] = part.compute([values[id(operand)] for operand in part.operands])
    return values[id(whole)]


def presented(expression: Expression, value: Any) -> Any:
    """Return an expression's exact value as its user would have computed it."""
    return bool(value) if isinstance(expression, Condition) else expression.settled().notation.present(value)


def shown_value(expression: Expression, assignment: Assignment) -> Any:
    """Return what a solution has in the place of a variable or an expression."""
    if isinstance(expression, Variable):
        return _value_of(expression, assignment)
    return presented(expression, evaluate(expression, assignment))

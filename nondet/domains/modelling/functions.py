"""`maximum`, `minimum` and `element`: the expressions that no operator of Python makes."""

from collections.abc import Iterable, Sequence
from typing import Any

from nondet.base.errors import UsageError
from nondet.domains.modelling.exact import Notation
from nondet.domains.modelling.expressions import Expression, Span, number
from nondet.domains.modelling.values import unspent


class Extreme(Expression):
    """The greatest of the operands, or the least."""

    def __init__(self, items: Iterable[Any], is_maximum: bool) -> None:
        name, self._pick = ("maximum", max) if is_maximum else ("minimum", min)
        super().__init__(*_items(items, name))
        self.is_maximum, self.pattern = is_maximum, name + "([{}])"
        self.notation = max(operand.notation for operand in self.operands)
        lows, highs = zip(*[operand.value_span for operand in self.operands], strict=True)
        self.value_span = Span(self._pick(lows), self._pick(highs))

    def compute(self, values: Sequence[Any]) -> Any:
        return self._pick(values)


class Element(Expression):
    """The first operand is the position of one of the others."""

    pattern = "element([{}], {})"

    def __init__(self, items: Iterable[Any], index: Any) -> None:
        self.index, self.items = number(index), _items(items, "element")
        if self.index.notation is not Notation.WHOLE:
            raise UsageError(f"the index of element must be a whole number, which {index!r} may not be")
        super().__init__(self.index, *self.items)
        self.may_miss = self.index.value_span.low < 0 or self.index.value_span.high >= len(self.items)
        self.is_partial |= self.may_miss
        self.notation = max(item.notation for item in self.items)
        lows, highs = zip(*[item.value_span for item in self.items], strict=True)
        self.value_span = Span(min(lows), max(highs))

    def compute(self, values: Sequence[Any]) -> Any:
        """An index outside the items gives the first of them. A rule of its own forbids such an index."""
        return values[1 + int(values[0])] if 0 <= values[0] < len(self.items) else values[1]

    def spell(self, operands: list[str]) -> str:
        return self.pattern.format(", ".join(operands[1:]), operands[0])


def maximum(items: Iterable[Any]) -> Expression:
    """The greatest of some numbers or expressions.

    >>> solve(lambda model: maximum([model.variable(range(3)), 1])).all()
    [1, 1, 2]
    """
    return Extreme(items, is_maximum=True)


def minimum(items: Iterable[Any]) -> Expression:
    """The least of some numbers or expressions.

    >>> solve(lambda model: minimum([model.variable(range(3)), 1])).all()
    [0, 1, 1]
    """
    return Extreme(items, is_maximum=False)


def element(items: Iterable[Any], index: Any) -> Expression:
    """`items[index]`, for numbers or expressions. The index has to be from 0 to `len(items) - 1`.

    >>> solve(lambda model: element([10, 30], model.variable(range(-1, 5)))).all()
    [10, 30]
    """
    return Element(items, index)


def _items(items: Iterable[Any], name: str) -> list[Expression]:
    if isinstance(items, dict | str) or not isinstance(items, Iterable):
        raise UsageError(f"{name} needs a list of numbers or expressions, not {items!r}")
    if not (operands := list(map(number, unspent(items)))):
        raise UsageError(f"{name} needs at least one item")
    return operands

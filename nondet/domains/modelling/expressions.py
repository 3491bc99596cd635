"""Variables, and the expressions and conditions that operators make of them. All of these are plain data."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextvars import ContextVar
from functools import cached_property
from math import prod
from operator import eq, ge, gt, le, lt, mul, ne
from sys import _getframe
from typing import Any, Generic, NamedTuple, NoReturn, TypeGuard, TypeVar, cast

from nondet.base.errors import UsageError
from nondet.base.locations import Location
from nondet.domains.modelling.exact import (
    Exact,
    Notation,
    are_misread,
    as_compared,
    exact,
    is_number,
    is_truth_value,
    notation_of,
)
from nondet.domains.modelling.values import MAX_LISTED, distinct_values

T = TypeVar("T", bound=Hashable)

NO_BLANK: Any = ...
_SHOWN_OPERANDS, _SHOWN_LEVELS = 4, 4


watcher: ContextVar[Any] = ContextVar("watcher", default=None)
"""The `slips.watcher.Watcher` of the function that is stating its rules, if one is."""


class Span(NamedTuple):
    """No value of an expression lies outside these."""

    low: Exact
    high: Exact


class Formula:
    """What the solvers know of an expression. None of this is for users."""

    operands: "Sequence[Expression]" = ()
    root_variables: "Sequence[Variable[Any]]" = ()
    """The variables that it depends on, but no more than two of them."""
    notation = Notation.WHOLE
    value_span = Span(0, 1)
    is_partial = False
    """Whether it holds an `element` whose index may lie outside the items."""

    pattern, joint = "{}", ", "
    """It is written as its operands with the joint between them, in the pattern."""

    def __init__(self, *operands: "Expression") -> None:
        roots: list[Variable[Any]] = []
        for operand in operands:
            self.is_partial |= operand.is_partial
            for root in operand.root_variables:
                if not roots or (len(roots) == 1 and root is not roots[0]):
                    roots.append(root)
        self.operands, self.root_variables = operands, roots

    def compute(self, values: Sequence[Any]) -> Any:
        """Return the value, given those of the operands."""
        raise NotImplementedError

    def settled(self) -> "Expression":
        return cast("Expression", self)

    def spell(self, operands: list[str]) -> str:
        """Return how this is written, given how the first few operands are."""
        return self.pattern.format(self.joint.join(operands))


class Expression(Formula):
    """A value that depends on variables. Operators make one: `x + 1`, `abs(x - y)`, `x < y`.

    >>> def rules(model):
    ...     x, y = model.variable(range(3)), model.variable(range(3))
    ...     model.add(x + y == 3)
    ...     return x, y, x * y
    >>> solve(rules).all()
    [(1, 2, 2), (2, 1, 2)]
    """

    __nondet_constant__ = True
    __array_ufunc__ = None  # This has NumPy's numbers leave an operator to us.

    def __hash__(self) -> int:
        if (watching := watcher.get()) is not None:
            watching.note_hash(self, _getframe(1))
        return object.__hash__(self)

    def __repr__(self) -> str:
        return f"<{text(self)}>"

    def __bool__(self) -> bool:
        raise UsageError(
            f"{self!r} has no value while the rules are stated. In place of `a and b`, `a or b`, `not a` and "
            "`if a: b`, write (a) & (b), (a) | (b), ~(a) and (a).implies(b); in place of a < b < c, "
            "(a < b) & (b < c); in place of max and min, maximum and minimum; in place of `a in items`, "
            "a.attribute(lambda value: value in items). Give the result to model.add"
        )

    def __add__(self, other: Any) -> "Expression":
        return _PendingSum([(1, self), (1, other)])

    def __radd__(self, other: Any) -> "Expression":
        return _PendingSum([(1, other), (1, self)])

    def __sub__(self, other: Any) -> "Expression":
        return _PendingSum([(1, self), (-1, other)])

    def __rsub__(self, other: Any) -> "Expression":
        return _PendingSum([(1, other), (-1, self)])

    def __neg__(self) -> "Expression":
        return _PendingSum([(-1, self)])

    def __pos__(self) -> "Expression":
        return _PendingSum([(1, self)])

    def __mul__(self, other: Any) -> "Expression":
        if isinstance(other, Expression):
            return Product(number(self), number(other))
        return _PendingSum([(exact(other), self)], notation_of(other))

    __rmul__ = __mul__

    def __abs__(self) -> "Expression":
        return Absolute(number(self))

    def __floordiv__(self, divisor: int) -> "Expression":
        return Quotient(number(self), self._divisor(divisor))

    def __mod__(self, divisor: int) -> "Expression":
        return Remainder(number(self), self._divisor(divisor))

    def __divmod__(self, divisor: int) -> "tuple[Expression, Expression]":
        return self // divisor, self % divisor

    def _divisor(self, given: object) -> int:
        if not (is_number(given) and isinstance(divisor := exact(given), int) and divisor > 0):
            raise UsageError(
                f"an expression can be divided only by a whole number above 0, and not by {given!r}"
            )
        return divisor

    def _refuse(self, *others: object) -> NoReturn:
        raise UsageError(
            "expressions have +, -, *, abs, and // and % by a whole number above 0, but not /, ** or "
            "round. Multiply the other side, or take a function of one variable: x.attribute(lambda n: 2**n)"
        )

    __truediv__ = __rtruediv__ = __rfloordiv__ = __rmod__ = _refuse
    __pow__ = __rpow__ = __round__ = _refuse

    def __index__(self) -> NoReturn:
        raise TypeError(f"{self!r} has no value yet. In place of items[index], write element(items, index)")

    def __eq__(self, other: object) -> "Condition":  # type: ignore[override]
        return _equality(self, other, "==")

    def __ne__(self, other: object) -> "Condition":  # type: ignore[override]
        return _equality(self, other, "!=")

    def __le__(self, other: Any) -> "Condition":
        return Comparison(number(self), "<=", number(other))

    def __lt__(self, other: Any) -> "Condition":
        return Comparison(number(self), "<", number(other))

    def __ge__(self, other: Any) -> "Condition":
        return Comparison(number(self), ">=", number(other))

    def __gt__(self, other: Any) -> "Condition":
        return Comparison(number(self), ">", number(other))

    def __and__(self, other: "Expression | bool") -> "Condition":
        return Junction(condition(self), "&", condition(other))

    def __or__(self, other: "Expression | bool") -> "Condition":
        return Junction(_total(condition(self)), "|", _total(condition(other)))

    __rand__, __ror__ = __and__, __or__

    def __invert__(self) -> "Condition":
        return Negation(_total(condition(self)))

    def implies(self, other: "Expression | bool") -> "Condition":
        """Return the condition that, if this one holds, the other holds too.

        >>> def rules(model):
        ...     x, y = model.variable('ab'), model.variable('ab')
        ...     model.add((x == 'a').implies(y == 'b'))
        ...     return x, y
        >>> solve(rules).all()
        [('a', 'b'), ('b', 'a'), ('b', 'b')]
        """
        return Implication(_total(condition(self)), _total(condition(other)))


class Variable(Expression, Generic[T]):
    """One of some values, not yet known. `Model.variable` makes one, and `attribute` makes one of another.

    >>> deduce(lambda model: model.variable('ab'))
    ('a', 'b')
    """

    # No field has a name that a value's attribute is likely to have, so that `nurse.name == "Ada"` is an error.
    blank_value: Any = NO_BLANK
    has_attributes = False
    __hash__ = object.__hash__

    def __init__(
        self, problem: object, values: Sequence[T], name: str, location: Location, root: Any = None
    ) -> None:
        """An attribute has a `root`, and one of its `values`, which may repeat, for each of the root's."""
        self.of_problem, self.given_values, self.shown_as, self.made_at = problem, values, name, location
        self.root_variable: Variable[Any] = self if root is None else root
        self.root_variables = (self.root_variable,)
        # A range may have more values than `len` can give.
        if isinstance(values, range):
            self.value_count = max(0, -((values.start - values.stop) // values.step))
        else:
            self.value_count = len(values)

    def attribute(self, get: str | Callable[[T], Any]) -> "Variable[Any]":
        """Return a variable for a named attribute, or a function, of whichever value this one takes.

        Narrowing either narrows the other.

        >>> def rules(model):
        ...     word = model.variable(['a', 'to', 'of'])
        ...     model.add(word.attribute(len) == 2)
        ...     return word
        >>> solve(rules).all()
        ['to', 'of']
        """
        values = tuple(listed_values(self))
        if isinstance(get, str):
            return derive(self, [getattr(value, get) for value in values], f"{self.shown_as}.{get}")
        distinct = {id(value): value for value in values}
        results = {key: get(value) for key, value in distinct.items()}
        name = str(getattr(get, "__name__", ""))
        name = f"{name}({self.shown_as})" if name.isidentifier() else f"an attribute of {self.shown_as}"
        return derive(self, [results[id(value)] for value in values], name)

    @cached_property
    def value_positions(self) -> dict[T, int]:
        return {value: position for position, value in enumerate(self.given_values)}

    @cached_property
    def is_numeric(self) -> bool:
        return isinstance(self.given_values, range) or all(map(is_number, self.given_values))

    @cached_property
    def exact_values(self) -> Sequence[Exact]:
        values = self.given_values
        return values if isinstance(values, range) else tuple(map(exact, values))

    @cached_property
    def as_number(self) -> "Number":
        return Number(self)

    def __str__(self) -> str:
        return self.shown_as


class OpenVariable(Variable[T]):
    """A variable while the rules are stated. Watching for slips costs time, so `seal` makes it a plain one."""

    __hash__ = Expression.__hash__

    def seal(self) -> None:
        self.__class__ = Variable  # type: ignore[assignment]

    def __getattr__(self, name: str) -> NoReturn:
        hint = f"For that attribute of its value, write variable.attribute({name!r})"
        raise AttributeError(f"a variable has no {name!r}. {hint}")


def new_variable(*fields: Any) -> Variable[Any]:
    if (watching := watcher.get()) is None:
        return Variable(*fields)
    watching.variables.append(variable := OpenVariable(*fields))
    return variable


def listed_values(variable: Variable[T]) -> Sequence[T]:
    """Return the values, for a rule that has to go through them."""
    if isinstance(variable.given_values, range) and variable.value_count > MAX_LISTED:
        raise UsageError(
            f"{variable} has {variable.value_count:,} values, which are too many to go through. "
            "Give it a narrower range, or use arithmetic on it"
        )
    return variable.given_values


def derive(variable: Variable[Any], values: Sequence[Any], name: str) -> Variable[Any]:
    """Return the attribute that has these values, one for each of the root's."""
    distinct_values(values)
    root = variable.root_variable
    root.has_attributes = True
    return new_variable(variable.of_problem, tuple(values), name, variable.made_at, root)


def comparable(variables: list[Variable[Any]], constants: Iterable[Any] = ()) -> list[Variable[Any]] | None:
    """Return attributes with the values `as_compared`, or None if the values as they are compare the same.

    The solvers match values by hash, to which 0.1 + 0.2 is not 0.3. An attribute can change the order of the
    choices, on which stored paths rest, so these are made only where that would give a wrong answer.
    """
    values, ranges = list(constants), []
    for variable in variables:
        if isinstance(given := variable.given_values, range):
            ranges.append(given)
        else:
            values += given
    if not are_misread(values, ranges):
        return None
    return [
        derive(it, list(map(as_compared, it.given_values)), it.shown_as) if _is_listed(it) else it
        for it in variables
    ]


class Constant(Expression):
    """A number, or the value that a variable is compared with."""

    def __init__(self, given: Any, is_in_arithmetic: bool = True) -> None:
        self.value = self._given = given
        if is_in_arithmetic:
            self.value = value = exact(given)
            self.value_span, self.notation = Span(value, value), notation_of(given)

    def compute(self, values: Sequence[Any]) -> Any:
        return self.value

    def spell(self, operands: list[str]) -> str:
        return repr(self._given)


class Number(Expression):
    """A variable's value as an exact number."""

    def __init__(self, variable: Variable[Any]) -> None:
        super().__init__(variable)
        self.variable, numbers = variable, variable.exact_values
        if isinstance(numbers, range):
            numbers = [*numbers[:1], *numbers[-1:]]
        else:
            self.notation = max(map(notation_of, variable.given_values), default=Notation.WHOLE)
        self.value_span = Span(min(numbers, default=0), max(numbers, default=0))

    def compute(self, values: Sequence[Any]) -> Exact:
        return exact(values[0])


class _PendingSum(Expression):
    """What `+` gives. It is flattened only when it is used, so that a long sum takes linear time."""

    def __init__(self, parts: list[tuple[Exact, object]], notation: Notation = Notation.WHOLE) -> None:
        self.parts, self.notation = [(factor, _addend(part)) for factor, part in parts], notation
        self.flat: Sum | None = None

    def settled(self) -> "Sum":
        if self.flat is None:
            self.flat, self.parts = self._flattened(), []
        return self.flat

    def _flattened(self) -> "Sum":
        terms: dict[int, tuple[Exact, Expression]] = {}
        constant: Exact = 0
        notation = Notation.WHOLE
        pending: list[tuple[Exact, Expression]] = [(1, self)]
        while pending:
            factor, part = pending.pop()
            notation = max(notation, part.notation)
            if isinstance(part, _PendingSum):
                inner = part.parts if part.flat is None else [(1, part.flat)]
                pending += [(factor * each, term) for each, term in reversed(inner)]
            elif isinstance(part, Sum):
                constant += factor * part.constant
                pending += [(factor * each, term) for each, term in reversed(part.terms)]
            elif isinstance(part, Constant):
                constant += factor * part.value
            else:
                earlier, _ = terms.get(id(part), (0, part))
                terms[id(part)] = earlier + factor, part
        return Sum(list(terms.values()), constant, notation)

    def __getstate__(self) -> object:
        self.settled()  # A long chain of parts would be too deep to pickle.
        return vars(self)


class Sum(Expression):
    """A constant, plus each operand times its factor."""

    def __init__(self, terms: list[tuple[Exact, Expression]], constant: Exact, notation: Notation) -> None:
        super().__init__(*[term for _, term in terms])
        self.terms, self.factors = terms, [factor for factor, _ in terms]
        self.constant, self.notation = constant, notation
        spans = [(factor, term.value_span) for factor, term in terms]
        low = sum(factor * (span.low if factor > 0 else span.high) for factor, span in spans)
        high = sum(factor * (span.high if factor > 0 else span.low) for factor, span in spans)
        self.value_span = Span(constant + low, constant + high)

    def compute(self, values: Sequence[Any]) -> Any:
        return self.constant + sum(map(mul, self.factors, values))

    def spell(self, operands: list[str]) -> str:
        terms = [
            (factor, term if abs(factor) == 1 else f"{self._size(factor)} * {term}")
            for factor, term in zip(self.factors, operands[:_SHOWN_OPERANDS], strict=False)
        ]
        terms += [(1, "...")] * (len(operands) > _SHOWN_OPERANDS)
        if self.constant or not terms:
            terms.append((self.constant, self._size(self.constant)))
        written = " ".join(f"{'-' if sign < 0 else '+'} {term}" for sign, term in terms)
        return written[2:] if written[0] == "+" else f"-{written[2:]}"

    def _size(self, number: Exact) -> str:
        return str(self.notation.present(-number if number < 0 else number))


class Product(Expression):
    """Two operands, multiplied."""

    joint = " * "

    def __init__(self, left: Expression, right: Expression) -> None:
        super().__init__(left, right)
        self.notation = max(left.notation, right.notation)
        corners = [a * b for a in left.value_span for b in right.value_span]
        self.value_span = Span(max(min(corners), 0) if left is right else min(corners), max(corners))

    def compute(self, values: Sequence[Any]) -> Any:
        return prod(values)


class Absolute(Expression):
    """An operand without its sign."""

    pattern = "abs({})"

    def __init__(self, operand: Expression) -> None:
        super().__init__(operand)
        low, high = operand.value_span
        self.notation, self.value_span = operand.notation, Span(max(0, low, -high), max(-low, high))

    def compute(self, values: Sequence[Any]) -> Any:
        return abs(values[0])


class Division(Expression):
    """One of the two results of dividing the operand by a whole number above 0."""

    sign: str

    def __init__(self, dividend: Expression, divisor: int) -> None:
        super().__init__(dividend)
        self.divisor, self.pattern = divisor, f"{{}} {self.sign} {divisor}"


class Quotient(Division):
    """It is rounded down."""

    sign = "//"

    def __init__(self, dividend: Expression, divisor: int) -> None:
        super().__init__(dividend, divisor)
        self.value_span = Span(*[end // divisor for end in dividend.value_span])

    def compute(self, values: Sequence[Any]) -> Any:
        return values[0] // self.divisor


class Remainder(Division):
    """It is never negative."""

    sign = "%"

    def __init__(self, dividend: Expression, divisor: int) -> None:
        super().__init__(dividend, divisor)
        self.notation = dividend.notation
        self.value_span = Span(0, divisor - 1 if self.notation is Notation.WHOLE else divisor)

    def compute(self, values: Sequence[Any]) -> Any:
        return values[0] % self.divisor


class Condition(Expression):
    """An expression that is true or false. As a number it is 1 or 0.

    >>> def rules(model):
    ...     x = model.variable(range(4))
    ...     model.add((x < 1) | (x > 2))
    ...     return x, x == 0
    >>> solve(rules).all()
    [(0, True), (3, False)]
    """

    known: bool | None = None
    """Its truth, if it compares a thing with itself. Python's containers ask for that."""

    def __init__(self, *operands: Expression) -> None:
        super().__init__(*operands)
        if (watching := watcher.get()) is not None:
            watching.note_condition(self, _getframe(1))

    def __del__(self) -> None:
        if (watching := watcher.get()) is not None:
            watching.note_death(self, _getframe(1))

    def __bool__(self) -> bool:
        return super().__bool__() if self.known is None else self.known


_HOLDS = {"==": eq, "!=": ne, "<=": le, "<": lt, ">=": ge, ">": gt}


class Comparison(Condition):
    """Two numbers, and the sign between them."""

    def __init__(self, left: Expression, sign: str, right: Expression) -> None:
        super().__init__(left, right)
        self.sign, self.joint = sign, f" {sign} "
        if isinstance(left, Junction) or isinstance(right, Junction):
            _check_brackets(self)

    def compute(self, values: Sequence[Any]) -> bool:
        return bool(_HOLDS[self.sign](*values))


class Equality(Comparison):
    """A variable, and another or a constant, of which one is no number. They compare as in Python."""

    def compute(self, values: Sequence[Any]) -> bool:
        left, right = values
        return bool(left is right or left == right) == (self.sign == "==")


class Junction(Condition):
    """All of the operands hold, if the sign is `&`, or else one of them."""

    def __init__(self, left: Expression, sign: str, right: Expression) -> None:
        super().__init__(left, right)
        self.sign, self.joint = sign, f" {sign} "
        self.operands = (*self._members(left), *self._members(right))

    def _members(self, side: Expression) -> Sequence[Expression]:
        return side.operands if type(side) is Junction and side.sign == self.sign else [side]

    def compute(self, values: Sequence[Any]) -> bool:
        return all(values) if self.sign == "&" else any(values)


class Negation(Condition):
    """The operand does not hold."""

    pattern = "~{}"

    def compute(self, values: Sequence[Any]) -> bool:
        return not values[0]


class Implication(Condition):
    """If the first operand holds, so does the second."""

    joint = " implies "

    def compute(self, values: Sequence[Any]) -> bool:
        return not values[0] or bool(values[1])


def number(given: object) -> Expression:
    """Return a number, a variable or an expression as an operand of arithmetic."""
    return _addend(given).settled()


def condition(given: object) -> Expression:
    """Return an operand whose value is 0 or 1."""
    if isinstance(given, Condition):
        return given
    if is_truth_value(given):
        return Constant(bool(given))
    if isinstance(given, Expression) and (not isinstance(given, Variable) or given.is_numeric):
        operand = number(given)
        low, high = operand.value_span
        if operand.notation is Notation.WHOLE and low >= 0 and high <= 1:
            return operand
    raise UsageError(
        f"expected a condition, such as x < y, and not {given!r}. Note that &, | and ~ bind tighter than "
        "comparisons, so write (x == 1) | (y == 2); and that ~ does not negate a plain True or False"
    )


def _check_brackets(comparison: Comparison) -> None:
    """Python reads `(x == 1) | y == 0` as `((x == 1) | y) == 0`, which has a meaning if y is 0 or 1."""
    for side in comparison.operands:
        kinds = {type(operand) for operand in side.operands} if isinstance(side, Junction) else set()
        if Number in kinds and kinds & {Comparison, Equality}:
            raise UsageError(
                f"brackets may be missing in {comparison!r}, since & and | bind tighter than comparisons. "
                "Make each part a comparison in brackets: (x == 1) | (y == 0)"
            )


def _addend(given: object) -> Expression:
    if isinstance(given, Variable):
        for value in () if given.is_numeric else given.given_values:
            exact(value)  # Within the cached property, its error would name a line of functools.
        return given.as_number
    if isinstance(given, Condition):
        return _total(given)
    return given if isinstance(given, Expression) else Constant(given)


def _total(operand: Expression) -> Expression:
    if operand.is_partial:
        raise UsageError(
            f"in {operand!r} the index of element may lie outside the items, and it is unclear whether that "
            "makes the condition false or is forbidden. Give the index only values that are positions"
        )
    return operand


def _is_numeric(given: object) -> bool:
    if isinstance(given, Variable):
        return given.is_numeric
    return isinstance(given, Expression) or is_number(given)


def _is_listed(given: object) -> TypeGuard[Variable[Any]]:
    return isinstance(given, Variable) and not isinstance(given.given_values, range)


def _equality(left: Expression, right: object, sign: str) -> Condition:
    result: Condition
    if _is_numeric(left) and _is_numeric(right):
        result = Comparison(number(left), sign, number(right))
    elif not isinstance(right, Expression) and not _compares_decimals(left, right):
        result = Equality(left if isinstance(left, Variable) else number(left), sign, Constant(right, False))
        if not (_is_listed(left) and right in left.given_values) and (watching := watcher.get()):
            watching.note_stranger(left, right)
    elif _is_listed(left) and _is_listed(right):
        one, another = comparable([left, right]) or (left, right)
        result = Equality(one, sign, another)
    else:
        mixed, other = (right, left) if _is_numeric(left) else (left, right)
        assert isinstance(mixed, Variable)
        value = derive(mixed, [each if is_number(each) else 0 for each in mixed.given_values], mixed.shown_as)
        both = (mixed.attribute(is_number) == 1) & (value == other)
        result = both if sign == "==" else ~both
    if left is right:
        result.known = sign == "=="
    return result


def _compares_decimals(left: Expression, constant: object) -> bool:
    """Tell whether a variable that has numbers among other values may equal a number only as a decimal."""
    if not (isinstance(left, Variable) and is_number(constant)):
        return False
    return any(isinstance(value, float) for value in (constant, *left.given_values))


def text(expression: Expression, levels: int = _SHOWN_LEVELS) -> str:
    """Return an expression much as it was written, with dots for what is too long or too deep."""
    whole = expression.settled()
    if isinstance(whole, Variable):
        return whole.shown_as
    if not levels and whole.operands and not isinstance(whole, Number):
        return "..."
    operands = [
        f"({written})" if _needs_brackets(operand, whole) else written
        for operand in whole.operands[:_SHOWN_OPERANDS]
        for written in [text(operand, max(levels - 1, 0))]
    ]
    return whole.spell(operands + ["..."] * (len(whole.operands) > _SHOWN_OPERANDS))


def _needs_brackets(operand: Expression, whole: Expression) -> bool:
    if whole.pattern.endswith(")"):
        return False
    if isinstance(operand, Division):
        return not isinstance(whole, Comparison)
    return isinstance(operand, Condition) or (
        isinstance(operand, Sum) and isinstance(whole, Product | Division)
    )

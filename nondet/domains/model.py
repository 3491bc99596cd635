"""`Model`: where variables are made and rules are stated."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence, Set, Sized
from functools import partial
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

from nondet.base.errors import UsageError
from nondet.base.formatting import show
from nondet.base.locations import Location, caller, defined_at
from nondet.domains.modelling import expressions, rules
from nondet.domains.modelling.alphabet import Mask
from nondet.domains.modelling.evaluation import bottom_up, presented, shown_value
from nondet.domains.modelling.exact import as_compared, exact, is_number
from nondet.domains.modelling.expressions import Expression, Variable, comparable, listed_values, number
from nondet.domains.modelling.functions import Element
from nondet.domains.modelling.shapes import expressions_in
from nondet.domains.modelling.tasks import Cumulative, Exclusive, Task, amount, operands_of
from nondet.domains.modelling.values import distinct_values, unspent
from nondet.domains.propagation.own_propagators import Domains, foreign
from nondet.domains.propagation.stores import MAX_BITS
from nondet.domains.slips.snapshots import Snapshots
from nondet.domains.slips.symmetry import check_interchangeable
from nondet.domains.slips.watcher import Watcher
from nondet.engine.options import indexed

T = TypeVar("T", bound=Hashable)
_Pair: TypeAlias = tuple[Expression | float, Expression | float]
"""The start and the length of a task."""

_SETS = (set, frozenset)
_ONE_OBJECTIVE = "a model has one objective: minimize, maximize or cost. Add the parts up, with weights"


class Model:
    """`solve`, `deduce` and `optimize` make one, and pass it to the function that states the rules.

    Every rule takes a `reason`, which is shown when the rule fails or clashes with others.

    >>> solve(lambda model: model.variable('ab')).all()
    ['a', 'b']
    """

    def __init__(self) -> None:
        self._problem = rules.Problem()
        self._checked: dict[int, Expression] = {}
        self._snapshots, self._watcher = Snapshots(), Watcher()
        self._unspelled: list[Variable[Any]] = []

    def variable(
        self, values: Iterable[T], name: object = None, *, blank: T = expressions.NO_BLANK
    ) -> Variable[T]:
        """Return a variable that takes one of these hashable values. A `range` may be of any width.

        A variable that can still take its `blank` value, such as "empty", is branched on after all others.

        >>> def rules(model):
        ...     return model.variable('ab', name='letter'), model.variable([7])
        >>> solve(rules).all()
        [('a', 7), ('b', 7)]
        """
        problem = self._open()
        kept: Sequence[Any] = values if isinstance(values, range) else _values(values)
        if isinstance(values, str) and isinstance(name, range | list | set):
            raise UsageError(
                f"the values come first, and then the name: write variable({name!r}, {values!r})"
            )
        name = f"variable {len(problem.variables) + 1}" if name is None else name
        variable: Variable[T] = expressions.new_variable(problem, kept, str(name), caller())
        if blank is not expressions.NO_BLANK:
            if blank not in kept:
                raise UsageError(f"the blank {blank!r} is not among the variable's values")
            variable.blank_value = blank
        problem.variables.append(variable)
        self._unspelled.append(variable)
        return variable

    def add(self, condition: Expression | bool, reason: object = None) -> None:
        """The condition holds.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.add(x > y + 1, reason="x is well ahead")
        ...     return x, y
        >>> solve(rules).all()
        [(2, 0)]
        """
        self._watcher.note_rule(condition)
        self._add(condition, reason)

    def _add(self, given: object, reason: object) -> None:
        self._state(rules.Holds(caller(), reason, [expressions.condition(given)]))

    def all_different(
        self, variables: Iterable[Expression], *, interchangeable: bool = False, reason: object = None
    ) -> None:
        """No two of these variables or expressions take the same value.

        If they are `interchangeable`, each set of values is one solution, whichever variable has which.
        They must then be variables with the same values, and no rule may tell them apart.

        >>> def rules(model):
        ...     model.all_different(pair := [model.variable('ab'), model.variable('ab')])
        ...     return pair
        >>> solve(rules).all()
        [['a', 'b'], ['b', 'a']]
        """
        given = _listed(variables)
        if not interchangeable and _has_expressions(given):
            self._state(rules.Apart(caller(), reason, list(map(number, given))))
            return
        listed = self._variables(given)
        # An open variable is slow to hash, because it watches for slips. Its id does as well here.
        owners = [id(variable) for variable in listed if variable.root_variable is variable]
        if len(set(owners)) < len(owners):
            raise UsageError("all_different is given one variable twice, and it cannot differ from itself")
        listed = comparable(listed) or listed
        if interchangeable and not all(_have_same_values(listed[0], other) for other in listed):
            raise UsageError("interchangeable variables must have the same values")
        self._state(rules.AllDifferent(caller(), reason, listed, interchangeable))

    def sum(
        self,
        variables: Iterable[Expression],
        equals: float | Expression | None = None,
        *,
        at_least: float | Expression | None = None,
        at_most: float | Expression | None = None,
        reason: object = None,
    ) -> None:
        """The values of these variables or expressions, which are numbers, add up to this. True counts as 1.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.sum([x, y], equals=3)
        ...     return x, y
        >>> solve(rules).all()
        [(1, 2), (2, 1)]
        """
        if (equals is None) == (at_least is None and at_most is None):
            raise UsageError("sum needs either a total, or at_least or at_most")
        given = _listed(variables)
        has_loose_end = isinstance(at_least, Expression) or isinstance(at_most, Expression)
        if not (has_loose_end or _has_expressions([*given, equals]) or any(map(is_number, given))):
            self._total(self._variables(given), equals, at_least, at_most, reason)
            return
        total = sum(given, number(0))
        for limit, compare in ((equals, total.__eq__), (at_least, total.__ge__), (at_most, total.__le__)):
            if limit is not None:
                self._add(compare(number(limit)), reason)

    def _total(self, terms: list[Variable[Any]], equals: Any, least: Any, most: Any, reason: object) -> None:
        ends = {"": equals, "at least ": least, "at most ": most}
        wanted = " and ".join(f"{words}{end}" for words, end in ends.items() if end is not None)
        factors = [1] * len(terms)
        if isinstance(equals, Variable):
            terms, factors, equals = self._variables([*terms, equals]), [*factors, -1], 0
        for term in terms:
            for value in () if isinstance(term.given_values, range) else set(term.given_values):
                exact(value)  # This refuses what is no number.
        low, high = [None if end is None else exact(end) for end in (least, most)]
        if equals is not None:
            low = high = exact(equals)
        self._state(rules.Total(caller(), reason, terms, factors, low, high, wanted))

    def table(
        self, variables: Iterable[Expression], rows: Iterable[Sequence[Any]], reason: object = None
    ) -> None:
        """The variables' values, in order, are one of these rows.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.table([x, y], [(0, 2), (1, 1), (5, 0)])
        ...     return x, y
        >>> solve(rules).all()
        [(0, 2), (1, 1)]
        """
        listed = self._variables(variables)
        allowed = [row.tolist() if hasattr(row, "tolist") else row for row in unspent(rows)]
        for row in allowed:
            if not isinstance(row, tuple | list | Sequence) or len(row) != len(listed):
                raise UsageError(f"each row of this table needs a value for each variable, unlike {row!r}")
        _check_plain(chain.from_iterable(allowed), "a table's rows")
        for variable, value in zip(listed, allowed[-1] if allowed else (), strict=False):
            if variable.is_numeric and isinstance(value, str) and value.isdigit():  # It is from a file.
                self._watcher.note_stranger(variable, value)
        if attributes := comparable(listed, chain.from_iterable(allowed)):
            listed, allowed = attributes, [map(as_compared, row) for row in allowed]
        self._state(rules.Table(caller(), reason, listed, list(map(tuple, allowed))))

    def require(
        self, predicate: Callable[..., object], variables: Iterable[Expression], reason: object = None
    ) -> None:
        """`predicate(*values)` is true of the variables' values. It prunes once few combinations are left.

        It is called during the search, but sees the names and containers that it reads as they are now.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.require(lambda a, b: a > b + 1, [x, y])
        ...     return x, y
        >>> solve(rules).all()
        [(2, 0)]
        """
        listed = self._variables(variables)
        _check_function(predicate, "a predicate, such as lambda a, b: a < b, is a function of the values")
        if not listed:
            raise UsageError("require needs the predicate's variables: model.require(predicate, [x, y])")
        self._state(rule := rules.Predicate(caller(), reason, listed, predicate))
        self._snapshots.take(rule)

    def task(
        self, start: Expression | float, length: Expression | float, present: Expression | bool = True
    ) -> Task:
        """Return a task, for `no_overlap` and `cumulative`. Those leave it out unless it is `present`.

        >>> def rules(model):
        ...     task = model.task(model.variable(range(9)), 3)
        ...     model.add(task.end == 5)
        ...     return task.start
        >>> solve(rules).all()
        [2]
        """
        return _task(start, length, present)

    def cumulative(
        self,
        tasks: Iterable[Task | _Pair],
        demands: Iterable[Expression | float],
        capacity: Expression | float,
        reason: object = None,
    ) -> None:
        """At no time do the tasks that are present and running demand more than the capacity.

        >>> def rules(model):
        ...     tasks = [model.task(model.variable(range(2)), 1) for _ in range(3)]
        ...     model.cumulative(tasks, [2, 1, 1], 2)
        ...     return [task.start for task in tasks]
        >>> solve(rules).all()
        [[0, 1, 1], [1, 0, 0]]
        """
        if isinstance(demands, Mapping | Set) or not isinstance(demands, Iterable):
            raise UsageError(f"the demands are a list in the order of the tasks, and not {show(demands)}")
        listed = _tasks(tasks)
        amounts = [amount(each, "a demand") for each in islice(demands, len(listed) + 1)]
        if len(amounts) != len(listed):
            given = (
                len(demands)
                if isinstance(demands, Sized)
                else "more"
                if amounts[len(listed) :]
                else len(amounts)
            )
            raise UsageError(
                f"each task needs one demand, but the tasks are {len(listed)} and the demands {given}"
            )
        operands = [*operands_of(listed), *amounts, amount(capacity, "a capacity")]
        self._state(Cumulative(caller(), reason, operands, len(listed)))

    def no_overlap(self, tasks: Iterable[Task | _Pair], reason: object = None) -> None:
        """Of any two tasks that are present, one ends before the other starts. A start and a length will do for one.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.no_overlap([(x, 2), (y, 3)])
        ...     return x, y
        >>> solve(rules).all()
        [(0, 2)]
        """
        listed = _tasks(tasks)
        if any(isinstance(task.length, Expression) or task.present is not True for task in listed):
            self._state(Exclusive(caller(), reason, operands_of(listed), len(listed)))
        else:
            starts, lengths = [number(task.start) for task in listed], [exact(task.length) for task in listed]
            self._state(rules.NoOverlap(caller(), reason, starts, lengths))

    def circuit(self, successors: Iterable[Expression], reason: object = None) -> None:
        """Variable i holds the index that follows i, in one cycle through all of them.

        >>> def rules(model):
        ...     model.circuit(successors := [model.variable(range(3)) for _ in range(3)])
        ...     return successors
        >>> solve(rules).all()
        [[1, 2, 0], [2, 0, 1]]
        """
        listed = self._variables(successors)
        from_one = set(range(1, len(listed) + 1))
        is_from_one = len(listed) > 2 and all(
            set(each.given_values[: len(listed) + 1]) == from_one for each in listed
        )
        for successor in listed:
            if is_from_one or not successor.is_numeric:
                raise UsageError(f"a circuit's values are indices from 0, unlike those of {successor}")
        self._state(rules.Circuit(caller(), reason, comparable(listed, range(len(listed))) or listed))

    def regular(
        self,
        variables: Iterable[Expression],
        start: Hashable,
        transitions: Mapping[tuple[Any, Any], Hashable],
        accepting: Iterable[Hashable],
        reason: object = None,
    ) -> None:
        """The values lead from the state `start` to an accepting one. `transitions[state, value]` is the next.

        >>> def rules(model):
        ...     days = [model.variable('w-') for _ in range(2)]
        ...     rested = {('fresh', '-'): 'fresh', ('fresh', 'w'): 'tired', ('tired', '-'): 'fresh'}
        ...     model.regular(days, 'fresh', rested, ['fresh', 'tired'])
        ...     return days
        >>> solve(rules).all()
        [['w', '-'], ['-', 'w'], ['-', '-']]
        """
        listed = self._variables(variables)
        if not (isinstance(transitions, Mapping) and all(map(_is_pair, transitions))):
            raise UsageError("the transitions are a dict from pairs of state and value to the next state")
        states = {start, *transitions.values()}
        is_a_state = isinstance(accepting, str | tuple) and accepting in states
        if is_a_state or not isinstance(accepting, Iterable):
            raise UsageError(f"expected several accepting states, and this is one: write [{accepting!r}]")
        moves = dict(transitions)
        if attributes := comparable(listed, [value for _, value in moves]):
            listed, moves = attributes, {}
            for (state, value), target in transitions.items():
                if moves.setdefault((state, as_compared(value)), target) != target:
                    raise UsageError(
                        f"two transitions from {state!r} have values that equal {value!r}: keep one"
                    )
        self._state(rules.Regular(caller(), reason, listed, start, moves, frozenset(accepting)))

    def channel(
        self, pieces: Iterable[Variable[Any]], places: Iterable[Variable[Any]], reason: object = None
    ) -> None:
        """Link two views: if some piece takes a value, so do all the places that have it, and otherwise none.

        A place's values that no piece has, such as "empty", are not linked.

        >>> def rules(model):
        ...     domino = model.variable(['left', 'right'])
        ...     squares = [model.variable(v) for v in (['left', ''], ['left', 'right'], ['right', ''])]
        ...     model.channel([domino], squares)
        ...     return squares
        >>> solve(rules).all()
        [['left', 'left', ''], ['', 'right', 'right']]
        """
        listed = self._variables(pieces)
        count, listed = len(listed), listed + self._variables(places)
        listed = comparable(listed) or listed
        values = [frozenset(listed_values(each)) for each in listed]
        of_pieces, of_places = set(values[:count]), set(values[count:])
        is_unrelated = any(of_pieces) and of_places and set().union(*of_pieces).isdisjoint(chain(*of_places))
        if is_unrelated or (len(listed) > count + 1 and len(of_places) == 1 and of_pieces == of_places):
            raise UsageError(
                "channel links the values that two views share, not a variable's position with a value. "
                "To say that x[i] == j when y[j] == i, give both sides the pairs (i, j) for values"
            )
        self._state(rules.Channel(caller(), reason, listed, count))

    def propagator(
        self, function: Callable[[Domains], object], variables: Iterable[Variable[Any]], reason: object = None
    ) -> None:
        """Call `function(domains)` at the start, and whenever one of these variables loses a value.

        It narrows variables, or calls `fail` or `require`. It must reject the variables' values, at the
        latest when each has only one, and may depend on nothing but `domains`.

        >>> def rules(model):
        ...     x, y = model.variable(range(3)), model.variable(range(3))
        ...     model.propagator(lambda domains: domains.keep(y, [v + 2 for v in domains[x]]), [x, y])
        ...     return x, y
        >>> solve(rules).all()
        [(0, 2)]
        """
        _check_function(function, "a propagator is a function of the domains")
        self._state(rule := rules.OwnPropagator(caller(), reason, self._variables(variables), function))
        self._snapshots.take(rule)

    def mask(self, values: Iterable[Hashable]) -> Mask:
        """Prepare values for a propagator that rules out many at a time.

        >>> def rules(model):
        ...     x, odd = model.variable(range(4)), model.mask([1, 3])
        ...     model.propagator(lambda domains: domains.remove(x, odd), [x])
        ...     return x
        >>> solve(rules).all()
        [0, 2]
        """
        problem = self._problem
        if self._unspelled:  # The order of interchangeable variables is that in which values were first seen.
            problem.spell(variable for variable in self._unspelled if variable.value_count <= MAX_BITS)
            self._unspelled.clear()
        problem.has_masks = True
        return problem.alphabet.mask_of(values)

    def cost(self, variables: Iterable[Expression]) -> None:
        """Add these variables' values, 0 or more, to a solution's cost, for `best` and `best_first`.

        >>> def rules(model):
        ...     model.cost([price := model.variable([5, 2, 9])])
        ...     return price
        >>> solve(rules).best()
        2
        """
        listed = self._variables(variables)
        if any(number(variable).value_span.low < 0 for variable in listed):
            raise UsageError("a cost cannot be negative. Use model.minimize or model.maximize")
        if self._problem.objective is not None:
            raise UsageError(_ONE_OBJECTIVE)
        self._problem.costs += listed

    def minimize(self, expression: Expression | float) -> None:
        """A best solution has the least value of this, which may be negative.

        >>> def rules(model):
        ...     model.minimize(abs((x := model.variable(range(10))) - 4))
        ...     return x
        >>> solve(rules).best()
        4
        """
        self._aim(expression, is_maximum=False)

    def maximize(self, expression: Expression | float) -> None:
        """A best solution has the greatest value of this.

        >>> def rules(model):
        ...     model.maximize((x := model.variable(range(10))) * (6 - x))
        ...     return x
        >>> solve(rules).best()
        3
        """
        self._aim(expression, is_maximum=True)

    def _aim(self, given: object, is_maximum: bool) -> None:
        self._watcher.note_rule(given)
        problem, objective = self._open(), rules.Objective(number(given), is_maximum, caller())
        if problem.objective is not None or problem.costs:
            raise UsageError(_ONE_OBJECTIVE)
        self._check(objective.expression, objective.location)
        problem.objective = objective

    def _open(self) -> rules.Problem:
        if self._problem.is_sealed:
            raise UsageError("the search has begun, so the model can no longer change")
        return self._problem

    def _state(self, rule: rules.Rule) -> None:
        if isinstance(rule.reason, Expression):
            raise UsageError(f"a reason is text, and not {rule.reason!r}. Join two conditions with (a) & (b)")
        self._open().rules.append(rule)
        self._watcher.note_rule()
        if not isinstance(rule, rules.ValueRule):
            for operand in rule.operands:
                self._check(operand, rule.location, rule.reason)

    def _check(self, expression: Expression, location: Location, reason: object = None) -> None:
        """Refuse another model's variables, and keep the index of each `element` among its items."""
        for part in bottom_up(expression.settled(), self._checked):
            self._checked[id(part)] = part
            if isinstance(part, Variable) and part.of_problem is not self._problem:
                raise foreign(part)
            if isinstance(part, Element) and part.may_miss:
                is_inside = (part.index >= 0) & (part.index < len(part.items))
                words = f"the index {expressions.text(part.index)} is from 0 to {len(part.items) - 1}"
                words = words if reason is None else f"{reason}: {words}"
                self._problem.rules.append(rules.Holds(location, words, [is_inside]))

    def _variables(self, given: Iterable[Expression]) -> list[Variable[Any]]:
        """Return a rule's variables. An expression of one variable becomes an attribute of it."""
        problem = self._open()
        return [
            each if isinstance(each, Variable) and each.of_problem is problem else self._attribute(each)
            for each in _listed(given)
        ]

    def _attribute(self, given: object) -> Variable[Any]:
        if isinstance(given, Variable) or not isinstance(given, Expression):
            raise foreign(given)
        self._check(given, caller())
        if len(roots := given.settled().root_variables) != 1:
            raise UsageError(
                f"this rule takes variables, or expressions of one variable, unlike {given!r}. "
                "Make a variable v for it, and say model.add(v == expression)"
            )
        values = [shown_value(given, {roots[0]: value}.__getitem__) for value in listed_values(roots[0])]
        return expressions.derive(roots[0], values, expressions.text(given))

    def _finish(self, shape: Any, location: Location) -> rules.Problem:
        for expression in expressions_in(shape):
            if not (isinstance(expression, Variable) and expression.of_problem is self._problem):
                self._check(expression, location)
        self._snapshots.restore()
        check_interchangeable(self._problem)
        self._unspelled.clear()
        self._problem.shape, self._problem.is_sealed = shape, True
        return self._problem


def stated(function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> rules.Problem:
    """Have a function state its rules, and return them as data."""
    _check_function(function, "the rules are a function of a model")
    model, location = Model(), defined_at(function) if hasattr(function, "__code__") else caller()
    shape = model._watcher.watch(partial(function, model, *args, **kwargs))  # noqa: SLF001 (it is no rule)
    return model._finish(shape, location)  # noqa: SLF001 (users do not finish one)


def _listed(items: Iterable[Any]) -> list[Any]:
    if type(items) is list:
        return items.copy()
    if isinstance(items, _SETS) or not isinstance(items, Iterable):
        raise UsageError(f"expected a list of variables, not {items!r}")
    if isinstance(items, Mapping) and not all(isinstance(key, Expression) for key in items):
        raise UsageError("a dict would give its keys: pass its .values()")
    return list(unspent(items))


def _values(given: Iterable[T]) -> tuple[T, ...]:
    if not isinstance(given, (list, Iterable)):
        raise UsageError(f"a variable needs an iterable of values, not {given!r}")
    # A set's own order may differ from process to process, so it gets the one that `choice` gives it.
    listed = list(indexed(given) or () if isinstance(given, _SETS) else unspent(given))
    _check_plain(listed, "a variable's values")
    return distinct_values(listed)


def _check_plain(values: Iterable[object], role: str) -> None:
    for cls in set(map(type, values)):
        if issubclass(cls, Expression):
            raise UsageError(f"{role} cannot hold variables. To choose one, use element(variables, index)")


def _has_expressions(items: list[Any]) -> bool:
    return any(
        issubclass(cls, Expression) for cls in set(map(type, items)) - {expressions.OpenVariable, Variable}
    )


def _have_same_values(one: Variable[Any], other: Variable[Any]) -> bool:
    return one.given_values == other.given_values or set(listed_values(one)) == set(listed_values(other))


def _is_pair(key: object) -> bool:
    return isinstance(key, tuple) and len(key) == 2


def _task(start: Any, length: Any, present: Any = True) -> Task:
    """This checks each part at once, so that an error names the line of the task."""
    end = number(start) + amount(length, "the length of a task")
    expressions.condition(present)
    is_known = not (isinstance(start, Expression) or isinstance(length, Expression))
    return Task(start, length, present, presented(end, end.settled().value_span.low) if is_known else end)


def _tasks(given: Iterable[Any]) -> list[Task]:
    if isinstance(given, Mapping) and all(isinstance(key, Task) for key in given):
        return list(given)
    listed = _listed(given)
    for task in listed:
        if not (isinstance(task, Task) or (isinstance(task, Sequence) and len(task) == 2)):
            raise UsageError(
                f"a task is what model.task gives, or a pair of start and length, unlike {task!r}"
            )
    return [task if isinstance(task, Task) else _task(*task) for task in listed]


def _check_function(function: object, claim: str) -> None:
    if not callable(function) or inspect.isgeneratorfunction(inspect.unwrap(function)):
        raise UsageError(f"{claim} that does not yield, unlike {function!r}")

"""Programs whose paths the releases have pickled. The pickles name this module, so it must not move.

`python -m tests.release.store FOLDER`, in a checkout of a release, writes that release's pickles.
"""

from datetime import date
from enum import Enum

from nondet import (
    NondetError,
    NoSolution,
    check,
    choice,
    choose,
    cost,
    fail,
    interleave,
    nondet,
    pick,
    record,
    require,
    wait,
)
from nondet.domains import solve

CALLS = []
"""Every recorded call that was really made. A path that has kept its records makes none."""


class Suit(Enum):
    HEARTS = 2
    CLUBS = 1


def menu():
    CALLS.append("menu")
    return {"dishes": ["soup", "pie"], "day": date(2026, 1, 2)}


def missing_key():
    CALLS.append("missing_key")
    return {}["key"]


def empty_search():
    CALLS.append("empty_search")
    return nondet(fail)().first()


def tally():
    CALLS.append("tally")
    search = nondet(mixed_set)()
    return search.why(), search.explain((0, 0)), search.tree(), search.detailed().first()


@nondet
def recorded():
    today = yield record(menu)
    dish = yield choice(today["dishes"])
    yield cost(len(dish))
    try:
        yield record(missing_key)
    except KeyError as error:
        dish += str(error)
    try:
        yield record(empty_search)
    except NoSolution as error:
        dish += " and a located error" * ("programs.py:" in str(error))
    why, explanation, tree, solution = yield record(tally)
    return dish, today["day"], len(why), len(explanation), tree.nodes, solution.path, (yield choice("xy"))


def mixed_set():
    items = {None, 2.5, -1, "b", b"a", (1, "z"), frozenset({3}), Suit.CLUBS, Suit.HEARTS}
    first = yield pick(items)
    require(first != "b")
    return first, (yield choice(items))


def worker(name, log):
    log.append(name)
    yield
    log.append(name.upper())


@nondet
def threads():
    log = []
    yield interleave(worker("a", log), worker("b", log))
    return "".join(log)


def ascending(model):
    CALLS.append("ascending")
    numbers = [model.variable(range(4)) for _ in range(3)]
    model.propagator(Ascending(numbers), numbers)
    return numbers


class Ascending:
    def __init__(self, numbers):
        self.numbers = numbers

    def __call__(self, domains):
        for low, high in zip(self.numbers, self.numbers[1:], strict=False):
            domains.keep(high, [value for value in domains[high] if value > min(domains[low])])


def built_in_rules(model):
    CALLS.append("built_in_rules")
    numbers = [model.variable(range(1, 6)) for _ in range(3)]
    model.all_different(numbers)
    model.sum(numbers, 8)
    model.require(lambda a, b: a < b, numbers[:2])
    model.cost(numbers[:1])
    return numbers


def two_groups(model):
    """Its variables fall into two groups, which the first release did not take one after the other."""
    a, b, c, d = (model.variable(range(size)) for size in (4, 2, 3, 3))
    model.all_different([a, c])
    model.all_different([b, d])
    return a, b, c, d


def digits(length):
    found = []
    for _ in range(length):
        found.append((yield choice(range(3))))
        yield cost(2 - found[-1])
    require(sum(found) != 3)
    return tuple(found)


def searches():
    CALLS.append("searches")
    plain, compiled = nondet(digits)(2), nondet(digits, compiled=True)(2)
    ordered = [plain.bfs(), plain.fair(), plain.best_first(), plain.shuffled(1)]
    return [plain, compiled, *ordered, plain.limit(nodes=5, quiet=True), plain.detailed(), plain.parallel(1)]


@nondet
def recorded_searches(make):
    """A stored search still runs, and one with no modifiers can still be called."""
    found = yield record(make)
    require((yield found[0]) in [(0, 1), 6])
    return [search.all() for search in found]


def count_up(n):
    return n + 1 if n < 3 else fail()


def verdicts():
    CALLS.append("verdicts")
    step = nondet(count_up)
    return [
        check([0], step, final=lambda n: n == 3),
        check([0], step, final=lambda n: False),
        check([0], step, {"small": lambda n: n < 2}),
        check([0], step, final=lambda n: n == 3, reachable={"nine": lambda n: n == 9}),
    ]


def stuck():
    yield wait(lambda: False)


def errors():
    CALLS.append("errors")
    letters, found = nondet(lambda: choose("ab"))(), []
    deadlocking, misusing = nondet(lambda: interleave(stuck()))(), nondet(lambda: choose(5))()
    for go_wrong in (
        deadlocking.all,
        misusing.all,
        letters.one,
        letters.limit(nodes=1).best,
        letters.__bool__,
    ):
        try:
            go_wrong()
        except NondetError as error:
            found.append(error)
    return found


@nondet
def recorded_results():
    results, raised = (yield record(verdicts)), (yield record(errors))
    kinds = [(type(error).__name__, "programs.py:" in str(error)) for error in raised]
    return [(result.ok, result.violated, result.trace) for result in results], kinds, (yield choice("xy"))


SEARCHES = {
    "recorded": recorded(),
    "mixed_set": nondet(mixed_set)(),
    "shuffled": nondet(mixed_set)().shuffled("seed"),
    "threads": threads(),
    "ascending": solve(ascending),
    "built_in_rules": solve(built_in_rules),
    "two_groups": solve(two_groups),
    "searches": recorded_searches(searches),
    "results": recorded_results(),
}
HOLD_BYTECODE = {"4530f53/built_in_rules", "4530f53/two_groups"}
"""Their records hold closures, which only cloudpickle stores, and only for one version of Python."""

"""Programs whose paths the releases have pickled. The pickles name this module, so it must not move.

`python -m tests.release.store FOLDER`, in a checkout of a release, writes that release's pickles.
"""

from datetime import date
from enum import Enum

from nondet import NoSolution, choice, cost, fail, interleave, nondet, pick, record, require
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


SEARCHES = {
    "recorded": recorded(),
    "mixed_set": nondet(mixed_set)(),
    "shuffled": nondet(mixed_set)().shuffled("seed"),
    "threads": threads(),
    "ascending": solve(ascending),
    "built_in_rules": solve(built_in_rules),
}
HOLD_BYTECODE = {"built_in_rules"}
"""Their records hold closures, which only cloudpickle stores, and only for one version of Python."""

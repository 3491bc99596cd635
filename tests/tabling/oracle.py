"""Random systems of tabled programs, and their meaning by a fixed point that uses no part of nondet.

`python -m tests.tabling.oracle A B` compares the two for the seeds from A up to B.
"""

import math
import random
import sys
from collections import Counter
from contextlib import nullcontext
from functools import cache
from itertools import product
from typing import NamedTuple

from nondet import choice, choose, cost, fail, nondet, require

VALUES = 3


class Rule(NamedTuple):
    """Pay, call some symbols, and give their sum plus a constant, unless that is the forbidden value."""

    price: int
    callees: tuple
    constant: int
    forbidden: int

    def result(self, values):
        return (self.constant + sum(values)) % VALUES


def system(seed):
    """Return the rules of each symbol. About half of the systems have no cycle."""
    rng = random.Random(seed)
    size, is_layered = rng.randint(1, 6), rng.random() < 0.5

    def rule(symbol):
        known = range(symbol + 1 if is_layered or rng.random() < 0.6 else 0, size)
        callees = tuple(rng.choice(known) for _ in range(rng.choice((0, 1, 1, 2)) if known else 0))
        return Rule(rng.choice((0, 0, 1, 2, 5)), callees, rng.randrange(VALUES), rng.randrange(VALUES + 2))

    return tuple(tuple(rule(symbol) for _ in range(rng.choice((0, 1, 2, 2, 3, 3)))) for symbol in range(size))


def least_costs(rules):
    costs = {}
    while True:
        before = dict(costs)
        for fact, price, premises in instances(rules, before):
            costs[fact] = min(costs.get(fact, math.inf), price + sum(before[each] for each in premises))
        if costs == before:
            return costs


def instances(rules, facts):
    """Give each way to apply a rule to facts, which are pairs of a symbol and a value."""
    for symbol, own in enumerate(rules):
        for rule in own:
            for values in product(range(VALUES), repeat=len(rule.callees)):
                premises = tuple(zip(rule.callees, values, strict=True))
                if all(each in facts for each in premises) and rule.result(values) != rule.forbidden:
                    yield (symbol, rule.result(values)), rule.price, premises


def derivations(rules):
    """A fact has endless derivations just if one of them is taller than the number of facts."""
    facts = least_costs(rules)
    steps, tall = list(instances(rules, facts)), set(facts)
    for _ in facts:
        tall = {fact for fact, _, premises in steps if tall.intersection(premises)}

    @cache
    def count(wanted):
        return sum(math.prod(map(count, premises)) for fact, _, premises in steps if fact == wanted)

    return {fact: math.inf if fact in tall else count(fact) for fact in facts}


def programs(rules, styles):
    """Return a function that calls a symbol. Each symbol is written in a style, of which only the first is simple."""

    def call(symbol):
        return written[styles[symbol]](symbol)

    def plain(symbol):
        rule = yield choice(rules[symbol])
        yield cost(rule.price)
        values = []
        for callee in rule.callees:
            values.append((yield call(callee)))
        if rule.result(values) == rule.forbidden:
            yield fail
        return rule.result(values)

    def guarded(symbol):
        with nullcontext():
            return (yield from plain(symbol))

    def streamed(symbol):
        return (yield apply((yield choice(iter(rules[symbol])))))

    def choosing(symbol):
        return (yield from apply(choose(rules[symbol])))

    def delegating(symbol):
        return (yield from apply((yield choice(list(rules[symbol])))))

    def apply(rule):
        values = []
        for callee in rule.callees:
            values.append((yield call(callee)))
        require(rule.result(values) != rule.forbidden)
        yield cost(rule.price)
        return rule.result(values)

    written = [nondet(style, tabled=True) for style in (plain, guarded, streamed, choosing, delegating)]
    return call


def pair(call, first, second):
    one = yield call(first)
    other = yield call(second)
    require(one <= other)
    return one, other


def compare(seed):
    """Return the kind of count that symbol 0 has."""
    rules, rng = system(seed), random.Random(-seed)
    call = programs(rules, [rng.choice((0, 0, 0, 0, 1, 2, 3, 4)) if seed % 2 else 0 for _ in rules])
    costs, counts = least_costs(rules), derivations(rules)
    values = [[value for value in range(VALUES) if (symbol, value) in costs] for symbol in range(len(rules))]
    for symbol, own in enumerate(values):
        expected = [(value, costs[symbol, value], (index,)) for index, value in enumerate(own)]
        assert call(symbol).detailed().all() == expected, seed
        assert call(symbol).ways() == sum(counts[symbol, value] for value in own), seed
    first, second = rng.randrange(len(rules)), rng.randrange(len(rules))
    pairs = [(one, other) for one in values[first] for other in values[second] if one <= other]
    search = nondet(pair)(call, first, second).detailed()
    found = search.all()
    assert [each[:2] for each in found] == [((a, b), costs[first, a] + costs[second, b]) for a, b in pairs], (
        seed
    )
    assert [search.replay(each.path) for each in found] == found, seed
    assert search.ways() == sum(counts[first, a] * counts[second, b] for a, b in pairs), seed
    ways = call(0).ways()
    return "endless" if ways == math.inf else "several" if ways > len(values[0]) else "few"


if __name__ == "__main__":
    print(Counter(map(compare, range(int(sys.argv[1]), int(sys.argv[2])))))

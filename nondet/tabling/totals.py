"""The least costs and the numbers of derivations in a group of tables that depend on each other."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from nondet.base.chances import CERTAIN, Chance
from nondet.base.errors import UsageError
from nondet.base.locations import defined_at
from nondet.engine.budget import Budget
from nondet.tabling.tables import Answer, Derivation, Goal


def add_up(answers: Sequence[Answer], derivations: Sequence[Derivation]) -> list[Answer]:
    """Bring the derivations that the group's answers have from each other into their totals.

    Return the answers that lie on a cycle or rest on one, whose ways lack the derivations from each other.
    """
    users: defaultdict[Answer, list[int]] = defaultdict(list)
    for number, derivation in enumerate(derivations):
        for premise in derivation.premises:
            users[premise].append(number)
    _find_least_costs(answers, derivations, users)
    return _count_ways(answers, derivations, users)


def _find_least_costs(
    answers: Sequence[Answer], derivations: Sequence[Derivation], users: defaultdict[Answer, list[int]]
) -> None:
    """Knuth's generalisation of Dijkstra's algorithm: the cheapest answer that is not yet settled cannot improve."""
    serial_numbers, unsettled = count(), [len(derivation.premises) for derivation in derivations]
    heap = [(answer.cost, next(serial_numbers), answer) for answer in answers if answer.cost is not None]
    heapq.heapify(heap)
    settled: set[Answer] = set()
    while heap:
        *_, cheapest = heapq.heappop(heap)
        if cheapest in settled:
            continue
        settled.add(cheapest)
        for number in users[cheapest]:
            unsettled[number] -= 1
            if not unsettled[number]:
                answer, premises, cost, _ = derivations[number]
                cost = sum((premise.cost for premise in premises), cost)
                if answer.cost is None or cost < answer.cost:
                    answer.cost = cost
                    heapq.heappush(heap, (cost, next(serial_numbers), answer))


def _count_ways(
    answers: Sequence[Answer], derivations: Sequence[Derivation], users: defaultdict[Answer, list[int]]
) -> list[Answer]:
    """Count in topological order. An answer that this never reaches lies on a cycle, or rests on one."""
    uncounted = [len(derivation.premises) for derivation in derivations]
    missing = Counter(derivation.answer for derivation in derivations)
    counted = [answer for answer in answers if not missing[answer]]
    for done in counted:
        for number in users[done]:
            uncounted[number] -= 1
            if not uncounted[number]:
                answer, premises, _, ways = derivations[number]
                answer.ways += math.prod((premise.ways for premise in premises), start=ways)
                missing[answer] -= 1
                if not missing[answer]:
                    counted.append(answer)
    return [*+missing]


def solve_cycles(cyclic: list[Answer], derivations: Sequence[Derivation], goal: Goal, budget: Budget) -> None:
    """Each answer's chance is its own `ways`, plus a share of those of others. Solve that by Gauss's elimination."""
    shares = _shares(cyclic, derivations, goal)
    users: dict[Answer, dict[Answer, None]] = {answer: {} for answer in cyclic}
    for answer, row in shares.items():
        for premise in row:
            users[premise][answer] = None
    for answer in cyclic:
        if budget.overdue:
            budget.abandon(goal.activity)
        row = shares[answer]
        factor = CERTAIN / (1 - row.pop(answer, 0))
        answer.ways *= factor
        for premise in row:
            row[premise] *= factor
            del users[premise][answer]
        users[answer].pop(answer, None)
        for user in users.pop(answer):
            share = shares[user].pop(answer)
            user.ways += share * answer.ways
            for premise, further in row.items():
                shares[user][premise] += share * further
                users[premise][user] = None
    for answer in reversed(cyclic):
        answer.ways += sum(share * premise.ways for premise, share in shares[answer].items())


def _shares(
    cyclic: list[Answer], derivations: Sequence[Derivation], goal: Goal
) -> dict[Answer, defaultdict[Answer, Chance]]:
    shares: dict[Answer, defaultdict[Answer, Chance]] = {answer: defaultdict(int) for answer in cyclic}
    for answer, premises, _, chance in derivations:
        if len(unknown := [premise for premise in premises if premise in shares]) > 1:
            raise UsageError(
                f"in {goal}, one branch makes several calls that lead back to their callers. The chances of such a "
                "cycle need not be fractions. Give the program a depth, and stop at some value of that",
                defined_at(goal.function),
            )
        for premise in unknown:
            known = (each.ways for each in premises if each is not premise)
            shares[answer][premise] += math.prod(known, start=chance)
    return shares

"""The least costs and the numbers of derivations in a group of tables that depend on each other."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count

from nondet.tabling.tables import ENDLESS_WAYS, Answer, Derivation


def add_up(answers: Sequence[Answer], derivations: Sequence[Derivation]) -> None:
    """Bring the derivations that the group's answers have from each other into their totals."""
    users: defaultdict[Answer, list[int]] = defaultdict(list)
    for number, derivation in enumerate(derivations):
        for premise in derivation.premises:
            users[premise].append(number)
    _find_least_costs(answers, derivations, users)
    _count_ways(answers, derivations, users)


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
) -> None:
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
    for answer in +missing:
        answer.ways = ENDLESS_WAYS

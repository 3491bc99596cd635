"""Generated graphs with actions, and the verdicts on them by the definitions of TLA+.

`python -m tests.checking.oracle FIRST LAST` compares more of them than the tests do.
"""

import random
import sys
from itertools import pairwise

from more_itertools import powerset

from nondet import check, choice, nondet
from nondet.temporal import action, always_eventually, eventually, eventually_always, leads_to


def step(edges, fairness, state):
    target, names = yield choice(edges[state])
    for name in names:
        yield action(name, fairness[name])
    return target


class Case:
    """States are numbers. An edge has a target, and the names of no, one or two actions."""

    def __init__(self, seed):
        rng = random.Random(seed)
        self.states = states = range(rng.randint(1, 7))
        self.fairness = {name: rng.choice(["weak", "weak", "strong", "strong", None]) for name in "abcd"}
        self.edges = tuple(
            tuple(
                (rng.choice(states), tuple(rng.sample("abcd", rng.choice([0, 1, 1, 1, 1, 2]))))
                for _ in range(rng.choice([0, 1, 2, 2, 2, 3, 3, 4]))
            )
            for _ in states
        )
        self.init = rng.sample(states, rng.randint(1, min(2, len(states))))
        self.p, self.q = ({state for state in states if rng.random() < share} for share in (0.6, 0.35))

    def moves(self, state):
        """Return the pairs of target and action. The unnamed action is None."""
        return {(to, name) for to, names in self.edges[state] for name in names or [None] if to != state}

    def reach(self, sources, within):
        seen = set(sources) & set(within)
        while more := {to for state in seen for to, _ in self.moves(state) if to in within} - seen:
            seen |= more
        return seen

    def is_fair(self, states, steps):
        """Tell whether a behaviour is fair that repeats these states and these steps for ever."""
        taken = {name for source, target in steps for to, name in self.moves(source) if to == target}
        for name, fair in [*self.fairness.items(), (None, "weak")]:
            enabled = [any(each == name for _, each in self.moves(state)) for state in states]
            if fair and name not in taken and (all if fair == "weak" else any)(enabled):
                return False
        return True

    def fair_endings(self):
        """Give each set of states that some fair behaviour visits infinitely often, and no others."""
        for ending in map(set, powerset(self.reach(self.init, self.states))):
            steps = {(state, to) for state in ending for to, _ in self.moves(state) if to in ending}
            if (
                ending
                and all(self.reach([s], ending) == ending for s in ending)
                and self.is_fair(ending, steps)
            ):
                yield ending

    def verdicts(self):
        endings, away = list(self.fair_endings()), set(self.states) - self.q
        triggers = self.reach(self.init, self.states) & self.p
        return {
            "eventually": not any(ending <= self.reach(self.init, away) for ending in endings),
            "leads_to": not any(ending <= self.reach(triggers, away) for ending in endings),
            "always_eventually": all(ending & self.q for ending in endings),
            "eventually_always": all(ending <= self.p for ending in endings),
        }

    def check_counterexample(self, kind, trace, loop):
        cycle = trace[loop:]
        steps = list(pairwise([*trace, trace[loop]] if len(cycle) > 1 else trace))
        assert trace[0] in self.init
        assert all(any(to == target for to, _ in self.moves(source)) for source, target in steps)
        assert self.is_fair(cycle, steps[loop:])
        assert {
            "eventually": self.q.isdisjoint(trace),
            "leads_to": any(
                s in self.p and self.q.isdisjoint(trace[i:] + cycle) for i, s in enumerate(trace)
            ),
            "always_eventually": self.q.isdisjoint(cycle),
            "eventually_always": not self.p.issuperset(cycle),
        }[kind]


def compare(seed, program=nondet):
    """Return the verdicts, once `check` has agreed with them."""
    case, model = Case(seed), program(step)
    p, q = case.p.__contains__, case.q.__contains__
    claims = {
        "eventually": eventually(q),
        "leads_to": leads_to(p, q),
        "always_eventually": always_eventually(q),
        "eventually_always": eventually_always(p),
    }
    for kind, holds in (verdicts := case.verdicts()).items():
        result = check(
            case.init,
            lambda s: model(case.edges, case.fairness, s),
            final=lambda s: True,
            properties={kind: claims[kind]},
        )
        assert (result.ok, result.kind) == (holds, None if holds else "liveness"), (seed, kind)
        if not holds:
            case.check_counterexample(kind, result.trace, result.loop)
    return verdicts


if __name__ == "__main__":
    held = [holds for seed in range(int(sys.argv[1]), int(sys.argv[2])) for holds in compare(seed).values()]
    print(f"{len(held):,} verdicts agree, and {sum(held):,} of them hold")

"""Both engines beside hand-written backtracking, exhaust and python-constraint2.

exhaust runs the program itself, its yields turned into calls.
"""

from statistics import geometric_mean

import constraint
import exhaust

from nondet import nondet
from tests.bench import header, problems, race, row, spread
from tests.bench.problems import PROBLEMS, Rejected, without_yields


def with_exhaust(program):
    function = without_yields(program)
    names = function.__globals__

    def run(state):
        # exhaust keeps the options of the first run, so choose objects by their index.
        names["choice"] = lambda options: options[state.choice(range(len(options)))]
        names["pick"] = lambda items: items.pop(state.choice(range(len(items))))
        try:
            return function()
        except Rejected:
            return None

    return lambda: {found for found in exhaust.space(run) if found is not None}


def with_constraints(model):
    model(problem := constraint.Problem())
    return {tuple(value for _, value in sorted(found.items())) for found in problem.getSolutions()}


def versions(program):
    def by_hand():
        vars(problems)[f"{program.__name__}_by_hand"](found := [], [])
        return set(found)

    model = vars(problems).get(f"{program.__name__}_as_constraints")
    return {
        "hand": by_hand,
        "compiled": lambda: set(nondet(program, compiled=True)()),
        "replay": lambda: set(nondet(program, compiled=False)()),
        "exhaust": with_exhaust(program),
        **({"python-constraint2": lambda: with_constraints(model)} if model else {}),
    }


def main():
    names = ["compiled", "replay", "exhaust", "python-constraint2"]
    header("All solutions of", "By hand", *names)
    races = []
    for title, program in PROBLEMS.items():
        races.append(times := race(versions(program), rounds=5))
        row(title, times.milliseconds("hand"), *(times.ratio(n, "hand") if n in times else "" for n in names))
    by_round = [zip(*(times.ratios(name, "hand") for times in races), strict=True) for name in names[:3]]
    row("geometric mean", "", *(spread([*map(geometric_mean, each)], digits=1) for each in by_round), "")

"""Liveness on Dijkstra's token ring: beside a check of safety, at ten times the size, and beside musil."""

import sys
import tracemalloc
from functools import partial

from nondet import check, nondet
from nondet.temporal import always_eventually, eventually_always
from tests.bench import header, race, row
from tests.checking.models import has_one_token, rings, token_ring

ENGINES = ("compiled", "replay")


def has_a_token(ring):
    """This does the work of `has_one_token`, so that the two checks differ in nothing else."""
    return sum((ring[node] == ring[node - 1]) == (node == 0) for node in range(len(ring))) >= 1


def checked(engine, nodes, values, **rules):
    step = nondet(token_ring(values), compiled=engine == "compiled")
    result = check(rings(nodes, values), step, **rules)
    assert result.ok
    return result.states


safety = partial(checked, invariants=[has_a_token])
liveness = partial(checked, properties=[eventually_always(has_one_token)])


def peak_memory(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def by_musil(nodes, values):
    import musil

    def move(node):
        def apply(ring):
            value = ring[node - 1] if node else (ring[0] + 1) % values
            return (*ring[:node], value, *ring[node + 1 :])

        return musil.Action(
            str(node), lambda ring: (ring[node] == ring[node - 1]) == (node == 0), apply, fair="weak"
        )

    model = musil.Model(init=list(rings(nodes, values)), actions=[move(node) for node in range(nodes)])
    result = musil.check_liveness(model, goal=has_one_token, everywhere=True)
    assert result.ok
    return result.states_explored


def main():
    header("Token ring, 46,656 states", "Safety", "Liveness / safety")
    for engine in ENGINES:
        times = race(
            {"safety": partial(safety, engine, 6, 6), "liveness": partial(liveness, engine, 6, 6)}, 5
        )
        row(engine, times.seconds("safety"), times.ratio("liveness", "safety"))

    small, large = partial(liveness, "compiled", 5, 7), partial(liveness, "compiled", 5, 11)
    header("Liveness, compiled", "States", "Time", "Peak memory")
    times = race({"small": small, "large": large}, same=False)
    memory = f"{peak_memory(large) / peak_memory(small):.1f}×"
    row("5 nodes, from 7 values to 11", f"{large() / small():.1f}×", times.ratio("large", "small"), memory)

    if sys.version_info < (3, 12):
        return print("\nThe peer musil needs Python 3.12 or later.")
    recurs = partial(checked, nodes=6, values=6, properties=[always_eventually(has_one_token)])
    times = race({"musil": partial(by_musil, 6, 6), **{name: partial(recurs, name) for name in ENGINES}}, 5)
    header("One token again and again", "musil", *ENGINES)
    row("46,656 states", times.seconds("musil"), *(times.ratio(name, "musil", 2) for name in ENGINES))

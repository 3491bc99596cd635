"""Dijkstra's self-stabilising token ring (EWD 426)."""

from itertools import product

from nondet import choice, require


def rings(nodes, values):
    return product(range(values), repeat=nodes)


def token_ring(values):
    def step(ring):
        node = yield choice(range(len(ring)))
        require((ring[node] == ring[node - 1]) == (node == 0))
        value = ring[node - 1] if node else (ring[0] + 1) % values
        return (*ring[:node], value, *ring[node + 1 :])

    return step


def has_one_token(ring):
    return sum((ring[node] == ring[node - 1]) == (node == 0) for node in range(len(ring))) == 1

"""Whether each of some domains can have a value of its own."""

from collections.abc import Sequence

from nondet.domains.propagation.network import Cells


def can_differ(slots: Sequence[int], cells: Cells) -> bool:
    """Look for a matching of domains to values. The fixed values are gone from the other domains already."""
    holders: dict[int, int] = {}
    taken = 0
    for slot in slots:
        left = cells[slot]
        if not left & (left - 1):
            continue
        if free := left & ~taken:
            holders[value := free & -free] = left
        elif not (value := _make_room(left, holders, taken)):
            return False
        taken |= value
    return True


def _make_room(domain: int, holders: dict[int, int], taken: int) -> int:
    """Move other domains to other values until this one has its own. Return the value newly taken, or 0."""
    wanted_by: dict[int, int] = {}
    seen, frontier = 0, [0]
    holders[0] = domain
    for held in frontier:
        if free := holders[held] & ~taken:
            value = newly_taken = free & -free
            while value:
                holders[value], value, held = holders[held], held, wanted_by.get(held, 0)
            return newly_taken
        news = holders[held] & ~seen
        seen |= news
        while news:
            news ^= (value := news & -news)
            wanted_by[value] = held
            frontier.append(value)
    return 0

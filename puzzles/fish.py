"""Who keeps the fish? The riddle of five houses, a variant of the zebra puzzle (Life International, 1962).

Each name in the program stands for the number of its house, from the left.
"""

from itertools import permutations

from nondet import Nondet, choice, nondet, require

HOUSES = FIRST, _, MIDDLE, _, _ = range(5)
ORDERS = tuple(permutations(HOUSES))
NAMES = {
    "nationality": ("British", "Swedish", "Danish", "Norwegian", "German"),
    "color": ("red", "green", "white", "yellow", "blue"),
    "drink": ("tea", "milk", "coffee", "beer", "water"),
    "smoke": ("pallmall", "dunhill", "marlboro", "winfield", "rothmans"),
    "pet": ("dogs", "cats", "horses", "birds", "fish"),
}


def next_to(one: int, other: int) -> bool:
    return abs(one - other) == 1


@nondet
def fish() -> Nondet[list[dict[str, str]]]:
    red, green, white, yellow, blue = colors = yield choice(ORDERS)
    require(green + 1 == white)

    british, swedish, danish, norwegian, german = people = yield choice(ORDERS)
    require(british == red and norwegian == FIRST and next_to(norwegian, blue))

    tea, milk, coffee, beer, water = drinks = yield choice(ORDERS)
    require(danish == tea and green == coffee and milk == MIDDLE)

    pallmall, dunhill, marlboro, winfield, rothmans = smokes = yield choice(ORDERS)
    require(yellow == dunhill and winfield == beer and german == rothmans and next_to(marlboro, water))

    dogs, cats, horses, birds, _fish = pets = yield choice(ORDERS)
    require(swedish == dogs and pallmall == birds and next_to(marlboro, cats) and next_to(horses, dunhill))

    orders = dict(zip(NAMES, (people, colors, drinks, smokes, pets), strict=True))
    return [{kind: NAMES[kind][orders[kind].index(house)] for kind in NAMES} for house in HOUSES]

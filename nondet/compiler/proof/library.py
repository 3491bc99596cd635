"""What the compiler knows of Python's own functions and classes. It takes all others for unknown calls."""

import sys
from collections import Counter, OrderedDict, defaultdict, deque
from typing import Any

from nondet.engine import instructions


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


INSTRUCTIONS = _names("choice pick cost visit note action")
FAILING = _names("fail require")
LAZY = _names(
    """
    enumerate filter iter map reversed zip accumulate chain combinations combinations_with_replacement compress count
    cycle dropwhile filterfalse islice pairwise permutations product repeat starmap takewhile zip_longest batched
    finditer
    """
)
"""Each gives an iterator, which reads its arguments as it goes."""
COMBINATORS = _names("combinations combinations_with_replacement permutations product")
CONSUMERS = _names("all any dict frozenset list max min next set sorted sum tuple Counter deque prod fsum")
"""Each has finished with its first argument when it returns, and keeps only the items."""
CHANGING_FUNCTIONS = _names(
    "heapify heappop heappush heappushpop heapreplace insort insort_left insort_right"
)
"""Each changes its first argument, and nothing else."""
NAMED_ONLY = INSTRUCTIONS | FAILING | LAZY | CHANGING_FUNCTIONS | {"super", "type"}
"""The proof has to see each call of these, so they may not be passed around."""
DECLARED = {
    "builtins": _names(
        """
        abs all any ascii bin bool bytearray bytes callable chr complex dict divmod enumerate filter float format
        frozenset hex int isinstance issubclass iter len list map max min next object oct ord pow range repr reversed
        round set slice sorted str sum super tuple type zip
        """
    ),
    "itertools": LAZY,
    "collections": _names("Counter OrderedDict defaultdict deque"),
    "heapq": CHANGING_FUNCTIONS | _names("nlargest nsmallest"),
    "bisect": CHANGING_FUNCTIONS | _names("bisect_left bisect_right"),
    "copy": _names("copy deepcopy"),
    "dataclasses": _names("replace"),
    "functools": _names("cmp_to_key partial reduce"),
    "operator": _names(
        "abs add and_ contains eq floordiv ge getitem gt itemgetter le lshift lt mod mul ne neg not_ or_ pow rshift "
        "sub truediv xor"
    ),
    "re": _names("compile escape findall finditer fullmatch match search split sub"),
    "statistics": _names("fmean mean median"),
    "fractions": _names("Fraction"),
    "decimal": _names("Decimal"),
    "datetime": _names("date datetime time timedelta timezone"),
}
"""By module, what has no effect, and gives the same for the same arguments. So does all of `math`."""

SET_METHODS = _names(
    "add clear difference_update discard intersection_update pop remove symmetric_difference_update update"
)
CHANGING_METHODS = SET_METHODS | _names(
    """
    append appendleft extend extendleft insert move_to_end popitem popleft resize reverse rotate setdefault sort
    subtract add_note
    """
)
LAZY_METHODS = _names("elements finditer from_iterable scanner")
VIEW_METHODS = _names("items keys values")
CONSUMING_METHODS = _names(
    "difference extend intersection isdisjoint issubset issuperset join symmetric_difference union update"
)
CLOCK_METHODS = _names("now today utcnow")
ARRAY_FIELDS = _names("T ndim shape size")
ARRAY_READERS = _names("all any argmax argmin copy item max min prod sum tobytes tolist")
"""All that a program may ask of a NumPy array, as long as it gives no `out`."""

CONTAINERS = frozenset({list, dict, set, deque, bytearray, Counter, OrderedDict, defaultdict})


def name_in_library(value: Any) -> str | None:
    """Return the name by which the tables above know a function or class, if they do."""
    if value is instructions.fail:
        return "fail"
    name, module = getattr(value, "__name__", None), getattr(value, "__module__", None)
    if not (isinstance(name, str) and isinstance(module, str)):
        return None
    if getattr(sys.modules.get(module), name, None) is not value:
        return None
    if module == instructions.__name__:
        return name if name in INSTRUCTIONS | FAILING else None
    is_error = module == "builtins" and isinstance(value, type) and issubclass(value, Exception)
    return name if is_error or module == "math" or name in DECLARED.get(module.lstrip("_"), ()) else None


def only_reads(method: Any) -> bool:
    """Tell a method of a built-in class that changes nothing and gives no iterator."""
    name = method.__name__
    return not (name in CHANGING_METHODS | LAZY_METHODS or name.startswith(("__", "format")))

"""The arguments of `@exhaustive`, and what a test reports when it is done."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from nondet.base.errors import misuse
from nondet.base.formatting import show
from nondet.base.numbers import optional_whole, whole
from nondet.base.plain import is_plain


@dataclass(frozen=True)
class Options:
    """What the decorator was given."""

    nodes: int | None = None
    depth: int | None = None
    seconds: float | None = None
    quiet: bool = False
    path: str | Sequence[int] | None = None
    faults: int | None = None
    samples: int | None = None
    seed: object = 0
    fresh: bool = True
    delays: int = 1
    preemptions: int | None = None
    watch: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.quiet:
            raise misuse("a test that reaches a limit has not checked every branch, so it cannot be quiet")
        optional_whole("faults", self.faults)
        whole("delays", self.delays)
        optional_whole("preemptions", self.preemptions)
        optional_whole("samples", self.samples, least=1)
        if self.seed is None or not is_plain(self.seed):
            raise misuse(f"a seed is a number, a string or another plain value, not {show(self.seed)}")

    def caveats(self) -> list[str]:
        """Return the ways in which a pass says less than "every branch passes"."""
        found = []
        if self.path:
            found.append(
                f"only below the path {show(self.path if isinstance(self.path, str) else tuple(self.path))}"
            )
        if self.faults is not None:
            found.append(f"bounded, with faults={self.faults}")
        if self.samples is not None:
            found.append(f"sampled, with samples={self.samples} and seed={show(self.seed)}")
        return found


@dataclass
class Summary:
    """What one test has done."""

    branches: int = 0
    caveats: list[str] = field(default_factory=list)

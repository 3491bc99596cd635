"""Search a puzzle's instances, as the flags ask."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from nondet import LimitReached, Search, Stats, nondet
from puzzles.command import draw as drawing
from puzzles.command.flags import add_search_flags
from puzzles.command.inputs import Input
from puzzles.command.report import BAD_INPUT, LIMITED, UNSOLVED, Report
from puzzles.readers.text import BadInput, Instance


@dataclass
class Result:
    count: int = 0
    complete: bool = True
    solutions: list[Any] = field(default_factory=list)  # those that are not shown yet
    stats: Stats = field(default_factory=lambda: Stats(0, 0, 0, 0, 0, 0.0))
    limit: str | None = None  # what cut the search short


@dataclass(frozen=True)
class Puzzle:
    program: Callable[..., Search[Any]]
    summary: str
    example: str
    input: Input = field(default_factory=Input)
    draw: Callable[..., RenderableType] = drawing.line
    encode: Callable[[Any], object] | None = None
    strategy: str = "dfs"
    engine: str = "replay"
    just_one: bool = False  # whether the program takes `just_one`, to prune when one solution will do
    summed: bool = False  # whether the solutions are numbers that people add up

    @property
    def name(self) -> str:
        return self.program.__name__

    def configure(self, parser: ArgumentParser) -> None:
        self.input.configure(parser)
        add_search_flags(parser)

    def run(self, options: Namespace, report: Report) -> None:
        numbers = []
        for instance in self.input.instances(options):
            if isinstance(instance, BadInput):
                report.complain(instance, BAD_INPUT)
                continue
            report.heading(f"{self.name}: {instance.name}")

            def show(solution: Any, instance: Instance = instance) -> None:
                drawn = self.draw(solution, *instance.args)
                report.say(drawn)
                if _wanted(options) != 1 and (not isinstance(drawn, Text) or "\n" in drawn.plain):
                    report.say("")
                if self.summed:
                    numbers.append(solution)

            result = self.solve(instance, options, None if options.json else show)
            self.conclude(instance, result, options, report)
        if len(numbers) > 1:
            report.heading(f"sum {sum(numbers)}")

    def solve(
        self, instance: Instance, options: Namespace, show: Callable[[Any], None] | None = None
    ) -> Result:
        """Search one instance. Solutions go to `show` as they come, or else into the result."""
        result, wanted = Result(), _wanted(options)
        if instance.impossible:
            return result
        program = nondet(self.program, compiled=(options.engine or self.engine) == "compiled")
        just_one = self.just_one and wanted == 1
        search = program(*instance.args, **({"just_one": True} if just_one else {}))
        in_order = instance.costed and (just_one or not options.count)
        strategy = options.strategy or ("best-first" if in_order else self.strategy)
        search = getattr(search, strategy.replace("-", "_"))().limit(seconds=options.timeout)
        # Other strategies find the cheapest at some point, so they have to see the pruned search out.
        cheapest = just_one and instance.costed and strategy != "best-first"
        with (search.detailed() if cheapest else search).run() as run:
            solutions = _cheapest(run) if cheapest else islice(run, wanted)
            try:
                for solution in solutions:
                    result.count += 1
                    if not options.count:
                        (show or result.solutions.append)(solution)
            except LimitReached as limit:
                timed_out = options.timeout is not None and run.stats.seconds >= options.timeout
                result.limit = f"no more time after {options.timeout:g} s" if timed_out else limit.args[0]
        result.complete, result.stats = run.complete and not (just_one and result.count), run.stats
        return result

    def conclude(self, instance: Instance, result: Result, options: Namespace, report: Report) -> None:
        report.json(
            {
                "puzzle": self.name,
                "instance": instance.name,
                "count": result.count,
                "complete": result.complete,
                "solutions": list(map(self.encode, result.solutions)) if self.encode else result.solutions,
                "stats": asdict(result.stats),
            }
        )
        tally = f"{result.count} solution{'s' * (result.count != 1)}"
        if result.limit:
            report.complain(f"{instance.name}: stopped with {tally}: {result.limit}", LIMITED)
        elif instance.impossible:
            report.complain(f"{instance.name}: no solution: {instance.impossible}", UNSOLVED)
        elif not result.count:
            report.worsen(UNSOLVED)
        if options.count or options.all:
            report.say(tally if result.complete else f"at least {tally}")
        elif result.complete and not result.count:
            report.say("no solution")
        if options.stats:
            stats = result.stats
            report.say(
                f"{stats.nodes:,} nodes, {stats.failures:,} failures, depth {stats.depth:,}, "
                f"{stats.replayed:,} choices replayed, {stats.seconds:.3f} seconds"
            )


def _wanted(options: Namespace) -> int | None:
    limit: int | None = options.limit
    return limit or (None if options.all or options.count else 1)


def _cheapest(run: Any) -> Any:
    yield from (solution.value for solution in sorted(run, key=lambda solution: solution.cost)[:1])

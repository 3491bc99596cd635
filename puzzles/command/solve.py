"""A kind of puzzle: go through its instances, and report on each."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any, Self

from more_itertools import chunked, consume, spy
from rich.console import RenderableType
from rich.text import Text

from nondet import Nondet, Search, UsageError, choice, nondet
from puzzles.command import draw as drawing
from puzzles.command.flags import Position, add_search_flags
from puzzles.command.inputs import Input
from puzzles.command.report import BAD_INPUT, LIMITED, PROGRESS_DELAY, SOLVED, UNSOLVED, Report
from puzzles.command.searching import MAX_TREE, Plan, Result, carry_out, ordered, wanted, without_search
from puzzles.readers.text import BadInput, Found, Instance

SPREAD_AT_ONCE = 2000  # instances


@dataclass(frozen=True)
class Puzzle:
    """A kind of puzzle: its program, and how the command reads, searches and shows it."""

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

    def run(self, options: Namespace, report: Report, client: object = None) -> None:
        workers = partial(Search.parallel, workers=options.workers, executor=client)
        in_parallel, start = bool(options.workers or client), options.after or Position()
        first, instances = spy(self.instances_from(start, options), 2 if in_parallel else 0)
        many = len(first) > 1 and options.tree is None
        numbers: list[Any] = []
        pairs = self.spread(instances, options, report, workers) if many else zip(instances, repeat(None))
        with _Progress(start.instance, report) as progress:
            for instance, result in pairs:
                if isinstance(instance, BadInput):
                    report.complain(instance, BAD_INPUT)
                else:
                    report.heading(f"{self.name}: {instance.name}")
                    for remark in instance.remarks:
                        report.complain(remark, SOLVED)
                    show = partial(self.show, instance, options, report, numbers)
                    if result is None:
                        result = self.solve_here(
                            instance, options, report, show, workers if in_parallel else None
                        )
                    elif not options.json:
                        consume(map(show, result.solutions))
                    self.conclude(instance, progress.position(result), result, options, report)
                progress.advance(instance, result)
        if len(numbers) > 1:
            report.heading(f"sum {sum(numbers)}")

    def instances_from(self, start: Position, options: Namespace) -> Found:
        found = self.input.instances(options)
        for skipped in islice(found, start.instance - 1):
            if isinstance(skipped, Instance) and skipped.is_unread:
                raise UsageError(f"--after needs a --timeout that is long enough to read {skipped.name}")
        if options.after is not None:
            if not isinstance(first := next(found, None), Instance):
                raise UsageError(
                    f"--after is about instance {start.instance}, but the input has no such instance"
                )
            yield replace(first, position=start.within)
        yield from found

    def plan(self, instance: Instance, options: Namespace) -> Plan:
        program = nondet(self.program, compiled=(options.engine or self.engine) == "compiled")
        pruned = self.just_one and wanted(options) == 1
        search = program(*instance.args, **({"just_one": True} if pruned else {}))
        by_cost = instance.costed and (pruned or not options.count)
        strategy = options.strategy or ("best-first" if by_cost else self.strategy)
        search = ordered(search, strategy, options, pruned)
        probe = program(*instance.args, just_one=True).best_first() if self.just_one and not pruned else None
        try:
            return Plan(search.after(instance.position), strategy, pruned, probe, instance.seconds)
        except UsageError:
            raise UsageError(
                f"--after needs a position whole and unchanged, unlike {options.after}"
            ) from None

    def solve_here(
        self,
        instance: Instance,
        options: Namespace,
        report: Report,
        show: Callable[[Any], None],
        workers: Callable[[Search[Any]], Search[Any]] | None,
    ) -> Result:
        if (known := without_search(instance, options)) is not None:
            return known
        plan = self.plan(instance, options)
        search = plan.search.progress(PROGRESS_DELAY) if report.is_watched else plan.search
        if workers and plan.can_be_split:
            search = workers(search)
        elif workers and options.strategy and not plan.is_depth_first:
            raise UsageError(
                f"workers can split one search only under dfs or shuffled, not {options.strategy}"
            )
        elif workers:
            report.complain(
                f"{instance.name}: this {self.name} search cannot be split, so it runs here", SOLVED
            )
        result = carry_out(replace(plan, search=search), options, None if options.json else show)
        if options.tree is not None and not result.is_interrupted:
            _save_tree(plan.search, result, options, report)
        return result

    def spread(
        self, found: Found, options: Namespace, report: Report, workers: Callable[[Search[Any]], Search[Any]]
    ) -> Iterator[tuple[Instance | BadInput, Result | None]]:
        """Solve many instances at a time. Which one to solve is just another choice."""
        for batch in chunked(found, SPREAD_AT_ONCE):
            instances = [instance for instance in batch if isinstance(instance, Instance)]

            @nondet
            def any_instance(instances: list[Instance] = instances) -> Nondet[Result]:
                instance = instances[(yield choice(range(len(instances))))]
                return without_search(instance, options) or carry_out(self.plan(instance, options), options)

            search = workers(any_instance())
            with (search.progress(PROGRESS_DELAY) if report.is_watched else search).run() as results:
                yield from ((each, next(results) if isinstance(each, Instance) else None) for each in batch)

    def show(
        self, instance: Instance, options: Namespace, report: Report, numbers: list[Any], solution: Any
    ) -> None:
        report.say(drawn := self.draw(solution, *instance.args))
        if wanted(options) != 1 and (not isinstance(drawn, Text) or "\n" in drawn.plain):
            report.say("")
        if self.summed:
            numbers.append(solution)

    def conclude(
        self,
        instance: Instance,
        position: Position | None,
        result: Result,
        options: Namespace,
        report: Report,
    ) -> None:
        report.json(
            {
                "puzzle": self.name,
                "instance": instance.name,
                "count": result.count,
                "complete": result.complete,
                "solutions": list(map(self.encode, result.solutions)) if self.encode else result.solutions,
                "stats": asdict(result.stats),
                "position": position and position.numbers(),
            }
        )
        tally = f"{result.count} solution{'s' * (result.count != 1)}"
        if result.limit:
            report.complain(f"{instance.name}: stopped with {tally}: {result.limit}", LIMITED)
            if position is not None:
                report.complain(f"{instance.name}: to get the rest, add --after {position}", LIMITED)
        elif instance.impossible:
            report.complain(f"{instance.name}: no solution: {instance.impossible}", UNSOLVED)
        elif not result.count and not instance.position:
            report.worsen(UNSOLVED)
        if options.count or options.all:
            report.say(tally if result.complete else f"at least {tally}")
        elif result.complete and not result.count:
            report.say("no further solution" if instance.position else "no solution")
        if options.stats:
            stats = result.stats
            report.say(
                f"{stats.nodes:,} nodes, {stats.failures:,} failures, depth {stats.depth:,}, "
                f"{stats.replayed:,} choices replayed, {stats.seconds:.3f} seconds"
            )


class _Progress:
    """Numbers the instances. After a Ctrl-C that no search's position covers, it says which one comes next."""

    def __init__(self, first: int, report: Report) -> None:
        self.number, self._first, self._report = first, first, report
        self._has_told = False
        self._has_lost_count = False  # Nobody knows how many instances an unread file has.

    def __enter__(self) -> Self:
        return self

    def position(self, result: Result) -> Position | None:
        return (
            None
            if result.position is None or self._has_lost_count
            else Position(self.number, result.position)
        )

    def advance(self, instance: Instance | BadInput, result: Result | None) -> None:
        self._has_lost_count |= isinstance(instance, Instance) and instance.is_unread
        if result is not None and result.is_interrupted:
            self._has_told = result.position is not None
            raise KeyboardInterrupt
        self.number += 1

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if (
            kind is KeyboardInterrupt
            and self.number > self._first
            and not (self._has_told or self._has_lost_count)
        ):
            self._report.complain(f"to go on with the next instance, add --after {self.number}", LIMITED)


def _save_tree(search: Search[Any], result: Result, options: Namespace, report: Report) -> None:
    """Search as far again, this time watching. Trees after the first get a number in their name."""
    tree = search.tree(min(result.stats.nodes, MAX_TREE))
    if options.tree == "-":
        print(tree, file=sys.stderr if options.json else sys.stdout)
        return
    report.trees += 1
    path = Path(options.tree)
    try:
        tree.save(path if report.trees == 1 else path.with_stem(f"{path.stem}-{report.trees}"))
    except (OSError, ValueError) as error:
        report.complain(
            f"{options.tree}: cannot save the tree: {getattr(error, 'strerror', error)}", BAD_INPUT
        )

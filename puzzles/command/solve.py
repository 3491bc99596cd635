"""Go through the instances of one kind of puzzle, and report on each."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import asdict, replace
from functools import partial
from itertools import islice, repeat
from pathlib import Path
from typing import Any

from more_itertools import chunked, consume, spy
from rich.text import Text

from nondet import Nondet, Search, UsageError, choice, nondet
from puzzles.command.flags import wanted
from puzzles.command.kinds import Puzzle
from puzzles.command.report import BAD_INPUT, LIMITED, PROGRESS_DELAY, UNSOLVED, Report
from puzzles.command.searching import DEPTH_FIRST, Plan, Result, without_search
from puzzles.readers.text import BadInput, Found, Instance

SPREAD_AT_ONCE = 2000  # instances
MAX_TREE = 10_000


class Solver:
    """One run of the command on one kind of puzzle."""

    def __init__(self, puzzle: Puzzle, options: Namespace, report: Report, client: object) -> None:
        self.puzzle, self.options, self.report = puzzle, options, report
        self.parallel = partial(Search.parallel, workers=options.workers, executor=client)
        self.has_workers = bool(options.workers or client)
        self.number: int = (options.after or [1])[0]  # of the instance in hand
        self.can_go_on = True  # whether `--after` with that number is good advice
        self.summands: list[Any] = []

    def run(self) -> None:
        start, (first, found) = self.number, spy(self._instances(), 2 if self.has_workers else 0)
        are_many = len(first) > 1 and self.options.tree is None
        try:
            for instance, result in self._spread(found) if are_many else zip(found, repeat(None)):
                if isinstance(instance, BadInput):
                    self.report.complain(instance, BAD_INPUT)
                else:
                    self._solve(instance, result)
                self.number += 1
        except KeyboardInterrupt:
            if self.can_go_on and self.number > start:
                self.report.complain(f"to go on with the next instance, add --after {self.number}", LIMITED)
            raise
        if len(self.summands) > 1:
            self.report.heading(f"sum {sum(self.summands)}")

    def _instances(self) -> Found:
        found = iter(self.puzzle.input.instances(self.options))
        for skipped in islice(found, self.number - 1):
            if isinstance(skipped, Instance) and skipped.is_unread:
                raise UsageError(f"--after needs a --timeout that is long enough to read {skipped.name}")
        if self.options.after is not None:
            if not isinstance(first := next(found, None), Instance):
                raise UsageError(f"--after is about instance {self.number}, but there is no such instance")
            yield replace(first, position=tuple(self.options.after[1:]))
        yield from found

    def _watched(self, search: Search[Any]) -> Search[Any]:
        return search.progress(PROGRESS_DELAY) if self.report.is_watched else search

    def _spread(self, found: Found) -> Iterator[tuple[Instance | BadInput, Result | None]]:
        """Solve many instances at a time. Which one to solve is just another choice."""
        puzzle, options = self.puzzle, self.options  # The report must not travel to the workers.
        for batch in chunked(found, SPREAD_AT_ONCE):
            instances = [instance for instance in batch if isinstance(instance, Instance)]

            @nondet
            def any_instance(instances: list[Instance] = instances) -> Nondet[Result]:
                instance = instances[(yield choice(range(len(instances))))]
                return without_search(instance, options) or Plan(puzzle, instance, options).carry_out()

            with self._watched(self.parallel(any_instance())).run() as results:
                yield from ((each, next(results) if isinstance(each, Instance) else None) for each in batch)

    def _solve(self, instance: Instance, result: Result | None) -> None:
        """Report on an instance. Search it here, unless a worker has given its result."""
        self.report.heading(f"{self.puzzle.name}: {instance.name}")
        consume(map(self.report.complain, instance.remarks))
        result = result or without_search(instance, self.options) or self._search(instance)
        if not self.options.json:
            consume(map(partial(self._show, instance), result.solutions))
        position = [self.number, *result.position] if self.can_go_on and result.position is not None else None
        self._conclude(instance, result, position)
        # Nobody knows how many instances an unread file has, and a position is better advice than a number.
        if instance.is_unread or (result.is_interrupted and position):
            self.can_go_on = False
        if result.is_interrupted:
            raise KeyboardInterrupt

    def _search(self, instance: Instance) -> Result:
        options, plan = self.options, Plan(self.puzzle, instance, self.options)
        plain, plan.search = plan.search, self._watched(plan.search)
        if self.has_workers and plan.strategy in DEPTH_FIRST and not plan.pruned:
            plan.search = self.parallel(plan.search)
        elif self.has_workers and options.strategy not in (None, *DEPTH_FIRST):
            raise UsageError(f"workers can split one search only under dfs or shuffled, not {plan.strategy}")
        elif self.has_workers:
            self.report.complain(f"{instance.name}: this search cannot be split, so it runs here")
        result = plan.carry_out(None if options.json else partial(self._show, instance))
        if options.tree is not None and not result.is_interrupted:
            self._save_tree(plain, min(result.stats.nodes, MAX_TREE))
        return result

    def _show(self, instance: Instance, solution: Any) -> None:
        self.report.say(drawn := self.puzzle.draw(solution, *instance.args))
        if wanted(self.options) != 1 and (not isinstance(drawn, Text) or "\n" in drawn.plain):
            self.report.say("")
        if self.puzzle.summed:
            self.summands.append(solution)

    def _conclude(self, instance: Instance, result: Result, position: list[int] | None) -> None:
        options, report, name, stats = self.options, self.report, instance.name, result.stats
        report.json(
            puzzle=self.puzzle.name,
            instance=name,
            count=result.count,
            complete=result.complete,
            solutions=list(map(self.puzzle.encode, result.solutions)),
            stats=asdict(stats),
            position=position,
        )
        tally = f"{result.count} solution{'s' * (result.count != 1)}"
        if result.limit:
            report.complain(f"{name}: stopped with {tally}: {result.limit}", LIMITED)
            if position:
                report.complain(f"{name}: to get the rest, add --after {','.join(map(str, position))}")
        elif result.may_not_be_cheapest:
            report.complain(f"{name}: the beam has left out routes, and one of them may be cheaper")
        elif instance.impossible:
            report.complain(f"{name}: no solution: {instance.impossible}", UNSOLVED)
        elif not result.count and not instance.position:
            report.worsen(UNSOLVED)
        if options.count or options.all:
            report.say(tally if result.complete else f"at least {tally}")
        elif result.complete and not result.count:
            report.say("no further solution" if instance.position else "no solution")
        if options.stats:
            report.say(
                f"{stats.nodes:,} nodes, {stats.failures:,} failures, depth {stats.depth:,}, "
                f"{stats.replayed:,} choices replayed, {stats.seconds:.3f} seconds"
            )

    def _save_tree(self, search: Search[Any], nodes: int) -> None:
        """Search as far again, this time watching. Trees after the first get a number in their name."""
        tree, name = search.tree(nodes), self.options.tree
        if name == "-":
            return print(tree, file=sys.stderr if self.options.json else sys.stdout)
        self.report.trees += 1
        path, number = Path(name), self.report.trees
        try:
            tree.save(path if number == 1 else path.with_stem(f"{path.stem}-{number}"))
        except (OSError, ValueError) as error:
            self.report.complain(
                f"{name}: cannot save the tree: {getattr(error, 'strerror', error)}", BAD_INPUT
            )

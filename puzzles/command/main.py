"""Read the command line, and run one kind or all of them."""

import difflib
import io
import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

from nondet import NondetError
from puzzles.command.checks import Check
from puzzles.command.cluster import connected
from puzzles.command.flags import add_search_flags
from puzzles.command.kinds import KINDS
from puzzles.command.report import BAD_INPUT, Report
from puzzles.command.solve import Puzzle

COMMAND = "python -m puzzles"
STATUS = (
    "exit status: 0 all solved, 1 no solution or a failed check, 2 bad input or usage, 3 a limit was reached"
)


def _general_parser() -> ArgumentParser:
    rows = [
        f"  {kind.name:13} {kind.summary}\n  {'':15} {COMMAND} {kind.name} {kind.example}" for kind in KINDS
    ]
    parser = ArgumentParser(
        COMMAND,
        usage=f"{COMMAND} [NAME [FILE ...]] [options]",
        description="Solve one kind of puzzle, or with no NAME every built-in one.\n\nkinds:\n"
        + "\n".join(rows),
        epilog=f"{COMMAND} NAME --help shows a kind's own arguments.\n{STATUS}",
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add_search_flags(parser)
    return parser


def _parser(kind: Puzzle | Check) -> ArgumentParser:
    parser = ArgumentParser(
        f"{COMMAND} {kind.name}",
        description=f"{kind.name}: {kind.summary}",
        epilog=f"example: {COMMAND} {kind.name} {kind.example}",
        allow_abbrev=False,
    )
    kind.configure(parser)
    return parser


def _parse(arguments: list[str]) -> list[tuple[Puzzle | Check, Namespace]]:
    kinds = {kind.name: kind for kind in KINDS}
    if not arguments or arguments[0] not in kinds:
        general = _general_parser()
        shared, rest = general.parse_known_args(arguments)
        if not rest and shared.after is not None:
            general.error("--after needs the NAME of the puzzle that has stopped")
        if not rest:
            return [(kind, Namespace(**vars(_parser(kind).parse_args([])) | vars(shared))) for kind in KINDS]
        if rest[0] not in kinds:
            near = difflib.get_close_matches(rest[0], kinds, 1)
            hint = f"Did you mean {near[0]}?" if near else f"The kinds are {', '.join(kinds)}."
            general.error(f"there is no puzzle or option {rest[0]!r}. {hint}")
        at = arguments.index(rest[0])
        arguments = [rest[0], *arguments[:at], *arguments[at + 1 :]]
    kind, parser = kinds[arguments[0]], _parser(kinds[arguments[0]])
    parse = parser.parse_args if "--" in arguments else parser.parse_intermixed_args
    return [(kind, parse(arguments[1:]))]


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    jobs = _parse(arguments)
    report = Report(jobs[0][1].json)
    try:
        with connected(getattr(jobs[0][1], "scheduler", None)) as client:
            for kind, options in jobs:
                kind.run(options, report, client)
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (NondetError, OSError) as error:
        report.complain(f"{COMMAND}: {error.args[0] if isinstance(error, NondetError) else error}", BAD_INPUT)
    return report.status

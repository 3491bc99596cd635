"""Read the command line, and run one kind or all of them."""

import difflib
import io
import os
import sys
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from contextlib import nullcontext
from copy import copy
from typing import Any

from nondet import NondetError
from puzzles.command.checks import run_check
from puzzles.command.cluster import connect
from puzzles.command.flags import COMMON, SEARCH, Flags
from puzzles.command.kinds import KINDS, Check, Puzzle
from puzzles.command.report import BAD_INPUT, Report
from puzzles.command.solve import Solver

COMMAND = "python -m puzzles"
STATUS = (
    "exit status: 0 all solved, 1 no solution or a failed check, 2 bad input or usage, 3 a limit was reached"
)
_BUG = {"--bug": {"action": "store_true", "help": "check the model with its known mistake"}}


def _parser(flags: Flags, **texts: Any) -> ArgumentParser:
    parser = ArgumentParser(formatter_class=RawDescriptionHelpFormatter, allow_abbrev=False, **texts)
    for flag, settings in flags.items():
        parser.add_argument(flag, **settings)
    return parser


def _general_parser() -> ArgumentParser:
    rows = "".join(f"\n  {k.name:13} {k.summary}\n  {'':15} {COMMAND} {k.name} {k.example}" for k in KINDS)
    return _parser(
        SEARCH,
        prog=COMMAND,
        usage=f"{COMMAND} [NAME [FILE ...]] [options]",
        description=f"Solve one kind of puzzle, or with no NAME every built-in one.\n\nkinds:{rows}",
        epilog=f"{COMMAND} NAME --help shows a kind's own arguments.\n{STATUS}",
    )


def _parser_for(kind: Puzzle | Check) -> ArgumentParser:
    shared = SEARCH if isinstance(kind, Puzzle) else {**_BUG, **COMMON} if kind.has_bug else COMMON
    flags, name = {**kind.input.flags, **shared}, f"{COMMAND} {kind.name}"
    return _parser(flags, prog=name, description=kind.summary, epilog=f"example: {name} {kind.example}")


def _parse(arguments: list[str]) -> list[tuple[Puzzle | Check, Namespace]]:
    kinds = {kind.name: kind for kind in KINDS}
    if not arguments or arguments[0] not in kinds:
        general = _general_parser()
        shared, rest = general.parse_known_args(arguments)
        if not rest and shared.after is not None:
            general.error("--after needs the NAME of the puzzle that has stopped")
        if not rest:
            return [(kind, _parser_for(kind).parse_args([], copy(shared))) for kind in KINDS]
        if rest[0] not in kinds:
            near = difflib.get_close_matches(rest[0], kinds, 1)
            hint = f"Did you mean {near[0]}?" if near else f"The kinds are {', '.join(kinds)}."
            general.error(f"there is no puzzle or option {rest[0]!r}. {hint}")
        at = arguments.index(rest[0])
        arguments = [rest[0], *arguments[:at], *arguments[at + 1 :]]
    kind, parser = kinds[arguments[0]], _parser_for(kinds[arguments[0]])
    parse = parser.parse_args if "--" in arguments else parser.parse_intermixed_args
    return [(kind, parse(arguments[1:]))]


def main(arguments: list[str]) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    jobs = _parse(arguments)
    report, address = Report(jobs[0][1].json), getattr(jobs[0][1], "scheduler", None)
    try:
        with nullcontext() if address is None else connect(address) as client:
            for kind, options in jobs:
                if isinstance(kind, Check):
                    run_check(kind, options, report)
                else:
                    Solver(kind, options, report, client).run()
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (NondetError, OSError) as error:
        report.complain(f"{COMMAND}: {error.args[0] if isinstance(error, NondetError) else error}", BAD_INPUT)
    return report.status

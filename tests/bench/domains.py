"""Propagation on the real files, beside OR-Tools CP-SAT and a dict-of-candidates sudoku solver."""

import re

from ortools.sat.python import cp_model

from puzzles.battleships import battleships, placements
from puzzles.kenken import fillings, kenken
from puzzles.readers import battleships as boards
from puzzles.readers import kenken as cages
from puzzles.readers import sudoku as grids
from puzzles.readers.text import read_lines, split_lines
from puzzles.sudoku import sudoku, units
from tests.bench import header, race, row
from tests.conftest import DATA


def count_with_cp_sat(board):
    """One Boolean for each placement; ships that do not touch share no corner point."""
    model, height, width = cp_model.CpModel(), len(board.rows), len(board.columns)
    used = {ship: model.new_bool_var("") for ship in placements(height, width, frozenset(board.fleet))}
    corners, lines, covering = {}, {}, {}
    for ship, flag in used.items():
        for point in {(r + y, c + x) for r, c in ship.cells for y in (0, 1) for x in (0, 1)}:
            corners.setdefault(point, []).append(flag)
        for r, c in ship.cells:
            covering.setdefault((r, c), []).append(ship)
            for line in (r, height + c):
                lines.setdefault(line, []).append(flag)
    for flags in corners.values():
        model.add_at_most_one(flags)
    for line, tally in enumerate(board.rows + board.columns):
        model.add(sum(lines[line]) == tally)
    for length in set(board.fleet):
        model.add(
            sum(flag for ship, flag in used.items() if ship.length == length) == board.fleet.count(length)
        )
    for cell, hint in board.hints:
        model.add(
            sum(used[ship] for ship in covering[cell] if hint in (".", ship.part(cell))) == (hint != ".")
        )

    class Counter(cp_model.CpSolverSolutionCallback):
        count = 0

        def on_solution_callback(self):
            self.count += 1

    solver = cp_model.CpSolver()
    solver.parameters.num_workers, solver.parameters.enumerate_all_solutions = 1, True
    solver.solve(model, counter := Counter())
    return counter.count


UNITS = [[9 * r + c for r, c in unit] for unit in units(9, 3).values()]
UNITS_OF = [[unit for unit in UNITS if cell in unit] for cell in range(81)]
PEERS = [{other for unit in UNITS_OF[cell] for other in unit} - {cell} for cell in range(81)]


def strike(candidates, cell, digit):
    """Remove a candidate, and follow naked and hidden singles, as in Peter Norvig's method."""
    if digit not in candidates[cell]:
        return True
    left = candidates[cell] = candidates[cell].replace(digit, "")
    if not left or (len(left) == 1 and not all(strike(candidates, peer, left) for peer in PEERS[cell])):
        return False
    for unit in UNITS_OF[cell]:
        places = [other for other in unit if digit in candidates[other]]
        if not places or (len(places) == 1 and not place(candidates, places[0], digit)):
            return False
    return True


def place(candidates, cell, digit):
    return all(strike(candidates, cell, other) for other in candidates[cell] if other != digit)


def fewest_first(candidates):
    _, cell = min(
        ((len(left), cell) for cell, left in candidates.items() if len(left) > 1), default=(0, None)
    )
    if cell is None:
        return [[int(candidates[9 * r + c]) for c in range(9)] for r in range(9)]
    for digit in candidates[cell]:
        if place(trial := dict(candidates), cell, digit) and (found := fewest_first(trial)):
            return found


def by_candidates(givens):
    candidates = dict.fromkeys(range(81), "123456789")
    for cell in range(81):
        if digit := givens[cell // 9][cell % 9]:
            place(candidates, cell, str(digit))
    return fewest_first(candidates)


def load(reader, name):
    return [instance.args for instance in reader.read(read_lines(str(DATA / name)))]


def alone(task, action):
    row(task, race({"nondet": action}).seconds("nondet"), "", "")


def beside(task, ours, peer, theirs):
    times = race({"nondet": ours, "peer": theirs}, rounds=5)
    row(task, times.seconds("nondet"), f"{peer}: {times.seconds('peer')}", times.ratio("nondet", "peer", 2))


def solve_afresh(puzzles):
    fillings.cache_clear()
    return [kenken(*puzzle).first() for puzzle in puzzles]


def main():
    header("Task", "nondet", "Peer", "nondet / peer")
    [gent] = next(boards.read(split_lines("", boards.EXAMPLE))).args
    alone("Gent's Battleships board, proved unique", battleships(gent).one)
    if not DATA.is_dir():
        return print("\nThe other rows need the public data files.")
    csplib = [board for (board,) in load(boards, "battleships/csplib-first200.txt")]
    beside(
        "200 CSPLib boards, proved unique",
        lambda: [battleships(board).count() for board in csplib],
        "CP-SAT, one worker, a Boolean for each placement",
        lambda: list(map(count_with_cp_sat, csplib)),
    )
    top95 = load(grids, "sudoku/sudoku-top95.txt")
    beside(
        "top95 sudoku",
        lambda: [sudoku(*grid).first() for grid in top95],
        "a dict of candidates, by Norvig's method",
        lambda: [by_candidates(grid) for grid, _ in top95],
    )
    extreme = load(cages, "kenken/keen-9dx.txt")
    alone(f"{len(extreme)} extreme 9×9 KenKens", lambda: solve_afresh(extreme))
    large = [load(boards, f"battleships/solbat/sb_12_12_5_{n}.dzn")[0] for n in range(5)]
    alone("Five 12×12 boards, a solution each", lambda: [battleships(*board).first() for board in large])


def published_counts():
    """`python -m tests.bench.domains` checks every count of up to 1,000 without hints. It takes minutes."""
    counts = map(int, re.findall(r"Solutions: (\d+)", (DATA / "battleships/csplib-first200.txt").read_text()))
    cases = [
        (b, n)
        for (b,), n in zip(load(boards, "battleships/csplib-first200.txt"), counts, strict=True)
        if n <= 1000
    ]
    wrong = [n for board, n in cases if battleships(board._replace(hints=())).count() != n]
    print(f"{len(cases) - len(wrong)} of {len(cases)} counts equal the published ones")
    return bool(wrong)


if __name__ == "__main__":
    raise SystemExit(published_counts())

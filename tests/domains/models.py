"""Models of real size, written as a user would, and readers of the files in ../shared/data."""

import re
from itertools import combinations, pairwise
from typing import NamedTuple

from nondet.domains import element, maximum

OFF = "-"


def read_jobs(path):
    """Return, for each job, its pairs of machine and length."""
    rows = [line.split() for line in path.read_text().splitlines() if line.strip() and line[0] != "#"]
    return [list(zip(map(int, row[::2]), map(int, row[1::2]), strict=True)) for row in rows[1:]]


def job_shop(model, jobs, horizon=10_000):
    starts = [[model.variable(range(horizon)) for _ in job] for job in jobs]
    machines = {}
    for job, times in zip(jobs, starts, strict=True):
        for (machine, length), start, then in zip(job, times, [*times[1:], None], strict=True):
            machines.setdefault(machine, []).append((start, length))
            if then is not None:
                model.add(start + length <= then)
    for tasks in machines.values():
        model.no_overlap(tasks)
    model.minimize(end := maximum(start + length for tasks in machines.values() for start, length in tasks))
    return starts, end


def golomb(model, size, longest=None):
    marks = [model.variable(range((longest or size * size) + 1)) for _ in range(size)]
    model.add(marks[0] == 0)
    for mark, following in pairwise(marks):
        model.add(mark < following)
    model.all_different(b - a for a, b in combinations(marks, 2))
    model.add(marks[1] - marks[0] < marks[-1] - marks[-2])
    model.minimize(marks[-1])
    return marks


def read_distances(path):
    """Read the lower triangle of a TSPLIB file."""
    numbers = iter(map(int, path.read_text().split("EDGE_WEIGHT_SECTION")[1].replace("EOF", "").split()))
    rows = []
    for first in numbers:
        rows.append([first, *[next(numbers) for _ in rows]])
    return [[rows[max(i, j)][min(i, j)] for j in range(len(rows))] for i in range(len(rows))]


def tour(model, distances):
    successors = [model.variable(range(len(distances))) for _ in distances]
    model.circuit(successors)
    model.minimize(sum(map(element, distances, successors)))
    return successors


class Person(NamedTuple):
    name: str
    most_shifts: dict
    most_minutes: int
    least_minutes: int
    longest_run: int
    shortest_run: int
    shortest_rest: int
    most_weekends: int


class Ward(NamedTuple):
    """One of Curtois and Qu's shift scheduling problems."""

    days: int
    minutes: dict
    cannot_follow: dict
    staff: list
    days_off: dict
    requests: list
    """The person, the day, the shift, the weight, and whether the shift is wanted."""
    cover: list
    """The day, the shift, the people needed, and the weights of one too few and of one too many."""


def read_ward(path):
    sections = {}
    for line in path.read_text().splitlines():
        if line.startswith("SECTION_"):
            rows = sections[line.strip().removeprefix("SECTION_")] = []
        elif line.strip() and line[0] != "#":
            rows.append([int(field) if field.isdigit() else field for field in line.strip().split(",")])
    staff = [
        Person(name, {each.split("=")[0]: int(each.split("=")[1]) for each in limits.split("|")}, *numbers)
        for name, limits, *numbers in sections["STAFF"]
    ]
    return Ward(
        sections["HORIZON"][0][0],
        {shift: minutes for shift, minutes, _ in sections["SHIFTS"]},
        {shift: list(filter(None, later.split("|"))) for shift, _, later in sections["SHIFTS"]},
        staff,
        {name: days for name, *days in sections["DAYS_OFF"]},
        [(*row, kind == "ON") for kind in ("ON", "OFF") for row in sections[f"SHIFT_{kind}_REQUESTS"]],
        sections["COVER"],
    )


def as_published(ward):
    """Our copy of Instance1 gives C at most 3 shifts, but at least 7 shifts' minutes. The optimum needs 14."""
    return ward._replace(staff=[person._replace(most_shifts={"D": 14}) for person in ward.staff])


def short_runs(days, shortest):
    """Give the day before, the days of, and the day after each run that is too short."""
    for length in range(1, shortest):
        for first in range(1, days - length):
            yield first - 1, range(first, first + length), first + length


def contract(model, ward, person, shifts):
    name, works = person.name, [shift != OFF for shift in shifts]
    for day in ward.days_off.get(name, []):
        model.add(~works[day], f"{name} is off on day {day}")
    for today, tomorrow in pairwise(shifts):
        for shift, later in ward.cannot_follow.items():
            for each in later:
                model.add((today == shift).implies(tomorrow != each))
    for shift, most in person.most_shifts.items():
        model.add(sum(each == shift for each in shifts) <= most, f"{name} works at most {most} of {shift}")
    minutes = sum(shift.attribute(lambda shift: ward.minutes.get(shift, 0)) for shift in shifts)
    model.add(minutes >= person.least_minutes, f"{name} works at least {person.least_minutes} minutes")
    model.add(minutes <= person.most_minutes, f"{name} works at most {person.most_minutes} minutes")
    for first in range(ward.days - person.longest_run):
        model.add(sum(works[first : first + person.longest_run + 1]) <= person.longest_run)
    for flags, shortest in ((works, person.shortest_run), ([~w for w in works], person.shortest_rest)):
        for before, run, after in short_runs(ward.days, shortest):
            model.add(flags[before] + sum(~flags[day] for day in run) + flags[after] >= 1)
    model.add(sum(works[day] | works[day + 1] for day in range(5, ward.days - 1, 7)) <= person.most_weekends)


def rota(model, ward, has_slack_variables=False):
    on = {
        person.name: [
            model.variable([OFF, *ward.minutes], f"{person.name}, day {d}") for d in range(ward.days)
        ]
        for person in ward.staff
    }
    for person in ward.staff:
        contract(model, ward, person, on[person.name])
    penalties = [
        weight * ((on[name][day] == shift) != wanted) for name, day, shift, weight, wanted in ward.requests
    ]
    for day, shift, needed, too_few, too_many in ward.cover:
        present = sum(shifts[day] == shift for shifts in on.values())
        if has_slack_variables:
            under, over = model.variable(range(needed + 1)), model.variable(range(len(on) + 1))
            model.add(present + under - over == needed)
        else:
            under, over = maximum([0, needed - present]), maximum([0, present - needed])
        penalties.append(too_few * under + too_many * over)
    model.minimize(sum(penalties))
    return on


def four_weeks(model, people=10, days=28):
    """Each day has 3 early shifts, 2 late and 1 night, and nobody's share is unfair or unhealthy."""
    on = [[model.variable("ELN-", f"person {p}, day {d}") for d in range(days)] for p in range(people)]
    for day in zip(*on, strict=True):
        for shift, needed in {"E": 3, "L": 2, "N": 1}.items():
            model.add(sum(each == shift for each in day) == needed)
    for shifts in on:
        works = [shift != OFF for shift in shifts]
        model.sum(works, at_least=15, at_most=18)
        model.add(sum(shift == "N" for shift in shifts) <= 5)
        for first in range(days - 5):
            model.add(sum(works[first : first + 6]) <= 5)
        for day in range(1, days - 1):
            model.add(works[day].implies(works[day - 1] | works[day + 1]))
        for today, tomorrow in pairwise(shifts):
            model.add((today == "N").implies((tomorrow == "N") | (tomorrow == OFF)))
            model.add((today == "L").implies(tomorrow != "E"))
    return on


def check_four_weeks(on):
    assert [sorted(day) for day in zip(*on, strict=True)] == [sorted("EEELLN----")] * 28
    for shifts in map("".join, on):
        assert 15 <= 28 - shifts.count(OFF) <= 18 and shifts.count("N") <= 5
        assert not re.search(r"[ELN]{6}|-[ELN]-|N[EL]|LE", shifts)

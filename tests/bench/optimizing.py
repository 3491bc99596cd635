"""Models of real size: by `solve` alone, and by `optimize` beside models written directly for CP-SAT."""

import time
from functools import partial
from itertools import pairwise, product

from ortools.sat.python import cp_model

from nondet.domains import optimize, solve
from tests.bench import header, row, spread
from tests.conftest import DATA
from tests.domains import models

ROUNDS, WORKERS, SECONDS = 5, 8, 60


def direct_job_shop(model, jobs):
    end, machines = model.new_int_var(0, horizon := sum(n for job in jobs for _, n in job), ""), {}
    for job in jobs:
        starts = [model.new_int_var(0, horizon, "") for _ in job]
        for (machine, length), start, then in zip(job, starts, [*starts[1:], end], strict=True):
            machines.setdefault(machine, []).append(model.new_fixed_size_interval_var(start, length, ""))
            model.add(start + length <= then)
    for tasks in machines.values():
        model.add_no_overlap(tasks)
    model.minimize(end)


def direct_tour(model, distances):
    arcs = [(i, j, model.new_bool_var("")) for i, j in product(range(len(distances)), repeat=2) if i != j]
    model.add_circuit(arcs)
    model.minimize(sum(distances[i][j] * used for i, j, used in arcs))


def direct_contract(model, ward, person, on):
    works = [model.new_bool_var("") for _ in on]
    for day, shifts in enumerate(on):
        model.add_exactly_one([~works[day], *shifts.values()])
    model.add_bool_and([~works[day] for day in ward.days_off.get(person.name, [])])
    for (today, tomorrow), (shift, later) in product(pairwise(on), ward.cannot_follow.items()):
        model.add_at_most_one([today[shift], *[tomorrow[each] for each in later]])
    for shift, most in person.most_shifts.items():
        model.add(sum(day[shift] for day in on) <= most)
    minutes = sum(length * day[shift] for day in on for shift, length in ward.minutes.items())
    model.add_linear_constraint(minutes, person.least_minutes, person.most_minutes)
    for first in range(ward.days - person.longest_run):
        model.add_bool_or([~flag for flag in works[first : first + person.longest_run + 1]])
    for flags, shortest in ((works, person.shortest_run), ([~w for w in works], person.shortest_rest)):
        for before, run, after in models.short_runs(ward.days, shortest):
            model.add_bool_or([flags[before], *[~flags[day] for day in run], flags[after]])
    weekends = {day: model.new_bool_var("") for day in range(5, ward.days - 1, 7)}
    for day, worked in weekends.items():
        model.add_max_equality(worked, works[day : day + 2])
    model.add(sum(weekends.values()) <= person.most_weekends)


def direct_rota(model, ward):
    on = {
        person.name: [{shift: model.new_bool_var("") for shift in ward.minutes} for _ in range(ward.days)]
        for person in ward.staff
    }
    for person in ward.staff:
        direct_contract(model, ward, person, on[person.name])
    penalties = [
        weight * (1 - on[name][day][shift] if wanted else on[name][day][shift])
        for name, day, shift, weight, wanted in ward.requests
    ]
    for day, shift, needed, too_few, too_many in ward.cover:
        under, over = model.new_int_var(0, needed, ""), model.new_int_var(0, len(on), "")
        model.add(sum(days[day][shift] for days in on.values()) + under - over == needed)
        penalties.append(too_few * under + too_many * over)
    model.minimize(sum(penalties))


def directly(state, problem):
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    state(model, problem)
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = WORKERS, SECONDS
    is_proved = solver.solve(model) == cp_model.OPTIMAL
    return round(solver.objective_value), is_proved


def through_nondet(rules, problem):
    optimum = optimize(rules, problem, seconds=SECONDS, workers=WORKERS)
    return optimum.objective, optimum.optimal


def timed(action):
    """Return the answers and the times on the clock, since CP-SAT runs in threads."""
    answers, times = [], []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        answers.append(action())
        times.append(time.perf_counter() - start)
    return answers, times


def main():
    header("By `solve`", "Cost", "Time")
    solutions, times = timed(solve(models.golomb, 8).detailed().best)
    row("Golomb ruler of 8 marks, proved", str(solutions[0].cost), spread(times, " s"))
    if not DATA.is_dir():
        return print("\nThe other rows need the public data files.")
    shops = {
        name: models.read_jobs(DATA / f"jobshop/{name}.txt") for name in ("ft06", "la01", "la16", "ft10")
    }
    wards = {f"Instance{n}": models.read_ward(DATA / f"rota/Instance{n}.txt") for n in (1, 3)}
    wards["Instance1"] = models.as_published(wards["Instance1"])

    searches = {
        "ft06, proved": solve(models.job_shop, shops["ft06"]).detailed().best,
        "la01, proved": solve(models.job_shop, shops["la01"]).detailed().best,
        **{
            f"{name}, a first rota": solve(models.rota, ward).detailed().first for name, ward in wards.items()
        },
    }
    for task, search in searches.items():
        solutions, times = timed(search)
        row(task, str(solutions[0].cost), spread(times, " s"))

    header("By `optimize`", "Optimum", "nondet", "Direct model")
    cases = [(name, models.job_shop, direct_job_shop, jobs) for name, jobs in shops.items()]
    cases.append(("gr17", models.tour, direct_tour, models.read_distances(DATA / "tsp/gr17.tsp")))
    cases += [(name, models.rota, direct_rota, ward) for name, ward in wards.items()]
    for name, rules, direct, problem in cases:
        ours, theirs = (
            timed(partial(through_nondet, rules, problem)),
            timed(partial(directly, direct, problem)),
        )
        found = ", ".join(
            f"{value}{'' if proved else ' (not proved)'}" for value, proved in {*ours[0], *theirs[0]}
        )
        row(name, found, spread(ours[1], " s"), spread(theirs[1], " s"))

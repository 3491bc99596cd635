"""Generated projects and a flexible job shop by `optimize`, beside models written directly for CP-SAT."""

import random
import time
from typing import NamedTuple

from ortools.sat.python import cp_model

from nondet.domains import maximum, optimize
from tests.bench import header, race, row


class Project(NamedTuple):
    lengths: list
    links: list
    demands: list
    capacities: list


def project_of(size, seed):
    rng = random.Random(seed)
    links = [(before, after) for after in range(3, size) for before in rng.sample(range(after), 2)]
    demands = [[rng.choice([0, rng.randint(1, 10)]) for _ in range(size)] for _ in range(4)]
    return Project([rng.randint(1, 10) for _ in range(size)], links, demands, [10 + size // 3] * 4)


def project(model, plan):
    tasks = [model.task(model.variable(range(sum(plan.lengths))), length) for length in plan.lengths]
    for before, after in plan.links:
        model.add(tasks[before].end <= tasks[after].start)
    for demands, capacity in zip(plan.demands, plan.capacities, strict=True):
        model.cumulative(tasks, demands, capacity)
    model.minimize(maximum(task.end for task in tasks))


def direct_project(model, plan):
    *starts, end = (model.new_int_var(0, sum(plan.lengths), "") for _ in range(len(plan.lengths) + 1))
    tasks = [model.new_fixed_size_interval_var(*each, "") for each in zip(starts, plan.lengths, strict=True)]
    for before, after in plan.links:
        model.add(starts[before] + plan.lengths[before] <= starts[after])
    for demands, capacity in zip(plan.demands, plan.capacities, strict=True):
        model.add_cumulative(tasks, demands, capacity)
    model.add_max_equality(end, [task.end_expr() for task in tasks])
    model.minimize(end)


def shop_of(jobs, machines, seed):
    """Each step of a job has its length on each of three machines."""
    rng = random.Random(seed)
    return [
        [{m: rng.randint(2, 19) for m in rng.sample(range(machines), 3)} for _ in range(5)]
        for _ in range(jobs)
    ]


def flexible_shop(model, jobs, horizon=1000):
    machines, ends = {}, []
    for job in jobs:
        ready = 0
        for lengths in job:
            start, chosen = model.variable(range(horizon)), model.variable(lengths)
            model.add(start >= ready)
            for machine, length in lengths.items():
                machines.setdefault(machine, []).append(model.task(start, length, chosen == machine))
            ready = start + chosen.attribute(lengths.get)
        ends.append(ready)
    for tasks in machines.values():
        model.no_overlap(tasks)
    model.minimize(maximum(ends))


def direct_flexible_shop(model, jobs, horizon=1000):
    machines, ends = {}, []
    for job in jobs:
        ready = 0
        for lengths in job:
            start, end = model.new_int_var(0, horizon, ""), model.new_int_var(0, horizon, "")
            size = model.new_int_var_from_domain(cp_model.Domain.from_values([*lengths.values()]), "")
            model.new_interval_var(start, size, end, "")
            model.add(start >= ready)
            flags = [model.new_bool_var("") for _ in lengths]
            model.add_exactly_one(flags)
            for (machine, length), flag in zip(lengths.items(), flags, strict=True):
                task = model.new_optional_interval_var(start, length, end, flag, "")
                model.add(size == length).only_enforce_if(flag)
                machines.setdefault(machine, []).append(task)
            ready = end
        ends.append(ready)
    for tasks in machines.values():
        model.add_no_overlap(tasks)
    model.add_max_equality(last := model.new_int_var(0, horizon, ""), ends)
    model.minimize(last)


def directly(state, problem):
    model, solver = cp_model.CpModel(), cp_model.CpSolver()
    state(model, problem)
    solver.parameters.num_workers, solver.parameters.max_time_in_seconds = 1, 20
    is_proved = solver.solve(model) == cp_model.OPTIMAL
    return round(solver.objective_value), is_proved


def compare(title, rules, direct, problems):
    def ours():
        found = [optimize(rules, problem, workers=1, seconds=20) for problem in problems]
        return [(each.objective, each.optimal) for each in found]

    times = race(
        {"nondet": ours, "direct": lambda: [directly(direct, each) for each in problems]},
        clock=time.perf_counter,
    )
    assert all(is_proved for _, is_proved in ours())
    row(title, times.seconds("nondet"), times.seconds("direct"))


def main():
    header("Five generated problems, one worker", "nondet", "Direct model")
    for size in (30, 60):
        plans = [project_of(size, seed) for seed in range(5)]
        compare(f"projects of {size} tasks, four resources", project, direct_project, plans)
    shops = [shop_of(8, 6, seed) for seed in range(5)]
    compare("flexible job shops, 8 jobs on 6 machines", flexible_shop, direct_flexible_shop, shops)

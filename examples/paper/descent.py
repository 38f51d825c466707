"""Table 4 and Figure 3: how low the solvers take the cost, and how soon."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from pymanopt.optimizers import SteepestDescent

from pymanopt_stochastic import Progress, StochasticGradientDescent, StochasticResult
from stiefel_da import AdaptationProblem

from .study import Job, Study
from .tables import spread, with_spread, write_csv, write_table
from .tasks import Task

_RETRACTIONS = {"cayley": "Cayley (StOpt)", "qr": "QR (PrOpt)"}


def table_4(study: Study) -> None:
    """The MMD term alone: SGD against gradient descent, from random starts and from SGD's end."""
    settings = study.settings
    sizes = (settings.components, settings.steps, settings.descent_steps)
    cap = settings.descent_reviews
    tasks = [
        study.exams.reviews([source], target, cap, cap).task
        for source, target in settings.small_tasks
    ]
    jobs = [
        Job(minima, task, (*sizes, run)) for task in tasks for run in range(settings.descent_runs)
    ]
    costs = 1e3 * np.reshape(study.run(jobs, "Table 4"), (len(tasks), settings.descent_runs, -1))
    rows = [
        [task.name, *(f"{runs.min():.3f} ({with_spread(runs, 3)})" for runs in by_run.T)]
        for task, by_run in zip(tasks, costs, strict=True)
    ]
    header = ["1000 MMD²: best (mean)", "start", "SGD", "GD1", "GD2"]
    write_table(study.out / "table_4", header, rows)


def minima(task: Task, components: int, steps: int, descent_steps: int, seed: int) -> list[float]:
    """The cost at a random start, after SGD, and after gradient descent from each of the two."""
    problem = AdaptationProblem(task.source, task.target, components, variance_weight=0.0)
    start, sgd = (_sgd(problem, "cayley", length, seed).point for length in (0, steps))
    descent = SteepestDescent(max_iterations=descent_steps, min_gradient_norm=0, verbosity=0)
    ends = [descent.run(problem, initial_point=point).point for point in (start, sgd)]
    return [problem.cost(point) for point in (start, sgd, *ends)]


def figure_3(study: Study) -> None:
    """The cost against documents seen, from kitchen to electronics, by Cayley and by QR."""
    settings, task = study.settings, study.exams.reviews(["kitchen"], "electronics").task
    sizes = (settings.components, settings.variance_weight, settings.steps, settings.curve_points)
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    curves, rows = {}, []
    for (retraction, name), style in zip(_RETRACTIONS.items(), ("-", "--"), strict=True):
        jobs = [
            Job(curve, task, (retraction, *sizes, seed)) for seed in range(settings.curve_seeds)
        ]
        runs = np.array(study.run(jobs, name))
        documents, curves[name] = runs[0, :, 0].astype(int), runs[:, :, 1]
        means, spreads = curves[name].mean(axis=0), np.apply_along_axis(spread, 0, curves[name])
        axes.plot(documents, means, style, label=name)
        axes.fill_between(documents, means - spreads, means + spreads, alpha=0.25)
        rows += [[name, *point] for point in zip(documents, means, spreads, strict=True)]
    axes.set(xlabel="documents seen", ylabel="cost")
    axes.legend(frameon=False)
    figure.savefig(study.out / "figure_3.png", dpi=110)
    write_csv(study.out / "figure_3", ["retraction", "documents", "cost", "spread"], rows)

    cayley, qr = curves.values()
    curves["Cayley - QR, same seed"] = cayley - qr
    shown = [1, len(documents) // 2, -1]
    rows = [
        [name, *(with_spread(run, 4) for run in costs.T[shown])] for name, costs in curves.items()
    ]
    write_table(study.out / "figure_3_differences", ["documents seen", *documents[shown]], rows)


def curve(
    task: Task, retraction: str, components: int, weight: float, steps: int, points: int, seed: int
) -> list[tuple[int, float]]:
    """Pairs of documents seen and all-pairs cost, with one sample of four documents a step."""
    problem = AdaptationProblem(task.source, task.target, components, variance_weight=weight)
    seen = [(0, _sgd(problem, retraction, 0, seed).cost)]

    def record(progress: Progress) -> None:
        if progress.iteration % (steps // points) == 0:
            seen.append((4 * progress.iteration, problem.cost(progress.point)))

    _sgd(problem, retraction, steps, seed, callback=record)
    return seen


def _sgd(
    problem: AdaptationProblem, retraction: str, steps: int, seed: int, **options: Any
) -> StochasticResult:
    """The paper's run, of one sample a step. With no steps it gives the seed's random start."""
    return StochasticGradientDescent(
        retraction=retraction, batch_size=1, max_iterations=steps, seed=seed, verbosity=0, **options
    ).run(problem)

"""Run a trainer, or a search and then a trainer, on any problem."""

import numpy as np

from calgen.arrays import Floats
from calgen.training.backprop import backpropagate
from calgen.training.cuckoo import cuckoo_search
from calgen.training.genetic import genetic_search
from calgen.training.lm import levenberg_marquardt
from calgen.training.problems import Problem, Trained
from calgen.training.settings import FitSettings
from calgen.training.swarm import swarm_search

SEARCHES = {"genetic": genetic_search, "swarm": swarm_search, "cuckoo": cuckoo_search}


def train(
    problem: Problem, settings: FitSettings, restarts: int, validation: Problem | None
) -> list[Trained]:
    """The stages of the best of several starts. Meeting the last stage's goal ends the search."""
    rng = np.random.default_rng(settings.seed)
    search = SEARCHES.get(settings.trainer or "")
    finisher = settings.then if search else settings.trainer or "lm"
    goal = getattr(settings, str(settings.trainer) if finisher == "none" else finisher).goal
    attempts = []
    for _ in range(restarts):
        stages = [search(problem, settings, rng)] if search else []
        start = stages[0].weights if stages else problem.random_start(rng)
        if finisher == "lm":
            stages.append(levenberg_marquardt(problem, start, settings.lm, validation))
        elif finisher == "backprop":
            stages.append(backpropagate(problem, start, settings.backprop, validation))
        if problem.cost(stages[-1].weights) <= goal:
            return stages
        attempts.append(stages)
    return min(attempts, key=lambda stages: _merit(problem, validation, stages[-1].weights))


def _merit(problem: Problem, validation: Problem | None, weights: Floats) -> float:
    if validation is not None:
        return validation.cost(weights)
    # Of two equal fits, the one with smaller weights is smoother between the points.
    size = float(weights @ weights + 1) ** 0.5 if problem.needs_decay else 1.0
    return problem.cost(weights) * size

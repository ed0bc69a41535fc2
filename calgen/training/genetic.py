"""A real-coded genetic algorithm: roulette selection, arithmetic crossover, shrinking mutation."""

import numpy as np

from calgen.training.problems import Problem, Trained
from calgen.training.settings import FitSettings


def genetic_search(problem: Problem, fit: FitSettings, rng: np.random.Generator) -> Trained:
    settings = fit.genetic
    count, pairs = settings.population, settings.population // 2
    genes = rng.uniform(-settings.bound, settings.bound, (count, problem.size))
    costs = problem.costs(genes)
    history: list[float] = []
    for generation in range(settings.generations):
        elite = genes[costs.argmin()]
        wheel = np.cumsum(1 / (costs + 1e-300))
        genes = genes[wheel.searchsorted(rng.random(count) * wheel[-1])]

        mothers, fathers = genes[:pairs], genes[pairs : 2 * pairs]
        share, chance = rng.random((2, pairs, 1))
        exchange = share * (chance < settings.crossover) * (fathers - mothers)
        mothers += exchange
        fathers -= exchange

        flat = genes.reshape(-1)
        mutants = rng.integers(flat.size, size=rng.binomial(flat.size, settings.mutation))
        draw = rng.uniform(-1, 1, len(mutants))  # its sign picks the bound, its size is r
        reach = np.abs(draw) * (1 - generation / settings.generations) ** 2
        flat[mutants] += reach * (np.copysign(settings.bound, draw) - flat[mutants])

        genes[0] = elite
        costs = problem.costs(genes)
        history.append(float(costs.min()))
        if history[-1] <= settings.goal:
            break
    return Trained(
        "genetic", genes[costs.argmin()], history, evaluations=count * (len(history) + 1)
    )

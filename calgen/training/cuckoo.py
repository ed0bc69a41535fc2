"""Cuckoo search, optionally with fitness-aware abandonment and annealing."""

import math

import numpy as np

from calgen.arrays import Floats, Mask
from calgen.training.problems import Problem, Trained
from calgen.training.settings import FitSettings

_BETA = 1.5
_MANTEGNA_SIGMA = (
    math.gamma(1 + _BETA)
    * math.sin(math.pi * _BETA / 2)
    / (math.gamma((1 + _BETA) / 2) * _BETA * 2 ** ((_BETA - 1) / 2))
) ** (1 / _BETA)
_STALL = 5  # steps without a better nest


class _Nests:
    def __init__(self, problem: Problem, eggs: Floats, bound: float) -> None:
        self._problem, self._bound = problem, bound
        self.eggs, self.costs = eggs, problem.costs(eggs)
        self.evaluations = len(eggs)

    def offer(self, eggs: Floats, slack: Floats | float = 0.0) -> Mask:
        """Each nest takes its new egg if that costs less than the old one plus `slack`."""
        eggs = eggs.clip(-self._bound, self._bound)
        costs = self._problem.costs(eggs)
        taken = costs < self.costs + slack
        np.copyto(self.eggs, eggs, where=taken[:, None])
        np.copyto(self.costs, costs, where=taken)
        self.evaluations += len(eggs)
        return taken


def cuckoo_search(problem: Problem, fit: FitSettings, rng: np.random.Generator) -> Trained:
    settings = fit.cuckoo
    shape = (settings.nests, problem.size)
    start = min(settings.bound, 1.0)
    nests = _Nests(problem, rng.uniform(-start, start, shape), settings.bound)
    history: list[float] = []
    annealed_at, stride = 0, 0.05
    for step in range(settings.steps):
        u, v = rng.standard_normal((2, *shape), np.float32)
        flight = (settings.step_factor * _MANTEGNA_SIGMA) * u / (np.abs(v) + 1e-12) ** (1 / _BETA)
        nests.offer(nests.eggs + flight * (nests.eggs - nests.eggs[nests.costs.argmin()]))

        draw, reach, first, second = rng.random((4, settings.nests))
        if settings.fitness_aware:
            low = nests.costs.min()
            draw = (draw + (nests.costs - low) / (nests.costs.max() - low + 1e-300)) / 2
        reach *= draw > settings.discovery
        nests.offer(
            nests.eggs
            + reach[:, None] * (nests.eggs[first.argsort()] - nests.eggs[second.argsort()])
        )

        stalled = step - annealed_at > _STALL and nests.costs.min() >= history[-_STALL]
        if settings.anneal and step >= settings.anneal_from and stalled:
            annealed_at, stride = step, _anneal(nests, settings.chain, stride, rng)
        history.append(float(nests.costs.min()))
        if history[-1] <= settings.goal:
            break
    return Trained(
        "cuckoo", nests.eggs[nests.costs.argmin()], history, evaluations=nests.evaluations
    )


def _anneal(nests: _Nests, chain: int, stride: float, rng: np.random.Generator) -> float:
    """A cooling Metropolis chain from every nest. Returns the stride to use next time."""
    best_eggs, best_costs = nests.eggs.copy(), nests.costs.copy()
    temperature = 0.02 * nests.costs
    for _ in range(chain):
        moves = stride * rng.standard_normal(nests.eggs.shape)
        taken = nests.offer(nests.eggs + moves, temperature * rng.standard_exponential(len(moves)))
        stride *= 1.1 if taken.mean() > 0.25 else 0.9
        temperature *= 0.9
        np.copyto(best_eggs, nests.eggs, where=(nests.costs < best_costs)[:, None])
        np.minimum(best_costs, nests.costs, out=best_costs)
    nests.eggs, nests.costs = best_eggs, best_costs
    return stride

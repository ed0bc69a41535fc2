"""Particle swarm with falling inertia."""

import numpy as np

from calgen.training.problems import Problem, Trained
from calgen.training.settings import FitSettings

_DRAWS = 32  # steps' worth of random numbers drawn at once


def swarm_search(problem: Problem, fit: FitSettings, rng: np.random.Generator) -> Trained:
    settings = fit.swarm
    shape = (settings.particles, problem.size)
    start = min(settings.bound, 1.0)
    positions = rng.uniform(-start, start, shape).astype(np.float32)
    velocities = np.zeros(shape, np.float32)
    own_best, own_costs = positions.copy(), problem.costs(positions)  # type: ignore[arg-type]
    strengths = np.array([settings.c1, settings.c2], np.float32)[:, None, None] / 2**16
    leader = own_costs.argmin()
    history: list[float] = []
    for step, inertia in enumerate(np.linspace(*settings.inertia, settings.steps).tolist()):
        if step % _DRAWS == 0:
            # Sixteen random bits a draw are plenty, and four times as quick as floats.
            bits = rng.bit_generator.random_raw(_DRAWS * positions.size // 2).view(np.uint16)
            pulls = bits.reshape(_DRAWS, 2, *shape) * strengths
        towards_own, towards_leader = pulls[step % _DRAWS]
        velocities *= inertia
        velocities += towards_own * (own_best - positions)
        velocities += towards_leader * (own_best[leader] - positions)
        if settings.speed_limit < 2 * settings.bound:
            velocities.clip(-settings.speed_limit, settings.speed_limit, out=velocities)
        moved = (positions + velocities).clip(-settings.bound, settings.bound)
        # A particle loses the speed that the wall took, or it would stick there.
        np.subtract(moved, positions, out=velocities)
        positions = moved
        costs = problem.costs(positions)  # type: ignore[arg-type]
        np.copyto(own_best, positions, where=(costs < own_costs)[:, None])
        np.minimum(own_costs, costs, out=own_costs)
        leader = own_costs.argmin()
        history.append(float(own_costs[leader]))
        if history[-1] <= settings.goal:
            break
    evaluations = settings.particles * (len(history) + 1)
    return Trained("swarm", own_best[leader].astype(float), history, evaluations=evaluations)

"""Levenberg-Marquardt, with weight decay and early stopping."""

import numpy as np
from scipy.linalg.lapack import dposv

from calgen.arrays import Floats
from calgen.training.problems import EarlyStop, Problem, Trained
from calgen.training.settings import LmSettings

_LEAST_DECAY = 1e-10
_REVIEW = 10  # epochs between looks at the decay and the progress


def levenberg_marquardt(
    problem: Problem, weights: Floats, settings: LmSettings, validation: Problem | None = None
) -> Trained:
    estimated = settings.decay is None and problem.needs_decay
    decay = 1e-6 * problem.count if estimated else settings.decay or 0.0
    damping = 1e-2
    identity = np.eye(problem.size)
    squares = problem.cost(weights)
    history: list[float] = []
    stop = EarlyStop(validation, settings.patience, weights)
    reviewed, stalled = np.inf, False
    for epoch in range(settings.epochs):
        if squares <= settings.goal:
            break
        curvature, gradient = problem.normal_equations(weights)
        if stalled or (epoch and epoch % _REVIEW == 0):
            old_decay = decay
            if estimated:
                decay = _evidence_decay(curvature, weights, squares, problem.count, decay)
            cost = squares + decay * float(weights @ weights)
            if (stalled or abs(reviewed - cost) < 2e-3 * cost) and abs(
                decay - old_decay
            ) <= 0.1 * decay:
                break
            reviewed, damping = cost, min(damping, 1.0)
        cost = squares + decay * float(weights @ weights)
        gradient += decay * weights
        stalled = True
        while damping < 1e8:
            _, step, failed = dposv(curvature + (damping + decay) * identity, gradient)
            trial = weights - step
            trial_squares = np.inf if failed else problem.cost(trial)
            gain = cost - trial_squares - decay * trial @ trial
            if gain > 0:
                # Nielsen's rule: the better the linear model predicted the gain, the bolder.
                ratio = min(gain / (step @ (damping * step + gradient)), 1.0)
                damping = max(damping * max(0.1, 1 - (2 * ratio - 1) ** 3), 1e-14)
                weights, squares, stalled = trial, trial_squares, False
                break
            damping *= 4
        history.append(squares)
        if stop.should_stop(weights):
            break
    return Trained("lm", stop.weights, history, stop.history)


def _evidence_decay(
    curvature: Floats, weights: Floats, squares: float, count: int, decay: float
) -> float:
    """MacKay's estimate: the ratio of noise variance to weight variance."""
    strengths = np.maximum(np.linalg.eigvalsh(curvature), 0)
    effective = float(np.sum(strengths / (strengths + decay)))
    estimate = (
        effective / max(count - effective, 1.0) * squares / max(float(weights @ weights), 1e-12)
    )
    # A poor early fit looks like noise, so the decay may rise only slowly.
    return float(np.clip(estimate, _LEAST_DECAY, 4 * decay))

"""Batch back-propagation with momentum and an adaptive rate."""

import numpy as np

from calgen.arrays import Floats
from calgen.training.problems import EarlyStop, Problem, Trained
from calgen.training.settings import BackpropSettings


def backpropagate(
    problem: Problem, weights: Floats, settings: BackpropSettings, validation: Problem | None = None
) -> Trained:
    squares, gradient = problem.gradient(weights)
    velocity = np.zeros_like(weights)
    rate = settings.rate
    history: list[float] = []
    stop = EarlyStop(validation, settings.patience, weights)
    while len(history) < settings.epochs and squares > settings.goal and rate > 1e-30:
        velocity = settings.momentum * velocity - (1 - settings.momentum) * rate * gradient
        trial = weights + velocity
        trial_squares, trial_gradient = problem.gradient(trial)
        if trial_squares < squares:
            weights, squares, gradient = trial, trial_squares, trial_gradient
            rate *= settings.rate_up
        else:
            velocity[:] = 0
            rate *= settings.rate_down
        history.append(squares)
        if stop.should_stop(weights):
            break
    return Trained("backprop", stop.weights, history, stop.history)

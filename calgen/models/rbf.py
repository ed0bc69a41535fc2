"""Gaussian units on top of a polynomial trend."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from calgen.arrays import Floats
from calgen.models.family import Family, Matrix
from calgen.models.polynomial import Polynomial


class Rbf(Family):
    family: Literal["rbf"] = "rbf"
    lengths: list[PositiveFloat]  # one for each input
    centres: Matrix  # [unit][input]
    weights: Matrix  # [unit][output]
    trend: Polynomial

    def evaluate(self, z: Floats) -> Floats:
        units = gaussians(z, np.array(self.centres), np.array(self.lengths))
        return units @ np.array(self.weights) + self.trend.evaluate(z)

    def describe(self) -> str:
        degree = max(map(sum, self.trend.terms))
        return f"rbf with {len(self.centres)} units and a trend of degree {degree}"


def gaussians(z: Floats, centres: Floats, lengths: Floats) -> Floats:
    squared = np.zeros((len(z), len(centres)))
    for column, centre in zip((z / lengths).T, (centres / lengths).T, strict=True):
        distance = np.subtract.outer(column, centre)
        distance *= distance
        squared -= distance
    squared *= 0.5
    return np.exp(squared, out=squared)

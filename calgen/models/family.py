from abc import abstractmethod

import numpy as np

from calgen.arrays import Floats
from calgen.files import Strict

Matrix = list[list[float]]


class Family(Strict):
    @abstractmethod
    def evaluate(self, z: Floats) -> Floats:
        """Rows of normalised inputs to rows of normalised outputs."""

    @abstractmethod
    def describe(self) -> str: ...

    def __call__(self, z: Floats) -> Floats:
        """`evaluate`, in pieces small enough to stay in the cache."""
        if len(z) <= 4096:
            return self.evaluate(z)
        return np.concatenate([self.evaluate(z[i : i + 4096]) for i in range(0, len(z), 4096)])

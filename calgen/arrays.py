"""Array types shared by every layer."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

INT32_MIN = -(2**31)
INT32_MAX = 2**31 - 1


def rms(values: Floats) -> Floats:
    """Root mean square of each column."""
    return np.sqrt(np.mean(np.square(values), axis=0))


def runs(mask: Mask) -> list[tuple[int, int]]:
    """The (start, stop) of each stretch of True."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return list(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))

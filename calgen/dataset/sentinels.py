"""Values that instruments write in place of a reading."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calgen.arrays import Floats, Ints, Mask
from calgen.dataset.table import Column, Table

OVERLOAD = 1e30
_CODES: tuple[float, ...] = (
    -200,
    -127,
    85,
    -99,
    -99.9,
    -99.99,
    -999,
    -999.9,
    -999.25,
    -999.99,
    -9999,
    -99999,
)
_CODES += (999, 999.9, 9999, 99999, -32768, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1)


@dataclass(frozen=True)
class Sentinel:
    column: str
    value: float
    rows: Ints

    def describe(self, table: Table) -> str:
        return (
            f"{self.value:.12g} in column '{self.column}' looks like a code for a missing reading "
            f"({table.place(self.rows)}). Declare it with --missing={self.value:.12g}"
        )


def find_sentinels(columns: Sequence[Column]) -> list[Sentinel]:
    found = []
    for column in columns:
        values = column.values
        suspects = np.unique(values[np.isin(values, _CODES) | (np.abs(values) >= OVERLOAD)])
        for value in suspects:
            rows = values == value
            rest = values[~np.isnan(values) & ~np.isin(values, suspects)]
            if abs(value) >= OVERLOAD or (
                (_stands_apart(value, int(rows.sum()), rest) or _is_spike(values, rows))
                and not any(
                    _confirms(other.values, rows) for other in columns if other is not column
                )
            ):
                found.append(Sentinel(column.name, float(value), np.flatnonzero(rows)))
    return found


def _stands_apart(value: float, count: int, rest: Floats) -> bool:
    """Beyond the other values by far more than their own spacing, or more often than any."""
    distinct, counts = np.unique(rest, return_counts=True)
    if len(distinct) < 3:
        return False
    gap = max(distinct[0] - value, value - distinct[-1])
    steps = np.diff(distinct)
    if (
        value > distinct[-1]
        and distinct[0] > 0
        and value / distinct[-1] < np.max(distinct[1:] / distinct[:-1])
    ):
        return False  # the next step of a geometric series
    edge_step = np.max(steps[:3] if value < distinct[0] else steps[-3:])
    return bool(gap > 2.5 * steps.max() or (gap > 5 * edge_step and count > max(counts.max(), 2)))


def _is_spike(values: Floats, rows: Mask) -> bool:
    """In a steady log, each is a jump away from both neighbours, which agree with each other."""
    inner = np.flatnonzero(rows[1:-1]) + 1
    if not len(inner) or len(values) < 20:
        return False
    before, after = values[inner - 1], values[inner + 1]
    jump = np.minimum(np.abs(values[inner] - before), np.abs(values[inner] - after))
    usual = np.nanquantile(np.abs(np.diff(values)), 0.7)
    return bool(np.any(jump > 20 * np.maximum(usual, np.abs(after - before))) and np.all(jump > 0))


def _confirms(other: Floats, rows: Mask) -> bool:
    """Another column shows that these rows are a set point of their own, beyond the rest."""
    here, rest = other[rows], other[~rows]
    here, rest = here[~np.isnan(here)], rest[~np.isnan(rest)]
    if not len(here) or len(rest) < 2 or np.isin(here, _CODES).all():
        return False
    beyond = max(here.min() - rest.max(), rest.min() - here.max())
    return bool(beyond > 0.5 * np.ptp(rest))

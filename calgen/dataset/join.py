"""Join a second log to the first by time."""

import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np

from calgen.arrays import Floats
from calgen.dataset.numbers import is_moment
from calgen.dataset.table import Column, Table, fold
from calgen.errors import InputError

_TIME_NAME = re.compile(r"t|ts|time.*|.*time|elapsed.*|sec(ond)?s?|epoch|zeit|时间")
_SECONDS = {"": 1.0, "s": 1.0, "sec": 1.0, "ms": 1e-3, "min": 60.0, "h": 3600.0}
_STAMP = re.compile(
    r"(?:(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})[ T]+)?(\d{1,2})[:.](\d\d)(?:[:.](\d\d(?:[.,]\d+)?))?"
    r" ?([AP]M)?"
)


def join_by_time(table: Table, other: Table) -> Table:
    """Add `other`'s numeric columns, interpolated at `table`'s times. Never across a gap."""
    own_times, _ = _clock(table)
    times, clock = _clock(other)
    added = []
    matched = np.zeros(len(table), bool)
    for column in other.columns:
        if column is clock or not column.numeric:
            continue
        known = ~np.isnan(other.numbers(column.header).values) & ~np.isnan(times)
        order = np.argsort(times[known], kind="stable")
        values = _interpolate(own_times, times[known][order], column.values[known][order])
        matched |= ~np.isnan(values)
        name = f"{column.name} joined" if table.find(column.name) else column.name
        added.append(Column(name, column.unit, name, values))
    if not matched.any():
        raise InputError(
            f"The times in {table.sources[0]} and {other.sources[0]} do not overlap. "
            "Check the two clocks and their time zones."
        )
    note = (
        f"{', '.join(column.name for column in added)} joined from {other.sources[0]} by time; "
        f"{np.count_nonzero(~matched):,} rows fall outside it or in its gaps."
    )
    return replace(table, columns=table.columns + added).noting(note)


def _interpolate(at: Floats, times: Floats, values: Floats) -> Floats:
    steps = np.diff(np.unique(times))
    if not len(steps):
        return np.full(len(at), np.nan)
    after = np.clip(np.searchsorted(times, at), 1, len(times) - 1)
    bridged = (times[after] - times[after - 1] <= 3 * np.median(steps)) | np.isin(at, times)
    return np.where(bridged, np.interp(at, times, values, left=np.nan, right=np.nan), np.nan)


def _clock(table: Table) -> tuple[Floats, Column | None]:
    """Each row's time in seconds, and the numeric column that it came from, if it did."""
    stamped = [c.labels() for c in table.columns if c.text is not None and is_moment(c.labels()[0])]
    if stamped:
        stamps = stamped[0]
        if ":" not in stamps[0] and len(stamped) > 1:
            stamps = np.char.add(np.char.add(stamps, " "), stamped[1])
        return _seconds(table, stamps.tolist()), None
    for column in table.columns:
        if column.numeric and column.unit in _SECONDS and _TIME_NAME.fullmatch(fold(column.name)):
            return column.values * _SECONDS[column.unit], column
    raise InputError(f"{table.sources[0]} has no column of times to join by. Name one 'time'.")


def _seconds(table: Table, stamps: list[str]) -> Floats:
    readings = []
    for day_first in (True, False):
        try:
            readings.append(np.array([_stamp_seconds(stamp, day_first) for stamp in stamps]))
        except ValueError as error:
            fault = error
    if not readings:
        raise InputError(
            f"{table.sources[0]}: cannot read a time ({fault}). Use 2027-01-31 14:05:00."
        )
    differing = np.flatnonzero(np.abs(readings[0] - readings[-1]) > 0)
    if len(differing):
        raise InputError(
            f"{table.place(differing[:1])}: '{stamps[differing[0]]}' could be day first or month "
            "first. Write dates as 2027-01-31."
        )
    return readings[0]


def _stamp_seconds(stamp: str, day_first: bool) -> float:
    if not stamp.strip():
        return np.nan
    found = _STAMP.fullmatch(stamp)
    if not found:
        moment = datetime.fromisoformat(stamp)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    first, mark, second, third, hour, minute, seconds, half = found.groups()
    hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
    clock = 3600 * hours + 60 * int(minute) + float((seconds or "0").replace(",", "."))
    if first is None:
        return clock
    if len(first) == 4:
        year, month, day = first, second, third
    else:
        year = third
        day, month = (first, second) if day_first or mark == "." else (second, first)
    century = 2000 if len(year) <= 2 else 0
    return datetime(century + int(year), int(month), int(day), tzinfo=UTC).timestamp() + clock

"""The settled stretches of a continuous log. A lagging probe makes the ramps between them lie."""

import numpy as np

from calgen.arrays import Floats, Ints, runs

_FLAT = 0.004  # of a column's span, within one window
_MIN_ROWS = 60


def find_plateaus(signals: Floats) -> list[Ints]:
    """The rows of each plateau; none unless this is a log of set points with ramps between."""
    count = len(signals)
    span = np.ptp(signals, axis=0)
    steps = np.abs(np.diff(signals, axis=0))
    if count < _MIN_ROWS or np.any(np.median(steps, axis=0) > 0.01 * span):
        return []
    from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

    window = int(np.clip(count // 150, 5, 2000))
    noise = 1.05 * np.median(np.abs(np.diff(signals, 2, axis=0)), axis=0) / np.sqrt(3)
    swing = maximum_filter1d(signals, window, axis=0) - minimum_filter1d(signals, window, axis=0)
    flat = np.all(swing <= _FLAT * span + 8 * noise, axis=1)
    dwells = [(start, stop) for start, stop in runs(flat) if stop - start >= 2 * window]
    if len(dwells) < 2:
        return []
    smooth = uniform_filter1d(signals, window, axis=0)
    resolution = np.array(
        [step[step > 1e-9 * s].min(initial=s) for step, s in zip(steps.T, span, strict=True)]
    )
    band = 3 * noise / np.sqrt(window) + np.minimum(resolution, _FLAT * span / 4) + 1e-5 * span
    plateaus = [start + _settled(smooth[start:stop], band, window) for start, stop in dwells]
    levels = np.array([signals[rows].mean(axis=0) for rows in plateaus])
    between = np.ones(count, bool)
    for level in levels:
        between &= np.any(np.abs(signals - level) > 0.005 * span + 5 * noise, axis=1)
    dwelling = sum(stop - start for start, stop in dwells)
    # The ends of a slow sweep are flat too, but they neither last nor stop on the way.
    ramps_are_brief = dwelling > 0.25 * count and len(np.unique(levels[:, -1].round(12))) > 2
    covers_range = np.ptp(levels[:, -1]) > 0.6 * span[-1]
    is_sweep = np.any([np.ptp(smooth[a:b, -1]) > 0.05 * span[-1] for a, b in dwells])
    return (
        plateaus
        if between.mean() > 0.03 and ramps_are_brief and covers_range and not is_sweep
        else []
    )


def _settled(smooth: Floats, band: Floats, window: int) -> Ints:
    """The rows around the dwell's calmest late moment that stay within `band` of it."""
    late = np.arange(max(window, 2 * len(smooth) // 3), len(smooth))
    drift = np.max(np.abs(smooth[late] - smooth[late - window]) / band, axis=1)
    anchor = late[np.flatnonzero(drift <= max(drift.min(), 0.5))[-1]] - window // 2
    near = np.all(np.abs(smooth - smooth[anchor]) <= band, axis=1)
    start, stop = next(run for run in runs(near) if run[0] <= anchor < run[1])
    return np.arange(start, stop)

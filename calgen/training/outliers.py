"""Find rows that no smooth curve through the others comes near."""

from collections.abc import Iterator

import numpy as np

from calgen.arrays import Floats, Ints, Mask
from calgen.models.polynomial import chebyshev_basis, terms_up_to
from calgen.training.candidate import Points
from calgen.training.linear import SplineCandidate, trend_penalty

_MOST_SUSPECTS = 12
_TIMES_WORST = 5.0  # an outlier misses by this many times the worst of the other rows
_TIMES_USUAL = 12.0
_LEAST_MISS = 0.001  # of the span
_LEAST_ROWS = 7


def find_outliers(x: Floats, y: Floats, levels: list[int]) -> Ints:
    if len(x) < _LEAST_ROWS:
        return np.zeros(0, np.int64)
    found = _stray_inputs(x, y)
    rest = np.flatnonzero(~found)
    for column in y.T:
        found[rest[_stray_outputs(x[rest], column[rest], levels)]] = True
    return np.flatnonzero(found)


def _stray_inputs(x: Floats, y: Floats) -> Mask:
    """An input far beyond all the others, where no output went along with it."""
    found = np.zeros(len(x), bool)
    for column in x.T:
        for sign in (1, -1):
            order = np.argsort(sign * column, kind="stable")
            ranked = sign * column[order]
            for count in range(1, min(_MOST_SUSPECTS, len(x) // 7) + 1):
                rows, others = order[-count:], order[:-count]
                span = ranked[-count - 1] - ranked[0]
                far = ranked[-count] - ranked[-count - 1] > 2 * span > 0
                if far and np.all(
                    (y[rows] <= y[others].max(axis=0)) & (y[rows] >= y[others].min(axis=0))
                ):
                    found[rows] = np.unique(ranked[:-count]).size > 3
    return found


def _resolution(values: Floats) -> float:
    """As a share of the span, where readings repeat exactly: one step off is then no outlier."""
    distinct = np.unique(values)
    step = float(np.diff(distinct).min(initial=np.inf) / max(np.ptp(values), 1e-300))
    return step if 2 * len(distinct) < len(values) and step < 0.01 else 0.0


def _bases(x: Floats, levels: list[int]) -> Iterator[tuple[Floats, Floats]]:
    positive = (x.min(axis=0) > 0) & (x.max(axis=0) > 10 * x.min(axis=0))
    logged = np.where(positive, np.log(np.where(positive, x, 1)), x)
    for warped in [x, logged] if positive.any() else [x]:
        z = 2 * (warped - warped.min(axis=0)) / np.maximum(np.ptp(warped, axis=0), 1e-300) - 1
        for degree in {1: (1, 2, 3, 4, 6, 9, 13), 2: (1, 2, 3, 4, 6), 3: (1, 2, 3)}.get(
            len(levels), (1, 2)
        ):
            terms = terms_up_to([min(degree, count - 1) for count in levels], degree)
            if degree == 1 or len(terms) <= len(x) / 2.5:
                yield chebyshev_basis(z, terms), trend_penalty(terms)
        for count in {1: (4, 8, 16, 32), 2: (4,)}.get(len(levels), ()):
            if (count + 3) ** len(levels) <= len(x) / 2 and count + 3 <= min(levels):
                design = SplineCandidate([count] * len(levels), 3, 0.003 / count**3).design(
                    Points(z, z), False
                )
                yield design.basis(z), design.penalty


def _stray_outputs(x: Floats, y: Floats, levels: list[int]) -> Ints:
    """Peel off the worst rows under several curves, and judge by the curve that fits the rest
    best.
    """
    most = min(_MOST_SUSPECTS + len(x) // 2000, max(1, len(x) // 8))
    least = 4 * float(np.ptp(y)) * max(_resolution(column) for column in [*x.T, y])
    peeled = [_peel(basis, penalty, y, most, least) for basis, penalty in _bases(x, levels)]
    verdicts = sorted(peeled, key=lambda verdict: verdict[0])
    gross = verdicts[0][1]
    # A corner or a steep end defeats only the stiffer curves; a wrong value defeats them all.
    for spread, _, misses in verdicts[1:4]:
        gross = gross[misses[gross] > 0.3 * verdicts[0][2][gross] - 3 * spread]
    # A low degree that fits as well as any, and by far better than the miss, can be trusted at the
    # ends.
    simple = min(spread for spread, _, _ in peeled[:3])
    plain = (simple < 2 * verdicts[0][0]) & (verdicts[0][2][gross] > 40 * simple)
    return gross[plain | ~_follow_local_trend(x, y, gross, verdicts[0][2])]


def _follow_local_trend(x: Floats, y: Floats, gross: Ints, misses: Floats) -> Mask:
    """At a corner, or past the other rows, a flexible curve is a poor witness: ask the
    neighbours.
    """
    others = np.delete(np.arange(len(x)), gross)
    low, high = x[others].min(axis=0), x[others].max(axis=0)
    excused = np.zeros(len(gross), bool)
    for index, row in enumerate(gross):
        if np.any(np.maximum(low - x[row], x[row] - high) > 0.002 * (high - low)):
            nearest = others[
                np.argsort(np.sum(((x[others] - x[row]) / np.ptp(x, axis=0)) ** 2, axis=1))[:4]
            ]
            excused[index] = misses[row] < np.ptp(y[nearest]) / 3 or _steepens(x, y, row, others)
        elif x.shape[1] == 1:
            sides = (others[x[others, 0] < x[row, 0]], others[x[others, 0] > x[row, 0]])
            slopes = (_slopes(x, y, row, side) for side in sides)
            excused[index] = any(
                len(s) > 1 and abs(s[0] - s[1]) * gap < 0.3 * misses[row] for s, gap in slopes
            )
    return excused


def _slopes(x: Floats, y: Floats, row: int, side: Ints) -> tuple[Floats, float]:
    """The first few slopes going away from a row, and the distance to its neighbour."""
    distance, first = np.unique(np.abs(x[side, 0] - x[row, 0]), return_index=True)
    slopes = np.diff([y[row], *y[side[first[:4]]]]) / np.diff([0, *distance[:4]])
    return slopes, float(distance.min(initial=np.inf))


def _steepens(x: Floats, y: Floats, row: int, others: Ints) -> bool:
    """Whether a one-input curve is already growing steeper towards this end, and the row
    carries that on.
    """
    if x.shape[1] > 1:
        return False
    slopes, _ = _slopes(x, y, row, others)
    return bool(len(slopes) > 2 and np.all(slopes[:-1] * slopes[1:] > 1.1 * slopes[1:] ** 2))


def _peel(
    basis: Floats, penalty: Floats, y: Floats, most: int, least: float
) -> tuple[float, Ints, Floats]:
    """The left-out RMS of the rows that remain, the gross rows, and every row's studentised
    miss.
    """
    spread = np.linalg.inv(np.linalg.qr(np.vstack([basis, penalty]), mode="r"))
    rows = basis @ spread
    inverse = np.eye(rows.shape[1])  # of the kept rows' Gram matrix, in this orthogonal basis
    leverage = np.sum(rows * rows, axis=1)
    moment = rows.T @ y
    kept = np.ones(len(y), bool)
    suspects: list[int] = []
    gross: list[int] = []
    at_verdict = None
    for _ in range(most + 1):
        residuals = np.abs(y - rows @ (inverse @ moment))
        slack = np.maximum(np.where(kept, 1 - leverage, 1 + leverage), 1e-9)
        misses = residuals / np.sqrt(slack)
        limit = max(
            _TIMES_WORST * misses[kept].max(),
            _TIMES_USUAL * 1.5 * float(np.median(misses[kept])),
            least,
            _LEAST_MISS * float(np.ptp(y[kept])),
        )
        # Past a suspect that is plainly gross, the next must stand out from what then remains.
        if at_verdict is None or (suspects and misses[suspects[-1]] > limit):
            gross = [row for row in suspects if misses[row] > limit]
            at_verdict = misses
        worst = int(np.argmax(np.where(kept & (slack > 1e-6), misses, -1)))
        pull = inverse @ rows[worst]
        inverse = inverse + np.outer(pull, pull) / slack[worst]
        left_out = residuals[kept] / slack[kept]
        leverage = leverage + (rows @ pull) ** 2 / slack[worst]
        moment = moment - rows[worst] * y[worst]
        kept[worst] = False
        suspects.append(worst)
    assert at_verdict is not None
    return float(np.sqrt(np.mean(left_out**2))), np.array(gross, np.int64), at_verdict

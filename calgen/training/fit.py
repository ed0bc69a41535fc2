"""From samples to a model, with the evidence for it."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from calgen.arrays import Floats, Mask, rms
from calgen.dataset.samples import Samples
from calgen.dataset.structure import find_structure
from calgen.errors import CheckFailed, InputError
from calgen.models.channel import (
    Channel,
    denormalise_all,
    make_channel,
    normalise_all,
    output_scale,
)
from calgen.models.evidence import Contender, Evidence, Outlier
from calgen.models.model import SMALLEST_BUDGET, Model
from calgen.models.polynomial import chebyshev_basis, describe_terms
from calgen.training.candidate import Candidate, Fitted, Points
from calgen.training.channels import describe_channels, input_frames, setting_for
from calgen.training.linear import PolynomialCandidate
from calgen.training.outliers import find_outliers
from calgen.training.search import fixed_candidate
from calgen.training.selection import Contest, Entry
from calgen.training.settings import FitSettings
from calgen.training.standings import rank, training_curves
from calgen.training.validation import HeldOut, leave_levels_out, output_errors, summarise

_SAMPLE_ROWS = 400


@dataclass(frozen=True)
class Shape:
    """A candidate chosen elsewhere, as for every unit of a lot.

    Only the inputs' transforms count.
    """

    candidate: Candidate
    inputs: list[Channel]


@dataclass(frozen=True)
class _Result:
    inputs: list[Channel]
    fitted: Fitted
    predictions: Floats
    held: HeldOut
    worst: Floats  # the largest error that can be stated, for each output
    budget: Floats


def fit_model(samples: Samples, settings: FitSettings, keep_outliers: bool = False) -> Model:
    # The matrices are small: more threads only contend, and make results depend on the machine.
    with threadpool_limits(1):
        samples, outliers = screen(samples, keep_outliers)
        return Fit(samples, settings).model(outliers)


def screen(samples: Samples, keep: bool) -> tuple[Samples, list[Outlier]]:
    x, y = samples.x, samples.y
    rows = find_outliers(x, y, find_structure(samples).input_levels)
    outliers = [
        Outlier(
            place=samples.table.place([row]),
            inputs=x[row].tolist(),
            outputs=y[row].tolist(),
            kept=keep,
        )
        for row in rows
    ]
    if outliers and not keep:
        samples = samples.take(~np.isin(np.arange(len(x)), rows))
        samples.require_spread()
    return samples, outliers


class Fit:
    def __init__(self, samples: Samples, settings: FitSettings) -> None:
        self._settings, self._all = settings, samples
        self._inputs, self._outputs = describe_channels(samples, settings)
        validation, test = (
            self._group_rows(label) for label in (settings.validate_on, settings.test_on)
        )
        self._validation = samples.take(validation) if validation.any() else None
        self._test = samples.take(test) if test.any() else None
        if (validation | test).all():
            raise InputError("validate_on and test_on leave no rows to train on.")
        self._samples = samples.take(~validation & ~test)
        self._samples.require_spread()
        self._x, self._y = self._samples.x, self._samples.y
        self._structure = find_structure(self._samples)

    def _group_rows(self, label: str | None) -> Mask:
        groups = self._all.groups
        if label is None:
            return np.zeros(len(self._all.table), bool)
        if groups is None or label not in groups:
            raise InputError(
                f"No group is called '{label}'. Name the column of groups with --group."
            )
        return groups == label

    def _points(self, inputs: list[Channel], samples: Samples) -> Points:
        return Points(normalise_all(inputs, samples.x), normalise_all(self._outputs, samples.y))

    def model(self, outliers: list[Outlier], shape: Shape | None = None) -> Model:
        frames = input_frames(self._inputs, self._settings)
        fixed = fixed_candidate(self._settings, len(self._inputs))
        leaderboard: list[Contender] = []
        if shape is not None:
            transforms = ({"transform": channel.transform} for channel in shape.inputs)
            inputs = [c.model_copy(update=t) for c, t in zip(self._inputs, transforms, strict=True)]
            if any(channel.transform == "log" and channel.code_min < 1 for channel in inputs):
                raise InputError(
                    "An input whose logarithm the lot's model takes is not positive here."
                )
            self._require_points(shape.candidate, inputs)
            result = self._assess(shape.candidate, inputs, average=True)
        elif fixed is not None:
            self._require_points(fixed, frames[0])
            result = self._assess(fixed, frames[0], average=False)
        else:
            contest = self.contest()
            winner, result = self._pick(contest)
            leaderboard = rank(contest, winner, self._outputs)
        tolerance = self._settings.tolerance
        if tolerance and shape is None and not self._meets(result):
            raise CheckFailed(self._shortfall(result, tolerance))
        return self._describe(result, leaderboard, outliers)

    def contest(self) -> Contest:
        frames = input_frames(self._inputs, self._settings)
        self._require_points(
            PolynomialCandidate(np.eye(len(self._inputs) + 1, len(self._inputs), -1, int).tolist()),
            frames[0],
        )
        # Candidates are compared under the quickest trainer; the winner gets the one asked for.
        quick = self._settings.model_copy(update={"model": self._settings.family, "trainer": None})
        return Contest(
            self._x, normalise_all(self._outputs, self._y), self._structure, frames, quick
        )

    def _require_points(self, candidate: Candidate, inputs: list[Channel]) -> None:
        if not isinstance(candidate, PolynomialCandidate):
            return
        terms = candidate.terms
        points = self._points(inputs, self._samples).means(self._structure.point)
        distinct = np.unique(points.z, axis=0)
        short = np.max(terms, axis=0) >= self._structure.input_levels
        if len(distinct) < len(terms) or short.any():
            have = (
                f"'{inputs[int(short.argmax())].name}' has"
                f" {self._structure.input_levels[int(short.argmax())]} distinct set points"
                if short.any()
                else f"there are {len(distinct)} distinct points"
            )
            raise InputError(
                f"Too few distinct points for a {describe_terms(terms)}: {have}. "
                "Lower the degree (--degree takes one for each input), or measure more points."
            )
        basis = chebyshev_basis(distinct[:: len(distinct) // 5000 + 1], terms)
        if np.linalg.matrix_rank(basis, rtol=1e-11) < len(terms):
            raise InputError(
                "The inputs move together, so their effects cannot be told apart. Leave one out."
            )

    def _pick(self, contest: Contest) -> tuple[Entry, _Result]:
        best = contest.entries[contest.choose()]
        gains = np.array([channel.gain for channel in self._outputs])
        if tolerance := self._settings.tolerance:
            tied = [
                entry for entry, ties in zip(contest.entries, contest.tied(), strict=True) if ties
            ]
            hopeful = [
                entry
                for entry in contest.cheapest_first()
                if entry.cost < best.cost
                and not any(entry is other for other in tied)
                and np.all(np.abs(contest.errors(entry)).max(axis=0) / gains < tolerance)
            ]
            for entry in hopeful[:8]:
                if self._meets(result := self._assess(entry.candidate, entry.inputs, average=True)):
                    return entry, result
        named = any(axis.named for axis in contest.axes)
        floor = tuple(figure / gains for figure in contest.unflattered(named))
        return best, self._assess(best.candidate, best.inputs, average=True, floor=floor)

    def _assess(
        self,
        candidate: Candidate,
        inputs: list[Channel],
        average: bool,
        floor: tuple[Floats, ...] | None = None,
    ) -> _Result:
        """Fit and validate. With `average`, repeats count as one point."""
        rows = self._points(inputs, self._samples)
        validation = self._points(inputs, self._validation) if self._validation else None

        def fit_to(used: Mask, fold: bool) -> Fitted:
            points = (
                rows.take(used).means(self._structure.point[used]) if average else rows.take(used)
            )
            return candidate.fit(points, self._settings, validation, fold)

        def predict(fitted: Fitted, z: Floats) -> Floats:
            return denormalise_all(self._outputs, fitted.function(z))

        fitted = fit_to(np.ones(len(rows), bool), fold=False)
        if self._test:
            errors = predict(fitted, normalise_all(inputs, self._test.x)) - self._test.y
            held = HeldOut(f"the group '{self._settings.test_on}'", summarise([errors]), None)
        else:
            held = leave_levels_out(
                self._structure.axes,
                rows.z,
                lambda out: predict(fit_to(~out, fold=True), rows.z[out]) - self._y[out],
            )
            if floor and held.between:
                largest, typical = np.maximum(held.between, floor)
                held = replace(held, between=(largest, typical))
        predictions = predict(fitted, rows.z)
        worst, typical = np.abs(predictions - self._y).max(axis=0), rms(predictions - self._y)
        if held.between:
            worst, typical = (
                np.maximum(worst, held.between[0]),
                np.minimum(typical, held.between[1]),
            )
        least = SMALLEST_BUDGET * np.array([channel.span for channel in self._outputs])
        budget = np.minimum(typical / 5, (self._settings.tolerance or np.inf) - worst)
        return _Result(inputs, fitted, predictions, held, worst, np.maximum(budget, least))

    def _meets(self, result: _Result) -> bool:
        limit = (self._settings.tolerance or np.inf) * (1 + 1e-12)
        return result.held.between is not None and bool(
            np.all(result.worst + result.budget <= limit)
        )

    def _shortfall(self, result: _Result, tolerance: float) -> str:
        if result.held.between is None:
            return (
                f"A tolerance of {tolerance:g} cannot be shown: no set point lies between two"
                " others. Measure more."
            )
        index = int(np.argmax(result.worst + result.budget))
        output, errors = self._outputs[index], (result.predictions - self._y)[:, index]
        point = self._structure.point
        scatter = np.abs(errors - (np.bincount(point, errors) / np.bincount(point))[point]).max()
        if scatter > tolerance / 2:
            limit = (
                f"the scatter among repeated readings (up to {scatter:.2g}): average more readings"
            )
        elif np.abs(errors).max() < tolerance:
            limit = (
                "the spacing of the set points, since the fit meets it at the points: measure more"
                " of them"
            )
        elif self._settings.family != "auto":
            limit = "the model's form or the data's noise: try --model auto"
        else:
            limit = (
                "noise that no smooth curve follows: steady the measurement, or add the missing"
                " input"
            )
        return (
            f"The tolerance of {tolerance:g} is not met. The best is"
            f" {result.worst[index] + result.budget[index]:.3g}"
            f" {output.unit or 'in ' + output.name} (largest error plus conversion), from a"
            f" {result.fitted.function.describe()}. The limit is {limit}."
        )

    def _describe(
        self, result: _Result, leaderboard: list[Contender], outliers: list[Outlier]
    ) -> Model:
        settings, table, stages = self._settings, self._samples.table, result.fitted.stages
        outputs = [
            make_channel(
                c.name, c.unit, setting_for(settings.scale, c.name) or output_scale(y, budget), y
            )
            for c, y, budget in zip(self._outputs, self._all.y.T, result.budget, strict=True)
        ]
        sample = np.unique(np.linspace(0, len(table) - 1, _SAMPLE_ROWS).astype(int))
        evidence = Evidence(
            data=table.sources,
            data_sha256=table.sha256,
            simulated=settings.simulated,
            rows=len(table),
            points=int(self._structure.point.max()) + 1,
            seed=settings.seed,
            trainer=", then ".join(stage.trainer for stage in stages) or "least squares",
            epochs=len(stages[-1].history) if stages else 0,
            left_out=result.held.description,
            tolerance=settings.tolerance,
            errors=[
                output_errors(
                    result.inputs,
                    self._x,
                    c,
                    self._y[:, i],
                    result.predictions[:, i],
                    result.held,
                    i,
                )
                for i, c in enumerate(outputs)
            ],
            leaderboard=leaderboard,
            outliers=outliers,
            curves=training_curves(result.fitted),
            notes=table.notes,
            sample_inputs=self._x[sample].tolist(),
            sample_outputs=self._y[sample].tolist(),
        )
        return Model(
            inputs=result.inputs,
            outputs=outputs,
            function=result.fitted.function,
            error_budget=result.budget.tolist(),
            sensor=settings.sensor,
            evidence=evidence,
        )

"""Judge one unit, and make its record."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from calgen.arrays import Floats
from calgen.compiler.interpreter import evaluate
from calgen.compiler.program import Program
from calgen.dataset.numbers import is_moment
from calgen.dataset.samples import Samples
from calgen.dataset.structure import find_structure
from calgen.files import Strict, sha256
from calgen.models.channel import codes_of
from calgen.models.model import Model
from calgen.station.acquisition import unit_resolution
from calgen.station.journal import INDICATED, SET_POINT
from calgen.station.plan import Plan
from calgen.station.records import Archive, Hashes, Point, UnitRecord, Verdict
from calgen.station.uncertainty import Budget, Component, passes
from calgen.training.validation import uncalibrated


@dataclass(frozen=True)
class Context:
    """What every unit of a run shares."""

    archive: Archive
    plan: Plan | None
    tolerance: float | None
    simulated: bool
    resolution_bits: int
    build_id: str
    firmware_sha256: str | None


@dataclass
class Unit:
    label: str
    samples: Samples
    model: Model
    heldout: tuple[float, float] | None  # largest and RMS, for the first output
    unlike_lot: str | None = None
    program: Program | None = None
    as_left: Samples | None = None
    programmed: bool = False

    @property
    def data_sha256(self) -> str:
        return _digest(self.samples)


class Outcome(Strict):
    """A line of the lot's summary."""

    unit: str
    verdict: Verdict
    reason: str
    unlike_lot: str | None = None
    heldout_max: float | None = None
    heldout_rms: float | None = None
    as_found_max: float | None = None
    as_left_max: float | None = None
    uncertainty: float | None = None
    drift: float | None = None
    programmed: bool = False
    record: str | None = None
    certificate: str | None = None


def _digest(samples: Samples) -> str:
    return sha256(np.column_stack([samples.x, samples.y]).astype("<f8").tobytes())


def _indications(program: Program, x: Floats) -> Floats:
    """What a board with this program shows."""
    return (
        evaluate(program, codes_of(program.inputs, x))[0][:, 0].astype(float)
        * program.outputs[0].scale
    )


def _by_set_point(samples: Samples) -> list[np.ndarray]:
    column = samples.table.find(SET_POINT)
    y = samples.y[:, 0]
    if column and len(samples.inputs) == 1:
        level = np.unique(column.labels(), return_inverse=True)[1]
    elif np.all(np.ptp(samples.x, axis=0) > 0) and np.ptp(y) > 0.01 * np.abs(y).max():
        level = find_structure(samples).point
    else:
        level = np.zeros(len(y), np.int64)
    return sorted(
        (np.flatnonzero(level == own) for own in np.unique(level)), key=lambda rows: y[rows].mean()
    )


def _point(reference: Floats, indicated: Floats, **judgement: object) -> Point:
    means = {
        "reference": reference.mean(),
        "indicated": indicated.mean(),
        "error": (indicated - reference).mean(),
    }
    return Point.model_validate(means | {"samples": len(reference)} | judgement)


def _as_found(unit: Unit, previous: UnitRecord | None) -> tuple[str, Floats]:
    samples, shown = unit.samples, unit.samples.table.find(INDICATED)
    if shown and not np.isnan(shown.values).any():
        return "the board's own readings", shown.values
    if previous:
        return f"calibration {previous.id}, applied to the new readings", _indications(
            previous.program, samples.x
        )
    errors, what = uncalibrated(
        unit.model.inputs, samples.x, unit.model.outputs[0], samples.y[:, 0]
    )
    return what, samples.y[:, 0] + errors


def _as_found_points(unit: Unit, found: Floats, context: Context) -> list[Point]:
    y = unit.samples.y[:, 0]
    shared = _bench_components(unit, context)
    return [
        _point(y[rows], found[rows], budget=_budget(shared, found[rows] - y[rows]))
        for rows in _by_set_point(unit.samples)
    ]


def _bench_components(unit: Unit, context: Context) -> list[Component]:
    return (
        context.plan.components(unit_resolution(unit.model, context.resolution_bits))
        if context.plan
        else []
    )


def _budget(shared: list[Component], errors: Floats) -> Budget | None:
    scatter = [Component.of_mean("Repeatability", errors)] if len(errors) > 1 else []
    return Budget.of(shared + scatter) if shared else None


def _as_left(unit: Unit, program: Program, context: Context) -> list[Point]:
    if unit.as_left is None:
        return []
    reference, indicated = unit.as_left.y[:, 0], _indications(program, unit.as_left.x)
    shared = _bench_components(unit, context)
    if shared:
        shared.append(
            Component.normal("Fit (held-out RMS)", unit.heldout[1] if unit.heldout else 0.0)
        )
        shared.append(
            Component.rectangular("Conversion to integers", program.guarantees.error_max[0])
        )
    points = []
    for rows in _by_set_point(unit.as_left):
        errors = indicated[rows] - reference[rows]
        budget = _budget(shared, errors)
        passed = context.tolerance and passes(
            float(errors.mean()), budget.expanded if budget else 0.0, context.tolerance
        )
        points.append(_point(reference[rows], indicated[rows], budget=budget, passed=passed))
    return points


def _verdict(
    unit: Unit, program: Program, as_left: list[Point], tolerance: float | None
) -> tuple[Verdict, str]:
    if tolerance is None:
        return "fitted", "no tolerance was given"
    if as_left:
        if failed := [point for point in as_left if not point.passed]:
            worst = max(failed, key=lambda point: abs(point.error))
            guard = f" less the uncertainty of {worst.budget.expanded:g}" if worst.budget else ""
            return (
                "fail",
                (
                    f"the error at {worst.reference:.4g} is {worst.error:+.3g}, outside"
                    f" {tolerance:g}{guard}"
                ),
            )
        return "pass", "within the tolerance at every check point"
    worst_errors = [unit.heldout[0]] if unit.heldout else []
    if unit.model.evidence:
        worst_errors = [
            max(own.heldout_max or 0, own.train_max) for own in unit.model.evidence.errors
        ]
    for largest, conversion in zip(worst_errors, program.guarantees.error_max, strict=False):
        if largest + conversion > tolerance:
            return "fail", f"the fit's error of {largest + conversion:.3g} is outside {tolerance:g}"
    return "fitted", "no as-left measurement"


def _times(*parts: Samples | None) -> list[str]:
    stamps: list[str] = []
    for samples in filter(None, parts):
        columns = (column.text for column in samples.table.columns if column.text is not None)
        stamps += next(
            (
                [text[0], text[-1]]
                for text in columns
                if text[0] and text[-1] and is_moment(text[0])
            ),
            [],
        )
    return stamps[:1] + stamps[-1:]


def record_unit(unit: Unit, context: Context) -> Outcome:
    """Adds a record, unless the latest one already says all this."""
    program, archive = unit.program, context.archive
    assert program is not None
    as_left_sha256 = unit.as_left and _digest(unit.as_left)
    judged_by = context.plan and context.plan.model_dump(
        exclude={"bath": {"port"}, "reference": {"port"}}
    )
    facts = (
        unit.data_sha256,
        program.calibration_bytes(),
        as_left_sha256,
        unit.programmed,
        context.tolerance,
        judged_by,
    )
    fingerprint = sha256(repr(facts))
    history = archive.history(unit.label)
    if history and history[-1].fingerprint == fingerprint:
        return outcome_of(history[-1], archive)
    previous = next(
        (own for own in reversed(history) if own.hashes.unit_data != unit.data_sha256), None
    )
    x = unit.samples.x
    source, found = _as_found(unit, previous)
    as_left = _as_left(unit, program, context)
    verdict, reason = _verdict(unit, program, as_left, context.tolerance)
    change = _indications(previous.program, x) - _indications(program, x) if previous else None
    number = history[-1].number + 1 if history else 1
    record = UnitRecord(
        id=f"{unit.label}/{number:03}",
        unit=unit.label,
        number=number,
        issued=datetime.now().astimezone().isoformat(timespec="seconds"),
        measured=_times(unit.samples, unit.as_left),
        simulated=context.simulated,
        verdict=verdict,
        reason=reason,
        unlike_lot=unit.unlike_lot,
        tolerance=context.tolerance,
        plan=context.plan,
        programmed=unit.programmed,
        as_found_source=source,
        as_found=_as_found_points(unit, found, context),
        as_left=as_left,
        previous=previous and previous.id,
        drift=None if change is None else float(change[np.abs(change).argmax()]),
        heldout_max=unit.heldout and unit.heldout[0],
        heldout_rms=unit.heldout and unit.heldout[1],
        outliers=(
            [outlier.place for outlier in unit.model.evidence.outliers]
            if unit.model.evidence
            else []
        ),
        fingerprint=fingerprint,
        hashes=Hashes(
            data=unit.samples.table.sha256,
            unit_data=unit.data_sha256,
            as_left_data=as_left_sha256,
            model=program.model_sha256,
            program=program.sha256,
            build_id=context.build_id,
            firmware=context.firmware_sha256,
        ),
        model=unit.model,
        program=program,
    )
    archive.add(record)
    return outcome_of(record, archive)


def outcome_of(record: UnitRecord, archive: Archive) -> Outcome:
    document = archive.ensure_document(record)
    outliers = f"; gross outlier at {'; '.join(record.outliers)}" if record.outliers else ""
    return Outcome(
        **record.model_dump(
            include={
                "unit",
                "verdict",
                "unlike_lot",
                "heldout_max",
                "heldout_rms",
                "drift",
                "programmed",
            }
        ),
        reason=record.reason + outliers,
        as_found_max=max(abs(point.error) for point in record.as_found),
        as_left_max=max((abs(point.error) for point in record.as_left), default=None),
        uncertainty=max(
            (point.budget.expanded for point in record.as_left if point.budget), default=None
        ),
        record=archive.path(record.unit, record.number).relative_to(archive.directory).as_posix(),
        certificate=(
            document.relative_to(archive.directory).as_posix()
            if document and record.verdict == "pass"
            else None
        ),
    )

"""A unit's calibration records: numbered, and never overwritten."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import Field

from calgen.compiler.program import Program
from calgen.files import Strict, load_json, sha256, to_json, write_atomic
from calgen.models.model import Model
from calgen.station.plan import Plan
from calgen.station.uncertainty import Budget
from calgen.templating import render

Verdict = Literal["pass", "fail", "fitted"]  # "fitted": there is no as-left measurement to judge by


class Point(Strict):
    """Means at one set point, in the output's unit."""

    reference: float
    indicated: float
    error: float
    samples: int
    budget: Budget | None = None
    passed: bool | None = None


class Hashes(Strict):
    data: str
    unit_data: str  # this unit's fitted rows alone
    as_left_data: str | None
    model: str
    program: str
    build_id: str
    firmware: str | None


class UnitRecord(Strict):
    format: int = Field(default=1, ge=1)
    id: str
    unit: str
    number: int
    issued: str
    measured: list[str]  # the first and last time in the data, where it has times
    simulated: bool
    verdict: Verdict
    reason: str
    unlike_lot: str | None
    tolerance: float | None
    plan: Plan | None
    programmed: bool  # written to the board, read back and verified
    as_found_source: str
    as_found: list[Point]
    as_left: list[Point]
    previous: str | None
    drift: float | None  # the largest change from the previous calibration, at this one's points
    heldout_max: float | None
    heldout_rms: float | None
    outliers: list[str]
    fingerprint: str  # equal when a repeated run has nothing to add
    hashes: Hashes
    model: Model
    program: Program

    @property
    def document(self) -> str | None:
        """The printable page's name. Only an as-left measurement with an uncertainty earns one."""
        if not (self.as_left and self.plan):
            return None
        return (
            f"{'certificate' if self.verdict == 'pass' else 'nonconformance'}-{self.number:03}.html"
        )


@dataclass(frozen=True)
class Archive:
    directory: Path

    def folder(self, unit: str) -> Path:
        """Any label gets a safe name of its own, also where letter case is ignored."""
        plain = re.sub(r"[^a-z0-9_-]+", "_", unit.lower())[:80]
        return (
            self.directory / "records" / (plain if plain == unit else f"{plain}-{sha256(unit)[:8]}")
        )

    def path(self, unit: str, number: int) -> Path:
        return self.folder(unit) / f"record-{number:03}.json"

    def history(self, unit: str) -> list[UnitRecord]:
        records = (load_json(UnitRecord, path) for path in self.folder(unit).glob("record-*.json"))
        return sorted(records, key=lambda record: record.number)

    def add(self, record: UnitRecord) -> None:
        write_atomic(self.path(record.unit, record.number), to_json(record), replace=False)

    def ensure_document(self, record: UnitRecord) -> Path | None:
        """Made from the stored record, so that a run killed between the two loses nothing."""
        if record.document is None:
            return None
        path = self.folder(record.unit) / record.document
        if not path.exists():
            write_atomic(path, render("report/certificate.html", record=record), replace=False)
        return path

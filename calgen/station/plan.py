"""plan.toml: the set points, the instruments, and what is known of their errors."""

from datetime import date
from pathlib import Path
from typing import Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from calgen.codegen.sources import FirmwareSettings
from calgen.errors import InputError
from calgen.files import PathLike, Strict, read_toml, validate
from calgen.station.uncertainty import Budget, Component

MANUAL = "manual"


class Stability(Strict):
    window_s: PositiveFloat = 120.0
    band: PositiveFloat = 0.02  # the most that the reference may move within the window
    board_band: PositiveFloat | None = None  # the same for a board's inputs, in their unit
    approach: PositiveFloat = 1.0  # how near to the set point the reference must be
    timeout_s: PositiveFloat = 3600.0


class Laboratory(Strict):
    name: str
    address: str = ""
    method: str = "Comparison with a reference in a stable bath"
    conditions: str = ""


class Bath(Strict):
    profile: str = MANUAL
    port: str | None = None
    safe_set_point: float = 25.0
    uniformity: NonNegativeFloat  # half-widths
    stability: NonNegativeFloat


class Reference(Strict):
    profile: str = MANUAL
    port: str | None = None
    name: str
    serial: str
    certificate: str = ""
    due: date
    uncertainty: PositiveFloat  # expanded, as its certificate gives it
    k: PositiveFloat = 2.0
    drift: NonNegativeFloat = 0.0  # half-width
    resolution: NonNegativeFloat = 0.0


class Plan(Strict):
    format: int = Field(default=1, ge=1)
    unit: str = "°C"
    set_points: list[float] = Field(default_factory=list)
    check_points: list[float] = Field(default_factory=list)
    tolerance: PositiveFloat
    samples: int = Field(default=10, ge=2, le=10_000)
    stability: Stability = Field(default_factory=Stability)
    laboratory: Laboratory
    bath: Bath
    reference: Reference
    firmware: FirmwareSettings = Field(default_factory=FirmwareSettings)

    @model_validator(mode="after")
    def _check_points(self) -> Self:
        points = self.set_points + self.check_points
        if len(set(points)) < len(points):
            raise ValueError("a point is listed twice; check points must differ from set points")
        return self

    @staticmethod
    def load(source: "Plan | PathLike") -> "Plan":
        if isinstance(source, Plan):
            return source
        fields, folder = read_toml(source), Path(source).parent
        for role in ("bath", "reference"):
            table = fields.get(role)
            if isinstance(table, dict) and str(table.get("profile")).endswith(".toml"):
                table["profile"] = str(folder / table["profile"])
        return validate(Plan, fields, str(source))

    def components(self, resolution: float) -> list[Component]:
        """Those that are known before anything is measured. `resolution` is the unit's own step."""
        return [
            Component.normal("Reference calibration", self.reference.uncertainty, self.reference.k),
            Component.rectangular("Reference drift", self.reference.drift),
            Component.rectangular("Reference resolution", self.reference.resolution / 2),
            Component.rectangular("Bath uniformity", self.bath.uniformity),
            Component.rectangular("Bath stability", self.bath.stability),
            Component.rectangular("Unit's resolution", resolution / 2),
        ]

    def require_feasible(self, resolution: float) -> None:
        if self.reference.due < date.today():
            raise InputError(
                f"The reference {self.reference.serial} expired on {self.reference.due}. Have it "
                "calibrated, and update `due` in the plan."
            )
        least = Budget.of(self.components(resolution))
        if least.expanded >= self.tolerance:
            largest = max(least.components, key=lambda component: component.standard)
            raise InputError(
                f"Nothing could pass: the uncertainty is at least {least.expanded:g} {self.unit},"
                f" and the tolerance is {self.tolerance:g}. The largest part is:"
                f" {largest.name.lower()}."
            )

"""The measurements file: a CSV that only grows, a whole measurement at a time."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from calgen.files import CsvLog, csv_line, read_bytes, write_atomic
from calgen.models.channel import Channel
from calgen.station.tray import Sighting

UNIT, REFERENCE, SET_POINT, INDICATED = "unit", "reference", "set_point", "indicated"


@dataclass(frozen=True)
class Sample:
    time: str
    sighting: Sighting
    reference: float | None


def _titled(name: str, unit: str) -> str:
    return f"{name} [{unit}]" if unit else name


class Journal:
    def __init__(self, path: Path, inputs: list[Channel], output: Channel) -> None:
        self._inputs, self._output = inputs, output
        readings = [_titled(channel.name, channel.unit) for channel in inputs]
        self._header = ["time", UNIT, _titled(SET_POINT, output.unit), *readings]
        self._header += [
            _titled(REFERENCE, output.unit),
            _titled(INDICATED, output.unit),
            "calibration",
            "samples",
        ]
        self._log = CsvLog(path, self._header)
        rows = self.rows()
        counts = Counter(map(self._key, rows))
        self.done = {key for row in rows if counts[key := self._key(row)] >= int(row[-1])}
        if len(self.done) < len(counts):  # a write was cut short; that measurement is made again
            whole = [",".join(row) + "\n" for row in rows if self._key(row) in self.done]
            write_atomic(path, csv_line(self._header) + "".join(whole))

    @staticmethod
    def _key(row: list[str]) -> tuple[str, float, str]:
        return row[1], float(row[2]), row[-2]

    def rows(self) -> list[list[str]]:
        return [row for row in csv.reader(io.StringIO(read_bytes(self._log.path).decode())) if row][
            1:
        ]

    def add(self, set_point: float, samples: list[Sample], calibration: str) -> None:
        """`calibration` names what the board held, where the measurement is a check of that."""
        rows = []
        for sample in samples:
            reading = sample.sighting.reading
            values = [
                float(c.format(code))
                for c, code in zip(self._inputs, reading.inputs or [], strict=True)
            ]
            indicated = float(self._output.format(reading.outputs[0])) if reading.outputs else ""
            rows.append(
                [
                    sample.time,
                    sample.sighting.unit,
                    set_point,
                    *values,
                    sample.reference,
                    indicated,
                    calibration,
                    len(samples),
                ]
            )
        self._log.append(rows)
        self.done.add((samples[0].sighting.unit, set_point, calibration))

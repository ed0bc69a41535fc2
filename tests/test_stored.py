"""Files that a release stored (from simulated data) must open in every later one."""

from support import ROOT

import calgen
from calgen.compiler.interpreter import evaluate
from calgen.device.record import Record
from calgen.files import load_json
from calgen.job import load_job
from calgen.station.plan import Plan
from calgen.station.records import UnitRecord

FIRST = ROOT / "tests/stored/1"


def test_a_stored_project_computes_what_it_did():
    project = calgen.Project.open(FIRST)
    outputs, status = evaluate(project.program, [-100, 320, 900])
    assert (outputs.ravel().tolist(), status.tolist()) == ([-71769, 198768, 561124], [1, 0, 2])
    assert project.model.sha256 == project.program.model_sha256
    record = Record(bytes.fromhex((FIRST / "flash-record.hex").read_text()))
    assert record.suits(project.program)
    assert record == Record.pack(project.program, "11" * 12, ["28" + "00" * 7], 1, 0)


def test_stored_settings_and_records_open():
    assert load_job({"config": FIRST / "calgen.toml"}).source["ut"].channel == 1
    assert Plan.load(FIRST / "plan.toml").tolerance == 0.15
    assert len(load_json(UnitRecord, FIRST / "record.json").as_left) == 3

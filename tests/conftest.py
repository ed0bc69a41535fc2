import json
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import GAUGE, THERMOMETER

import calgen
from calgen.cli.main import main

pytest_plugins = ["pytester"]


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, expect=0):
        try:
            code = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            code = stop.code
        done = Finished(code, *capsys.readouterr())
        assert done.code == expect, done.err
        return done

    return run


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(
            "the real data sets are not beside this checkout; their licences keep them out of it"
        )
    return folder


@pytest.fixture(scope="session")
def gauge_network():
    return calgen.fit(GAUGE, input="up,ut", output="p_mpa", hidden=10)


@pytest.fixture(scope="session")
def thermometer_model():
    return calgen.fit(THERMOMETER, input="raw", output="temperature", sensor="ds18b20", degree=2)


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    def make(model, **options):
        project = calgen.generate(model, tmp_path_factory.mktemp("project"), **options)
        calgen.build(project)
        return project

    return make


@pytest.fixture(scope="session")
def thermometer(make_project, thermometer_model):
    return make_project(thermometer_model)


@pytest.fixture(scope="session")
def record_thermometer(make_project, thermometer_model):
    return make_project(thermometer_model, record=True)

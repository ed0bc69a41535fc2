import os
import subprocess
import sys
import zipfile

import pytest
from support import ROOT


@pytest.mark.renode
def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    script = "import calgen.assets as a, calgen; print(a.ASSETS, calgen.demo().verification.passed)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    )
    assert said.split() == [str(tmp_path / "site/calgen/_assets"), "True"]

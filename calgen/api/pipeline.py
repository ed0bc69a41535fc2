"""run: from a table to a verified board."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from calgen import progress
from calgen.api.boards import RENODE, flash_project, open_board, verify_connection
from calgen.api.modelling import Data, fit_job
from calgen.api.projects import report
from calgen.codegen.project import Project, write_project
from calgen.compiler.optimiser import compile_model
from calgen.device.flashing import present_probes, write_calibration
from calgen.device.serial_port import only_port
from calgen.device.simulation import simulator
from calgen.files import PathLike
from calgen.job import Options, load_job
from calgen.models.model import Model
from calgen.toolchain.pio import Build, build_project
from calgen.toolchain.renode import renode_installed
from calgen.verification.result import Verification


@dataclass(frozen=True)
class Run:
    model: Model
    project: Project
    build: Build
    verification: Verification
    report: Path


def run(
    data: Data = None,
    directory: PathLike | None = None,
    force: bool = False,
    **options: Unpack[Options],
) -> Run:
    """Fit, generate, build, flash, verify and report. Look at `verification.passed`."""
    job = load_job(options, data=data, directory=directory)
    with ExitStack() as stack:
        # Renode takes seconds to load, so it does that during the fit and the build.
        running = (
            stack.enter_context(simulator()) if job.port == RENODE and renode_installed() else None
        )
        model = fit_job(job)
        progress.message(f"Fitted a {model.function.describe()}.")
        project = write_project(model, compile_model(model, job), job, job.directory, force)
        progress.message(f"Compiled it to {project.program.description}, in {project.directory}.")
        build = build_project(project)
        progress.message(f"Built {build.flash_bytes:,} bytes of firmware for {project.board.name}.")
        if job.port != RENODE:
            job = job.model_copy(update={"port": job.port or only_port()})
            flash_project(project, job, force)
        connection = stack.enter_context(open_board(project, job, running))
        if job.record and job.port != RENODE:
            write_calibration(
                connection.client,
                project,
                project.program,
                present_probes(connection.client, project),
            )
        verification = verify_connection(connection)
    return Run(model, project, build, verification, report(project))

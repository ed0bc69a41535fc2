"""generate, build and report."""

from pathlib import Path
from typing import Unpack

from calgen import progress
from calgen.codegen.project import Project, write_project
from calgen.compiler.optimiser import compile_model
from calgen.files import PathLike, write_atomic
from calgen.job import Options, load_job
from calgen.models.model import Model
from calgen.toolchain.pio import Build, build_project, current_build

ProjectLike = Project | PathLike


def open_project(project: ProjectLike) -> Project:
    return project if isinstance(project, Project) else Project.open(project)


def built_project(project: ProjectLike) -> Project:
    """Built first if it has no firmware, or its sources have changed since."""
    opened = open_project(project)
    if current_build(opened) is None:
        progress.message(f"Building {opened.directory} first.")
        build_project(opened)
    return opened


def generate(
    fitted: Model | PathLike,
    directory: PathLike | None = None,
    force: bool = False,
    **options: Unpack[Options],
) -> Project:
    """Compile a model, and write its C library and a PlatformIO project."""
    job = load_job(options, directory=directory)
    model = fitted if isinstance(fitted, Model) else Model.load(fitted)
    return write_project(model, compile_model(model, job), job, job.directory, force)


def build(project: ProjectLike) -> Build:
    """Leaves firmware.elf, .bin and .hex in the project."""
    return build_project(open_project(project))


def report(fitted: ProjectLike | Model, path: PathLike | None = None) -> Path:
    """Write one self-contained HTML page about a project, or about a model alone."""
    from calgen.reporting.page import model_page, project_page  # Matplotlib is slow to import

    if isinstance(fitted, Model):
        page, default = model_page(fitted), Path("report.html")
    elif isinstance(fitted, Project) or Path(fitted).is_dir():
        project = open_project(fitted)
        page, default = project_page(project), project.directory / "report.html"
    else:
        page, default = model_page(Model.load(fitted)), Path(fitted).with_suffix(".html")
    write_atomic(path or default, page)
    return Path(path or default)

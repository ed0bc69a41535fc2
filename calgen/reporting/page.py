"""The report on one calibration."""

from calgen.codegen.project import Project
from calgen.files import load_json
from calgen.models.model import Model
from calgen.reporting import plots
from calgen.templating import render
from calgen.toolchain.pio import current_build
from calgen.verification.result import Verification


def model_page(model: Model, project: Project | None = None) -> str:
    evidence, program = model.evidence, project and project.program
    build = project and current_build(project)
    verification = None
    if project and build and (project.directory / "verify.json").is_file():
        verification = load_json(Verification, project.directory / "verify.json")
    return render(
        "report/report.html",
        model=model,
        evidence=evidence,
        project=project,
        program=program,
        build=build,
        verification=verification,
        fit_plots=[plots.fit_plots(model, evidence, index) for index in range(len(model.outputs))]
        if evidence
        else [],
        training_plots=plots.training_plots(evidence) if evidence else [],
        conversion_plots=plots.conversion_plots(model, program) if program else [],
    )


def project_page(project: Project) -> str:
    return model_page(project.model, project)

"""simulate, connect, flash, calibrate and verify."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Unpack

from calgen import progress
from calgen.api.projects import ProjectLike, built_project, open_project
from calgen.codegen.project import Project
from calgen.compiler.refill import refill
from calgen.device import client
from calgen.device.flashing import PortSettings, flash_firmware, present_probes, write_calibration
from calgen.device.serial_port import only_port
from calgen.device.simulation import SimulatedBoard, Simulator, simulator
from calgen.errors import InputError
from calgen.files import PathLike, to_json, write_atomic
from calgen.job import Options, load_job
from calgen.models.model import Model
from calgen.verification.checks import verify_board
from calgen.verification.result import Verification

RENODE = "renode"


@dataclass(frozen=True)
class Connection:
    """A board that runs a project's firmware. `simulation` is None on a serial port."""

    project: Project
    client: client.Client
    simulation: SimulatedBoard | None


@contextmanager
def simulate(project: ProjectLike, bootloader: bool = False) -> Iterator[SimulatedBoard]:
    """A Renode board that runs the project's firmware, or is blank and waits in its bootloader."""
    opened = open_project(project) if bootloader else built_project(project)
    if bootloader and opened.board.uart != 1:
        raise InputError(
            f"The ROM bootloader does not listen on the serial port of {opened.board.name}."
        )
    with simulator() as running:
        yield running.add_boards(opened, bootloader=bootloader)[0]


def flash_simulated(project: Project, board: SimulatedBoard) -> None:
    """Through the bootloader, as on a real board. One whose UART cannot reach it starts loaded."""
    if project.board.uart == 1:
        flash_firmware(project, board.port, PortSettings(flasher="uart"))
        board.set_boot0(False)


@contextmanager
def open_board(
    project: Project, settings: PortSettings, running: Simulator | None = None
) -> Iterator[Connection]:
    with ExitStack() as stack:
        if settings.port != RENODE:
            link = client.connect(project, settings.port or only_port(), settings.reset)
            yield Connection(project, stack.enter_context(link), None)
            return
        built_project(project)
        (board,) = (running or stack.enter_context(simulator())).add_boards(project)
        flash_simulated(project, board)
        own = stack.enter_context(client.connect(project, board.port))
        own.silences *= 4  # a busy host can hold the simulation up
        own.on_silence = board.check
        if project.program.record:
            write_calibration(own, project, project.program, present_probes(own, project))
        yield Connection(project, own, board)


@contextmanager
def connect(project: ProjectLike, **options: Unpack[Options]) -> Iterator[Connection]:
    """Talk to a board. With port="renode", a simulated one is started, flashed and calibrated."""
    with open_board(open_project(project), load_job(options)) as connection:
        yield connection


def flash(project: ProjectLike, force: bool = False, **options: Unpack[Options]) -> None:
    """Write the firmware, read it back and start it. A calibration record is kept."""
    flash_project(built_project(project), load_job(options), force)


def flash_project(project: Project, settings: PortSettings, force: bool) -> None:
    if settings.port == RENODE:
        with open_board(project, settings) as connection:
            connection.client.require_own_firmware()
    else:
        by_uart = (settings.flasher or project.board.flasher) == "uart"
        flash_firmware(project, (settings.port or only_port()) if by_uart else "", settings, force)
    where = "a simulated board" if settings.port == RENODE else "the board"
    progress.message(f"Flashed {len(project.image()):,} bytes to {where}, and read them back.")


def calibrate(
    project: ProjectLike, fitted: Model | PathLike | None = None, **options: Unpack[Options]
) -> Verification:
    """Write a model, by default the project's own, as the board's record; then verify the board."""
    opened = open_project(project)
    model = (
        opened.model
        if fitted is None
        else fitted
        if isinstance(fitted, Model)
        else Model.load(fitted)
    )
    program = (
        opened.program
        if fitted is None and opened.program.record
        else refill(opened.program, model)
    )
    with open_board(opened, load_job(options)) as connection:
        write_calibration(
            connection.client, opened, program, present_probes(connection.client, opened)
        )
        return verify_connection(connection)


def verify(
    project: ProjectLike, junit: PathLike | None = None, **options: Unpack[Options]
) -> Verification:
    """Compare a board with Python. Never flashes a serial port. Look at `passed`."""
    with open_board(open_project(project), load_job(options)) as connection:
        verification = verify_connection(connection)
    if junit:
        write_atomic(junit, verification.junit())
    return verification


def verify_connection(connection: Connection) -> Verification:
    folder = connection.project.directory
    verification = verify_board(connection.client, connection.project, connection.simulation)
    if connection.simulation:
        connection.simulation.check()
    write_atomic(folder / "verify.json", to_json(verification))
    write_atomic(folder / "verify.xml", verification.junit())
    return verification

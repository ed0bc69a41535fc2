"""A generated PlatformIO project: write it, and open it again."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pydantic import Field

from calgen.assets import ASSETS
from calgen.codegen import wire
from calgen.codegen.board import FLASH_START, RAM_START, Board, load_board
from calgen.codegen.library import library_files
from calgen.codegen.sources import Binding, FirmwareSettings, bind_inputs, captions
from calgen.compiler.interpreter import prove
from calgen.compiler.operations import Overflow
from calgen.compiler.program import Program
from calgen.compiler.refill import shape_id
from calgen.errors import InputError
from calgen.files import PathLike, Strict, load_json, read_bytes, sha256, to_json, write_atomic
from calgen.models.model import Model
from calgen.templating import render

MANIFEST = "project.json"
IMAGES = ("firmware.elf", "firmware.bin", "firmware.hex")
_RESULTS = (*IMAGES, "build.json", "verify.json", "verify.xml", "report.html")
_FIRMWARE = ("hal.h", "core/*", "drivers/*", "app/*", "ports/stm32f1/*")


class Manifest(Strict):
    format: int = Field(default=1, ge=1)
    build_id: str
    name: str
    board: Board
    bindings: list[Binding]
    period_ms: int
    resolution: int
    display: bool
    stack_bytes: int
    files: dict[str, str]  # as generated, by SHA-256: a file that differs holds a user's edits


def load_program(path: Path) -> Program:
    program = Program.load(path)
    try:
        prove(program.kernel)
    except (Overflow, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged ({error}). Generate the project again.") from error
    return program


@dataclass(frozen=True)
class Project:
    directory: Path
    manifest: Manifest

    @staticmethod
    def open(directory: PathLike) -> "Project":
        path = Path(directory)
        if not (path / MANIFEST).is_file():
            raise InputError(
                f"{path} is not a calgen project: it has no {MANIFEST}. Run `calgen generate`."
            )
        return Project(path, load_json(Manifest, path / MANIFEST))

    @property
    def board(self) -> Board:
        return self.manifest.board

    @cached_property
    def program(self) -> Program:
        return load_program(self.directory / "program.json")

    @cached_property
    def model(self) -> Model:
        return Model.load(self.directory / "model.json")

    def image(self) -> bytes:
        if not (self.directory / "firmware.bin").is_file():
            raise InputError(
                f"{self.directory} has no firmware.bin. Run `calgen build {self.directory}`."
            )
        return read_bytes(self.directory / "firmware.bin")

    def unit_program_path(self, uid: str) -> Path:
        """Where the calibration last written to the board with this UID is kept."""
        return self.directory / "units" / f"{uid}.json"


def write_project(
    model: Model,
    program: Program,
    settings: FirmwareSettings,
    directory: PathLike,
    force: bool = False,
) -> Project:
    board = load_board(settings.board)
    bindings = bind_inputs(model, settings, board)
    stack_bytes = (
        768 + 8 * sum(program.kernel.arrays.values()) + 64 * len(program.inputs + program.outputs)
    )
    files = {
        f"lib/{settings.name}/{name}": text
        for name, text in library_files(program, model, settings.name).items()
    }
    for pattern in _FIRMWARE:
        for path in sorted((ASSETS / "firmware").glob(pattern)):
            files[f"src/{path.relative_to(ASSETS / 'firmware').as_posix()}"] = path.read_text(
                encoding="utf-8"
            )
    context = {
        "board": board,
        "name": settings.name,
        "NAME": settings.name.upper(),
        "settings": settings,
        "program": program,
        "inputs": list(zip(bindings, program.inputs, strict=True)),
        "kinds": {binding.kind for binding in bindings},
        "captions": captions(model),
        "shape_id": shape_id(program),
        "stack_bytes": stack_bytes,
        "flash_start": FLASH_START,
        "ram_start": RAM_START,
        "wire": wire,
    }
    for name in ("platformio.ini", "link_flags.py", "firmware.ld", ".gitignore"):
        files[name] = render(f"platformio/{name.lstrip('.')}", **context)
    for name in ("config.h", "config.c", "wire.h"):
        files[f"src/{name}"] = render(f"c/{name}", **context)
    files |= {"model.json": to_json(model), "program.json": to_json(program)}
    build_id = sha256(repr(sorted(files.items())))[:16]
    files["src/build_id.h"] = render("c/build_id.h", build_id=bytes.fromhex(build_id))
    manifest = Manifest(
        build_id=build_id,
        name=settings.name,
        board=board,
        bindings=bindings,
        period_ms=settings.period_ms,
        resolution=settings.resolution,
        display=settings.display,
        stack_bytes=stack_bytes,
        files={name: sha256(text) for name, text in sorted(files.items())},
    )
    _replace_files(Path(directory), files, manifest, force)
    return Project(Path(directory), manifest)


def _replace_files(directory: Path, files: dict[str, str], manifest: Manifest, force: bool) -> None:
    """Nothing is touched unless all of it may be."""
    if directory.is_file():
        raise InputError(f"{directory} is a file; give a folder for the project.")
    try:
        old = load_json(Manifest, directory / MANIFEST) if (directory / MANIFEST).exists() else None
    except InputError:
        if not force:
            raise
        old = None
    generated = {
        name: digest
        for name, digest in (old.files if old else {}).items()
        if _is_inside(directory, name)
    }
    # A checkout on Windows may change line ends; that is no edit.
    found = {
        name: sha256(read_bytes(directory / name).replace(b"\r\n", b"\n"))
        for name in sorted({*generated, *files})
        if (directory / name).exists()
    }
    edited = [
        name
        for name, digest in found.items()
        if digest not in (generated.get(name), manifest.files.get(name))
    ]
    if edited and not force:
        raise InputError(
            f"{directory} holds files that were edited or are not calgen's:"
            f" {', '.join(edited[:5])}. Move them, or pass --force to overwrite them."
        )
    if old != manifest or edited:
        # What was built or verified from the old sources must not pass for the new.
        for name in _RESULTS if old else ():
            (directory / name).unlink(missing_ok=True)
    for name, text in files.items():
        if found.get(name) != manifest.files[name]:
            write_atomic(directory / name, text)
    for name in found.keys() - files.keys():
        (directory / name).unlink()
        if not any((directory / name).parent.iterdir()):
            (directory / name).parent.rmdir()
    write_atomic(directory / MANIFEST, to_json(manifest))


def _is_inside(directory: Path, name: str) -> bool:
    return (directory / name).resolve().is_relative_to(directory.resolve())

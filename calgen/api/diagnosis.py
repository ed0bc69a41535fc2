"""doctor: what is installed, and what to do about what is not."""

import platform
import shutil
import subprocess
from importlib.metadata import version

from calgen.device.serial_port import usb_ports
from calgen.files import Strict
from calgen.toolchain import pio, renode


class Finding(Strict):
    name: str
    ok: bool
    required: bool
    detail: str


def _compiler() -> tuple[bool, str]:
    if not shutil.which(pio.COMPILER):
        if pio.official_platform_usable():
            return True, "none on PATH, so PlatformIO's ststm32 platform will bring its own"
        return False, pio.INSTALL_COMPILER

    def ask(flag: str) -> str:
        return subprocess.run([pio.COMPILER, flag], capture_output=True, text=True).stdout.strip()

    if ask("-print-file-name=nano.specs") in ("", "nano.specs"):
        return False, f"It has no C library. {pio.INSTALL_COMPILER}"
    return True, f"{pio.COMPILER} {ask('-dumpversion')}; builds need no network"


def doctor() -> list[Finding]:
    compiles, about_compiler = _compiler()
    installed, openocd, ports = renode.renode_installed(), shutil.which("openocd"), usb_ports()
    where = (
        f"{renode.VERSION} in {renode.renode_prefix()}"
        if installed
        else "installs itself on first use (about 1 GB)"
    )
    rows = [
        (
            "calgen",
            True,
            True,
            (
                f"{version('calgen')} on Python {platform.python_version()}, with PlatformIO"
                f" {version('platformio')}"
            ),
        ),
        ("Arm compiler", compiles, True, about_compiler),
        ("Renode", installed, False, where),
        ("OpenOCD", bool(openocd), False, openocd or "needed only to flash by ST-Link"),
        (
            "USB serial ports",
            bool(ports),
            False,
            ", ".join(ports) or "none; --port renode simulates a board",
        ),
    ]
    return [
        Finding(name=name, ok=ok, required=required, detail=detail)
        for name, ok, required, detail in rows
    ]

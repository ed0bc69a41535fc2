"""An ST-Link, through OpenOCD."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from calgen.codegen.board import FLASH_START
from calgen.errors import DeviceError, ToolError

_NO_SERVERS = ("gdb_port disabled", "tcl_port disabled", "telnet_port disabled")


class StLink:
    def read(self, address: int, length: int) -> bytes:
        return self._run(f"dump_image data.bin {address:#x} {length}", b"")

    def program(self, image: bytes) -> None:
        """`write_image erase` erases only the pages that the image covers."""
        where = f"data.bin {FLASH_START:#x} bin"
        self._run(f"flash write_image erase {where}; verify_image {where}", image)

    def _run(self, commands: str, data: bytes) -> bytes:
        if not shutil.which("openocd"):
            raise ToolError(
                "Flashing by ST-Link needs OpenOCD. Install it, as with `apt install openocd`."
            )
        script = "; ".join([*_NO_SERVERS, "init", "reset init", commands, "reset run", "shutdown"])
        with tempfile.TemporaryDirectory(prefix="calgen-") as scratch:
            file = Path(scratch, "data.bin")
            file.write_bytes(data)
            command = [
                "openocd",
                "-f",
                "interface/stlink.cfg",
                "-f",
                "target/stm32f1x.cfg",
                "-c",
                script,
            ]
            try:
                done = subprocess.run(
                    command,
                    cwd=scratch,
                    capture_output=True,
                    text=True,
                    errors="replace",
                    timeout=90,
                )
            except subprocess.TimeoutExpired as error:
                raise DeviceError("OpenOCD did not finish. Plug the ST-Link in again.") from error
            if done.returncode:
                faults = [
                    line for line in done.stderr.splitlines() if line.startswith("Error")
                ] or ["no reason given"]
                raise DeviceError(
                    f"OpenOCD failed ({faults[0]}). Check the ST-Link, its wiring and the board's"
                    " power."
                )
            return file.read_bytes()

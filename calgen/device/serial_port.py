"""Serial ports: find them, open them, and reset a board through their control lines."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, Literal

import serial
from serial.tools import list_ports

from calgen import progress
from calgen.errors import DeviceError, InputError

# Which line pulls NRST low; the other raises BOOT0. Asserting a line takes its pin low.
ResetWiring = Literal["manual", "dtr", "rts", "dtr-inverted", "rts-inverted"]


def usb_ports() -> dict[str, str]:
    return {
        port.device: port.description
        for port in sorted(list_ports.comports())
        if port.vid is not None
    }


def only_port() -> str:
    ports = usb_ports()
    if not ports:
        raise DeviceError(
            "No USB serial port was found. Plug the board in, or use --port renode to simulate one."
        )
    if len(ports) > 1:
        raise InputError(
            f"There are several serial ports: {', '.join(ports)}. Choose one with --port."
        )
    (port,) = ports
    progress.message(f"Using {port}, the only USB serial port.")
    return port


def is_pty(port: str) -> bool:
    return os.path.realpath(port).startswith(("/dev/pts/", "/dev/ttys"))


@contextmanager
def port_errors(port: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # termios has an error class of its own, and exists only on Unix.
        if not isinstance(error, OSError) and type(error).__module__ != "termios":
            raise
        number = getattr(error, "errno", None)
        reason = (
            "another program has it open"
            if number == 11
            else os.strerror(number)
            if number
            else error
        )
        raise DeviceError(
            f"Cannot use {port}: {reason}. Check the cable, the name and your permissions."
        ) from error


def set_lines(link: serial.Serial, wiring: ResetWiring, reset: bool, boot0: bool) -> None:
    if wiring != "manual":
        inverted = wiring.endswith("inverted")
        reset_line, boot_line = ("dtr", "rts") if wiring.startswith("dtr") else ("rts", "dtr")
        setattr(link, boot_line, boot0 == inverted)
        setattr(link, reset_line, reset != inverted)


def pulse_reset(link: serial.Serial, wiring: ResetWiring, boot0: bool) -> None:
    for reset in (True, False):
        set_lines(link, wiring, reset, boot0)
        time.sleep(0.1)


@contextmanager
def open_port(
    port: str, baud: int, wiring: ResetWiring = "manual", **framing: Any
) -> Iterator[serial.Serial]:
    # A pseudo-terminal takes neither parity nor control lines.
    pty = is_pty(port)
    link = serial.Serial(
        baudrate=baud, timeout=0.02, write_timeout=3, exclusive=True, **({} if pty else framing)
    )
    set_lines(link, "manual" if pty else wiring, reset=False, boot0=False)
    link.port = port
    with port_errors(port):
        link.open()
        link.reset_input_buffer()
    try:
        yield link
    finally:
        with suppress(OSError):
            link.close()

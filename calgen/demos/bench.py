"""A simulated bath and reference, each speaking an instrument profile's commands on a pty."""

import math
import os
import re
import select
import threading
import time
import tty
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from calgen.station.instruments import Profile

_ROOM = 23.0


class SimulatedBench:
    """`immerse` is called a few times a second with the bath's temperature and its set point."""

    def __init__(
        self,
        bath: Profile,
        reference: Profile,
        immerse: Callable[[float, float], None],
        lag_s: float = 0.35,
    ) -> None:
        self.set_point, self.heating, self.temperature = _ROOM, False, _ROOM
        self.unknown_commands: list[str] = []
        self._immerse, self._lag_s = immerse, lag_s
        self._rng = np.random.default_rng(0)
        self._stack, self._closing = ExitStack(), threading.Event()
        self._profiles: dict[int, Profile] = {}
        self.bath_port, self.reference_port = self._open(bath), self._open(reference)
        self._threads = [
            threading.Thread(target=work, daemon=True) for work in (self._serve, self._evolve)
        ]
        for thread in self._threads:
            thread.start()

    def _open(self, profile: Profile) -> str:
        master, slave = os.openpty()
        tty.setraw(slave)
        self._stack.callback(os.close, master)
        self._stack.callback(os.close, slave)
        self._profiles[master] = profile
        return os.ttyname(slave)

    def _evolve(self) -> None:
        then = time.monotonic()
        while not self._closing.wait(0.15):
            now = time.monotonic()
            target = self.set_point if self.heating else _ROOM
            self.temperature += (target - self.temperature) * (
                1 - math.exp((then - now) / self._lag_s)
            )
            then = now
            self._immerse(self.temperature, self.set_point)

    def _serve(self) -> None:
        pending = dict.fromkeys(self._profiles, "")
        while (ready := select.select(list(pending), [], [], 0.1)[0]) or not self._closing.is_set():
            for master in ready:
                profile = self._profiles[master]
                *commands, pending[master] = (
                    pending[master] + os.read(master, 256).decode()
                ).split(profile.terminator)
                for command in commands:
                    if (reply := self._answer(profile, command)) is not None:
                        os.write(master, f"{reply}\r\n".encode())

    def _answer(self, profile: Profile, command: str) -> str | None:
        if command == profile.read:
            return f"{self.temperature + self._rng.normal(0, 0.001):+.4E}"
        if command == profile.stable:
            return str(int(abs(self.temperature - self.set_point) < 0.02))
        for template in profile.set:
            if found := re.fullmatch(
                re.escape(template).replace(r"\{value\}", r"(-?[\d.]+)"), command
            ):
                self.set_point = float(found[1]) if found.groups() else self.set_point
                self.heating = self.heating or template == profile.set[-1]
                return None
        if command in profile.off:
            self.heating = False
        elif command not in profile.setup:
            self.unknown_commands.append(command)
        return None

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()
        self._stack.close()

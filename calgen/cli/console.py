"""Results go to standard output; progress and messages to standard error."""

import json
import sys
import time
from collections.abc import Sequence

from calgen.errors import InputError
from calgen.progress import Listener


def _tame(text: str) -> str:
    """A column's name must not drive the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else " " for char in text)


def say(text: str = "") -> None:
    print(_tame(text), flush=True)


def say_json(value: object) -> None:
    print(json.dumps(value, indent=2, ensure_ascii=False))


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say(
            "  "
            + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def complain(text: str) -> None:
    Console().message(f"calgen: {text}")


class Console(Listener):
    """On a terminal, one line that is redrawn; in a log, a line a second at most."""

    def __init__(self) -> None:
        self._erase = "\r\x1b[K" if sys.stderr.isatty() else ""
        self._task, self._shown_at = "", 0.0

    def message(self, text: str) -> None:
        print(self._erase + _tame(text), file=sys.stderr, flush=True)

    def step(self, task: str, done: int, total: int) -> None:
        now = time.monotonic()
        if task != self._task:
            self._task, self._shown_at = task, now
        line = f"{task}: {100 * done // max(total, 1)} %"
        if self._erase:
            print(self._erase + (line if done < total else ""), end="", file=sys.stderr, flush=True)
        elif now - self._shown_at >= 1:
            self._shown_at = now
            self.message(line)


def ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise InputError(
            "The plan has a manual instrument, and standard input has ended. Run it in a terminal."
        )
    return answer.strip()

from typing import Literal

from pydantic import PositiveFloat

from calgen.files import Strict


class CompileSettings(Strict):
    kernel: Literal["auto", "direct"] = "auto"
    budget: PositiveFloat | dict[str, PositiveFloat] | None = None
    optimise: Literal["balanced", "speed", "size"] = "balanced"
    record: bool = False

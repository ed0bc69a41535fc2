from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from calgen.files import Strict


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, list | tuple) else [value]


OneOrMore = BeforeValidator(_listed)
Names = Annotated[list[str], OneOrMore]


class ReadSettings(Strict):
    """How to read a table, and which of its rows and columns to use."""

    input: Names = Field(default_factory=list)
    output: Names = Field(default_factory=list)
    sheet: str | None = None
    missing: Annotated[list[float | str], OneOrMore] = Field(default_factory=list)
    decimal: Literal[".", ","] | None = None
    where: dict[str, float | str] = Field(default_factory=dict)
    group: str | None = None
    stack: str | None = None
    join: str | None = None
    keep_ramps: bool = False
    keep_outliers: bool = False

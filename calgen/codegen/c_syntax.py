"""Spell a kernel's statements in C."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from calgen.compiler.program import Expr, Kernel, Let, Repeat

_INFIX = {"add": ("+", 2), "sub": ("-", 2), "mul": ("*", 3), "shift": (">>", 1)}


def c_integer(value: int) -> str:
    return "(-2147483647 - 1)" if value == -(2**31) else str(value)


def wrap(code: str, indent: int) -> str:
    """Break a long line before an operator or after a comma."""
    tied = code.replace(" ", "\0").replace("\0+\0", " +\0")
    if max(map(len, tied.split(" "))) > 90 - indent:
        tied = tied.replace(",\0", ", ")
    lines = textwrap.wrap(
        tied, 100, initial_indent=" " * indent, subsequent_indent=" " * (indent + 4),
        break_long_words=False, break_on_hyphens=False,
    )  # fmt: skip
    return "\n".join(lines).replace("\0", " ")


@dataclass(frozen=True)
class Speller:
    kernel: Kernel
    name: str  # the library's prefix

    def expression(self, expr: Expr, binding: int = 0) -> str:
        """`binding` is how tightly the surrounding operator holds it."""
        if isinstance(expr, int):
            return c_integer(expr)
        if isinstance(expr, str):
            return f"{self.name.upper()}_{expr}" if expr in self.kernel.constants else expr
        operation, *operands = expr
        if operation == "element":
            return f"{operands[0]}[{self.expression(operands[1])}]"
        if operation == "call":
            return f"{self.name}_{operands[0]}({self.expression(operands[1])})"
        if operation == "at":
            table = self.kernel.tables[operands[0]]
            owner = f"{self.name}_" if table.fixed else "k->"
            widened = "(int32_t)" * (table.bits < 32)  # int may have 16 bits
            return f"{widened}{owner}{operands[0]}[{self.expression(operands[1])}][{operands[2]}]"
        if operation not in _INFIX:
            return f"calgen_{operation}({', '.join(self.expression(own) for own in operands)})"
        symbol, strength = _INFIX[operation]
        left = self.expression(operands[0], 3 if operation == "shift" else strength)
        text = f"{left} {symbol} {self.expression(operands[1], 4 if strength != 2 else 3)}"
        return f"({text})" if strength < binding else text

    def block(
        self, body: Sequence[Let | Repeat], indent: int = 4, outer: frozenset[str] = frozenset()
    ) -> str:
        lines = []
        declared = set(outer)
        flat = [own for s in body for own in (s.body if isinstance(s, Repeat) else [s])]
        margin = " " * indent
        for statement in body:
            if statement.note:
                lines.append(f"\n{margin}/* {statement.note} */")
            if isinstance(statement, Repeat):
                counter = statement.counter
                lines += [f"{margin}CALGEN_UNROLL"] * statement.unroll
                lines.append(
                    f"{margin}for (int {counter} = 0; {counter} < {statement.count};"
                    f" {counter}++) {{"
                )
                lines += [
                    self.block(statement.body, indent + 4, frozenset(declared)),
                    f"{margin}}}",
                ]
                continue
            target, value = statement.name, statement.value
            if statement.index is not None:
                code = f"{target}[{self.expression(statement.index)}] = {self.expression(value)};"
            elif target not in declared:
                once = sum(own.name == target for own in flat) == 1
                code = f"{'const ' * once}int32_t {target} = {self.expression(value)};"
                declared.add(target)
            elif isinstance(value, list) and value[:2] == ["add", target]:
                code = f"{target} += {self.expression(value[2])};"
            else:
                code = f"{target} = {self.expression(value)};"
            lines.append(wrap(code, indent))
        return "\n".join(lines).lstrip("\n")

"""A fixed function of one variable, such as tanh, as a table of polynomial segments."""

from collections.abc import Callable

import numpy as np

from calgen.arrays import Floats
from calgen.compiler.builder import Builder, Coordinate, exponent_for
from calgen.compiler.horner import Horner, joining_nodes
from calgen.compiler.operations import Overflow

_MOST_INDEX_BITS = 10


def emit_lookup(
    builder: Builder,
    name: str,
    note: str,
    function: Callable[[Floats], Floats],
    *,
    bits: int,
    degree: int,
    tolerance: float,
    exponent: int,
) -> None:
    """Define `name`, which takes 0..1 at exponent `bits` and gives `function` at `exponent`."""
    nodes, probes = joining_nodes(degree), np.linspace(-1, 1, 13)
    solve = np.linalg.inv(np.vander(nodes, increasing=True)).T
    for index_bits in range(1, _MOST_INDEX_BITS + 1):
        starts = np.arange(2**index_bits)[:, None]
        values = function((starts + (nodes + 1) / 2) / 2**index_bits) @ solve
        exact = function((starts + (probes + 1) / 2) / 2**index_bits)
        if (
            np.abs(values @ np.vander(probes, degree + 1, increasing=True).T - exact).max()
            <= tolerance
        ):
            break
    else:
        raise Overflow(f"{name} needs too large a table")
    if not index_bits < bits <= 31:
        raise Overflow(f"{name} has too few bits of argument")
    slope = max(float(np.abs(values[:, 1:]).sum(axis=1).max()), tolerance)
    t_bits = int(np.clip(exponent_for(tolerance / slope) + 3, 1, bits - index_bits))
    table = f"{name}_table"
    limits = builder.table(
        table, f"{len(values)} segments of degree {degree}, lowest power first", values
    )
    with builder.function(name, f"{note}. Takes 0 to 1 in Q{bits}; gives Q{exponent}.") as argument:
        inside = builder.let("inside", ["clamp", argument, 0, 2**bits - 1])
        row = builder.let("row", ["shift", inside, bits - index_bits])
        field = ["bits", inside, bits - index_bits - t_bits, t_bits]
        builder.let(f"t_q{t_bits - 1}", ["sub", field, 2 ** (t_bits - 1)])
        terms = [[power] for power in range(degree + 1)]
        horner = Horner(
            builder,
            table,
            row,
            0,
            terms,
            limits,
            [Coordinate("t", t_bits)],
            tolerance / 4,
            "series",
        )
        inner = max(horner.natural_exponent(), exponent)
        value = horner.emit(inner)
        builder.let("result", value if inner == exponent else ["shift", value, inner - exponent])

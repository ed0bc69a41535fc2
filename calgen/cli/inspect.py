from argparse import ArgumentParser, Namespace

import calgen
from calgen.cli import flags
from calgen.cli.console import say, say_json, say_table


def configure(parser: ArgumentParser) -> None:
    flags.add_reading(parser, "+")
    flags.add_json(parser)


def handle(args: Namespace) -> None:
    found = calgen.inspect(args.data, **flags.options(args))
    if args.json:
        say_json(found.model_dump())
        return
    say(f"{found.rows:,} rows")
    rows = [
        (c.name, c.unit, c.count, found.rows - c.count, f"{c.min:.10g}", f"{c.max:.10g}")
        for c in found.columns
    ]
    say_table([("column", "unit", "numbers", "missing", "min", "max"), *rows])
    if found.text_columns:
        say(f"Not numeric: {', '.join(found.text_columns)}")
    for note in found.notes:
        say(note)

from argparse import ArgumentParser, Namespace

import calgen
from calgen.cli import flags
from calgen.cli.console import say_json, say_table


def configure(parser: ArgumentParser) -> None:
    flags.add_json(parser)


def handle(args: Namespace) -> int:
    findings = calgen.doctor()
    if args.json:
        say_json([finding.model_dump() for finding in findings])
    else:
        say_table(
            [
                ("ok" if f.ok else "MISSING" if f.required else "-", f.name, f.detail)
                for f in findings
            ]
        )
    return 3 if any(finding.required and not finding.ok for finding in findings) else 0

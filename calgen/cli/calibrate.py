from argparse import ArgumentParser, Namespace

import calgen
from calgen.cli import flags, summaries


def configure(parser: ArgumentParser) -> None:
    flags.add_project(parser)
    parser.add_argument(
        "model_path", nargs="?", metavar="model.json", help="default: the project's own"
    )
    flags.add_port(parser)
    flags.add_json(parser)


def handle(args: Namespace) -> int:
    return summaries.conclude(
        calgen.calibrate(args.project, args.model_path, **flags.options(args)), args.json
    )

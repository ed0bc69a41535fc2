from argparse import ArgumentParser, Namespace

import calgen
from calgen.cli import flags
from calgen.cli.console import say


def configure(parser: ArgumentParser) -> None:
    flags.add_reading(parser, "+")
    parser.add_argument("-o", dest="path", default="calgen.toml", metavar="FILE")
    flags.add_fitting(parser)
    flags.add_force(parser, "replace the file")


def handle(args: Namespace) -> None:
    flags.refuse_overwriting(args.path, args.data)
    path = calgen.init(args.data, args.path, args.force, **flags.options(args))
    say(f"Wrote {path}. Check its input and output, then run `calgen run`.")
